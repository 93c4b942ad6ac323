"""Where selected documents go: to standard output, one file, or a directory like their own."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import IO

from textdwv.errors import InputError
from textdwv.sources.batch import Found, SpanReader, current_name
from textdwv.sources.discover import Originals
from textdwv.sources.folder import split_name
from textdwv.sources.raw import Frame
from textdwv.sources.stream import STDIN, SUFFIXES, is_pipe
from textdwv.writing.formats import ARROW_FORMATS, Writer, compressed, whole, writer
from textdwv.writing.output import Output
from textdwv.writing.tables import TableWriter, format_of, table_writer, taken

_MBOX = Frame("mbox")
_MBOX_SUFFIXES = ("mbox", "mbx", "mbs")


class Selection(ExitStack):
    """Writes documents as they were, or a table's rows in the format that the output's name says.

    ``shown`` names a file in an archive as the user would.
    """

    def __init__(self, output: Output, paths: Sequence[str], shown: Callable[[str], str]) -> None:
        super().__init__()
        self._output, self._shown = output, shown
        self._paths = [os.path.expanduser(path) for path in paths]
        self._suffix = "" if output.is_directory else split_name(output.path)[1]
        self._file: IO[bytes] | None = None
        self._writer: Writer | TableWriter | None = None
        self._first = _MBOX, ""  # The format and path of the open file's first input.
        self._last_path = ""

    def add(self, originals: Originals, chosen: Sequence[int]) -> None:
        """Write the chosen items. With none, a table still brings its header."""
        path, items = originals[:2]
        is_new, self._last_path = path != self._last_path, path
        if is_new:
            self._output.add_input(path)
        if not originals.frame:
            found: Found = items[0]
            if found.failed:  # The command reports it.
                if chosen and is_new and self._output.is_directory and _is_readable(path):
                    self._copy(path, found)
                return
            if self._stays_a_file(path, found):
                if chosen:
                    self._copy(path, found)
                return
        opened = self._writer_for(originals)
        if isinstance(opened, Writer):
            opened.write(taken(items, chosen))
        else:
            opened.copy(originals, chosen)

    def flush(self) -> None:
        if self._file and not self._output.draft:
            self._file.flush()

    def finish(self) -> None:
        """Complete the open file, or write an empty one if there was nothing to select from."""
        if not self._file and not self._output.is_directory:
            file = self._open("")
            if format := format_of(self._output.path):
                self.enter_context(table_writer(file, format))
        self.close()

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
        self.close()
        is_plain = path.rpartition(".")[2] not in SUFFIXES and not self._output.is_directory
        file = self._open(self._name(path), compress=is_plain)
        if path == STDIN or is_pipe(current_name(path)):
            file.write(whole(found, self.enter_context(SpanReader())))
        else:
            shutil.copyfileobj(self.enter_context(open(current_name(path), "rb")), file)  # noqa: SIM115
        self._writer = None

    def _writer_for(self, originals: Originals) -> Writer | TableWriter:
        path, frame = originals.path, originals.frame or _MBOX
        first, first_path = self._first
        if self._writer and path == first_path:
            return self._writer
        if self._writer and not self._output.is_directory:
            converts = isinstance(self._writer, TableWriter) and frame is not _MBOX
            if converts or (frame[:2] == first[:2] and not originals.partition):
                return self._writer
            raise InputError(
                f"{self._shown(path)} differs from {self._shown(first_path)} in its format or "
                "columns. Add --output DIRECTORY/ to keep them apart."
            )
        self.close()
        name, format = self._name(path), self._format(path, frame)
        if name and format == "xlsx":
            name = os.path.splitext(name)[0] + ".xlsx"
        file = self._open(name)
        if file.isatty() and format in (*ARROW_FORMATS, "xlsx"):
            raise InputError(f"A terminal cannot show {format}. Add --output FILE.")
        self._first = frame, path
        # A partition's cells lie in its path, which only a directory keeps.
        if format != frame.format or (originals.partition and not name and format != "lines"):
            opened = table_writer(file, format, folder=self._output.draft)
            self._writer = self.enter_context(opened)
        else:
            self._writer = self.enter_context(writer(file, frame))
        return self._writer

    def _format(self, path: str, frame: Frame) -> str:
        """Return the format that the output's name says, or else the input's."""
        if frame is _MBOX:
            self._check_suffix(path, "mbox", "txt", *_MBOX_SUFFIXES)
            return frame.format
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

    def _open(self, name: str, compress: bool = True) -> IO[bytes]:
        file = self.enter_context(self._output.open(name))
        self._file = self.enter_context(compressed(file, (name or self._output.path) * compress))
        return self._file


def _is_readable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)
