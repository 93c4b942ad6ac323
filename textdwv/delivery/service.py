"""What ``serve`` does for a client of either protocol: judge and teach, with a log line each."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Self

from textdwv.delivery.models import OpenModel, UserModels
from textdwv.errors import InputError
from textdwv.fields import Named
from textdwv.labels import tags_of
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge, Result, judge_each
from textdwv.model.teaching import teachable
from textdwv.text.controls import without_controls
from textdwv.text.document import Document
from textdwv.text.parse import parse_all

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
