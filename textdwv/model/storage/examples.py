"""Labelled documents in the form that the store keeps, and the rules between their labels."""

import time
from collections.abc import Collection
from typing import NamedTuple, Self

from textdwv.errors import InputError
from textdwv.labels import canonical, of_mail, tags_of
from textdwv.text.document import Document
from textdwv.text.records import pack, unpack

MAX_LABELS = 1000


class Example(NamedTuple):
    id: str
    label: str
    taught: bool  # The user gave the label, rather than a folder or a table.
    is_mail: bool
    record: bytes
    added: int = 0  # When it was taught, in microseconds since 1970.
    weight: float = 1.0
    embedding: bytes = b""  # From the model's encoder, so that a refit need not encode again.

    @classmethod
    def of(cls, document: Document, label: str, taught: bool) -> Self:
        added = time.time_ns() // 1000 if taught else 0
        label = of_mail(label) if document.is_mail else label
        return cls(document.id, canonical(label), taught, document.is_mail, pack(document), added)

    def document(self) -> Document:
        return unpack(self.id, self.record)


def outranks(new: Example, old: Example) -> bool:
    """Say whether the new label wins: a user's outranks a folder's, a later an earlier."""
    return new.taught if new.taught != old.taught else new.label != old.label


def check_kind(model_is_mail: bool, added_is_mail: Collection[bool]) -> None:
    if added_is_mail and model_is_mail not in added_is_mail:
        held, added = ("mail", "plain text") if model_is_mail else ("plain text", "mail")
        raise InputError(
            f"This model holds {held}, and these examples are {added}. "
            "Use --model to name another model for them."
        )


def check_label_count(labels: Collection[str]) -> None:
    labels = {tag for label in labels for tag in tags_of(label)}
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"Found {len(labels):,} different labels, and the limit is {MAX_LABELS:,}. "
            "If this is a table, check --label-column."
        )
