"""What changes a model between two fits: lessons and rules. This needs no NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, Spellings, is_tags, of_tags, tags_of
from textdwv.model.settings import Settings
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import Store
from textdwv.senders.contacts import sender_name
from textdwv.sources.mail.state import is_placeholder
from textdwv.text.document import Document

EXCERPT = 120


def teachable(document: Document) -> bool:
    if document.raw and is_placeholder(document.raw):
        return False
    return bool(
        document.text.strip() or document.subject or document.headers or document.attachments
    )


def learn(
    store: Store, documents: Sequence[Document], labels: str | Sequence[str], any_kind: bool = False
) -> int:
    """Give documents a label, or one each, and return how many of them that changed.

    ``any_kind`` lets a few plain texts into a model of mail, or the reverse.
    """
    for document in documents:
        if not teachable(document):
            name = document.source or "The document"
            raise InputError(f"{name} is empty or cannot be read, so there is nothing to learn.")
    stored = store.labels()
    names = map(Spellings(stored), [labels] * len(documents) if isinstance(labels, str) else labels)
    examples = [Example.of(*pair, taught=True) for pair in zip(documents, names, strict=True)]
    if any(map(is_tags, stored)):
        examples = [e._replace(label=of_tags(tags_of(e.label))) for e in examples]
    elif stored and any(is_tags(example.label) for example in examples):
        raise InputError("This model gives each document one label. For tags, train another.")
    if stored and (encoder := Settings.stored(store.facts(), store.encoder).encoder):
        from textdwv.model.fitting.blocks import embedded

        examples = embedded(examples, encoder)
    return store.add(examples, any_kind)


class Rule(NamedTuple):
    sender: str  # An address, or a domain with its subdomains.
    rule: Literal["allow", "block"]


class Rules:
    """A rule for an address outranks one for its domain. A change returns True."""

    def __init__(self, store: Store, on_change: Callable[[], None] = lambda: None) -> None:
        self._store, self._on_change = store, on_change

    def allow(self, sender: str) -> bool:
        """Make this sender's mail ham, unless it fails authentication."""
        return self._set(sender, True)

    def block(self, sender: str) -> bool:
        return self._set(sender, False)

    def remove(self, sender: str) -> bool:
        return self._set(sender, None)

    def list(self) -> list[Rule]:
        rules = self._store.contacts().rules
        return [Rule(name, "allow" if allowed else "block") for name, allowed in rules.items()]

    def _set(self, sender: str, allowed: bool | None) -> bool:
        name, store = sender_name(sender), self._store
        if allowed is not None and (labels := store.labels()) and SPAM not in labels:
            has_base = store.filters_mail() or HAM in store.facts().get("fitted", ())
            if not has_base or Settings.stored(store.facts()).base == "none":
                raise InputError(
                    "A rule needs a model that knows spam. Teach this one some with "
                    "'textdwv learn spam', or give it a base with 'textdwv train --base starter'."
                )
        changed = store.set_rule(name, allowed)
        self._on_change()
        return changed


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
