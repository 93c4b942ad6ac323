"""The array types that the stages pass to each other, and records of them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.floating[Any]]]
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.integer[Any]]]
Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Matrix: TypeAlias = Any  # Dense or SciPy sparse, one row per example.
Record: TypeAlias = Any  # An array, or a named tuple of records that all have the same rows.


def joined(records: Sequence[Record]) -> Record:
    """Concatenate arrays, or records of them field by field."""
    if isinstance(first := records[0], tuple):
        return type(first)(*map(joined, zip(*records, strict=True)))
    return np.concatenate(records)


def taken(record: Record, rows: Ints | Bools | slice) -> Record:
    """Take rows from an array, or from each field of a record."""
    if isinstance(record, tuple):
        return type(record)(*(taken(field, rows) for field in record))
    return record[rows]
