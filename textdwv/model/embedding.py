"""Give examples the embeddings that are stored with them, so that each is encoded once."""

from collections.abc import Callable, Sequence
from functools import partial

from textdwv.encoders.encoder import Encoder
from textdwv.model.storage.examples import Example
from textdwv.parallel import ordered_map
from textdwv.vectors.meaning import encoded_text
from textdwv.vectors.views import in_batches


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
