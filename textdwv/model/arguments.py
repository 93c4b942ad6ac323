"""Check the documents and labels that a program passes to the library."""

from collections.abc import Iterable
from typing import TypeVar

from textdwv.errors import InputError
from textdwv.text.document import Document

T = TypeVar("T")


def several(documents: Iterable[T]) -> Iterable[T]:
    """Refuse a single document, whose letters or header names would pass for documents."""
    if isinstance(documents, str | bytes | Document) or hasattr(documents, "get_payload"):
        raise InputError("Expected several documents. Put a single one in a list.")
    return documents


def is_missing(cell: object) -> bool:
    """Recognise the missing values of Python, NumPy and pandas."""
    return not isinstance(cell, str | bytes) and str(cell) in ("None", "nan", "<NA>", "NaT")


def label_name(label: object) -> str:
    if is_missing(label):
        raise InputError("An example has no label. Give each one a label, or leave it out.")
    return str(label)


def label_names(labels: Iterable[object], n_examples: int) -> list[str]:
    names = list(map(label_name, labels))
    if len(names) != n_examples:
        raise InputError(f"Got {n_examples} examples and {len(names)} labels. Give one for each.")
    return names
