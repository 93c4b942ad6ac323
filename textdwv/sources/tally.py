"""The record of what was found in the sources, for the user to check."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from textdwv.labels import SENT, tags_of
from textdwv.sources.tree import Archives

MAX_LABELS_SHOWN = 12


def counted(labels: Counter[str]) -> str:
    """Name the commonest labels or tags.

    >>> counted(Counter(ham=1200, spam=3))
    '1,200 ham, 3 spam'
    """
    tags: Counter[str] = Counter()
    for label, count in labels.items():
        tags.update(dict.fromkeys(["sent"] if label == SENT else tags_of(label), count))
    found = [f"{count:,} {tag[:80]}" for tag, count in tags.most_common(MAX_LABELS_SHOWN)]
    if len(tags) > MAX_LABELS_SHOWN:
        found.append(f"{len(tags) - MAX_LABELS_SHOWN:,} more labels")
    return ", ".join(found)


@dataclass
class Place:
    """One folder or file. It fills up as its documents are read."""

    labels: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)  # By reason, such as "deleted".
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        skipped = ", ".join(f"{n:,} {reason}" for reason, n in self.skipped.items())
        parts = [counted(self.labels), skipped and f"skipped {skipped}", *self.notes]
        return "; ".join(filter(None, parts))


@dataclass
class Tally:
    places: dict[str, Place] = field(default_factory=lambda: defaultdict(Place))
    columns: dict[str, str] = field(default_factory=dict)  # For a model to remember,
    labelling: dict[str, object] = field(default_factory=dict)  # as ``ReadOptions`` has them.
    kept_columns: dict[str, None] = field(default_factory=dict)  # Of all tables, in order.
    matches: Counter[str] = field(default_factory=Counter)  # By option that names something.
    failures: list[str] = field(default_factory=list)  # Each file that could not be read, and why.
    has_mail: bool = False  # Whether any path is known to hold mail before it is read.
    archives: Archives = field(default_factory=Archives)

    def lines(self) -> list[str]:
        """A line for each place or option with something to report. They are not yet printable."""
        described = (
            (self.archives.shown(name), place.describe()) for name, place in self.places.items()
        )
        return [f"{name}: {description}" for name, description in described if description] + [
            f"No label or folder matches {option}." for option, n in self.matches.items() if not n
        ]
