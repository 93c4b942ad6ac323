"""Labelled documents in the form that the store keeps, and the rules between their labels."""

from collections.abc import Collection
from typing import NamedTuple, Self

from textdwv.errors import InputError
from textdwv.labels import SPAM, canonical
from textdwv.text.document import Document
from textdwv.text.records import pack, unpack

MAX_LABELS = 1000


class Example(NamedTuple):
    id: str
    label: str
    taught: bool  # The user gave the label, rather than a folder or a table.
    is_mail: bool
    record: bytes

    @classmethod
    def of(cls, document: Document, label: str, taught: bool) -> Self:
        return cls(document.id, canonical(label), taught, document.is_mail, pack(document))

    def document(self) -> Document:
        return unpack(self.id, self.record)


def outranks(new: Example, old: Example, same_run: bool) -> bool:
    """Say whether a document's new label replaces its old one.

    A user's label outranks a folder's, and a later label an earlier one. Within one run of
    training there is no later: the first label stays, unless it is spam.
    """
    if new.taught != old.taught:
        return new.taught
    return new.label != old.label and (old.label == SPAM or not same_run)


def check_kind(model_is_mail: bool, added_is_mail: Collection[bool]) -> None:
    if added_is_mail and model_is_mail not in added_is_mail:
        held, added = ("mail", "plain text") if model_is_mail else ("plain text", "mail")
        raise InputError(
            f"This model holds {held}, and these examples are {added}. "
            "Use --model to name another model for them."
        )


def check_label_count(labels: Collection[str]) -> None:
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"Found {len(labels):,} different labels, and the limit is {MAX_LABELS:,}. "
            "If this is a table, check --label-column."
        )
