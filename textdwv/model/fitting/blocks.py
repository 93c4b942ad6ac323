"""Examples with their features, a batch at a time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Ints
from textdwv.labels import SENT
from textdwv.model.scoring.copies import fingerprints
from textdwv.model.scoring.history import identities
from textdwv.model.scoring.written import written_to
from textdwv.model.settings import Recipe
from textdwv.model.storage.examples import Example
from textdwv.sources.raw import Shard
from textdwv.text.document import Document
from textdwv.text.parse import parse_all
from textdwv.vectors.views import Counts, count_views

Labelled = Sequence[tuple[Document, str]]


class Block(NamedTuple):
    examples: Sequence[Example]
    counts: Counts
    fingerprints: Ints
    identities: Ints
    written: Mapping[int, int] = {}  # What the user's own messages in the batch say.

    @classmethod
    def of(cls, examples: Sequence[Example], documents: Sequence[Document], recipe: Recipe) -> Self:
        counts = count_views(documents, recipe.views)
        people = identities(documents, [example.added for example in examples])
        return cls(examples, counts, fingerprints(documents, counts), people)


def labelled(source: Shard | Labelled) -> Labelled:
    if isinstance(source, Sequence):
        return source
    return [(document, document.label or "") for document in parse_all(source.read())]


def read_block(recipe: Recipe, source: Shard | Labelled) -> Block:
    source = labelled(source)
    written = written_to(document for document, label in source if label == SENT)
    source = [(document, label) for document, label in source if label != SENT]
    if not source:
        return Block([], {}, np.zeros(0, int), np.zeros(0, int), written)
    examples = [Example.of(document, label, taught=False) for document, label in source]
    return Block.of(examples, [document for document, _ in source], recipe)._replace(
        written=written
    )


def restore_block(recipe: Recipe, examples: Sequence[Example]) -> Block:
    return Block.of(examples, [example.document() for example in examples], recipe)
