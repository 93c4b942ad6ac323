"""Where selected documents go: to standard output, one file, or a directory like their own."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import IO

from textdwv.errors import InputError
from textdwv.sources.discover import Originals
from textdwv.sources.folder import split_name
from textdwv.sources.raw import Found, Span, SpanReader, current_name
from textdwv.sources.stream import STDIN, SUFFIXES, is_pipe
from textdwv.writing.formats import ARROW_FORMATS, write
from textdwv.writing.output import Output
from textdwv.writing.tables import format_of, table_writer, taken

Chosen = tuple[Originals, Sequence[int]]  # With no numbers, a table still brings its header.

_MBOX_SUFFIXES = ("mbox", "mbx", "mbs")
_UNWRITABLE = re.compile(r"(?i)\.(?:zip|tar(?:\.\w{2,3})?|tgz|7z|db|sqlite3?|avro|orc)$")
_ENVELOPE = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
_FROM_LINE = re.compile(rb"(?m)^(?=>*+From )")


class Selection:
    """Writes documents as they were, or a table's rows in the format that the output's name says.

    ``shown`` names a file in an archive as the user would.
    """

    def __init__(self, output: Output, paths: Sequence[str], shown: Callable[[str], str]) -> None:
        self._output, self._shown = output, shown
        self._paths = [os.path.expanduser(path) for path in paths]
        self._suffix = "" if output.is_directory else split_name(output.path)[1]
        self._is_empty = True
        if not output.is_directory and (named := _UNWRITABLE.search(output.path)):
            raise InputError(
                f"Cannot write {named[0]} files. Name a .csv, .jsonl or .mbox, or a DIRECTORY/."
            )

    def write(self, chosen: Iterable[Chosen]) -> None:
        """In a directory, each input file gets an output file. Otherwise there is one for all."""
        output = self._output
        rest = self._uncopied(chosen)
        for _, parts in groupby(rest, lambda part: output.is_directory and part[0].path):
            self._write_file(parts)
        if self._is_empty and not output.is_directory:
            with output.open(compress=True) as file:
                if format := format_of(output.path):
                    with table_writer(file, format):
                        pass

    def _uncopied(self, chosen: Iterable[Chosen]) -> Iterator[Chosen]:
        """Copy the documents that stay files of their own, and yield the others."""
        last_path = ""
        for originals, numbers in chosen:
            path, found = originals.path, None if originals.frame else originals.items[0]
            is_new, last_path = path != last_path, path
            if is_new:
                self._output.add_input(path)
            if found and found.failed:  # The command reports it.
                is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
                if numbers and is_new and self._output.is_directory and is_readable:
                    self._copy(path, found)
            elif not found or not self._stays_a_file(path, found):
                yield originals, numbers
            elif numbers:
                self._copy(path, found)

    def _stays_a_file(self, path: str, found: Found) -> bool:
        """Whether a document is copied. Any other goes into an mbox."""
        is_mail = not isinstance(found.content, str)
        if is_mail and (len(found.original or ()) > 1 or found.original == () or "://" in path):
            return False  # It has no file of its own.
        if self._output.is_directory:
            return True
        if self._paths == [path] and not (is_mail and self._suffix in _MBOX_SUFFIXES):
            own = split_name(path)[1] or ("eml" if is_mail else "txt")
            self._check_suffix(path, own, own, *["txt"] * is_mail)
            return True
        if not is_mail:
            raise InputError("These documents are files of their own. Add --output DIRECTORY/")
        return False

    def _copy(self, path: str, found: Found) -> None:
        self._is_empty = False
        compress = path.rpartition(".")[2] not in SUFFIXES and not self._output.is_directory
        with self._output.open(self._name(path), compress) as file, SpanReader() as reader:
            if path == STDIN or is_pipe(current_name(path)):
                file.write(_whole(found, reader))
            else:
                with open(current_name(path), "rb") as original:
                    shutil.copyfileobj(original, file)

    def _write_file(self, parts: Iterator[Chosen]) -> None:
        first, numbers = next(parts)
        path, frame, self._is_empty = first.path, first.frame, False
        name, format = self._name(path), self._format(first)
        if name and format == "xlsx":
            name = os.path.splitext(name)[0] + ".xlsx"
        # A partition's cells lie in its path, which only a directory keeps.
        adds_cells = bool(first.partition) and not name and format != "lines"
        converts = frame is not None and (format != frame.format or adds_cells)
        with self._output.open(name, compress=True) as file:
            if file.isatty() and format in (*ARROW_FORMATS, "xlsx"):
                raise InputError(f"A terminal cannot show {format}. Add --output FILE.")
            parts = self._matching(first, chain([(first, numbers)], parts), converts, file)
            pages = (taken(originals.items, numbers) for originals, numbers in parts)
            if not frame:
                _write_mbox(file, chain.from_iterable(pages))
            elif converts:
                with table_writer(file, format, folder=self._output.draft) as table:
                    for originals, numbers in parts:
                        table.copy(originals, numbers)
            else:
                write(file, frame, pages)

    def _matching(
        self, first: Originals, parts: Iterable[Chosen], converts: bool, file: IO[bytes]
    ) -> Iterator[Chosen]:
        """Yield the parts that can share a file with the first. A pipe gets each at once."""
        for originals, numbers in parts:
            path, frame = originals.path, originals.frame
            is_alike = (frame or ())[:2] == (first.frame or ())[:2] and not originals.partition
            if not (path == first.path or is_alike or (converts and frame)):
                raise InputError(
                    f"{self._shown(path)} differs from {self._shown(first.path)} in its format or "
                    "columns. Add --output DIRECTORY/ to keep them apart."
                )
            yield originals, numbers
            if not self._output.draft:
                file.flush()

    def _format(self, originals: Originals) -> str:
        """Return the format that the output's name says, or else the input's."""
        path, frame = originals.path, originals.frame
        if not frame:
            self._check_suffix(path, "mbox", "txt", *_MBOX_SUFFIXES)
            return "mbox"
        named = format_of(self._output.path) if self._suffix else None
        if not named:
            self._check_suffix(path, "csv, .jsonl, .xlsx or .parquet", "txt")
        is_same = self._suffix == split_name(path)[1] or f"{named} stream" == frame.format
        return frame.format if is_same or not named else named

    def _check_suffix(self, path: str, wanted: str, *allowed: str) -> None:
        if self._suffix and self._suffix not in allowed:
            raise InputError(
                f"Cannot write {self._shown(path)} as .{self._suffix}. End --output in .{wanted}."
            )

    def _name(self, path: str) -> str:
        """Return a file's name in the output directory, which is its name below its input."""
        if not self._output.is_directory:
            return ""
        path = self._shown(path)
        tops = [top.rstrip("/") + "/" for top in self._paths]
        below = next((path[len(top) :] for top in tops if path.startswith(top)), None)
        parts = ["selected"] if path == STDIN else (below or os.path.basename(path)).split("/")
        *folders, name = [part for part in parts if part not in ("", ".", "..")]
        for part in ("cur", "new", "tmp") if folders[-1:] in (["cur"], ["new"]) else ():
            self._output.make_directory(os.path.join(*folders[:-1], part))
        return os.path.join(*folders, name)


def _write_mbox(file: IO[bytes], messages: Iterable[Found]) -> None:
    """A message that lay in no mbox gets an envelope, and the quoting that can be undone."""
    gap = b""  # What the last message needs to end in a blank line.
    with SpanReader() as reader:
        for found in messages:
            if found.original:
                envelope, *rest = (_bytes(piece, reader) for piece in found.original)
                data = (envelope or _ENVELOPE) + b"".join(rest)
            else:
                message = _FROM_LINE.sub(b">", _whole(found, reader))
                data = _ENVELOPE + message + b"\n" * (2 - message.endswith(b"\n"))
            file.write(gap + data)
            is_closed = data.endswith((b"\n\n", b"\n\r\n"))
            gap = b"" if is_closed else b"\n" * (2 - data.endswith(b"\n"))


def _whole(found: Found, reader: SpanReader) -> bytes:
    """Return all of a document's bytes, or refuse if only a part was read."""
    content = found.original[0] if found.original else found.content
    if isinstance(content, str) or (found.error and isinstance(content, bytes)):
        raise InputError(
            f"Cannot copy a document from here. {found.error or ''} Select from a plain file."
        )
    return _bytes(content, reader)


def _bytes(piece: bytes | Span, reader: SpanReader) -> bytes:
    return piece if isinstance(piece, bytes) else reader.at(piece, piece[1], piece[2])
