"""Where the documents of a review come from."""

import os
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from textdwv.errors import InputError
from textdwv.labels import tags_of
from textdwv.model.teaching import teachable
from textdwv.reading import labelled_shards
from textdwv.reading import teachable as originals
from textdwv.review.queue import Batch, Item
from textdwv.sources.discover import shards
from textdwv.sources.mail.address import is_address
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import SHARD_DOCUMENTS
from textdwv.sources.stream import Stream
from textdwv.sources.tables.columns import as_remembered, label_columns
from textdwv.sources.tables.table import read_table
from textdwv.sources.tally import Tally
from textdwv.text.document import Document
from textdwv.text.parse import parse, parse_all

BATCH_BYTES = 512 << 10  # A key may have to wait while one batch is scored.

Found = Iterator[tuple[Item, Document]]


class Source:
    """Files or a table. Nothing in them is ever changed."""

    files_mail = False

    def __init__(self, path: str, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.key = path if is_address(path) else os.path.realpath(os.path.expanduser(path))
        self.name = path.partition("//")[2] if is_address(path) else os.path.basename(self.key)
        self.can_read_again = os.path.isfile(self.key) or os.path.isdir(self.key)
        self.count = self.passed_over = 0  # All documents, and those with nothing to learn from.
        self.notes: list[str] = []  # On what could not be read or filed.
        self.thread = ThreadPoolExecutor(1)  # A mailbox has one connection, which is used here.
        self.tally, self.label_tally = Tally(), Tally()  # Of all rows, and of those with labels.

    @property
    def columns(self) -> str:
        """Say how a table is being read."""
        places = self.tally.places | self.label_tally.places
        notes = (note for place in places.values() for note in place.notes)
        return "; ".join(list(dict.fromkeys(notes))[:3])

    def batches(self) -> Iterator[Batch]:
        """Yield what can be taught. If nothing can be read at all, raise the cause."""
        batch: Batch = []
        size, fault = 0, None
        for item, document in self._found():
            self.count += 1
            if not teachable(document):
                self.passed_over += 1
                fault = fault or document.error
                continue
            batch.append((item, document))
            size += len(document.raw or document.text)
            if len(batch) == SHARD_DOCUMENTS or size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if self.count == self.passed_over and (fault := next(iter(self.tally.failures), fault)):
            raise InputError(f"Found nothing to review in {self.path}. {fault}")
        self.notes += self.tally.failures
        yield batch

    @cached_property
    def table_labels(self) -> dict[str, str]:
        """The labels that a table has already, by id. A column that merely repeats gives none."""
        found, is_named = self._label_columns, self.options.label_column not in (None, "none")
        try:
            return {d.id: d.label or "" for d in self._labelled()} if found or is_named else {}
        except InputError as error:
            if is_named and not found:
                raise
            self.notes += [f"Its labels are not used. {error}"] if len(found) > 1 else []
            return {}

    def labelled(self, known: Container[str]) -> Batch:
        """Return the documents that have a label, of their own or by being ``known`` to a model."""
        try:
            return [(Item.of(document), document) for document in self._labelled()]
        except InputError:
            if batch := [(item, document) for item, document in self._found() if item.id in known]:
                return batch
            raise

    def find(self, document: Document) -> tuple[str, ...]:
        """Return the handles of a message in the junk folder."""
        return ()

    def file(self, handle: str, label: str | None) -> str:
        """Move a message to its label's folder, or else back. Return the folder if it moved."""
        return ""

    @cached_property
    def _label_columns(self) -> list[str]:
        if os.path.isfile(self.key):
            with suppress(InputError), Stream(self.key, self.options.encoding) as stream:
                table = read_table(self.key, stream, self.options)
                return label_columns(table, table.by_column, as_remembered(table, self.options))
        return []

    def _labelled(self) -> list[Document]:
        """An empty cell of tags is yet to be filled in. For no tags, a table has ``[]``."""
        found = labelled_shards([self.path], self.options, self.label_tally)
        documents = [document for shard in found for document in parse_all(shard.read())]
        if not self._label_columns or all(tags_of(d.label or "") for d in documents):
            return documents
        whole = shards([self.path], replace(self.options, keep_columns=True))
        rows = (row for shard in whole for row in shard.read())
        cells = ((row, (row.columns or {}).get(x)) for row in rows for x in self._label_columns)
        filled = {parse(row).id for row, cell in cells if cell not in (None, "")}
        return [d for d in documents if tags_of(d.label or "") or d.id in filled]

    def _found(self) -> Found:
        for shard in shards([self.path], self.options, self.tally):
            for document in parse_all(shard.read()):
                document.label = None if document.is_mail else self.table_labels.get(document.id)
                yield from self._taken(document)

    def _taken(self, document: Document, **others: Any) -> Found:
        """Yield what teaching takes of a document, which for a wrapper is the message inside."""
        inside = originals([document], self.options.attached) if document.raw else [document]
        return ((Item.of(original, **others), original) for original in inside)
