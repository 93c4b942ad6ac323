"""Examples with their features, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self, TypeVar

from textdwv.arrays import Ints
from textdwv.model.scoring.copies import fingerprints
from textdwv.model.settings import Recipe
from textdwv.model.storage.examples import Example
from textdwv.sources.raw import Shard
from textdwv.text.document import Document
from textdwv.text.parse import parse_all
from textdwv.vectors.views import BATCH, Counts, count_views

Labelled = Sequence[tuple[Document, str]]
T = TypeVar("T")


class Block(NamedTuple):
    examples: Sequence[Example]
    counts: Counts
    fingerprints: Ints

    @classmethod
    def of(cls, examples: Sequence[Example], documents: Sequence[Document], recipe: Recipe) -> Self:
        counts = count_views(documents, recipe.views)
        return cls(examples, counts, fingerprints(documents, counts))


def labelled(source: Shard | Labelled) -> Labelled:
    if isinstance(source, Sequence):
        return source
    return [(document, document.label or "") for document in parse_all(source.read())]


def read_block(recipe: Recipe, taught: bool, source: Shard | Labelled) -> Block:
    source = labelled(source)
    examples = [Example.of(document, label, taught) for document, label in source]
    return Block.of(examples, [document for document, _ in source], recipe)


def restore_block(recipe: Recipe, examples: Sequence[Example]) -> Block:
    return Block.of(examples, [example.document() for example in examples], recipe)


def in_batches(items: Iterable[T]) -> Iterator[list[T]]:
    items = iter(items)
    return iter(lambda: list(islice(items, BATCH)), [])
