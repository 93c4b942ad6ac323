"""PDF, Word, Excel and Outlook files, parsed in a child process with limits on memory and time.

A small PDF or workbook can make its library take gigabytes or abort, and PDFium must not be called
from two threads. One child serves all files, one at a time, and is replaced if it dies.
"""

import os
import pickle
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress, count, islice, repeat
from operator import ne
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock
from typing import Any, TypeVar
from weakref import finalize
from xml.etree.ElementTree import Element, parse
from zipfile import ZipFile

from textdwv.errors import InputError, UnreadableError, needs_extra
from textdwv.fields import Named, end_of_fields
from textdwv.labels import key
from textdwv.sources.stream import OVERGROWN, most_unpacked

MEMORY_MB, MEMORY_MB_PER_MB = 600, 100  # A large workbook takes up to 40 times its size,
SECONDS, SECONDS_PER_MB = 3, 3  # and under a second of processor time for each MB.

Result = TypeVar("Result")

MAX_CHARS = 1_000_000
PAGE_ROWS = 1000
MAX_BLANK_COLUMN = 256  # Empty columns further right only lead up to a stray cell.

_WORD_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
# A text box is stored twice, and tracked changes keep what was deleted or moved away.
_UNSEEN = {"Fallback", "del", "moveFrom", "pPr", "rPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}

_TRANSPORT_HEADERS = 0x007D  # PidTagTransportMessageHeaders. Mail that never travelled has none.
_MESSAGE_ID = 0x1035  # PidTagInternetMessageId
_MIME = Named("content-.+?", "mime-version")  # They describe a body that Outlook has taken apart.


def isolated(
    function: Callable[..., Result], path: str, *arguments: object, format: str, remedy: str
) -> Result:
    """Return ``function(path, *arguments)``. ``remedy`` is for a file that is past the limits."""
    size = os.path.getsize(path) / 2**20
    memory, seconds = int(MEMORY_MB + MEMORY_MB_PER_MB * size), SECONDS + SECONDS_PER_MB * size
    request = function, (path, *arguments), memory, seconds
    try:
        result, error = _children[os.getpid()].call(request)
    except (EOFError, OSError, pickle.UnpicklingError):
        raise UnreadableError(
            f"Cannot read it as {format} within the limits of {memory:,} MB and {seconds:.0f} s. "
            + remedy
        ) from None
    if isinstance(error, str):
        raise UnreadableError(f"Cannot read it as {format}: {error.rstrip('.')}. Save it again.")
    if error:
        raise error
    return result


class _Child:
    def __init__(self) -> None:
        self._lock = Lock()
        self._process: Any = None

    def call(self, request: object) -> Any:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
                self._process = Popen(
                    [sys.executable, "-P", "-c", f"import {__name__}; {__name__}._serve()"],
                    stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | settings,
                )  # fmt: skip
                self._stop = finalize(self, _stop, self._process)
            try:
                self._process.stdin.write(pickle.dumps(request))
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except BaseException:  # After Ctrl-C too, or the next call would get this answer.
                self._stop()
                raise


_children: defaultdict[int, _Child] = defaultdict(_Child)  # By process: a fork needs its own.


def _stop(process: Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments, memory, seconds = pickle.load(sys.stdin.buffer)
        with suppress(ImportError, ValueError):  # Windows has no limits; the user's may be lower.
            import resource

            signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal ends the process.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            highest = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_DATA, (memory << 20, highest))
        try:
            answer: tuple[object, object] = function(*arguments), None
        except MemoryError:
            return
        except Exception as error:  # Each library has its own kinds.
            answer = None, error if isinstance(error, InputError) else str(error) or repr(error)
        pickle.dump(answer, answers)
        answers.flush()


def pdf_text(path: str) -> str:
    with needs_extra("formats", "Reading PDF"):
        from pypdfium2 import PdfDocument

    text = ""
    with PdfDocument(path) as document:
        for page in document:
            text += page.get_textpage().get_text_bounded() + "\n\n"
            page.close()
            if len(text) > MAX_CHARS:
                break
    # PDFium marks a word that is hyphenated across lines with U+0002.
    return text.replace("\r\n", "\n").replace("\x02", "").strip()[:MAX_CHARS]


def word_text(path: str) -> str:
    """Return what Word shows of the body, its tables and text boxes, and then the notes."""
    with ZipFile(path) as package:
        names = sorted(filter(_WORD_PARTS.fullmatch, package.namelist()))
        if not names:
            raise ValueError("it holds no document")
        if sum(package.getinfo(n).file_size for n in names) > most_unpacked(os.path.getsize(path)):
            raise UnreadableError(f"{OVERGROWN} Save its text.")
        styles = Element("")
        if "word/styles.xml" in package.namelist():
            styles = parse(package.open("word/styles.xml")).getroot()
        hidden = {_attribute(s, "styleId") for s in styles if _is_hidden(s, set(), False)} - {None}
        roots = (parse(package.open(name)).getroot() for name in names)
        text = "".join(piece for root in roots for piece in _shown(root, hidden, False))
    return text.strip()[:MAX_CHARS]


def _shown(parent: Element, hidden_styles: set[str | None], inherited: bool) -> Iterator[str]:
    for element in parent:
        name = element.tag.rpartition("}")[2]
        if name == "t":
            yield element.text or ""
        elif name == "p":
            is_hidden = _attribute(element.find("{*}pPr/{*}pStyle"), "val") in hidden_styles
            yield "\n"
            yield from _shown(element, hidden_styles, is_hidden)
            yield "\n" * parent.tag.endswith("}txbxContent")  # The text around a box goes on.
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name not in _UNSEEN and not (
            name == "r" and _is_hidden(element, hidden_styles, inherited)
        ):
            yield from _shown(element, hidden_styles, inherited)


def _is_hidden(element: Element, hidden_styles: set[str | None], inherited: bool) -> bool:
    """Whether a run or a style has the property "vanish", itself or by its style."""
    if (properties := element.find(element.tag.rpartition("}")[0] + "}rPr")) is None:
        return inherited
    if (vanish := properties.find("{*}vanish")) is not None:
        return _attribute(vanish, "val") not in ("0", "false", "off")
    return inherited or _attribute(properties.find("{*}rStyle"), "val") in hidden_styles


def _attribute(element: Element | None, name: str) -> str | None:
    """Word's strict and transitional formats differ in their namespace."""
    return None if element is None else element.get(f"{element.tag.rpartition('}')[0]}}}{name}")


def as_message(path: str) -> bytes:
    from email.message import EmailMessage
    from email.utils import format_datetime

    from oxmsg import Message

    saved = Message.load(path)
    received = (saved.properties.str_prop_value(_TRANSPORT_HEADERS) or "").encode(errors="replace")
    if received.startswith(b"Microsoft Mail Internet Headers"):
        received = received.partition(b"\n")[2]
    received = _MIME.without(received[: end_of_fields(received)].replace(b"\r", b"")).strip()
    built = EmailMessage()
    fields = {
        "From": saved.sender,
        "To": ", ".join(recipient.email_address for recipient in saved.recipients),
        "Subject": saved.subject,
        "Date": saved.sent_date and format_datetime(saved.sent_date),
        "Message-ID": saved.properties.str_prop_value(_MESSAGE_ID),
    }
    for name, value in fields.items():
        if value and Named(name).topmost(received) is None:
            built[name] = " ".join(value.strip("\0").split())
    html = saved.html_body
    built.set_content((html or saved.body or "").strip("\0"), "html" if html else "plain")
    for attachment in saved.attachments:
        kind, _, subtype = (attachment.mime_type or "").strip("\0").partition("/")
        if not subtype or kind in ("multipart", "message"):
            kind, subtype = "application", "octet-stream"
        name = " ".join((attachment.file_name or "").strip("\0").split())
        built.add_attachment(attachment.file_bytes or b"", kind, subtype, filename=name)
        built.set_boundary("=_outlook_=")  # A random one would give a new id at each reading.
    return (received + b"\n").lstrip() + built.as_bytes()


def sheet_rows(path: str, wanted: str | None) -> tuple[str, list[bytes]]:
    """Return a note on the chosen sheet, and its rows in pickled pages, which take less room."""
    from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

    def value(cell: object) -> object:
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            return int(cell)  # A workbook stores every number as a float.
        return cell.value if isinstance(cell, CellError) else cell

    with open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted and not (names := [name for name in book.sheet_names if key(name) == key(wanted)]):
        choices = " or ".join(map(repr, book.sheet_names))
        raise InputError(f"There is no sheet {wanted!r}. Give --sheet {choices}.")
    sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in names or book.sheet_names)
    sheet = max(sheets, key=lambda sheet: sum(1 for _ in _filled_rows(sheet)))
    used = set(range(min(sheet.width, MAX_BLANK_COLUMN)))
    for row in _filled_rows(sheet) if sheet.width > MAX_BLANK_COLUMN else ():
        used.update(compress(count(), map(ne, row, repeat(""))))
    columns = sorted(used)
    rows = ([value(row[n]) for n in columns] for row in _filled_rows(sheet))
    pages = iter(lambda: list(islice(rows, PAGE_ROWS)), [])
    return f"sheet {sheet.name!r}" * (len(book.sheet_names) > 1), list(map(pickle.dumps, pages))


def _filled_rows(sheet: Any) -> Iterator[list[Any]]:
    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
    return (row for row in rows if any(str(cell).strip() for cell in row if cell != ""))
