"""Parquet and Arrow files to rows, a batch at a time."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any

from textdwv.errors import InputError, needs_extra
from textdwv.sources.raw import Frame
from textdwv.sources.tables.cells import SAMPLE_ROWS, Page, Records, Row, as_text

with needs_extra("formats", "Reading Parquet and Arrow"):
    import pyarrow as pa
    from pyarrow import parquet

BUFFER_BYTES = 1 << 20  # Without one, a row group is read whole.


def read(name: str, file: IO[bytes], format: str) -> Records:
    """Read "parquet", "arrow" or "arrow stream", the form in which Hugging Face saves."""
    with _reporting(name):
        if format == "parquet":
            schema = parquet.read_schema(file)
        else:
            schema = (pa.ipc.open_file if format == "arrow" else pa.ipc.open_stream)(file).schema
    class_names = _class_names(schema)

    def pages(columns: Collection[str], whole: bool) -> Iterator[Page]:
        names = [column for column in dict.fromkeys(schema.names) if column in columns]
        with _reporting(name):
            for batch in _batches(file, format, None if whole else names):
                cells = [_cells(batch.column(n), class_names.get(n)) for n in names]
                rows = [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]
                yield Page(rows, [(batch, n) for n in range(len(rows))])

    frame = Frame(format, schema.remove_metadata(), schema)
    return Records(Row, pages(schema.names, False), frame, schema.names, narrowed=pages)


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {name}: {error} Export it again.") from error


def _batches(file: IO[bytes], format: str, columns: list[str] | None) -> Iterator[Any]:
    file.seek(0)
    if format == "parquet":
        table = parquet.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
        for group in range(table.num_row_groups):
            yield from table.iter_batches(SAMPLE_ROWS, [group], columns, use_threads=False)
        return
    if format == "arrow":
        reader = pa.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = pa.ipc.open_stream(file)
    for batch in batches:
        yield from (batch.slice(at, SAMPLE_ROWS) for at in range(0, len(batch), SAMPLE_ROWS))


def _cells(column: Any, class_names: dict[int, str] | None) -> list[object]:
    """Return values that JSON could hold."""
    if pa.types.is_timestamp(column.type):  # Python's own lack nanoseconds.
        column = column.cast(pa.string())
    cells = column.to_pylist()
    if "binary" in str(column.type):
        return list(map(as_text, cells))
    if pa.types.is_floating(column.type):
        return [cell if cell == cell else None for cell in cells]
    if class_names:
        name = class_names.get
        return [list(map(name, x)) if isinstance(x, list) else name(x) for x in cells]
    return cells


def _class_names(schema: Any) -> dict[str, dict[int, str]]:
    """Hugging Face stores labels as numbers, with their names in the metadata."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = {
            c: f[0] if isinstance(f, list) else f.get("feature", f) for c, f in features.items()
        }
        return {
            c: dict(enumerate(f["names"]))
            for c, f in kinds.items()
            if "_type" in f and "names" in f
        }
    except (TypeError, LookupError, ValueError, AttributeError):
        return {}
