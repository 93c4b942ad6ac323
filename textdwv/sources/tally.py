"""The record of what was found in the sources, for the user to check."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

MAX_LABELS_SHOWN = 12


@dataclass
class Place:
    """One folder or file. It fills up as its documents are read."""

    labels: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)  # By reason, such as "deleted".
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        found = [f"{n:,} {label}" for label, n in self.labels.most_common(MAX_LABELS_SHOWN)]
        if len(self.labels) > MAX_LABELS_SHOWN:
            found.append(f"{len(self.labels) - MAX_LABELS_SHOWN:,} more labels")
        skipped = ", ".join(f"{n:,} {reason}" for reason, n in self.skipped.items())
        parts = [", ".join(found), skipped and f"skipped {skipped}", *self.notes]
        return "; ".join(filter(None, parts))


@dataclass
class Tally:
    places: dict[str, Place] = field(default_factory=lambda: defaultdict(Place))
    kept_columns: list[str] = field(default_factory=list)  # Of all tables, in order.
    matches: Counter[str] = field(default_factory=Counter)  # By option that names something.

    def lines(self) -> list[str]:
        """A line for each place or option with something to report. They are not yet printable."""
        described = ((name, place.describe()) for name, place in self.places.items())
        return [f"{name}: {description}" for name, description in described if description] + [
            f"No label or folder matches {option}." for option, n in self.matches.items() if not n
        ]
