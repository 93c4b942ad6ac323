"""A document as it waits in the queue."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

from textdwv.model.scoring.verdicts import Result
from textdwv.text.document import Document
from textdwv.text.records import pack, unpack


class Item(NamedTuple):
    """The document is kept packed, so that a large mailbox fits in memory."""

    id: str
    record: bytes
    source: str
    position: int
    error: str | None
    handle: str | None = None  # By which its mailbox can file it.
    junked: bool = False  # By ``sort``, and recently.
    disputed: str | None = None  # The label of a suspect.
    held_out: Result | None = None  # What a model that had not seen the suspect made of it.

    @classmethod
    def of(cls, document: Document, **others: Any) -> Self:
        place = document.source, document.index
        return cls(document.id, pack(document), *place, document.error, **others)

    def document(self) -> Document:
        document = unpack(self.id, self.record)
        return replace(document, source=self.source, index=self.position, error=self.error)
