"""A fit as JSON and plain arrays. Reading one builds only the records named here: no pickle."""

from typing import Any

import numpy as np

from textdwv.ensemble.members import Members
from textdwv.model.fitting.calibration import Calibration
from textdwv.model.fitting.fit import Fit
from textdwv.model.scoring.panel import Panel, View
from textdwv.model.scoring.prototypes import Prototypes
from textdwv.vectors.postings import Postings
from textdwv.vectors.vocabulary import Vocabulary
from textdwv.vectors.weighting import Weighting

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        Fit, Panel, View, Weighting, Vocabulary, Prototypes, Postings, Members, Calibration
    )
}  # fmt: skip


def encode(value: Any, arrays: list[memoryview]) -> Any:
    """Return the value as JSON data, appending its arrays' bytes to ``arrays``."""
    if isinstance(value, np.ndarray):
        arrays.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return {"array": [len(arrays) - 1, value.dtype.str, value.shape, _checksum(arrays[-1])]}
    if isinstance(value, dict):
        return {"dict": {name: encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, tuple):
        return {type(value).__name__: [encode(item, arrays) for item in value]}
    return value


def decode(data: Any, arrays: list[bytes]) -> Any:
    """Undo `encode`. Damaged input raises ValueError, LookupError or TypeError."""
    if not isinstance(data, dict):
        return data
    [(kind, content)] = data.items()
    if kind == "array":
        number, dtype, shape, checksum = content
        if _checksum(arrays[number]) != checksum:
            raise ValueError("wrong checksum")
        return np.frombuffer(arrays[number], dtype).reshape(shape)
    if kind == "dict":
        return {name: decode(item, arrays) for name, item in content.items()}
    items = [decode(item, arrays) for item in content]
    return tuple(items) if kind == "tuple" else _RECORDS[kind](*items)


def _checksum(data: bytes | memoryview) -> int:
    """Add up 64-bit words: SQLite does not notice damage inside a blob, and this costs no time."""
    words = np.frombuffer(data, "<u8", len(data) // 8)
    return int(words.sum()) ^ int.from_bytes(data[words.nbytes :], "little")
