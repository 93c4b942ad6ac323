"""The views: each counts one kind of feature in a batch of documents."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.text.document import Document
from textdwv.text.normalise import fold
from textdwv.vectors import hashing
from textdwv.vectors.headers import header_fields, header_words
from textdwv.vectors.rows import Rows, Scattered
from textdwv.vectors.traits import traits

BATCH = 256  # Documents per pass. More gain nothing, as their arrays outgrow the cache.
MAX_CHARACTERS = 6000  # Reading further changed no corpus's errors.
HALF_WEIGHT_BYTES = 500  # A word this far into the text counts half: openings say the most.
PAIR_WEIGHT = 0.5
GRAM_REACHES = {2: 1500, 3: 400}  # Bytes read for each size. More would let appended text in.

Counts = dict[str, Rows]  # By view.

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_OTHER_FILTERS_TAG = re.compile(
    r"[\[{(*]++ ?(?:\w+ )?spam\b[\d .?%:]*+[\]})*]++:?\s*", re.IGNORECASE
)


class Batch(NamedTuple):
    documents: Sequence[Document]
    texts: list[bytes]


def model_text(document: Document) -> str:
    """Return the start of the subject and body, with disguised spellings undone."""
    text = document.text[: 4 * MAX_CHARACTERS]  # Invisible characters must not use up the room.
    if subject := _OTHER_FILTERS_TAG.sub("", document.subject[:1000]):
        text = f"{subject}\n{text}"
    return fold(text)[:MAX_CHARACTERS]


def _words(batch: Batch) -> Rows:
    words = hashing.words(batch.texts)
    weights = HALF_WEIGHT_BYTES / (words.offsets.astype(np.float32) + HALF_WEIGHT_BYTES)
    pairs = hashing.pairs(words), weights * PAIR_WEIGHT
    return _saturated(hashing.count(len(batch.texts), (words, weights), pairs))


def _grams(batch: Batch) -> Rows:
    starts = [text[: GRAM_REACHES[2]].translate(_DIGITS_TO_ZERO) for text in batch.texts]
    return _saturated(hashing.count_grams(starts, GRAM_REACHES))


def _headers(batch: Batch) -> Rows:
    fields = list(map(header_fields, batch.documents))
    words = hashing.words(list(map(header_words, fields)))
    whole = hashing.phrases(traits(batch.documents, fields))
    counts = hashing.count(len(fields), (words, 0.0), (hashing.pairs(words), 0.0), whole)
    return counts._replace(values=np.maximum(counts.values, 1))  # A word counts once.


def _stems(batch: Batch) -> Rows:
    from textdwv.vectors.stems import stemmed

    words = hashing.words([stemmed(text) for text in batch.texts])
    counts = hashing.count(len(batch.texts), (words, 1.0))
    return counts._replace(values=1 + np.log(counts.values))


def _saturated(counts: Rows) -> Rows:
    """Let repeats add less and less, as BM25 does."""
    return counts._replace(values=counts.values / (counts.values + 1))


VIEWS: dict[str, Callable[[Batch], Rows]] = {
    "words": _words,
    "grams": _grams,
    "headers": _headers,
    "stems": _stems,
}


def count_views(documents: Sequence[Document], views: Sequence[str]) -> Counts:
    """Return the term frequencies of each view, a row per document."""
    blocks = []
    for start in range(0, len(documents), BATCH):
        some = documents[start : start + BATCH]
        batch = Batch(some, [model_text(document).encode(errors="replace") for document in some])
        blocks.append({view: VIEWS[view](batch) for view in views})
    return stack_counts(blocks)


def stack_counts(blocks: Sequence[Counts]) -> Counts:
    if len(blocks) == 1:
        return blocks[0]
    return {view: Rows.stack([block[view] for block in blocks]) for view in blocks[0]}


def take_counts(counts: Mapping[str, Rows | Scattered], rows: Ints) -> Counts:
    return {view: block.take(rows) for view, block in counts.items()}


def feature_names(document: Document, view: str) -> dict[int, str]:
    """Return the word, word pair or trait behind each of a document's features. Grams have none."""
    if view == "grams":
        return {}
    if view == "headers":
        fields = header_fields(document)
        text, [phrases] = header_words(fields), traits([document], [fields])
        features = hashing.features_of(hashing.phrases([phrases])[0].hashes).tolist()
        names = dict(zip(features, map(bytes.decode, phrases), strict=True))
    else:
        text, names = model_text(document).encode(), {}
    if view == "stems":
        from textdwv.vectors.stems import stemmed

        text = stemmed(text)
    starts, lengths = hashing.word_spans(b" %b " % text)
    starts, ends = (starts - 1).tolist(), (starts - 1 + lengths).tolist()
    words = hashing.words([text])
    for tokens, stops in ((hashing.pairs(words), ends[1:]), (words, ends)):
        features = hashing.features_of(tokens.hashes).tolist()
        for feature, start, stop in zip(features, starts, stops, strict=False):
            names[feature] = " ".join(text[start:stop].decode(errors="replace").split())
    return names
