"""Where the documents of a review come from, and where a decision files them."""

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from threading import Lock
from typing import TYPE_CHECKING, Any

from textdwv.errors import InputError
from textdwv.model.teaching import teachable
from textdwv.reading import read, read_labelled
from textdwv.reading import teachable as originals
from textdwv.review.items import Item
from textdwv.sources.batch import SHARD_DOCUMENTS
from textdwv.sources.mail.address import is_address
from textdwv.sources.options import ReadOptions
from textdwv.text.document import Document
from textdwv.text.parse import parse

if TYPE_CHECKING:
    from textdwv.review.mailbox import Message

BATCH_BYTES = 512 << 10  # A key may have to wait while one batch is judged.

Batch = list[tuple[Item, Document]]
Found = Iterator[tuple[Item, Document]]


def open_source(path: str, options: ReadOptions, labels: Iterable[str]) -> "Source":
    from textdwv.review.mailbox import can_file

    return MailSource(path, options, labels) if can_file(path) else Source(path, options)


class Source:
    """Files or a table. Nothing in them is ever changed."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.key = path if is_address(path) else os.path.realpath(os.path.expanduser(path))
        self.name = path.partition("//")[2] if is_address(path) else os.path.basename(self.key)
        self.passed_over = 0  # Documents with nothing to learn from.
        self.notes: list[str] = []  # On messages that could not be fetched or filed.
        self._fault: str | None = None

    def batches(self) -> Iterator[Batch]:
        """Yield what can be taught. If nothing can be read at all, raise the cause."""
        batch: Batch = []
        size, empty = 0, True
        for item, document in self._found():
            if not teachable(document):
                self.passed_over += 1
                self._fault = self._fault or document.error
                continue
            batch.append((item, document))
            size, empty = size + len(document.raw or document.text), False
            if len(batch) == SHARD_DOCUMENTS or size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if empty and self._fault:
            raise InputError(f"Found nothing to review in {self.path}. {self._fault}")
        yield batch

    def labelled(self, known: Container[str]) -> Batch:
        """Return the documents that have a label, of their own or by being ``known`` to a model."""
        try:
            return [(Item.of(d), d) for d in read_labelled(self.path, **vars(self.options))]
        except InputError:
            if batch := [(item, document) for item, document in self._found() if item.id in known]:
                return batch
            raise

    def file(self, item: Item, label: str) -> str | None:
        """Move an item to its label's folder, and return that folder if it moved."""
        return None

    def unfile(self, handle: str) -> None:
        """Put a filed message back as it was."""

    def _found(self) -> Found:
        documents = read(self.path, **vars(self.options))
        return (found for document in documents for found in self._taken(document))

    def _taken(self, document: Document, **others: Any) -> Found:
        """Yield what teaching takes of a document, which for a wrapper is the message inside."""
        inside = originals([document], self.options.attached) if document.raw else [document]
        return ((Item.of(original, **others), original) for original in inside)


class MailSource(Source):
    """A Maildir or an IMAP account: what ``sort`` recently junked, and then the inbox."""

    def __init__(self, path: str, options: ReadOptions, labels: Iterable[str]) -> None:
        from textdwv.review.mailbox import ReviewedMailbox

        super().__init__(path, options)
        self._mailbox = ReviewedMailbox(path, options, labels)
        self.notes = self._mailbox.notes
        self._next_in_line, self._busy = Lock(), Lock()

    def labelled(self, known: Container[str]) -> Batch:
        batch, handles = [], {}
        for item, document in chain(self._found(), self._items(self._mailbox.filed_away())):
            handles[item.id] = item.handle
            if item.id in known:
                batch.append((item, document))
        return batch or [
            (item._replace(handle=handles.get(item.id)), document)
            for item, document in super().labelled(known)
        ]

    def file(self, item: Item, label: str) -> str | None:
        with self._turn():
            return self._mailbox.file(item.handle, label) if item.handle else None

    def unfile(self, handle: str) -> None:
        with self._turn():
            self._mailbox.undo(handle)

    def _found(self) -> Found:
        yield from self._items(self._mailbox.junked(), junked=True)
        yield from self._items(self._mailbox.inbox())

    def _items(self, messages: Iterator["Message"], junked: bool = False) -> Found:
        while True:
            with self._turn():
                if not (message := next(messages, None)):
                    return
            document = parse(message.raw)
            document.source = document.source or message.folder
            yield from self._taken(document, handle=message.handle, junked=junked)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Take turns at the one connection. With a single lock, the reader could keep it."""
        with self._next_in_line:
            self._busy.acquire()
        try:
            yield
        finally:
            self._busy.release()
