"""The models that ``serve`` holds open: the site's, and each user's lessons standing on it."""

import os
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from threading import Lock

from textdwv.errors import InputError, described
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import Judge

RETRY_SECONDS = 1  # Between attempts to read a broken model.
MAX_OPEN_BYTES = 384 << 20  # Of the open models' files. In memory they take up to half more.
MAX_OPEN_MODELS = 4000
QUICK_BYTES = 64 << 10  # Of a user's file. Working out more lessons would keep others waiting.


class OpenModel:
    """A classifier that goes on judging while its file is broken."""

    def __init__(
        self, classifier: Classifier, threshold: float | None, warn: Callable[[str], None]
    ) -> None:
        self.classifier, self._threshold, self._warn = classifier, threshold, warn
        self._judge = classifier.judge(threshold=threshold)
        self._fault, self._retry_at = "", 0.0
        self._changing = False

    def judge(self) -> Judge:
        """Return the model as it is now or, failing that, as it last was."""
        if not self._changing and time.monotonic() >= self._retry_at:
            try:
                self._judge = self.classifier.judge(threshold=self._threshold)
                self._fault = ""
            except Exception as error:
                if not self._fault:
                    self._warn(f"{described(error)} Going on with the model as last read.")
                self._fault, self._retry_at = described(error), time.monotonic() + RETRY_SECONDS
        return self._judge

    def fault(self) -> str:
        """Return why the file cannot be read now, if so."""
        self.judge()
        return self._fault

    @contextmanager
    def changing(self) -> Iterator[Classifier]:
        """Let one thread teach, and take in the change, while others judge as before."""
        self._changing = True
        try:
            yield self.classifier
            self._judge = self.classifier.judge(threshold=self._threshold)
        finally:
            self._changing = False


def file_name(user: str) -> str:
    """Return the name of a user's model: a hint for people, and a hash that tells users apart.

    >>> file_name("Ann@example.org") == file_name("ann@example.org"), file_name("../ann")
    (True, 'ann-2a8c40f72d4a407ac9aa8efcf1d1cbfd.dwv')
    """
    name = user.encode(errors="surrogatepass").lower()
    hint = b"_".join(re.findall(rb"[a-z0-9]+", name)).decode()[:60] or "user"
    return f"{hint}-{sha256(name).hexdigest()[:32]}.dwv"


@dataclass(slots=True)
class _Held:
    model: OpenModel
    size: int
    read_at: tuple[int, int] | None = None  # The file's size and time when it last judged.


class UserModels:
    """A folder of models, of which the most recently used stay open. Threads may share it."""

    def __init__(self, folder: str, load: Callable[[str], OpenModel]) -> None:
        self._folder, self._load = os.path.realpath(os.path.expanduser(folder)), load
        self._held: OrderedDict[str, _Held] = OrderedDict()
        self._bytes, self._lock = 0, Lock()
        self._site: Scorer | None = None
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot use {folder}: {error.strerror}. Give --models a folder that you can write."
            ) from error

    def stand_on(self, site: Scorer) -> None:
        """Close every model when the site's changes, or each idle user would keep an old one."""
        with self._lock:
            if site is not self._site:
                self._site, self._held, self._bytes = site, OrderedDict(), 0

    def is_ready(self, user: str) -> bool:
        """Whether `judge` will be quick."""
        path, version = self._file(user)
        held = self._held.get(path)
        return version[0] <= QUICK_BYTES or (held is not None and held.read_at == version)

    def judge(self, user: str) -> Judge | None:
        path, version = self._file(user)
        if not version[0]:
            return None
        held = self._open(path, version[0])
        judge, held.read_at = held.model.judge(), version
        return judge

    def classifier(self, user: str, create: bool = False) -> Classifier | None:
        path, (size, _) = self._file(user)
        return self._open(path, size).model.classifier if size or create else None

    def _file(self, user: str) -> tuple[str, tuple[int, int]]:
        """Return the path of a user's file, with its size and time, or zeros if there is none."""
        path = os.path.join(self._folder, file_name(user))
        try:
            status = os.stat(path)
        except FileNotFoundError:
            return path, (0, 0)
        except OSError:  # Opening it will say why.
            return path, (1, 0)
        return path, (status.st_size, status.st_mtime_ns)

    def _open(self, path: str, size: int) -> _Held:
        held = self._held.get(path)
        if not held or not size:
            held = _Held(self._load(path), size)
        with self._lock:
            if before := self._held.pop(path, None):
                self._bytes -= before.size
            while self._held and (
                self._bytes + size > MAX_OPEN_BYTES or len(self._held) >= MAX_OPEN_MODELS
            ):
                self._bytes -= self._held.popitem(last=False)[1].size
            self._held[path], held.size = held, size
            self._bytes += size
        return held
