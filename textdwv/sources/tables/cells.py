"""A table's rows, and what their cells and the names of their columns suggest."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from textdwv.sources.batch import SHARD_BYTES
from textdwv.sources.raw import Frame

SAMPLE_ROWS = 1000

BODY_NAMES = {"text", "body", "message", "content"}
OTHER_TEXT_NAMES = {
    "email", "mail", "sms", "msg", "sentence", "review", "comment", "description", "tweet",
    "document", "nachricht", "inhalt", "texte", "texto", "mensaje", "testo", "текст",
}  # fmt: skip
SUBJECT_NAMES = {"subject", "title", "headline", "betreff", "objet", "asunto", "oggetto"}
LABEL_NAMES = {
    "label", "labels", "class", "category", "target", "spam", "junk", "type", "topic", "tag",
    "intent", "sentiment", "folder", "classification", "kategorie", "klasse", "catégorie",
    "classe", "categoría", "categoria", "etiqueta",
}  # fmt: skip
OUR_NAMES = {"source", "index", "id", "confidence"}  # Together, they mark our own output.
TAG_NAMES = {"labels", "tags", "categories", "topics", "intents"}


class Row(NamedTuple):
    cells: dict[str, object]
    surplus: str = ""  # What follows the last column, separators included.
    error: str | None = None


class Page(NamedTuple):
    records: Sequence[Any]  # Each row in a form that is cheap to make and to send to a worker,
    originals: Sequence[Any]  # and as its file holds it.


class Records(NamedTuple):
    """What the reader of each format returns."""

    row_of: Callable[[Any], Row]  # It pickles.
    pages: Iterator[Page]
    frame: Frame
    columns: list[str] | None = None  # None where each row names its own.
    note: str = ""
    # The pages anew with only these columns, where that saves work; with whole originals or not.
    narrowed: Callable[[Collection[str], bool], Iterator[Page]] | None = None


def paged(pairs: Iterable[tuple[list[str], Any]]) -> Iterator[Page]:
    """Gather rows' cells and originals."""
    records, originals, size = [], [], 0
    for cells, original in pairs:
        records.append(cells)
        originals.append(original)
        size += sum(map(len, cells))
        if len(records) == SAMPLE_ROWS or size >= SHARD_BYTES:
            yield Page(records, originals)
            records, originals, size = [], [], 0
    yield Page(records, originals)


def words(name: str) -> list[str]:
    """Split a column's name.

    >>> words("isSpam"), words(" E-mail_Text ")
    (['is', 'spam'], ['email', 'text'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().replace("e-mail", "email")
    return re.findall(r"[^\W_]+", spaced)


def is_known_name(name: str) -> bool:
    parts = words(name[:80])
    known = BODY_NAMES | OTHER_TEXT_NAMES | SUBJECT_NAMES | LABEL_NAMES | TAG_NAMES
    return 0 < len(parts) <= 2 and parts[-1] in known


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*", cell))


def is_ham_or_spam(cell: str) -> bool:
    return cell.strip().casefold() in ("ham", "spam")


def repeats(cells: Sequence[str]) -> bool:
    """Whether a column holds a few short values over and over, as labels do."""
    values = {cell.strip().casefold() for cell in cells}
    return 0 < len(values) <= 0.7 * len(cells) and max(map(len, values)) <= 60


def as_text(cell: object) -> str:
    """Return a JSON value as a CSV file would hold it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, list):
        return "\n".join(map(as_text, cell))
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
