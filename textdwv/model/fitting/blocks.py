"""Examples with their features, a batch at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Ints
from textdwv.encoders.encoder import Encoder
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

# Features that a fit holds, at 8 bytes each: about 30,000 messages, or half of a million rows.
MAX_ENTRIES, ENTRIES_PER_EXAMPLE = 36_000_000, 40


class Block(NamedTuple):
    examples: Sequence[Example]
    counts: Counts
    fingerprints: Ints
    identities: Ints
    written: Mapping[int, int] = {}  # What the user's own messages in the batch say.
    entries: int = 0  # The size of the counts, even once they have been let go.

    @classmethod
    def of(cls, examples: Sequence[Example], documents: Sequence[Document], recipe: Recipe) -> Self:
        counts = count_views(documents, recipe.views)
        people = identities(documents, [example.added for example in examples])
        entries = sum(len(rows.values) for rows in counts.values())
        return cls(examples, counts, fingerprints(documents, counts), people, entries=entries)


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


def count_examples(
    views: Sequence[str], encoder: Encoder | None, examples: Sequence[Example]
) -> Counts:
    encoder = encoder and encoder.remembering((e.id, e.embedding) for e in examples)
    return count_views([example.document() for example in examples], views, encoder)


def gathered(blocks: Iterable[Block]) -> list[Block]:
    """List the blocks. Past the limit, let all their counts go: the fit will count a sample."""
    kept: list[Block] = []
    room, cleared = MAX_ENTRIES, 0
    for block in blocks:
        kept.append(block)
        room += ENTRIES_PER_EXAMPLE * len(block.examples) - block.entries
        if room < 0 or cleared:
            for earlier in kept[cleared:]:
                earlier.counts.clear()
            cleared = len(kept)
    return kept


def affordable(blocks: Sequence[Block], more: int = 0) -> int:
    """Return how many of the blocks' examples a fit can hold, with ``more`` entries for each."""
    n_examples = sum(len(block.examples) for block in blocks)
    entries = sum(block.entries for block in blocks) + more * n_examples
    return n_examples * (MAX_ENTRIES + ENTRIES_PER_EXAMPLE * n_examples) // max(entries, 1)
