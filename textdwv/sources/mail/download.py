"""How much of an IMAP account is downloaded. Gmail blocks one that sends 2,500 MB in a day."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from textdwv.sources.options import ReadOptions

BUDGET_MEGABYTES = 1000
WHOLE_BYTES = 256 << 10  # A message up to this size is downloaded whole.
TEXT_BYTES = 1 << 20  # Of a larger one: the start of each part that holds text,
OTHER_BYTES = 4 << 10  # and of each other part.


class Budget:
    """The bytes of mail that one run may still download, and the folders that wait for them."""

    def __init__(self, megabytes: int = BUDGET_MEGABYTES) -> None:
        self.megabytes, self.left = megabytes, megabytes * 10**6
        self.waiting: dict[str, int] = {}  # By a folder's address, the bytes that it would take.
        self.skipped = 0  # Messages.

    def reserve(self) -> int:
        """Return what must be left for the waiting folders: each one's need, or an equal share.

        >>> budget = Budget(90)
        >>> budget.waiting = {"Junk": 10 * 10**6, "Archive": 500 * 10**6}
        >>> budget.reserve() // 10**6
        50
        """
        left = self.left
        for done, need in enumerate(sorted(self.waiting.values())):
            left -= min(need, left // (len(self.waiting) - done + 1))
        return self.left - left

    def notes(self) -> list[str]:
        note = f"Left out {self.skipped:,} older messages, to download only {self.megabytes:,} MB."
        return [f"{note} --max-download raises that."] if self.skipped else []


@dataclass(frozen=True)
class TrainingOptions(ReadOptions):
    """With these, an account gives excerpts of its newest mail, and only the headers of Sent."""

    budget: Budget = field(default_factory=Budget)


class Excerpt(bytes):
    """A message with only the start of each large part. Its id is not the whole message's."""


class Section(NamedTuple):
    item: str  # As FETCH names it.


def outline(structure: Any, number: str = "") -> list[Section | bytes]:
    """Return the pieces of an excerpt's body, given a BODYSTRUCTURE (RFC 9051, section 7.5.2)."""
    if not structure.is_multipart:
        kind = b"/".join(structure[:2]).lower()
        has_text = kind.startswith((b"text/", b"message/")) or kind.endswith(b"pkcs7-mime")
        size = TEXT_BYTES if has_text else OTHER_BYTES
        return [Section(f"BODY.PEEK[{number or 'TEXT'}]<0.{size}>")] if structure[6] else []
    parts, _, parameters, *_ = structure
    boundary = b"\r\n--" + parameters[[*map(bytes.lower, parameters)].index(b"boundary") + 1]
    pieces: list[Section | bytes] = []
    for count, part in enumerate(parts, 1):
        inner = f"{number}.{count}".lstrip(".")
        pieces += [boundary + b"\r\n", Section(f"BODY.PEEK[{inner}.MIME]"), *outline(part, inner)]
    return [*pieces, boundary + b"--\r\n"]
