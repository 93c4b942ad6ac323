"""Parquet and Arrow files to rows, a batch at a time."""

import json
import os
from collections.abc import Collection, Iterator
from typing import Any

from textdwv.errors import UnreadableError, needs_extra
from textdwv.sources.raw import MAX_MESSAGE_BYTES, SHARD_BYTES, Frame
from textdwv.sources.stream import Page
from textdwv.sources.tables.cells import SAMPLE_ROWS, Cells, Row, Table

with needs_extra("formats", "Reading Parquet and Arrow"):
    import pyarrow as pa
    from pyarrow import parquet

BUFFER_BYTES = 1 << 20  # Without one, a row group is read whole.
MAX_GROWTH = 1000  # A file may unpack to this many times its size, or to a message's limit,
MAX_ROW_BYTES = 16 << 10  # and to this much more for each row, since columns repeat their values.

_FAULTS = (pa.ArrowException, OSError, ValueError)
_REMEDY = "Shorten its longest cells, or export it as JSON Lines."


def read(path: str, format: str) -> Table:
    """Read "parquet", "arrow" or "arrow stream", the form in which Hugging Face saves."""
    if format == "parquet":
        try:
            schema = parquet.read_schema(path)
        except _FAULTS as error:
            raise _damaged(error) from error
    else:
        from textdwv.sources.office import isolated

        schema = isolated(_checked_schema, path, format, format="Arrow", remedy=_REMEDY)

    def pages(columns: Collection[str], whole: bool) -> Iterator[Page]:
        names = [n for n in schema.names if any(f"{c}.".startswith(f"{n}.") for c in columns)]
        try:
            for table in _tables(path, format, None if whole else names):
                needed = [n for n, name in enumerate(table.column_names) if name in names]
                table = table.replace_schema_metadata(schema.metadata)
                yield Page(rows_of(table.select(needed)), table)
        except UnreadableError:
            raise
        except _FAULTS as error:
            raise _damaged(error) from error

    frame = Frame(format, schema.remove_metadata(), schema)
    return Table(frame, Row, pages(schema.names, False), narrowed=pages)


def rows_of(table: Any) -> list[Cells]:
    """Return an Arrow table's rows as Python values, with names in place of class numbers."""
    class_names, columns = _class_names(table.schema), []
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = values_of(column)
        if named := class_names.get(name):
            cells = [
                list(map(named.get, x)) if isinstance(x, list) else named.get(x) for x in cells
            ]
        columns.append(cells)
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def values_of(column: Any) -> list[Any]:
    try:
        if pa.types.is_timestamp(column.type):  # Nanoseconds would load pandas.
            column = column.cast(pa.timestamp("us", column.type.tz))
        cells = column.to_pylist(maps_as_pydicts="lossy" if "map<" in str(column.type) else None)
    except (*_FAULTS, OverflowError):
        return list(map(_value, column))
    return [x if x == x else None for x in cells] if pa.types.is_floating(column.type) else cells


def _value(scalar: Any) -> object:
    """Give as text what Python's types cannot hold, such as nanoseconds or the year 10,000."""
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(scalar.type):
        return {name: _value(field) for name, field in scalar.items()}
    if pa.types.is_nested(scalar.type):
        return values_of(scalar.values)
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")
    except (*_FAULTS, OverflowError):
        return str(scalar.cast(pa.string()))


def _damaged(error: Exception) -> UnreadableError:
    return UnreadableError(f"Cannot read it: {str(error).rstrip('.')}. Export it again.")


def _checked_schema(path: str, format: str) -> Any:
    """Arrow's own files do not say how large a batch is until it has been decompressed."""
    reader, batches = _arrow_batches(pa.memory_map(path), format)
    for _ in batches:
        pass
    return reader.schema


def _arrow_batches(file: Any, format: str) -> tuple[Any, Iterator[Any]]:
    reader = (pa.ipc.open_file if format == "arrow" else pa.ipc.open_stream)(file)
    if format == "arrow":
        return reader, map(reader.get_batch, range(reader.num_record_batches))
    return reader, iter(reader)


def _tables(path: str, format: str, columns: list[str] | None) -> Iterator[Any]:
    """Gather batches into pages."""
    limit = max(MAX_MESSAGE_BYTES, MAX_GROWTH * os.path.getsize(path))
    page, rows, size, room = [], 0, 0, limit
    for batch in _batches(path, format, columns, limit):
        batch_size = sum(map(_size, batch.columns))
        if (room := room + MAX_ROW_BYTES * len(batch) - batch_size) < 0:
            raise _too_large(limit)
        page.append(batch)
        rows, size = rows + len(batch), size + batch_size
        if rows >= SAMPLE_ROWS or size >= SHARD_BYTES:
            yield pa.Table.from_batches(page)
            page, rows, size = [], 0, 0
    if page:
        yield pa.Table.from_batches(page)


def _batches(path: str, format: str, columns: list[str] | None, limit: int) -> Iterator[Any]:
    if format != "parquet":
        for batch in _arrow_batches(pa.OSFile(path), format)[1]:
            step = _rows_within(SHARD_BYTES, sum(map(_size, batch.columns)) // (len(batch) or 1))
            yield from (batch.slice(at, step) for at in range(0, len(batch), step))
        return
    file = parquet.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False)
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        chunks = list(map(group.column, range(group.num_columns)))
        size = sum(chunk.total_uncompressed_size + chunk.num_values for chunk in chunks)
        if size > limit + MAX_ROW_BYTES * group.num_rows:
            raise _too_large(limit)
        # Any row may repeat a dictionary's value, which may be as large as its whole chunk.
        longest = sum(chunk.total_uncompressed_size for chunk in chunks)
        stored = sum(chunk.total_compressed_size for chunk in chunks)
        at_worst = _rows_within(MAX_MESSAGE_BYTES // 2 + MAX_GROWTH // 4 * stored, longest)
        step = min(at_worst, _rows_within(SHARD_BYTES, size // (group.num_rows or 1)))
        yield from file.iter_batches(step, [number], columns, use_threads=False)


def _rows_within(budget: int, row_bytes: int) -> int:
    return max(1, min(budget // (row_bytes or 1), SAMPLE_ROWS))


def _size(column: Any) -> int:
    """Return the bytes of a column once each row has its own copy of its dictionary's value."""
    if pa.types.is_dictionary(column.type) and column.type.value_type in ("string", "large_string"):
        from pyarrow.compute import binary_length

        return binary_length(column.dictionary).take(column.indices).sum().as_py() or 0
    return column.nbytes


def _too_large(limit: int) -> UnreadableError:
    return UnreadableError(f"It unpacks to over its limit of {limit >> 20:,} MB. {_REMEDY}")


def _class_names(schema: Any) -> dict[str, dict[int, str]]:
    """Hugging Face stores labels as numbers, with their names in the metadata."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = (f[0] if isinstance(f, list) else f.get("feature", f) for f in features.values())
        pairs = zip(features, kinds, strict=True)
        return {c: dict(enumerate(f["names"])) for c, f in pairs if "_type" in f and "names" in f}
    except (TypeError, LookupError, ValueError, AttributeError):
        return {}
