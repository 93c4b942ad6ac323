"""A table's rows, and what their cells and the names of their columns suggest."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain
from typing import Any, NamedTuple

from textdwv.sources.batch import SHARD_BYTES
from textdwv.sources.raw import Frame

SAMPLE_ROWS = 1000
MAX_DEPTH = 10  # Of the objects whose fields can be named.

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
MISSING = {"", "n/a", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "null", "nan"}


Cells = dict[str, object]
Sample = dict[str, list[str]]  # The cells of each column that are not empty.


class Row(NamedTuple):
    cells: Cells
    surplus: str = ""  # What follows the last column, separators included.
    error: str | None = None


class Page(NamedTuple):
    records: Sequence[Any]  # Each row in a form that is cheap to make and to send to a worker,
    originals: Any  # and as its file holds it: a list, or an Arrow table.


class Table(NamedTuple):
    """A table of any format. Blank rows are left out."""

    frame: Frame
    row_of: Callable[[Any], Row]  # From a record. It pickles.
    pages: Iterator[Page]
    header: Sequence[str] = ()  # "1", "2" and so on if the file has none. JSON's rows have keys.
    note: str = ""
    # The pages anew with only these columns, where that saves work; with whole originals or not.
    narrowed: Callable[[Collection[str], bool], Iterator[Page]] | None = None
    sample: Sequence[Cells] = ()  # The first rows, flattened, to judge the columns by.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain(self.header, *self.sample)))

    @property
    def rows(self) -> Iterator[Row]:
        return (self.row_of(record) for page in self.pages for record in page.records)


def paged(pairs: Iterable[tuple[Any, Sized]]) -> Iterator[Page]:
    """Gather rows' records and originals."""
    records, originals, size = [], [], 0
    for record, original in pairs:
        records.append(record)
        originals.append(original)
        size += len(original)
        if len(records) == SAMPLE_ROWS or size >= SHARD_BYTES:
            yield Page(records, originals)
            records, originals, size = [], [], 0
    yield Page(records, originals)


def is_object(cell: object) -> bool:
    """Whether a cell is an object or a list of them, and so neither a text nor a label."""
    return isinstance(cell, dict) or (isinstance(cell, list) and dict in map(type, cell))


def flattened(cells: Mapping[str, object], depth: int = MAX_DEPTH) -> Cells:
    """Replace objects by their fields. Label Studio's {"choices": [...]} stands for its list.

    >>> flattened({"doc": {"text": "Hi"}, "turns": [{"said": "a"}, {"said": "b"}]})
    {'doc.text': 'Hi', 'turns.said': ['a', 'b']}
    """
    flat: dict[str, Any] = {}
    for name, cell in cells.items():
        if not is_object(cell):
            flat[name] = cell
        elif isinstance(cell, dict) and list(cell) == ["choices"]:
            flat[name] = cell["choices"]
        elif isinstance(cell, dict) and depth:
            flat |= {f"{name}.{key}": x for key, x in flattened(cell, depth - 1).items()}
        elif isinstance(cell, list) and depth:
            for item in cell:
                for key, value in flattened({name: item}, depth - 1).items():
                    flat.setdefault(key, []).append(value)
    return flat


def cell_at(cells: Mapping[str, object], name: str) -> object:
    """Return a cell or a nested field. An object is neither."""
    cell = cells.get(name)
    return flattened(cells).get(name) if cell is None or is_object(cell) else cell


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
    """Return a cell as a CSV file would hold it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, list):
        return "\n".join(map(as_text, cell))
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)


def sample_of(rows: Sequence[Cells], header: Sequence[str] = ()) -> Sample:
    sample: Sample = {column: [] for column in chain(header, *rows)}
    for cells in rows:
        for column, cell in cells.items():
            if text := as_text(cell).strip():
                sample[column].append(text)
    return sample
