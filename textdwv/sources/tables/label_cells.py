"""The label or the tags that a row's cells give."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from textdwv import labels
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM
from textdwv.sources.options import ReadOptions
from textdwv.sources.tables.cells import Row, as_text, words

_NO_LABEL = {"", "n/a", "#n/a", "null", "nan"}
_YES_NO = {"1": "0", "true": "false", "yes": "no", "y": "n"}
_TICKS = dict.fromkeys([*_YES_NO, "x"], True) | dict.fromkeys(
    [*_YES_NO.values(), *_NO_LABEL], False
)
_SEPARATORS = ("\n", "|", ";", ",")  # Rarest inside a tag first.
_WRITTEN_LIST = re.compile(r"""\[\s*(?:(?:'[^']*'|"[^"]*"|-?\d+)[,\s]*)*+\]""")  # JSON or Python.
_ITEM = re.compile(r"""'([^']*)'|("[^"]*")|(-?\d+)""")
_DECIMAL_COMMA = re.compile(r"(-?\d+),0+")


class LabelCells(NamedTuple):
    """One column holds labels or lists of tags. Several hold a tag each, or tick their names."""

    columns: list[str]
    are_tags: bool = False
    separator: str | None = None  # Between the tags in a cell.
    meanings: Mapping[str, str] = {}
    are_ticked: bool = False
    skips_blanks: bool = False  # An empty cell is yet to be filled in, rather than without tags.

    def label(self, cells: Mapping[str, object]) -> str | None:
        if self.are_ticked:
            return labels.of_tags(c for c in self.columns if _is_ticked(c, cells.get(c)))
        cell = cells.get(self.columns[0])
        if not self.are_tags and not isinstance(cell, list):
            return self._name(cell)
        items = _listed(cell) if len(self.columns) == 1 else list(map(cells.get, self.columns))
        if items is None:
            items = as_text(cell).split(self.separator) if self.separator else [cell]
        names = list(filter(None, map(self._name, items)))
        if self.are_tags:
            is_blank = cell is None or (self.skips_blanks and _listed(cell) is None)
            return None if is_blank and not names else labels.of_tags(names)
        if len(names) > 1:
            raise InputError(f"A row has several labels, {names[:5]}. Add --multi-label.")
        return names[0] if names else None

    def _name(self, cell: object) -> str | None:
        name = " ".join(as_text(cell).split())
        if whole := name.endswith("0") and _DECIMAL_COMMA.fullmatch(name):
            name = whole[1]
        key = labels.key(name)
        return None if key in _NO_LABEL else self.meanings.get(key, name)


def label_cells(columns: list[str], sample: Sequence[Row], options: ReadOptions) -> LabelCells:
    """Tell from the first rows how these columns are to be read."""
    cells = [row.cells.get(columns[0]) for row in sample]
    meanings = _meanings(columns[0], options)
    if len(columns) > 1:
        filled = [as_text(row.cells.get(column)).strip() for row in sample for column in columns]
        return LabelCells(columns, True, are_ticked=are_ticks(list(filter(None, filled))))
    if options.multi_label is False:
        return LabelCells(columns, meanings=meanings)
    values = {as_text(cell).strip() for cell in cells if _listed(cell) is None} - {""}
    if any(isinstance(cell, list) for cell in cells) or (any(map(_listed, cells)) and not values):
        return LabelCells(columns, True, None, meanings)
    separator = next((s for s in _SEPARATORS if any(s in value for value in values)), " ")
    combined = _are_combined(values, separator)
    if separator == " ":  # Most spaces lie within a label.
        return LabelCells(columns, bool(options.multi_label), " " if combined else None, meanings)
    return LabelCells(columns, bool(options.multi_label) or combined, separator, meanings)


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
    if not isinstance(cell, str) or not _WRITTEN_LIST.fullmatch(cell.strip()):
        return None
    return [_unescaped(quoted) or plain or number for plain, quoted, number in _ITEM.findall(cell)]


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
