"""Compressed files, archives, workbooks, columnar tables and documents."""

import gzip
import io
import json
import os
import sys
import tarfile
import tempfile
import zipfile
from types import SimpleNamespace

import docx
import lz4.block
import lz4.frame
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from textdwv import read, read_labelled
from textdwv.errors import InputError
from textdwv.sources import archives
from textdwv.sources.stream import Stream, blocks, library

MESSAGE = b"From: ana@example.org\nSubject: Ferry\n\n" + b"It leaves at nine.\n" * 50
EXAMPLES = {
    "Refund my order": "billing",
    "Where is the parcel?": "shipping",
    "Pay twice": "billing",
}
TABLE = pa.table({"label": list(EXAMPLES.values()), "text": list(EXAMPLES)})


def dovecot_lz4(data):
    blocks = (lz4.block.compress(data[at : at + 400], store_size=False) for at in (0, 400, 800))
    head = b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + (400).to_bytes(4)
    return head + b"".join(len(block).to_bytes(4) + block for block in blocks)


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
    with pytest.raises(InputError, match=r"^a.zip/t.csv has no column of labels"):
        labelled(write({"a.zip": zipped({"t.csv": "text\nHello there\n"})}))


def test_an_archive_stays_within_its_directory_and_its_limit(write, raws, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Cannot unpack a\.tgz"):
        raws(write({"a.tgz": tarred({f"../../..{tmp_path}/out": b"x"})}))
    assert not (tmp_path / "out").exists()
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    for pack in (zipped, tarred):
        with pytest.raises(InputError, match="over 1 MB"):
            raws(write({"b": pack({"zeros": bytes(2 << 20)})}))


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
        raws("t.xlsx", sheet="x")
    with pytest.raises(InputError, match=r"Cannot read cut\.xlsx"):
        raws("cut.xlsx")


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
    with pytest.raises(InputError, match=r"Cannot read cut\.parquet"):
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
        ("b", ["Opening", "hours"], False),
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
        ("a.gz", gzip.compress(b"")[:10] + b"\xff" * 9, "damaged"),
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
    with Stream(path) as stream, pytest.raises(InputError, match="line of over 1 MB"):
        list(blocks(path, stream, 1 << 20))


def test_outlooks_headers_html_and_attachments(write, monkeypatch):
    """No library writes .msg files, so this one's reading is stood in for."""
    received = "Received: from a\r\n by b\r\nFrom: Ana <a@example.org>\r\nContent-Type: x/y\r\n\r\n"
    saved = SimpleNamespace(
        properties=SimpleNamespace(str_prop_value={0x007D: received}.get),
        sender='"Ana" </O=EXCHANGE/CN=ANA>', subject="Grüße", sent_date=None, recipients=[],
        body="Plain", html_body="<p>Café <b>menu</b>",
        attachments=[SimpleNamespace(mime_type=None, file_name="menü.bin", file_bytes=b"1")] * 2,
    )  # fmt: skip
    monkeypatch.setattr("oxmsg.Message.load", lambda file: saved)
    first, again = read(*[write({"a.msg": b"\xd0\xcf\x11\xe0" + bytes(600)})] * 2)
    assert (first.sender, first.subject, first.text) == (
        "Ana <a@example.org>",
        "Grüße",
        "Café menu",
    )
    assert first.attachments == ("application/octet-stream menü.bin",) * 2
    assert first.headers.startswith(b"Received: from a\n by b\n") and first.id == again.id
