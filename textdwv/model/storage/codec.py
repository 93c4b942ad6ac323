"""Records as JSON objects, by their fields' names, and plain arrays. There is no pickle."""

from collections.abc import Sequence
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

_hints = cache(get_type_hints)


def encode(value: Any, arrays: list[memoryview]) -> Any:
    """Return the value as JSON data, appending its arrays' bytes to ``arrays``."""
    if isinstance(value, np.ndarray):
        arrays.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return {"array": [len(arrays) - 1, value.dtype.str, value.shape, _checksum(arrays[-1])]}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: encode(item, arrays) for name, item in value.items()}
    return [encode(item, arrays) for item in value] if isinstance(value, tuple) else value


def decode(kind: Any, data: Any, arrays: Sequence[bytes | memoryview]) -> Any:
    """Build a value of this type. Damaged input raises ValueError, LookupError or TypeError."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if isinstance(data, list):
        return tuple(decode(parts[0], item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if origin in (Union, UnionType):  # The record that has these fields, or else the first type.
        fitting = (part for part in parts if data.keys() <= set(getattr(part, "_fields", ())))
        return decode(next(fitting, parts[0]), data, arrays)
    if origin is np.ndarray:
        number, dtype, shape, checksum = data["array"]
        if _checksum(arrays[number]) != checksum:
            raise ValueError("wrong checksum")
        return np.frombuffer(arrays[number], dtype).reshape(shape)
    hints = dict.fromkeys(data, parts[1]) if origin is dict else _hints(kind)
    return origin(**{name: decode(hints[name], item, arrays) for name, item in data.items()})


def _checksum(data: bytes | memoryview) -> int:
    """Add up 64-bit words: SQLite does not notice damage inside a blob, and this costs no time."""
    words = np.frombuffer(data, "<u8", len(data) // 8)
    return int(words.sum()) ^ int.from_bytes(data[words.nbytes :], "little")
