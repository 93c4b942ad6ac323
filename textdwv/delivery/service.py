"""What ``serve`` does for a client of either protocol: judge and teach, by the site's model or a
user's own, with a log line each.
"""

import json
import os
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import zip_longest
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Self

from textdwv.errors import InputError, described
from textdwv.fields import Named
from textdwv.labels import tags_of
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import Judge, Result, judge_each
from textdwv.model.teaching import teachable
from textdwv.text.controls import without_controls
from textdwv.text.document import Document
from textdwv.text.parse import parse_all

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


MAX_WAITING_LINES = 50_000
MAX_VALUE_CHARS = 200
PAUSE_SECONDS = 0.01  # Between writes, so that a busy server makes few of them.

_PLAIN = re.compile(r"[\w.@<>+$%/:-]+", re.ASCII)
_MESSAGE_ID = Named("message-id")


def log_line(**values: object) -> str:
    r"""Return the values that are given as one line, whatever they hold.

    >>> print(log_line(verdict="ham", score=-2.5, user="a\nverdict=spam", id=""))
    verdict=ham score=-2.5 user="a\nverdict=spam"
    """
    texts = ((name, str(value)[:MAX_VALUE_CHARS]) for name, value in values.items())
    return " ".join(
        f"{name}={text if _PLAIN.fullmatch(text) else json.dumps(text)}"
        for name, text in texts
        if text
    )


class Log:
    """Writes to standard error on a thread, so that a slow reader never holds up mail."""

    def __init__(self) -> None:
        self._lines: SimpleQueue[str | None] = SimpleQueue()  # None ends them.
        self._dropped = 0
        self._writer = Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.put(None)
        self._writer.join(timeout=2)

    def add(self, lines: Iterable[str]) -> None:
        for line in lines:
            if self._lines.qsize() < MAX_WAITING_LINES:
                self._lines.put(line)
            else:
                self._dropped += 1

    def _write(self) -> None:
        while True:
            lines = [self._lines.get(), *(self._lines.get() for _ in range(self._lines.qsize()))]
            if dropped := self._dropped:
                self._dropped -= dropped
                lines.append(f"The log was not read in time, and lost {dropped:,} lines.")
            data = "".join(f"{line}\n" for line in lines if line).encode(errors="backslashreplace")
            # Not through sys.stderr: blocking there would hold a lock that Python needs to exit.
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]
            if None in lines:
                return
            time.sleep(PAUSE_SECONDS)


class Service:
    """``user`` is a client's own word for whom it asks, or empty. One lesson is taught at a time.

    ``folder`` holds the users' models, and ``refit_if_due`` looks after the site's.
    """

    def __init__(
        self,
        site: Classifier,
        folder: str | None,
        threshold: float | None,
        log: Log,
        refit_if_due: Callable[[Classifier], None],
    ) -> None:
        self.threshold, self._log, self._refit_if_due = threshold, log, refit_if_due
        self.site = OpenModel(site, threshold, self.say)
        self._users = UserModels(folder, self._load) if folder else None
        self._teaching = Lock()

    def _load(self, path: str) -> OpenModel:
        classifier = Classifier.load(path, create=True, over=self.site.classifier)
        return OpenModel(classifier, self.threshold, self.say)

    def say(self, line: str) -> None:
        self._log.add([without_controls(" ".join(line.split()))])

    @property
    def can_learn(self) -> bool:
        return bool(self._users) or not self.site.classifier.read_only

    def is_ready(self, user: str) -> bool:
        """Whether the user's model can judge without first working through many lessons."""
        if not (self._users and user):
            return True
        self._users.stand_on(self.site.judge().scorer)
        return self._users.is_ready(user)

    def classify(
        self,
        items: Sequence[str | bytes],
        users: Sequence[str],
        thresholds: Sequence[float | None] = (),
    ) -> list[Result]:
        """Judge each text or message for its user, all in one batch."""
        documents, site = parse_all(items), self.site.judge()
        judges = {user: self._own_judge(user) or site for user in set(users)}
        each = [
            judges[user] if own is None else replace(judges[user], threshold=own)
            for user, own in zip_longest(users, thresholds)
        ]
        results = judge_each(each, documents)
        self._log.add(
            _line(document, user, verdict=result.verdict, confidence=f"{result.confidence:.3f}")
            for document, user, result in zip(documents, users, results, strict=True)
        )
        return results

    def _own_judge(self, user: str) -> Judge | None:
        return self._users.judge(user) if self._users and user else None

    def classifier(self, user: str) -> Classifier:
        own = self._users.classifier(user) if self._users and user else None
        return own or self.site.classifier

    def learn(self, documents: Sequence[Document], labels: Sequence[str], user: str) -> int:
        """Return how many documents changed, once they are on disk."""
        if not documents or not all(map(teachable, documents)):
            raise InputError("A document is empty or cannot be read, so nothing was learned.")
        changed = self._change(user, lambda model: model.learn(documents, labels), create=True)
        self._log.add(
            _line(document, user, lesson=", ".join(tags_of(label)) or "none")
            for document, label in zip(documents, labels, strict=True)
        )
        return changed

    def forget(self, documents: Sequence[Document], user: str, ids: Sequence[str] = ()) -> int:
        changed = self._change(user, lambda model: model.forget(documents, id=ids))
        named = [*documents, *(Document(id, "") for id in ids)]
        self._log.add(_line(document, user, lesson="forget") for document in named)
        return changed

    def _change(self, user: str, change: Callable[[Classifier], int], create: bool = False) -> int:
        with self._teaching:
            if not self._users:
                with self.site.changing() as model:
                    changed = change(model)
                self._refit_if_due(model)
                return changed
            if not user:
                raise InputError("With --models, a lesson is one user's own. Name the user.")
            own = self._users.classifier(user, create)
            changed = change(own) if own else 0
            if self.is_ready(user):  # Spare the loop this work at the user's next message.
                self._users.judge(user)
            return changed


def _line(document: Document, user: str, **event: object) -> str:
    """Name a document as ``forget --id`` and a mail server's log do, and by nothing it says."""
    message_id = (_MESSAGE_ID.topmost(document.headers) or b"").strip().decode(errors="replace")
    return log_line(**event, user=user, id=document.id, message_id=message_id)
