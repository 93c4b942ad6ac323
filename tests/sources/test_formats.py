"""Compressed files, archives, workbooks, columnar tables and documents."""

import gzip
import io
import json
import os
import sys
import tarfile
import tempfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import docx
import lz4.block
import lz4.frame
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import dataset, parquet

from textdwv import read, read_labelled
from textdwv.errors import InputError
from textdwv.sources import tree
from textdwv.sources.discover import shards
from textdwv.sources.office import as_message
from textdwv.sources.stream import Stream, library, line_pages
from textdwv.text.parse import parse

MESSAGE = b"From: ana@example.org\nSubject: Ferry\n\n" + b"It leaves at nine.\n" * 50
EXAMPLES = {
    "Refund my order": "billing",
    "Where is the parcel?": "shipping",
    "Pay twice": "billing",
}
TABLE = pa.table({"label": list(EXAMPLES.values()), "text": list(EXAMPLES)})


def dovecot_lz4(data):
    line_pages = (lz4.block.compress(data[at : at + 400], store_size=False) for at in (0, 400, 800))
    head = b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + (400).to_bytes(4)
    return head + b"".join(len(block).to_bytes(4) + block for block in line_pages)


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def pdf(content):
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources"
        b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%b\nendstream endobj\ntrailer<</Root 1 0 R>>\n"
    ) % (len(content), content)


def ipc(new, table):
    with new(data := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return data.getvalue()


@pytest.mark.parametrize("compress", [library("zstd").compress, lz4.frame.compress, dovecot_lz4])
def test_compressed_maildirs(write, raws, compress):
    write({"M/cur/1:2,S": compress(MESSAGE), "M/cur/2:2,S": compress(MESSAGE)[:-9]})
    whole, cut = raws("M")
    assert (whole.data, whole.error) == (MESSAGE, None)
    assert "damaged" in cut.error


def test_an_encrypted_maildir_teaches_nothing(write, labelled, tally):
    write({"M/cur/1:2,S": b"CRYPTED\3\7" + bytes(range(200)), "M/cur/2:2,S": MESSAGE})
    assert labelled("ham=M") == {"Ferry": "ham"}
    assert "1 unreadable" in tally.lines()[0]


def test_a_missing_extra_is_one_line(write, raws, monkeypatch):
    monkeypatch.setitem(sys.modules, "lz4.frame", None)
    with pytest.raises(InputError, match=r"pip install 'textdwv\[formats\]'"):
        raws(write({"a.eml": lz4.frame.compress(MESSAGE)}))


@pytest.mark.parametrize(("name", "pack"), [("c.zip", zipped), ("c.tar.gz", tarred), ("c", tarred)])
def test_an_archive_reads_as_its_directory(write, name, pack, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    write(
        {
            name: pack(
                {"top/bills/1.eml": MESSAGE, "top/trips/2.eml": MESSAGE, "__MACOSX/._top": b"x"}
            )
        }
    )
    found = [(d.source, d.label, d.raw) for d in read_labelled(name)]
    assert found == [
        (f"{name}/top/bills/1.eml", "bills", MESSAGE),
        (f"{name}/top/trips/2.eml", "trips", MESSAGE),
    ]
    assert not os.listdir(tempfile.tempdir)


def test_an_error_names_the_archive(write, labelled):
    with pytest.raises(InputError, match=r"^a.zip/t.csv: It has no column of labels"):
        labelled(write({"a.zip": zipped({"t.csv": "text\nHello there\n"})}))


def test_an_archive_stays_within_its_directory_and_its_limit(write, tmp_path, monkeypatch):
    (document,) = read(write({"a.tgz": tarred({f"../../..{tmp_path}/out": b"Hi"})}))
    assert document.text == "Hi" and not (tmp_path / "out").exists()
    monkeypatch.setattr(tree, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    for pack in (zipped, tarred):
        (document,) = read(write({"b": pack({"a.txt": b"Hi", "zeros": bytes(2 << 20)})}))
        assert "limit of 1 MB" in document.error


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", [zipped, tarred])
def test_members_of_one_name_are_all_read(write, labelled, pack):
    pairs = [("c/spam.csv", b"text\nOne"), ("c/spam.csv", b"text\nTwo"), ("c/ham/a.txt", b"Three")]
    pairs += [("c/ham/a.txt", b"Four"), ("c/ham/a.txt", b"Five")]
    found = labelled(write({"c": pack(SimpleNamespace(items=lambda: pairs))}))
    assert found == {"One": "spam", "Two": "spam", "Three": "ham", "Four": "ham", "Five": "ham"}


def test_a_damaged_member_costs_no_other(write, raws, labelled, tally):
    data = bytearray(zipped({"a.eml": MESSAGE, "b.txt": "Hi"}))
    data[50] ^= 0xFF
    assert [raw.data for raw in raws(write({"c.zip": bytes(data)}))] == ["Hi"]
    assert tally.failures[0].startswith("c.zip/a.eml: Cannot unpack")
    with pytest.raises(InputError, match="Cannot unpack"):
        labelled("spam=c.zip")


def workbook(**sheets):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, value in cells.items():
                sheet.write(place, value)
    return data.getvalue()


def test_stray_cells_choose_no_sheet_and_add_no_columns(write, raws):
    tickets = {"A1": "text", "A2": "Late", "A3": "Broken", "A4": "Lost", "XFD3": "x"}
    path = write({"t.xlsx": workbook(notes={"A1": "Hi", "A900": "Bye"}, tickets=tickets)})
    assert [raw.data for raw in raws(path)] == ["Late", "Broken", "Lost"]


def columnar(table, **options):
    parquet.write_table(table, data := io.BytesIO(), compression="zstd", **options)
    return data.getvalue()


def repeated(text, count):
    return pa.table({"text": pa.DictionaryArray.from_arrays([0] * count, [text])})


COMPRESSED_FILE = partial(pa.ipc.new_file, options=pa.ipc.IpcWriteOptions(compression="zstd"))


def heavy_arrow():
    megabyte = pa.py_buffer(bytes(1 << 20))
    table = pa.table(
        {str(n): pa.Array.from_buffers(pa.int8(), 1 << 20, [None, megabyte]) for n in range(900)}
    )
    return ipc(COMPRESSED_FILE, table)


def heavy_pdf():
    lines = zlib.compress(b"0 0 m 9 9 l S\n" * 3_000_000)
    return pdf(lines).replace(b"<</Length", b"<</Filter/FlateDecode/Length")


BOMBS = {
    "far.xlsx": lambda: workbook(a={"A1": "text", "XFD9000": "x"}),
    "cell.parquet": lambda: columnar(pa.table({"text": ["a" * (70 << 20)]})),
    "repeats.parquet": lambda: columnar(repeated("a" * (2 << 20), 2000), store_schema=False),
    "typed.parquet": lambda: columnar(repeated("a" * (2 << 20), 2000)),
    "repeats.arrow": lambda: ipc(COMPRESSED_FILE, repeated("a" * 300_000, 2000)),
    "batch.arrow": heavy_arrow,
    "lines.pdf": heavy_pdf,
    "empty.docx": lambda: zipped({"word/document.xml": b"<p/>" * (10 << 20)}),
    "objects.json.gz": lambda: gzip.compress(b"[" + b"{}," * (15 << 20), 1),
    "padded.pdf.gz": lambda: gzip.compress(b"%PDF" + bytes(40 << 20), 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_would_take_gigabytes_costs_only_its_own_rows(write, name):
    write({name: BOMBS[name](), "next.xlsx": workbook(a={"A1": "text", "A2": "Hi"})})
    refused, following = read(name, "next.xlsx")
    assert "limit" in refused.error and following.text == "Hi"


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


def test_word_gives_what_a_reader_sees_once(write):
    def run(text, properties=""):
        return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text} </w:t></w:r>"

    box = f"<w:txbxContent><w:p>{run('boxed')}</w:p></w:txbxContent>"
    paragraph = [
        run("shown"),
        run("hidden", "<w:vanish/>"),
        run("styled", '<w:rStyle w:val="Secret"/>'),
        run("unhidden", '<w:rStyle w:val="Secret"/><w:vanish w:val="0"/>'),
        f"<w:moveFrom>{run('moved')}</w:moveFrom><w:moveTo>{run('moved')}</w:moveTo>",
        f"<w:del>{run('deleted')}</w:del><w:ins>{run('added')}</w:ins>",
        f"<w:r><m:Choice>{box}</m:Choice><m:Fallback>{box}</m:Fallback></w:r>",
    ]
    parts = {
        "document": f"<w:p>{''.join(paragraph)}</w:p>",
        "footnotes": f"<w:p>{run('noted')}</w:p>",
        "styles": '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>',
    }
    files = {f"word/{n}.xml": f'<w:x xmlns:w="w" xmlns:m="m">{x}</w:x>' for n, x in parts.items()}
    (document,) = read(write({"a.docx": zipped(files)}))
    assert document.text.split() == ["shown", "unhidden", "moved", "added", "boxed", "noted"]


def test_pdfs_from_several_threads(write):
    files = {f"{n}.pdf": pdf(b"BT /F 12 Tf 50 700 Td (Page %d) Tj ET" % n) for n in range(40)}
    write(files)
    with ThreadPoolExecutor(8) as threads:
        texts = list(threads.map(lambda name: next(read(name)).text, files))
    assert texts == [f"Page {n}" for n in range(40)] and "pypdfium2" not in sys.modules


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


@pytest.mark.parametrize("charset", ["iso-8859-2", "windows-1250", "utf-8"])
def test_a_saved_page_is_in_the_charset_that_it_names(write, charset):
    page = f'<html>\n<meta charset="{charset}">\n<p>Są świetne'
    assert next(read(write({"a.html": page.encode(charset)}))).text == "Są świetne"


def test_pages_and_office_documents(write):
    letter = docx.Document()
    letter.add_paragraph("Dear ").add_run("Ana").bold = True
    letter.add_table(1, 1).cell(0, 0).text = "Sum due"
    letter.save(data := io.BytesIO())
    page = "<!DOCTYPE html><style>p{color:red}</style><p>Caf&eacute;<script>x()</script>"
    write(
        {
            "d/a/1.docx": data.getvalue(),
            "d/a/2.pdf": pdf(b"BT /F 12 Tf 50 700 Td (Annual report) Tj ET"),
            "d/b/3.html": "<p>Opening <b>hours</b><p hidden>decoy",
            "d/b/saved": page,
        }
    )
    assert [(d.label, d.text.split(), d.is_mail) for d in read_labelled("d")] == [
        ("a", ["Dear", "Ana", "Sum", "due"], False),
        ("a", ["Annual", "report"], False),
        ("b", ["Opening", "hours", "⟦hidden", "text⟧", "decoy"], False),
        ("b", ["Café"], False),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", pdf(b""), "OCR"),
        ("cut.pdf", b"%PDF-1.4\n", "Cannot read it as PDF"),
        ("a.docx", zipped({"x": "y"}), "Cannot read it as DOCX"),
        ("a.msg", b"\xd0\xcf\x11\xe0" + bytes(600), "Cannot read it as MSG"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(99), "Not mail, text"),
        ("a.mbox", bytes(range(256)), "Not mail, text"),
        ("a.gz", gzip.compress(b"", mtime=0)[:10] + b"\xff" * 9, "damaged"),
    ],
)
def test_a_file_that_cannot_be_read(write, raws, labelled, tally, name, content, cause):
    assert cause in next(read(write({name: content}))).error
    assert raws(name) == [] and cause in tally.failures[0]
    with pytest.raises(InputError, match=cause):
        labelled(f"spam={name}")


def test_an_outlook_message_has_one_id(shared):
    first, again = read(*[shared / "faults/outlook-msg.msg"] * 2)
    assert (first.subject, first.is_mail, first.id) == ("Parking", True, again.id)


def test_a_line_has_a_limit(write):
    path = write({"t.csv.gz": gzip.compress(b"a\n" + b"x" * (3 << 20))})
    with Stream(path) as stream, pytest.raises(InputError, match="limit of 1 MB"):
        list(line_pages(stream, 1 << 20))


def test_outlooks_headers_html_and_attachments(monkeypatch):
    """No library writes .msg files, so this one's reading is stood in for."""
    received = "Received: from a\r\n by b\r\nFrom: Ana <a@example.org>\r\nContent-Type: x/y\r\n\r\n"
    saved = SimpleNamespace(
        properties=SimpleNamespace(str_prop_value={0x007D: received}.get),
        sender='"Ana" </O=EXCHANGE/CN=ANA>', subject="Grüße", sent_date=None, recipients=[],
        body="Plain", html_body="<p>Café <b>menu</b>",
        attachments=[SimpleNamespace(mime_type=None, file_name="menü.bin", file_bytes=b"1")] * 2,
    )  # fmt: skip
    monkeypatch.setattr("oxmsg.Message.load", lambda file: saved)
    first, again = (parse(as_message("a.msg")) for _ in range(2))
    assert (first.sender, first.subject, first.text) == (
        "Ana <a@example.org>",
        "Grüße",
        "Café menu",
    )
    assert first.attachments == ("application/octet-stream menü.bin",) * 2
    assert first.headers.startswith(b"Received: from a\n by b\n") and first.id == again.id
