"""Where selected documents go: to standard output, one file, or a directory like their own."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import IO, Any

from textdwv.errors import InputError
from textdwv.sources.batch import Found, SpanReader, current_name
from textdwv.sources.contents import FILE, MBOX, MESSAGE
from textdwv.sources.folder import MAIL_KINDS
from textdwv.sources.raw import Frame, Original
from textdwv.sources.stream import STDIN, SUFFIXES, is_pipe, library
from textdwv.sources.tree import look_at
from textdwv.sources.writing import BINARY_FORMATS, Writer, whole, writer


class Selection(ExitStack):
    """A file gets its name only once it is whole. ``shown`` names a file as the user did."""

    def __init__(
        self,
        paths: Sequence[str],
        output: str | None,
        shown: Callable[[str], str],
        stdout: IO[bytes],
    ) -> None:
        super().__init__()
        self._stdout = stdout
        self._paths, self._shown = [os.path.expanduser(path) for path in paths], shown
        self._output = None if output == STDIN else output
        self._is_directory = bool(
            output and (output.endswith(("/", os.sep)) or os.path.isdir(output))
        )
        self._first: tuple[Frame, str] | None = None  # Of the file that is being written.
        self._writer: Writer | None = None
        self._last_path = ""
        if self._output:
            _check_output(self._output, self._paths)

    def add(self, originals: Iterable[tuple[Original, bool]]) -> None:
        """Write those to be kept. The others still bring their table's header."""
        for (frame, path), pairs in groupby(originals, lambda pair: pair[0][:2]):
            group = list(pairs)
            kept = [original[2] for original, keep in group if keep]
            is_new, self._last_path = path != self._last_path, path
            if frame is MESSAGE and not is_new and group[-1][0][2].failed and len(group) == 1:
                continue  # The rest of this file is damaged, which the command reports.
            if frame in (MESSAGE, FILE) and self._stays_a_file(frame, path, group[0][0][2]):
                for found in kept:
                    self._copy(path, found)
            else:
                kept = [item for item in kept if not (frame is MESSAGE and item.failed)]
                self._writer_for(MBOX if frame is MESSAGE else frame, path).write(kept)

    def _stays_a_file(self, frame: Frame, path: str, found: Found) -> bool:
        if frame is MESSAGE and (found.original == () or "://" in path):  # It has no file.
            return False
        if self._is_directory or (self._paths == [path] and found.error is None):
            return True
        if frame is FILE:
            raise InputError("These documents are files of their own. Add --output DIRECTORY/")
        return False

    def _copy(self, path: str, found: Found) -> None:
        if found.failed and not os.access(path, os.R_OK):
            return
        with ExitStack() as stack:
            target = self._open(stack, self._target(path), compress=False)
            if path == STDIN or is_pipe(current_name(path)):
                target.write(whole(found, stack.enter_context(SpanReader())))
            else:
                shutil.copyfileobj(stack.enter_context(open(current_name(path), "rb")), target)
            target.flush()

    def _writer_for(self, frame: Frame, path: str) -> Writer:
        if self._writer and self._first:
            first, first_path = self._first
            if path == first_path or (not self._is_directory and frame[:2] == first[:2]):
                return self._writer
            if not self._is_directory:
                raise InputError(
                    f"{self._shown(path)} differs from {self._shown(first_path)} in its format or "
                    "columns. Add --output DIRECTORY/ to keep them apart."
                )
        self.close()
        target = self._target(path)
        if not target and self._stdout.isatty() and frame.format in BINARY_FORMATS:
            raise InputError(f"A terminal cannot show {frame.format}. Add --output FILE.")
        if target and self._is_directory and frame.format == "xlsx":
            target = os.path.splitext(target)[0] + ".xlsx"
        self._first, self._writer = (frame, path), writer(self._open(self, target), frame)
        self.push(_on_success(self._writer.finish))
        return self._writer

    def _target(self, path: str) -> str | None:
        """Return the output for a file: in a directory, its place below the path that was given."""
        if not self._output or not self._is_directory:
            return self._output
        name = self._shown(path)
        tops = [top.rstrip("/") + "/" for top in self._paths]
        below = next((name[len(top) :] for top in tops if name.startswith(top)), None)
        parts = (below or os.path.basename(name)).split("/")
        parts = [part for part in parts if part not in ("", ".", "..")]
        target = os.path.join(self._output, *(["selected"] if name == STDIN else parts))
        if os.path.lexists(target):
            raise InputError(f"{target} exists already. Give --output a new directory.")
        folder, last = os.path.split(os.path.dirname(target))
        for part in ("cur", "new", "tmp") if last in ("cur", "new") else (last,):
            os.makedirs(os.path.join(folder, part), exist_ok=True)
        return target

    def _open(self, stack: ExitStack, target: str | None, compress: bool = True) -> IO[bytes]:
        if not target:
            return self._stdout
        if os.path.exists(target) and is_pipe(target):
            return stack.enter_context(open(target, "wb"))
        directory, name = os.path.split(target)
        draft = os.path.join(directory, f".{os.urandom(6).hex()}.part")
        try:
            file = open(draft, "xb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error.strerror}.") from error
        stack.push(lambda kind, *_: os.remove(draft) if kind else os.replace(draft, target))
        stack.enter_context(file)
        compression = SUFFIXES.get(name.rpartition(".")[2]) if compress else None
        return stack.enter_context(library(compression).open(file, "wb")) if compression else file


def _on_success(action: Callable[[], None]) -> Callable[..., Any]:
    return lambda kind, *_: None if kind else action()


def _check_output(output: str, paths: Sequence[str]) -> None:
    real = os.path.realpath(output)
    for top in map(os.path.realpath, paths):
        if real == top or real.startswith(top + os.sep):
            raise InputError(f"--output {output} lies among the inputs. Choose another place.")
    if os.path.isfile(output) and not is_pipe(output) and look_at(output) in MAIL_KINDS:
        raise InputError(f"{output} holds mail, which would be lost. Choose another --output.")
