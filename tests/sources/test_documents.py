"""Pages, PDFs, office documents and Outlook's messages, and files that cannot be read."""

import gzip
import io
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import docx
import pyarrow as pa
import pytest

from tests.sources.files import columnar, ipc, repeated, workbook, zipped
from textdwv import read, read_labelled
from textdwv.errors import InputError
from textdwv.sources.office import as_message
from textdwv.text.parse import parse


def pdf(content):
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources"
        b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%b\nendstream endobj\ntrailer<</Root 1 0 R>>\n"
    ) % (len(content), content)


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
