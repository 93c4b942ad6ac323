"""The user's choices about how sources are read and labelled."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from textdwv.errors import InputError

# The columns of a record, each with its role. A field is a short value, such as a product's name.
Columns = Mapping[str, str]
TEXT, FIELD = "text", "field"
BUDGET_MEGABYTES = 1000  # Gmail blocks an account that downloads 2,500 MB in a day.


class Budget:
    """The bytes of IMAP mail that a run may still download, and the folders that wait for them."""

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
class ReadOptions:
    """Names of columns, folders and labels match in any letter case."""

    text_column: str | None = None  # A name or a number from 1; several are joined by commas.
    columns: Columns | None = None  # A model's. They are used where a table has them.
    labelling: Mapping[str, Any] | None = None  # A model's choices of the next three, likewise.
    label_column: str | None = None  # Several columns of 0 and 1 are tags; "none" ignores any.
    multi_label: bool | None = None  # Whether labels are tags. By default a table's cells decide.
    tag_separator: str | None = None  # Between the tags in a cell.
    encoding: str | None = None  # Of tables and text files.
    separator: str | None = None  # Between a table's cells.
    quote: str | None = None  # Around a cell: " or '.
    backslash_escapes: bool | None = None  # Whether a cell's quote is written \". None asks.
    header: bool | None = None  # Whether a table's first row names its columns.
    sheet: str | None = None  # Of a workbook. By default it is the one with the most rows.
    lines: bool = False  # Each line of a text is a document.
    attached: bool | None = None  # Teach what a forward encloses. None stops on forwarded spam.
    keep_columns: bool = False  # Carry a table's other cells in ``Raw.columns``,
    keep_text: bool = False  # and those of its text too.
    spam_label: str | None = None  # Another label that means spam.
    rename: Mapping[str, str] = field(default_factory=dict)  # Label or folder to new label.
    exclude: Collection[str] = ()  # Labels and folders to leave out.
    folder_labels: bool = False  # An account's own folders are labels, not ham.
    junk_folder: str | None = None  # For a junk folder whose name is not a known one.
    include_unread: bool = False  # Take unread inbox mail as ham.
    password_command: str | None = None  # Prints the IMAP password,
    token_command: str | None = None  # or an OAuth access token.
    certificate: str | None = None  # The file of an IMAP server's or authority's own.
    budget: Budget | None = None  # With one, IMAP gives excerpts, and only the headers of Sent.

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError("--separator takes one character, as in --separator ';', or tab.")
        if self.quote not in (None, '"', "'"):
            raise InputError("""--quote takes " or ', as in --quote "'".""")
        if self.tag_separator == "" or (self.tag_separator and self.multi_label is False):
            raise InputError("--tag-separator takes some text, and no --single-label beside it.")
        if self.tag_separator:
            object.__setattr__(self, "multi_label", True)
        try:
            b"\n".decode(self.encoding or "utf-8", "replace")
        except (LookupError, UnicodeError):
            raise InputError(
                f"There is no encoding {self.encoding!r}. Give one such as utf-8 or cp1252."
            ) from None
