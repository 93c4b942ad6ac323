"""Check the documents and labels that a program passes to the library."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import compress, islice
from typing import Any

from textdwv.errors import InputError
from textdwv.labels import HAM, JUNK, SPAM, key, of_tags
from textdwv.sources.options import Columns
from textdwv.text.document import Document

ALIKE = 0.75  # The share of letters in common that marks a typing slip, as in "spma".


def is_single(documents: object) -> bool:
    if isinstance(documents, Mapping):  # A record, unless it has a list for each column.
        return not all(is_list(x) and not isinstance(x, Mapping) for x in documents.values())
    return _is_document(documents)


def _is_document(value: object) -> bool:
    """An ``email.message.Message`` is told by a method, since that package is slow to import."""
    return isinstance(value, str | bytes | bytearray | Document) or hasattr(value, "get_payload")


def several(documents: Any) -> Iterable[Any]:
    """Return the items of a sequence, with a missing one as "", or a table's rows as dicts.

    Refuse whatever would yield its letters or keys as if they were documents.
    """
    if is_single(documents):
        raise InputError("Expected several documents. Put a single one in a list.")
    if names := _table_columns(documents):
        rows = zip(*(cells(documents[name], "cells") for name in names), strict=True)
        return (dict(zip(names, row, strict=True)) for row in rows)
    return ("" if is_missing(cell) else cell for cell in cells(documents, "documents"))


def as_texts(documents: Any, columns: Callable[[], Columns]) -> Iterator[Any]:
    """Return several documents, with each record as a text. Only records call for ``columns``."""
    columns = cache(columns)
    if not is_single(documents) and len(names := _table_columns(documents)) > 1:
        _check_columns(columns(), set(map(str, names)))
    return (_text(x, columns()) if isinstance(x, Mapping) else x for x in several(documents))


def for_training(
    items: Sequence[Any], labels: Iterable[Iterable[object]], wanted: Iterable[str] | None = None
) -> tuple[list[Any], dict[str, str]]:
    """Return documents with their records as texts, and the columns that those were made of.

    ``labels`` has each document's tags, or its one label.
    """
    records = [_record(item) for item in items if isinstance(item, Mapping)]
    if not records:
        return list(items), {}
    from textdwv.sources.tables.cells import SAMPLE_ROWS, flattened, sample_of
    from textdwv.sources.tables.columns import roles, text_of

    rows = list(map(flattened, records[:SAMPLE_ROWS]))
    sample = sample_of(rows)
    wanted = [wanted] if isinstance(wanted, str) else list(wanted or ())
    _check_columns(wanted, set(sample))
    answers = [set(map(str, own)) for own in islice(labels, len(rows))]

    def holds_labels(name: str) -> bool:
        cells = (row.get(name) for row in rows)
        return [set(map(str, x if isinstance(x, list) else [x])) for x in cells] == answers

    names = wanted or [name for name in sample if not holds_labels(name)]
    if not (columns := dict(roles(names, sample))):
        raise InputError("The records have no column of text. Pass it beside the labels.")
    return [text_of(_record(x), columns) if isinstance(x, Mapping) else x for x in items], columns


def _text(record: Mapping[Any, Any], columns: Columns) -> str:
    from textdwv.sources.tables.cells import flattened, is_object
    from textdwv.sources.tables.columns import text_of

    record = _record(record)
    flat = flattened(record)
    if len(flat) == 1 and len(columns) < 2:
        return text_of(flat, dict.fromkeys(flat, ""))
    if not columns:
        raise InputError(
            "The model was not trained on a table's columns. Pass one column, as in table['text']."
        )
    # A record may leave out all but its main text, unless another key may be a misspelling.
    _check_columns(columns if flat.keys() - columns.keys() else [*columns][-1:], set(record))
    if name := next((x for x in columns if x not in flat and is_object(record.get(x))), None):
        raise InputError(f"The column {name!r} holds an object. Give its text.")
    return text_of(flat, columns)


def _record(record: Mapping[Any, Any]) -> dict[str, Any]:
    plain = ((name, x.tolist() if hasattr(x, "tolist") else x) for name, x in record.items())
    return {str(name): None if is_missing(cell) else cell for name, cell in plain}


def _check_columns(wanted: Iterable[str], present: set[str]) -> None:
    for name in wanted:
        if name not in present and name.partition(".")[0] not in present:
            raise InputError(
                f"The column {name!r} is missing. Give the columns that the model was trained "
                "on, with None for an empty cell."
            )


def _table_columns(table: Any) -> list[Any]:
    """Return none for a frame of one column, whose cells are the documents."""
    if isinstance(table, Mapping):
        return list(table)
    return names if len(names := _names(table) or []) > 1 else []


def _names(table: Any) -> Any:
    names = getattr(table, "column_names", getattr(table, "columns", None))
    return None if names is None else list(names)


def cells(column: Any, content: str) -> Iterable[Any]:
    """Return the cells of a sequence, or of a frame or an array of one column."""
    names = _names(column)
    if isinstance(column, Mapping) or (names is not None and len(names) != 1):
        raise InputError(
            f"Expected one column of {content}, as in table['text'], and got a whole table."
        )
    if names is not None:
        column = column[names[0]]
    elif getattr(column, "shape", ())[1:] == (1,):
        column = column[:, 0]
    return column.to_pylist() if hasattr(column, "to_pylist") else column


def is_missing(cell: object) -> bool:
    """Recognise the missing values of Python, NumPy and pandas."""
    is_value = _is_document(cell) or isinstance(cell, dict)
    return not is_value and str(cell) in ("None", "nan", "<NA>", "NaT")


def is_list(label: object) -> bool:
    return isinstance(label, Iterable) and not isinstance(label, str | bytes)


def label_name(label: Any) -> str:
    """Return a label as text. A list is a document's tags."""
    if isinstance(label, Mapping):
        raise InputError("A label is an object. Give its name, or a list of tags.")
    if is_list(label):
        return of_tags(map(label_name, label))
    if is_missing(label):
        raise InputError("An example has no label. Give each one a label, or leave it out.")
    return str(label)


def _flagged(table: Any) -> list[list[object]]:
    """Return each row's tags, if this is a table with a column of 0 and 1 for each tag."""
    if getattr(table, "shape", ())[1:] in ((), (1,)):
        return []
    import numpy as np

    flags = np.asarray(table.toarray() if hasattr(table, "toarray") else table)
    tags = _names(table) or range(flags.shape[1])
    is_flags = set(flags.ravel().tolist()) <= {0, 1}
    return [list(compress(tags, row)) for row in flags] if is_flags else []


def label_names(labels: Iterable[object], n_examples: int) -> list[str]:
    names = list(map(label_name, _flagged(labels) or cells(labels, "labels")))
    if len(names) != n_examples:
        raise InputError(f"Got {n_examples} examples and {len(names)} labels. Give one for each.")
    return names


def check_new_label(label: str, known: Sequence[str], option: str) -> None:
    """Refuse a label that looks like a slip for one of the model's."""
    if label in (HAM, SPAM, *known) or key(label) == JUNK:
        return
    from difflib import SequenceMatcher

    ours = key(label)
    for other in [*known, HAM, SPAM, JUNK]:
        theirs = key(other)
        numbered = ours.rstrip("0123456789") == theirs.rstrip("0123456789")
        transposed = sorted(ours) == sorted(theirs)
        if not numbered and (transposed or SequenceMatcher(None, ours, theirs).ratio() >= ALIKE):
            raise InputError(
                f"The model has no label '{label}'. Did you mean '{other}'? "
                f"To add it, give {option}."
            )
