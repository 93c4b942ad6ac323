"""Folders of files, as which every source is listed, and how a file's kind is told."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from textdwv.fields import end_of_fields
from textdwv.sources.raw import Found, State
from textdwv.sources.stream import is_binary

INBOX = "INBOX"
# Not every writer quotes "From " in a body, so a separator must look like an envelope. It has a
# ctime date, or else a header field follows a lone sender or a date of some other form.
AFTER_FROM = (
    rb"(?:[^\n]{0,300}?[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]?\d [ \d]?\d:\d\d[^\n]{0,200}\n"
    rb"|(?:[^\s:]{0,300}+[ \t\r]{0,9}|(?=[^\n]{0,300}\d\d:?\d\d)[^\n]{1,500}+)\n(?=(?i:from|to|date"
    rb"|subject|received|status|[a-z]{1,20}-[a-z0-9-]{1,60}):))"
)
ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+From " + AFTER_FROM)
INDEX_LINE = re.compile(r"(?i)(spam|ham) +(\S.*?)\s*$")

_TEXT_TABLES = ("csv", "tsv", "tab", "json", "jsonl", "ndjson")
_WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_OTHERS = "mbox|mbx|mbs|eml|emlx|msg|txt|html|htm|pdf|docx|parquet|arrow|feather"
_SUFFIXES = re.compile(
    rf"(?i)(?:\.({'|'.join([_OTHERS, *_TEXT_TABLES, *_WORKBOOKS])}))?(?:\.(?:gz|bz2|xz|zst|lz4))?$"
)
_MAGIC = {
    b"%PDF": "pdf", b"PAR1": "parquet", b"ARRO": "arrow", b"\xff\xff\xff\xff": "arrow stream",
    b"PK\x03\x04": "zip", b"\xd0\xcf\x11\xe0": "compound",
}  # fmt: skip
_COPY_NUMBER = re.compile(r"~\d+~")  # What an archive's second member of one name gets.
_PARTITION = re.compile(r"([^/=]++)=([^/]*+)/(?=(?:[^/=]++=[^/]*+/)*+[^/]*+$)")
_TAR = re.compile(rb"[^\n]{257}ustar")
_PAGE = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!doctype html|html[\s>])")
_MAIL_FIELD = re.compile(
    rb"(?im)^(?:from|to|subject|received|return-path|delivered-to|message-id"
    rb"|mime-version|content-type|dkim-signature)([ \t]*):"
)
_BYTE_COUNT = re.compile(rb"(\d{1,12}) *\r?\n")


class Kind(Enum):
    MBOX = auto()
    MESSAGE = auto()
    EMLX = auto()
    OUTLOOK = auto()
    TEXT = auto()
    DOCUMENT = auto()  # HTML, PDF or Word.
    ARCHIVE = auto()
    TABLE = auto()
    INDEX = auto()  # TREC's list of labels and message files.
    EMPTY = auto()
    BINARY = auto()


MAIL_KINDS = (Kind.MBOX, Kind.MESSAGE, Kind.EMLX, Kind.OUTLOOK)
_KINDS = {
    "pdf": Kind.DOCUMENT, "docx": Kind.DOCUMENT, "msg": Kind.OUTLOOK, "zip": Kind.ARCHIVE,
    "tar": Kind.ARCHIVE, "unknown": Kind.BINARY,
}  # fmt: skip


class File(NamedTuple):
    path: str
    kind: Kind | None  # None for a file that the user named, which may be a pipe.
    state: State = State()


class Folder(NamedTuple):
    """The files whose documents share a label."""

    path: str
    name: str  # From the top of its account or corpus, joined by "/". The top itself is "".
    files: list[File]
    is_maildir: bool = False
    flags: tuple[str, ...] = ()  # An IMAP folder's attributes,
    read: Callable[..., Iterator[Found]] | None = None  # and its ``Account.read``.

    @property
    def is_mailbox(self) -> bool:
        """Whether it holds only mail, which is listed when it is read."""
        return self.is_maildir or self.read is not None


def split_name(path: str) -> tuple[str, str]:
    """Return a file's name without the suffixes that name its format, and the format's suffix.

    >>> split_name("mail/comp.graphics.MBOX.gz"), split_name("comp.graphics")
    (('comp.graphics', 'mbox'), ('comp.graphics', ''))
    """
    stem, suffix = _SUFFIXES.split(os.path.basename(path), maxsplit=1)[:2]
    return _COPY_NUMBER.sub("", stem), (suffix or "").lower()


def partition_of(path: str) -> dict[str, object]:
    """Return the cells that a partitioned table keeps in the names of a file's directories.

    >>> partition_of("t/team=a%2Fb/year=2026/part-0.parquet")
    {'team': 'a/b', 'year': 2026}
    """
    from urllib.parse import unquote

    cells: dict[str, object] = {}
    for name, value in _PARTITION.findall(path):
        cell = int(value) if re.fullmatch(r"0|-?[1-9]\d{,17}", value) else unquote(value)
        cells[unquote(name)] = None if value == "__HIVE_DEFAULT_PARTITION__" else cell
    return cells


def binary_format(path: str, head: bytes) -> str | None:
    """Name a format by its first bytes. Office files share theirs, so the name counts too."""
    format = _MAGIC.get(head[:4]) or ("tar" if _TAR.match(head) else None)
    if not format or (format != "pdf" and b"\0" not in head):
        return None
    suffix = split_name(path)[1]
    if format == "compound":
        return "workbook" if suffix == "xls" else "msg" if suffix == "msg" else "unknown"
    if format != "zip":
        return format
    is_office = head.startswith((b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/"), 30)
    if suffix in _WORKBOOKS or (is_office and b"xl/" in head):
        return "workbook"
    if suffix == "docx" or (is_office and b"word/" in head):
        return "docx"
    return "unknown" if is_office or head.startswith(b"mimetype", 30) else "zip"


def kind_of(path: str, head: bytes) -> Kind:
    """Tell a file's kind from its name and first bytes. Tables in text are known by name only."""
    if format := binary_format(path, head):
        return _KINDS.get(format, Kind.TABLE)
    stem, suffix = split_name(path)
    if suffix == "eml":
        return Kind.MESSAGE
    if not head.strip():
        return Kind.TEXT if suffix == "txt" else Kind.EMPTY
    if suffix in _TEXT_TABLES:
        return Kind.TABLE
    if ENVELOPE.match(head) or (suffix in ("mbox", "mbx", "mbs") and not is_binary(head)):
        return Kind.MBOX
    if suffix in ("html", "htm", "pdf", "docx") or _PAGE.match(head):
        return Kind.DOCUMENT
    if suffix in (*_WORKBOOKS, "parquet", "arrow", "feather"):
        return Kind.TABLE
    count = _BYTE_COUNT.match(head)
    if count and (suffix == "emlx" or mail_fields(head[count.end() :])):
        return Kind.EMLX
    # Prose may well open with "Subject:" or "To:", so a .txt file needs two such fields.
    fields = mail_fields(head)
    if fields.count(b"") > 1 or (suffix != "txt" and (fields or suffix == "emlx")):
        return Kind.MESSAGE
    if is_binary(head):
        return Kind.BINARY
    line = INDEX_LINE.match(head[:1024].decode(errors="replace").partition("\n")[0])
    if line and (stem == "index" or os.path.isfile(os.path.join(os.path.dirname(path), line[2]))):
        return Kind.INDEX
    return Kind.TEXT


def mail_fields(head: bytes) -> list[bytes]:
    """Return, for each well-known field in the opening header, the space before its colon."""
    head = head.removeprefix(BOM_UTF8)
    return _MAIL_FIELD.findall(head, 0, end_of_fields(head))
