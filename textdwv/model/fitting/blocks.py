"""Examples with their features and embeddings, a batch at a time."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.encoders.encoder import Encoder
from textdwv.labels import SENT
from textdwv.model.settings import Recipe
from textdwv.model.storage.examples import Example
from textdwv.parallel import ordered_map
from textdwv.senders.contacts import written_to
from textdwv.senders.history import SenderTable
from textdwv.senders.lookup import Reputation, Senders
from textdwv.sources.raw import Shard
from textdwv.text.dates import arrival
from textdwv.text.document import Document
from textdwv.text.parse import parse_all
from textdwv.vectors.hashing import sketches
from textdwv.vectors.text_views import encoded_text
from textdwv.vectors.views import Counts, count_views, in_batches, suiting, wording

Labelled = Sequence[tuple[Document, str]]

# Features that a fit holds, at 8 bytes each: about 30,000 messages, or half of a million rows.
MAX_ENTRIES, ENTRIES_PER_EXAMPLE = 36_000_000, 40


class Details(NamedTuple):
    """What a fit needs of each example besides its features."""

    sketches: Ints
    senders: SenderTable
    times: Floats  # Of its arrival, or NaN.
    reputations: Bools  # Of its sender, as a stranger.

    @classmethod
    def of(cls, documents: Sequence[Document], counts: Counts) -> Self:
        times = np.full(len(documents), np.nan)
        reputations = np.zeros((len(documents), len(Reputation._fields)), bool)
        strangers = Senders()
        for row, document in enumerate(documents):
            if document.is_mail:
                times[row], reputations[row] = (
                    arrival(document),
                    strangers.find(document).reputation,
                )
        return cls(sketches(wording(counts)), SenderTable.of(documents), times, reputations)


class Block(NamedTuple):
    examples: Sequence[Example]
    counts: Counts
    details: Details
    entries: int  # The size of the counts, even once they have been let go.

    @classmethod
    def of(cls, examples: Sequence[Example], documents: Sequence[Document], recipe: Recipe) -> Self:
        counts = count_views(documents, suiting(recipe.views, any(d.is_mail for d in documents)))
        entries = sum(len(rows.values) for rows in counts.values())
        return cls(examples, counts, Details.of(documents, counts), entries)


def labelled(source: Shard | Labelled) -> Labelled:
    if isinstance(source, Sequence):
        return source
    return [(document, document.label or "") for document in parse_all(source.read())]


def read_block(recipe: Recipe, source: Shard | Labelled) -> tuple[Block | None, set[int]]:
    """Return a batch's examples, and the hashes of whom the user's own messages in it were for."""
    source = labelled(source)
    written = written_to(document for document, label in source if label == SENT)
    source = [(document, label) for document, label in source if label != SENT]
    examples = [Example.of(document, label, taught=False) for document, label in source]
    documents = [document for document, _ in source]
    return Block.of(examples, documents, recipe) if source else None, written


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


def embedded(
    examples: Sequence[Example],
    encoder: Encoder,
    jobs: int = 1,
    progress: Callable[[str, int], None] = lambda stage, count: None,
) -> list[Example]:
    known = {e.id: e.embedding for e in examples if encoder.made(e.embedding)}
    missing = {example.id: example for example in examples if example.id not in known}
    if missing:
        encoder.check()  # Once, before any worker starts.
    for some in ordered_map(partial(_embeddings, encoder), in_batches(missing.values()), jobs):
        known |= some
        progress("Encoding", len(some))
    return [example._replace(embedding=known[example.id]) for example in examples]


def _embeddings(encoder: Encoder, examples: Sequence[Example]) -> dict[str, bytes]:
    found = encoder.embeddings([encoded_text(example.document()) for example in examples])
    return {example.id: one for example, one in zip(examples, found, strict=True)}
