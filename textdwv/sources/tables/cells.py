"""A table's rows, and their cells as texts, labels and tags."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain
from typing import Any, NamedTuple

from textdwv import labels
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import SHARD_BYTES, Frame
from textdwv.sources.stream import Page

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

_YES_NO = {"1": "0", "true": "false", "yes": "no", "y": "n"}
_TICKS = dict.fromkeys([*_YES_NO, "x"], True) | dict.fromkeys([*_YES_NO.values(), *MISSING], False)
_SEPARATORS = ("\n", "|", ";", ",")  # Rarest inside a tag first.
_ITEM = re.compile(r"""'([^']*)'|("(?:[^"\\]|\\.)*")|(-?\d+(?:\.\d*)?|[Tt]rue|[Ff]alse)""")
# A list as JSON, Python or NumPy writes it, or as Label Studio wraps it.
_WRITTEN_LIST = re.compile(
    rf'\s*(?:{{\s*"choices":\s*)?\[(\s*(?:(?:{_ITEM.pattern})[,\s]*)*+)\][\s}}]*'
)
_WRITTEN_OBJECT = re.compile(r"""[\s\[]*\{\s*(["'])[^"']*+\1\s*:""")
_ITEM_QUOTES = re.compile(r"""(?<![^, ])["']|["'](?![^,])""")
_DECIMAL_COMMA = re.compile(r"(-?\d+),0+")


class Row(NamedTuple):
    cells: Cells
    surplus: str = ""  # What follows the last column, separators included.
    error: str | None = None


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
    def by_column(self) -> Sample:
        return sample_of(self.sample, self.header)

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


class LabelCells(NamedTuple):
    """One column holds labels or lists of tags. Several hold a tag each, or tick their names."""

    columns: list[str]
    are_tags: bool = False
    separator: str | None = None  # Between the tags in a cell.
    meanings: Mapping[str, str] = {}
    are_ticked: bool = False  # By a column for each tag, or else by a place in a list.
    is_whole: bool = False  # A cell of text is one label, whatever it looks like.
    skips_blanks: bool = False  # An empty cell is yet to be filled in, rather than without tags.

    def label(self, row: Mapping[str, object]) -> str | None:
        cells = [cell_at(row, column) for column in self.columns]
        if self.is_whole and isinstance(cells[0], str):
            return self._name(cells[0])
        listed = _listed(cells[0]) if len(cells) == 1 else cells
        if self.are_ticked and listed is not None:
            names = self.columns if len(cells) > 1 else map(str, range(len(listed)))
            listed = [n for n, cell in zip(names, listed, strict=True) if _is_ticked(n, cell)]
        is_written = listed is None and _WRITTEN_OBJECT.match(as_text(cells[0]))
        if is_written or list in map(type, listed or ()):
            raise InputError(
                f"Column {self.columns[0]!r} holds objects, such as {str(cells[0])[:40]}. "
                "Give it plain labels, or name another with --label-column."
            )
        items = listed
        if items is None:
            text = as_text(cells[0])
            separator = self.are_tags and (self.separator or _separator_in([text]))
            if self.are_tags and text[:1] + text[-1:] in ("[]", "{}"):  # Spark's and PostgreSQL's.
                text = _ITEM_QUOTES.sub("", text[1:-1])
            items = text.split(separator) if separator else [text]
        found = list(filter(None, map(str if self.are_ticked and listed else self._name, items)))
        if self.are_tags:
            is_blank = listed is None and (cells[0] is None or self.skips_blanks)
            return None if is_blank and not found else labels.of_tags(found)
        if len(found) > 1:
            raise InputError(f"A row has several labels, {found[:5]}. Add --multi-label.")
        return found[0] if found else None

    def _name(self, cell: object) -> str | None:
        name = " ".join(as_text(cell).split())
        if whole := name.endswith("0") and _DECIMAL_COMMA.fullmatch(name):
            name = whole[1]
        key = labels.key(name)
        return None if key in MISSING else self.meanings.get(key, name)


def label_cells(columns: list[str], sample: Sequence[Cells], options: ReadOptions) -> LabelCells:
    """Tell from the first rows how these columns are to be read."""
    if len(columns) > 1:
        filled = [as_text(row.get(column)).strip() for row in sample for column in columns]
        return LabelCells(columns, True, are_ticked=are_ticks(list(filter(None, filled))))
    cells = [row.get(columns[0]) for row in sample]
    lists = [items for items in map(_listed, cells) if items is not None]
    # Lists of one length that hold only 0 and 1 mark their tags by position.
    lengths, marks = set(map(len, lists)), {_key(item) for items in lists for item in items}
    is_one_hot = len(lengths) == 1 and max(lengths) > 1 and marks <= {"0", "1", "true", "false"}
    found = LabelCells(columns, True, options.tag_separator, _meanings(columns[0], options))
    if options.multi_label is False:
        return found._replace(are_tags=False, is_whole=True, are_ticked=is_one_hot)
    if any(lists) or list in map(type, cells) or options.tag_separator:
        return found._replace(are_ticked=is_one_hot)
    values = {as_text(cell).strip() for cell in cells} - {""}
    separator = _separator_in(values) or " "
    combined = _are_combined(values, separator)
    if separator == " ":  # Most spaces lie within a label.
        return found._replace(are_tags=bool(options.multi_label), separator=" " * combined)
    return found._replace(are_tags=options.multi_label or combined, separator=separator)


def _separator_in(cells: Collection[str]) -> str | None:
    return next((s for s in _SEPARATORS if any(s in cell for cell in cells)), None)


def check_separator(column: str, cells: Sequence[str], options: ReadOptions) -> None:
    """Stop at tags as doccano joins them, which might also be one label."""
    joined = next(filter(re.compile(r"\w#[^\W\d]").search, cells), None)
    if joined and not (options.tag_separator or options.multi_label is False or _listed(joined)):
        raise InputError(
            f"{joined[:40]!r} in column {column!r} may be several tags. "
            "Add --tag-separator '#', or --single-label."
        )


def are_ticks(cells: Sequence[str]) -> bool:
    """Whether cells that are not empty say yes or no, but for a stray one."""
    strays = sum(_key(cell) not in _TICKS for cell in cells)
    return bool(cells) and strays <= min(len(cells) / 4, 1 + len(cells) / 100)


def _is_ticked(column: str, cell: object) -> bool:
    if (is_ticked := _TICKS.get(_key(cell))) is None:
        raise InputError(f"The tag's column {column!r} holds {as_text(cell)[:40]!r}. Write 0 or 1.")
    return is_ticked


def _are_combined(values: set[str], separator: str) -> bool:
    """Whether a few tags in many combinations explain the values.

    >>> _are_combined({"a", "b", "a;b"}, ";"), _are_combined({"Food, drink", "Rent"}, ",")
    (True, False)
    """
    split = [[piece.strip() for piece in value.split(separator)] for value in values]
    first = {pieces[0] for pieces in split}
    later = {piece for pieces in split for piece in pieces[1:]}
    return bool(first & later) and len(first | later) < len(values)


def _listed(cell: object) -> Sequence[object] | None:
    """Return the items of a list, also of one that a CSV file holds as text."""
    if isinstance(cell, list):
        return cell
    if not isinstance(cell, str) or not (written := _WRITTEN_LIST.fullmatch(cell)):
        return None
    items = _ITEM.findall(written[1])
    return [_unescaped(quoted) or plain or bare.rstrip(".") for plain, quoted, bare in items]


def _unescaped(quoted: str) -> str:
    import json

    try:
        return json.loads(quoted) if "\\" in quoted else quoted[1:-1]
    except ValueError:
        return quoted[1:-1]


def _key(cell: object) -> str:
    return labels.key(as_text(cell).replace(",", "."))


def _meanings(column: str, options: ReadOptions) -> dict[str, str]:
    """In a column such as "is_spam", or given one as the spam label, yes and no are labels."""
    if options.spam_label:
        chosen = labels.key(options.spam_label)
        pairs = _YES_NO | {no: yes for yes, no in _YES_NO.items()}
        return {pairs[chosen]: HAM} if chosen in pairs else {}
    if words(column) in (["spam"], ["junk"], ["is", "spam"], ["is", "junk"]):
        return dict.fromkeys(_YES_NO, SPAM) | dict.fromkeys(_YES_NO.values(), HAM)
    return {}
