"""Small files in several formats."""

import io
import zipfile

import pyarrow as pa
import xlsxwriter
from pyarrow import parquet


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def ipc(new, table):
    with new(data := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return data.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, value in cells.items():
                sheet.write(place, value)
    return data.getvalue()


def columnar(table, **options):
    parquet.write_table(table, data := io.BytesIO(), compression="zstd", **options)
    return data.getvalue()


def repeated(text, count):
    return pa.table({"text": pa.DictionaryArray.from_arrays([0] * count, [text])})
