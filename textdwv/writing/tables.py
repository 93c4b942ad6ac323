"""Rows of named values as a table in any format."""

import pickle
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from importlib import import_module
from itertools import chain, repeat
from typing import IO, TYPE_CHECKING, Any

from textdwv.errors import needs_extra
from textdwv.sources.folder import split_name
from textdwv.sources.raw import Frame
from textdwv.writing.formats import ARROW_FORMATS, as_json, as_text, csv_cell, csv_lines, write

if TYPE_CHECKING:
    from textdwv.sources.discover import Originals

Row = Mapping[str, Any]

FORMATS = {  # By suffix.
    "csv": "csv", "tsv": "tsv", "tab": "tsv", "json": "json", "jsonl": "jsonl", "ndjson": "jsonl",
    "xlsx": "xlsx", "parquet": "parquet", "arrow": "arrow", "feather": "arrow",
}  # fmt: skip

_LIBRARIES = {"xlsx": "xlsxwriter"} | dict.fromkeys(ARROW_FORMATS, "pyarrow")


def format_of(path: str) -> str | None:
    return FORMATS.get(split_name(path)[1])


class TableWriter:
    """Collects rows on disk, since the last one may still bring a column or widen a type.

    Open it with ``table_writer``.
    """

    def __init__(self, format: str, spool: IO[bytes], columns: Iterable[str]) -> None:
        self.format, self._spool, self._pages = format, spool, 0
        self._types: dict[str, Any] = dict.fromkeys(columns)  # Only Parquet and Arrow have types.

    def write(self, rows: Sequence[Row]) -> None:
        self._add(rows, None, ())

    def copy(
        self,
        originals: "Originals",
        chosen: Sequence[int],
        added: Sequence[Row] = (),
        rename: Callable[[str, Container[str]], str] = lambda name, others: name,
    ) -> None:
        """Write some rows of a table that was read, each after the cells that are ``added``."""
        frame, typed = originals.frame or Frame(""), None
        rows: list[Row] = [originals.partition or {}] * len(chosen)
        if frame.format in ARROW_FORMATS:
            from textdwv.sources.tables.columnar import rows_of

            typed = taken(originals.items, chosen) if chosen else frame.head.empty_table()
            if self.format not in ARROW_FORMATS:
                rows = [{**cells, **rows[0], **cells} for cells in rows_of(typed)]
        else:
            rows = [originals.rows.cells(n) for n in chosen]
        header = originals.header if typed is None else typed.column_names
        given = dict.fromkeys(chain(header, *rows))
        names = {name: rename(name, given) for name in given}
        self._types |= {name: None for name in names.values() if name not in self._types}
        rows = [
            {**own, **{names[name]: cell for name, cell in cells.items()}}
            for own, cells in zip(added or repeat({}), rows, strict=False)
        ]
        if typed is not None:
            typed = typed.rename_columns([names[name] for name in typed.column_names])
        # A cell that came from CSV needs no apostrophe: it is no more dangerous than it was.
        self._add(rows, typed, set(names.values()) if frame.format in ("csv", "tsv") else ())

    def _add(self, rows: Sequence[Row], typed: Any, verbatim: Container[str]) -> None:
        names = dict.fromkeys(name for row in rows for name in row)
        page: Any = rows
        if self.format in ARROW_FORMATS:
            arrays = {name: _array([row.get(name) for row in rows]) for name in names}
            if typed is not None:
                arrays |= zip(typed.column_names, typed.columns, strict=True)
            names = {n: _wider(self._types.get(n), array.type) for n, array in arrays.items()}
            page = len(rows), arrays
        elif self.format in ("csv", "tsv"):
            page = [
                {n: as_text(x) if n in verbatim else csv_cell(x) for n, x in row.items()}
                for row in rows
            ]
        self._types |= names
        pickle.dump(page, self._spool)
        self._pages += 1

    def finish(self, file: IO[bytes]) -> None:
        self._spool.seek(0)
        pages, names = (pickle.load(self._spool) for _ in range(self._pages)), list(self._types)
        head: Any = b""
        if self.format in ARROW_FORMATS:
            head = _schema(self._types, self.format)
            pages = (_arrow_table(count, arrays, head) for count, arrays in pages)
        elif self.format == "jsonl":
            lines = ("".join([f"{as_json(row)}\n" for row in page]) for page in pages)
            pages = ([text.encode(errors="backslashreplace")] for text in lines)
        elif self.format != "json":
            head, pages = [names], ([list(map(row.get, names)) for row in page] for page in pages)
        if separator := {"csv": ",", "tsv": "\t"}.get(self.format):
            head = csv_lines([list(map(csv_cell, names))] if names else [], separator)
            pages = ([csv_lines(page, separator)] for page in pages)
        write(file, Frame(self.format, head=head), pages)


@contextmanager
def table_writer(
    file: IO[bytes], format: str, columns: Iterable[str] = (), folder: str | None = None
) -> Iterator[TableWriter]:
    """Write a table, which starts with ``columns``. Until the end its rows wait in ``folder``.

    >>> from io import BytesIO
    >>> with table_writer(file := BytesIO(), "csv") as table:
    ...     table.write([{"text": "Hi"}, {"text": "=1", "tags": ["a"]}])
    >>> print(file.getvalue().decode(), end="")
    text,tags
    Hi,
    '=1,"[""a""]"
    """
    from tempfile import TemporaryFile

    with needs_extra("formats", f"Writing {format}"):  # Fail before the work is done.
        import_module(_LIBRARIES.get(format, "json"))
    with TemporaryFile(dir=folder) as spool:
        yield (table := TableWriter(format, spool, columns))
        table.finish(file)


def taken(items: Any, chosen: Sequence[int]) -> Any:
    """Return some items of a list, or some rows of an Arrow table, with none of the others."""
    if isinstance(items, list) or not chosen:
        return [items[n] for n in chosen]
    import pyarrow as pa

    # Arrow cannot take rows from the "view" types that Polars writes, so those are rebuilt.
    columns = [
        pa.array([column[n].as_py() for n in chosen], column.type)
        if "_view" in str(column.type)
        else column.take(list(chosen))
        for column in items.columns
    ]
    return pa.Table.from_arrays(columns, schema=items.schema)


def _array(values: list[Any]) -> Any:
    """Return values as the Arrow type that they share, or else as text."""
    import pyarrow as pa

    # A workbook gives midnight as a date.
    values = [datetime.combine(x, time()) if type(x) is date else x for x in values]
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) < 2 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(values)
            if "struct<>" not in str(array.type):  # Parquet cannot hold an empty object.
                return array
    return pa.array(_texts(values), pa.string())


def _texts(values: list[Any]) -> list[bytes | None]:
    return [None if x is None else as_text(x).encode(errors="replace") for x in values]


def _wider(old: Any, new: Any) -> Any:
    """Return the Arrow type that holds the values of both."""
    import pyarrow as pa

    if old is None or old == new:
        return new
    try:
        schemas = [pa.schema({"": old}), pa.schema({"": new})]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def _schema(types: Mapping[str, Any], format: str) -> Any:
    import pyarrow as pa

    def written(kind: Any) -> Any:
        if kind is None or pa.types.is_null(kind):
            return pa.string()
        if kind == pa.list_(pa.null()):  # Every list was empty.
            return pa.list_(pa.string())
        # An Arrow file allows a column one dictionary, and each page has its own.
        return kind.value_type if format == "arrow" and pa.types.is_dictionary(kind) else kind

    return pa.schema({name: written(kind) for name, kind in types.items()})


def _arrow_table(count: int, arrays: Mapping[str, Any], schema: Any) -> Any:
    import pyarrow as pa

    from textdwv.sources.tables.columnar import values_of

    def column(name: str, kind: Any) -> Any:
        if (array := arrays.get(name)) is None:
            return pa.nulls(count, kind)
        if array.type == kind:
            return array
        values = values_of(array)
        return pa.array(_texts(values) if kind == pa.string() else values, kind)

    return pa.Table.from_arrays(list(map(column, schema.names, schema.types)), schema=schema)
