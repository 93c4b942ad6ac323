"""Check the documents and labels that a program passes to the library."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

from textdwv.errors import InputError
from textdwv.labels import of_tags
from textdwv.text.document import Document


def is_single(documents: object) -> bool:
    return isinstance(documents, str | bytes | bytearray | Document) or hasattr(
        documents, "get_payload"
    )


def several(documents: Any) -> Iterable[Any]:
    """Return the items of a sequence or of a table's only column, with a missing one as "".

    Refuse whatever would yield its letters, keys or columns' names as if they were documents.
    """
    if is_single(documents):
        raise InputError("Expected several documents. Put a single one in a list.")
    return ("" if is_missing(cell) else cell for cell in cells(documents, "documents"))


def cells(column: Any, content: str) -> Iterable[Any]:
    names = getattr(column, "column_names", getattr(column, "columns", None))
    if isinstance(column, Mapping) or (names is not None and len(names) != 1):
        raise InputError(
            f"Expected one column of {content}, as in table['text'], and got a whole table."
        )
    if names is not None:
        column = column[next(iter(names))]
    elif getattr(column, "shape", ())[1:] == (1,):
        column = column[:, 0]
    return column.to_pylist() if hasattr(column, "to_pylist") else column


def is_missing(cell: object) -> bool:
    """Recognise the missing values of Python, NumPy and pandas."""
    return (
        not isinstance(cell, str | bytes | Document)
        and not hasattr(cell, "get_payload")
        and str(cell) in ("None", "nan", "<NA>", "NaT")
    )


def is_list(label: object) -> bool:
    return isinstance(label, Iterable) and not isinstance(label, str | bytes)


def label_name(label: Any) -> str:
    """Return a label as text. A list is a document's tags."""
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
    tags = getattr(table, "column_names", getattr(table, "columns", range(flags.shape[1])))
    is_flags = set(flags.ravel().tolist()) <= {0, 1}
    return [list(compress(tags, row)) for row in flags] if is_flags else []


def label_names(labels: Iterable[object], n_examples: int) -> list[str]:
    names = list(map(label_name, _flagged(labels) or cells(labels, "labels")))
    if len(names) != n_examples:
        raise InputError(f"Got {n_examples} examples and {len(names)} labels. Give one for each.")
    return names
