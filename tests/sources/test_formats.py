"""Tables that are not CSV: workbooks, columnar files and labelling tools' exports."""

import gzip
import io
import json

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import dataset, parquet

from tests.sources.files import columnar, ipc, repeated, workbook
from textdwv import read
from textdwv.errors import InputError
from textdwv.sources.discover import shards

EXAMPLES = {
    "Refund my order": "billing",
    "Where is the parcel?": "shipping",
    "Pay twice": "billing",
}

TABLE = pa.table({"label": list(EXAMPLES.values()), "text": list(EXAMPLES)})


def test_stray_cells_choose_no_sheet_and_add_no_columns(write, raws):
    tickets = {"A1": "text", "A2": "Late", "A3": "Broken", "A4": "Lost", "XFD3": "x"}
    path = write({"t.xlsx": workbook(notes={"A1": "Hi", "A900": "Bye"}, tickets=tickets)})
    assert [raw.data for raw in raws(path)] == ["Late", "Broken", "Lost"]


def test_many_rows_of_one_short_text_are_no_bomb(write):
    path = write({"t.parquet": columnar(repeated("word " * 2000, 9000), store_schema=False)})
    assert sum(shard.count for shard in shards([path])) == 9000


def test_no_type_of_column_line_pages_a_file(write, raws):
    far = pa.array([3_000_000], pa.date32())
    columns = {
        "text": ["Hi"],
        "until": far,
        "spans": pa.ListArray.from_arrays([0, 1], pa.StructArray.from_arrays([far], ["end"])),
        "at": pa.array([1], pa.timestamp("ns")),
        "zoned": pa.array([0], pa.timestamp("s", "UTC")),
        "counts": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    (raw,) = raws(write({"t.parquet": columnar(pa.table(columns))}), keep_columns=True)
    assert (raw.data, raw.columns["spans"]) == ("Hi", [{"end": "10183-09-21"}])
    assert str(raw.columns["at"]).endswith("000000001") and raw.columns["counts"] == {"a": 1}


def test_nested_fields_in_parquet(write, labelled):
    table = pa.table(
        {"doc": TABLE.select(["text"]).to_pylist(), "of": TABLE.select(["label"]).to_pylist()}
    )
    assert labelled(write({"t.parquet": columnar(table)})) == EXAMPLES


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_partitions_are_columns(write, labelled, format):
    labels = ["a/b = c", "shipping", None]
    table = pa.table({"text": list(EXAMPLES), "year": [2026] * 3, "label": labels})
    write({"t/_SUCCESS": ""})
    dataset.write_dataset(
        table, "t", format=format, partitioning=["year", "label"], partitioning_flavor="hive",
        existing_data_behavior="overwrite_or_ignore",
    )  # fmt: skip
    assert labelled("t") == dict(zip(EXAMPLES, labels[:2], strict=False))


def test_workbooks(write, labelled, raws, tally):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["text", "Read me first"])
        sheet = book.add_worksheet("Tickets")
        sheet.write(1, 1, "Tickets of March")
        rows = [("Text", "Label"), *((text, len(label)) for text, label in EXAMPLES.items())]
        for n, row in enumerate(rows):
            sheet.write_row(3 + 2 * n, 1, row)
    write(
        {"t.xlsx": data.getvalue(), "download": data.getvalue(), "cut.xlsx": data.getvalue()[:900]}
    )
    assert labelled("t.xlsx") == labelled("download") == dict(zip(EXAMPLES, "787", strict=True))
    assert "sheet 'Tickets'" in tally.lines()[0]
    assert [raw.data for raw in raws("t.xlsx", sheet="notes")] == ["Read me first"]
    with pytest.raises(InputError, match="--sheet 'Notes' or 'Tickets'"):
        list(read("t.xlsx", sheet="x"))
    assert "Cannot read it as a workbook" in next(read("cut.xlsx")).error


def test_parquet_and_arrow(write, labelled):
    parquet.write_table(TABLE, data := io.BytesIO(), row_group_size=2)
    files = {
        "t.parquet": data.getvalue(),
        "t.parquet.gz": gzip.compress(data.getvalue()),
        "t.feather": ipc(pa.ipc.new_file, TABLE),
        "stream": ipc(pa.ipc.new_stream, TABLE),
    }
    write(files | {"cut.parquet": data.getvalue()[:-20]})
    assert [labelled(name) for name in files] == [EXAMPLES] * 4
    with pytest.raises(InputError, match=r"cut\.parquet: Cannot read"):
        labelled("cut.parquet")


def test_parquet_is_read_as_it_is_needed(tmp_path):
    texts = pa.table({"text": [f"Row number {n} " * 20 for n in range(5000)]})
    with parquet.ParquetWriter(tmp_path / "t.parquet", texts.schema) as writer:
        for _ in range(8):
            writer.write_table(texts)
    before = pa.total_allocated_bytes()
    held = [
        pa.total_allocated_bytes() - before
        for d in read(tmp_path / "t.parquet")
        if d.index % 999 == 0
    ]
    assert len(held) == 41 and max(held) < 4 * texts.nbytes


def test_a_saved_hugging_face_dataset(write, labelled, raws):
    features = {"label": {"names": ["billing", "shipping"], "_type": "ClassLabel"}}
    table = pa.table(
        {"text": [*EXAMPLES, "Hidden"], "label": [0, 1, 0, -1]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    write(
        {
            "d/dataset_dict.json": '{"splits": ["train"]}',
            "d/train/data-00000-of-00001.arrow": ipc(pa.ipc.new_stream, table),
            "d/train/cache-1f.arrow": ipc(pa.ipc.new_stream, table),
            "d/train/dataset_info.json": '{"description": "Tickets and their teams"}',
            "d/train/state.json": "{}",
        }
    )
    assert labelled("d") == labelled("d/train") == EXAMPLES
    assert [raw.data for raw in raws("d")] == [*EXAMPLES, "Hidden"]


def test_fasttext_lines(write, labelled):
    lines = "".join(f"__label__{label} {text}\n" for text, label in EXAMPLES.items())
    assert labelled(write({"t.train": lines + "\n"})) == EXAMPLES
    assert [document.text for document in read("t.train")][:3] == list(EXAMPLES)


def test_label_studio(write, labelled):
    def task(text, label):
        chosen = [{"result": [{"value": {"choices": [name]}}]} for name in ("first try", label)]
        return {"id": 1, "data": {"review": text}, "annotations": chosen}

    tasks = [task(*pair) for pair in EXAMPLES.items()] + [
        {"data": {"review": "x"}, "annotations": []}
    ]
    assert labelled(write({"t.json": json.dumps(tasks)})) == EXAMPLES
