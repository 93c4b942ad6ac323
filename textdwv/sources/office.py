"""The text of PDF and Word files."""

from typing import IO

from textdwv.errors import needs_extra

ENOUGH_CHARS = 1_000_000  # Far more than any view reads.
MAX_UNPACKED_BYTES = 64 << 20  # Of a Word file's XML, which takes ten times as much once parsed.


def pdf_text(file: IO[bytes]) -> str:
    with needs_extra("formats", "Reading PDF"):
        from pypdfium2 import PdfDocument

    text = ""
    with PdfDocument(file) as document:
        for page in document:
            text += page.get_textpage().get_text_bounded() + "\n\n"
            if len(text) > ENOUGH_CHARS:
                break
    # PDFium marks a word that is hyphenated across lines with U+0002.
    return text.replace("\r\n", "\n").replace("\x02", "").strip()


def word_text(file: IO[bytes]) -> str:
    """Return the paragraphs in order, also those in tables and text boxes."""
    from zipfile import ZipFile

    with needs_extra("formats", "Reading DOCX"):
        from docx import Document
        from docx.oxml.ns import qn

    entries = ZipFile(file).infolist()
    if sum(e.file_size for e in entries if e.file_size > 3 * e.compress_size) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it holds over {MAX_UNPACKED_BYTES >> 20} MB of markup")
    pieces = Document(file).element.body.iter(qn("w:p"), qn("w:r"))
    return "".join("\n" if x.tag == qn("w:p") else x.text for x in pieces).strip()
