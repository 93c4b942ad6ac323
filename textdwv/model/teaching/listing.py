"""The stored examples, as a program or a page sees them."""

from dataclasses import dataclass, field
from functools import cached_property

from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import Store
from textdwv.text.document import Document

EXCERPT = 120


@dataclass(frozen=True)
class StoredExample:
    """One example. Its text is read from the model only when asked for."""

    id: str
    label: str
    taught: bool  # The user gave the label, rather than a folder or a table.
    added: int  # When it was taught, in microseconds since 1970; else 0.
    _source: Store | Example = field(repr=False, compare=False)

    @cached_property
    def document(self) -> Document:
        found = self._source.example(self.id) if isinstance(self._source, Store) else self._source
        return found.document() if found else Document(self.id, "")

    @property
    def subject(self) -> str:
        return self.document.subject

    @property
    def sender(self) -> str:
        return self.document.sender

    @property
    def date(self) -> str:
        return self.document.date

    @property
    def excerpt(self) -> str:
        return " ".join(self.document.text[: 10 * EXCERPT].split())[:EXCERPT]

    @classmethod
    def all_in(cls, store: Store) -> list["StoredExample"]:
        return [
            cls(id, label, bool(taught), added, store)
            for id, label, taught, added in store.listing()
        ]

    @classmethod
    def of(cls, example: Example) -> "StoredExample":
        return cls(example.id, example.label, bool(example.taught), example.added, example)
