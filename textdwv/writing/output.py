"""Where a command's output goes: what it may replace, who may read it, and what a failure leaves.

Files are written in a private directory beside their place, and moved there by ``commit``.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import mkdtemp
from typing import IO, Any

from textdwv.errors import InputError
from textdwv.sources.stream import STDIN, SUFFIXES, is_pipe, library

_SQLITE = b"SQLite format 3\0"  # How models and the journals of ``sort`` start.


class Output(ExitStack):
    """A file, a directory if the path is one or ends in "/", or else the stream ``stdout``.

    An existing file is replaced only with ``force``, and never an input or a model. Nobody can read
    the output who cannot read every input; if it is ``private``, only its owner can.
    """

    def __init__(
        self,
        path: str | None,
        inputs: Iterable[str] = (),
        force: bool = False,
        private: bool = False,
        stdout: IO[bytes] | None = None,
        replaces_export: bool = False,
    ) -> None:
        super().__init__()
        self.path = os.path.expanduser(path) if path and path != STDIN else ""
        self.is_directory = self.path.endswith(("/", os.sep)) or os.path.isdir(self.path)
        self.draft: str | None = None  # The private directory. A stream or device has none.
        self._real, self._force, self._stdout = os.path.realpath(self.path), force, stdout
        self._replaces_export = replaces_export  # The caller has checked that the file is one.
        self._mode = 0o700 if private else 0o777
        self._inputs: set[tuple[int, int]] = set()  # By device and inode.
        self._groups: set[int] = set()  # Those that own an input which others cannot read.
        self._folders = {os.sep}  # Those above an input whose modes have been counted.
        self._names: list[str] = []
        for name in map(os.path.expanduser, inputs):
            if self.path and self._real.startswith(os.path.join(os.path.realpath(name), "")):
                raise InputError(f"{self.path} lies among the inputs. Choose another place.")
            if not self.add_input(name):  # It is on a server.
                self._mode = 0o700
        if not self.path:
            with suppress(OSError):
                self._check_no_input("Standard output", os.fstat(1))
        elif self.is_directory or not (os.path.exists(self.path) and is_pipe(self.path)):
            self._start()

    def add_input(self, path: str) -> bool:
        """Take account of a file that the command reads, and say whether it is on disk."""
        try:
            status = os.fstat(0) if path == STDIN else os.stat(path)
        except OSError:
            return False
        self._inputs.add((status.st_dev, status.st_ino))
        folder = os.path.realpath("/dev/stdin" if path == STDIN else path)
        if not stat.S_ISDIR(status.st_mode):
            self._mode, folder = self._mode & status.st_mode, os.path.dirname(folder)
            if not status.st_mode & stat.S_IROTH:
                self._groups.add(status.st_gid)
        # A private directory above the input makes the output private, unless it holds that too.
        while folder not in self._folders and not self._real.startswith(folder + os.sep):
            self._folders.add(folder)
            with suppress(OSError):
                self._mode &= 0o777 if os.stat(folder).st_mode & stat.S_IXOTH else 0o700
            folder = os.path.dirname(folder)
        return True

    @contextmanager
    def open(self, name: str = "", compress: bool = False) -> Iterator[IO[bytes]]:
        """Open the file, or ``name`` below the directory. Its suffix says how to ``compress``."""
        with ExitStack() as stack:
            if self.draft:
                file: IO[bytes] = stack.enter_context(open(self._draft_of(name), "xb"))
            elif self._stdout and not self.path:
                file = self._stdout
            else:
                file = stack.enter_context(open(self.path, "ab"))
            suffix = (name or self.path).rpartition(".")[2].lower()
            if compress and suffix in SUFFIXES:
                file = stack.enter_context(library(SUFFIXES[suffix]).open(file, "wb"))
            yield file

    def make_directory(self, name: str) -> None:
        os.makedirs(os.path.join(str(self.draft), "files", name), exist_ok=True)

    def commit(self, replace: bool = True) -> list[str]:
        """Put the files in place. Without ``replace``, return the old ones that were left."""
        if not self.draft:
            return []
        top = os.path.join(self.draft, "files")
        for name in self._names:
            self._check(self._target(name))
        if self._groups - {os.stat(self.draft).st_gid}:
            self._mode &= 0o700
        mode = 0o700 | self._mode & 0o066 | (self._mode & 0o044) >> 2  # Who may read may enter.
        for folder, _, _ in os.walk(top):
            with suppress(FileExistsError):
                os.mkdir(self._target(os.path.relpath(folder, top)), mode)
        left = []
        for name in self._names:
            draft, target = os.path.join(top, name).rstrip(os.sep), self._target(name)
            mode = os.stat(draft).st_mode & (self._mode | 0o600)
            if os.path.exists(target):
                if not replace:
                    left.append(target)
                    continue
                mode &= os.stat(target).st_mode | 0o600
                with open(draft, "rb") as file:
                    os.fsync(file.fileno())  # Or a crash could leave neither file.
            os.chmod(draft, stat.S_IMODE(mode))
            os.replace(draft, os.path.realpath(target))
        return left

    def __exit__(self, *raised: Any) -> None:
        super().__exit__(*raised)
        if isinstance(error := raised[1], OSError) and self.path:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _start(self) -> None:
        if not self.is_directory:
            self._check(self.path)
        elif os.path.isfile(self._real):
            raise InputError(f"{self.path.rstrip('/')} is a file. Name a directory.")
        folder = self._real if os.path.isdir(self._real) else os.path.dirname(self._real)
        try:
            if self.is_directory:
                os.makedirs(folder, exist_ok=True)
            self.draft = mkdtemp(prefix=".textdwv-", dir=folder)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error
        self.callback(shutil.rmtree, self.draft, ignore_errors=True)
        if self.is_directory:
            self.make_directory("")

    def _draft_of(self, name: str) -> str:
        self._check(self._target(name))
        path = os.path.join(str(self.draft), "files", name).rstrip(os.sep)
        if os.path.exists(path):
            raise InputError(f"Two inputs would go to {self._target(name)}. Give them one by one.")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self._names.append(name)
        return path

    def _target(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.path, name))

    def _check(self, target: str) -> None:
        real = os.path.realpath(target)
        models = {real, re.sub(r"-(?:wal|shm|journal)$", "", real)}
        if any(map(_is_database, models - {real} if self._replaces_export else models)):
            raise InputError(f"{target} is a model or other database. Choose another name.")
        if os.path.exists(target):
            self._check_no_input(target, os.stat(target))
            if os.path.isdir(target) or not self._force:
                raise InputError(f"{target} exists already. Add --force, or choose another name.")

    def _check_no_input(self, name: str, status: os.stat_result) -> None:
        if stat.S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) in self._inputs:
            raise InputError(f"{name} is one of the inputs. Choose another place.")


def _is_database(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE
