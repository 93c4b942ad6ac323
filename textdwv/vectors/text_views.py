"""The views of a document's text: its words, their prefixes and stems, its runs of bytes, its
fields, and the vector that a sentence encoder gives it.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from textdwv.text.document import HIDDEN, Document
from textdwv.vectors import hashing
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import MAX_MAIL_CHARACTERS, Passages, View, untagged_subject

HALF_WEIGHT_BYTES = 500  # A word this far into the text counts half: openings say the most.
LEAST_WEIGHT = 0.3  # In plain text. In mail, appended text would then count too much.
PAIR_WEIGHT = 0.5
GRAM_REACHES = {2: 1500, 3: 400}  # Bytes read for each size. More would let appended text in.
PREFIX_BYTES = (4, 7)

_WORD = re.compile(r"\w\w+")
_LETTERS_ONLY = bytes(b if b >= 0x80 or chr(b).isalpha() else 0x20 for b in range(256))
_FIELD_LINES = re.compile(r"(?:[^\n=]{1,200} = [^\n]++\n)++(?=\n|\Z)")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")


def _words(batch: Passages) -> Rows:
    words = hashing.words(batch.texts)
    weights = HALF_WEIGHT_BYTES / (words.offsets.astype(np.float32) + HALF_WEIGHT_BYTES)
    least = [LEAST_WEIGHT * (not document.is_mail) for document in batch.documents]
    if any(least):
        np.maximum(weights, np.array(least, np.float32).take(words.rows), out=weights)
    pairs = hashing.pairs(words), weights * PAIR_WEIGHT
    return _saturated(hashing.count(len(batch.texts), (words, weights), pairs))


def _grams(batch: Passages) -> Rows:
    starts = [text[: GRAM_REACHES[2]].translate(_DIGITS_TO_ZERO) for text in batch.texts]
    return _saturated(hashing.count_grams(starts, GRAM_REACHES))


def _prefixes(batch: Passages) -> Rows:
    texts = [text.translate(_LETTERS_ONLY) for text in batch.texts]
    starts = ((hashing.words(texts, size), 1.0) for size in PREFIX_BYTES)
    return _saturated(hashing.count(len(texts), *starts))


def _saturated(counts: Rows) -> Rows:
    """Let repeats add less and less, as BM25 does."""
    return counts._replace(values=counts.values / (counts.values + 1))


def _stemmed(batch: Passages) -> list[bytes]:
    """Reduce each word of two or more letters to its Porter stem, and drop the rest."""
    stem = _stemmer()
    return [" ".join(map(stem, _WORD.findall(text.decode()))).encode() for text in batch.texts]


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # NLTK is slow to import.

    return lru_cache(maxsize=1 << 17)(PorterStemmer().stem)


def _stems(batch: Passages) -> Rows:
    counts = hashing.count(len(batch.texts), (hashing.words(_stemmed(batch)), 1.0))
    return counts._replace(values=1 + np.log(counts.values))


def fields_of(document: Document) -> dict[bytes, float]:
    r"""Return the fields that a record's text starts with, each as one feature.

    >>> fields_of(Document("1", "plan = Pro\nchannel = chat\n\nHello"))
    {b'plan = pro': 1.0, b'channel = chat': 1.0}
    """
    lines = found[0] if (found := _FIELD_LINES.match(document.text)) else ""
    return dict.fromkeys(lines.casefold().encode(errors="replace").splitlines(), 1.0)


def _fields(batch: Passages) -> Rows:
    phrases = hashing.phrases(list(map(fields_of, batch.documents)))
    return hashing.count(len(batch.documents), phrases)


WORDS = View(
    _words, (1.6, 5.0, 2.3, 2.5), (0.15, 1.2, 1.0, 0.4), wording=True,
    feature_names=lambda document: hashing.word_names(*Passages([document]).texts),
)  # fmt: skip
# Known grams prove no familiarity: any text in the same script has them. Mail gains nothing.
GRAMS = View(_grams, (0.8, 2.5, 0.8, 1.0), (0.15, 0.8, 1.1, 0.4), vouches=False, for_mail=False)
# Prefixes stand in for the forms of a word that a small training set lacks.
PREFIXES = View(_prefixes, (0.1, 0.8, 1.3, 0.4), vouches=None, most_examples=60)
STEMS = View(
    _stems, (12.0, 10.0, 0.0, 0.0), (3.0, 2.5, 0.0, 0.0), presets=("classic",), wording=True,
    feature_names=lambda document: hashing.word_names(*_stemmed(Passages([document]))),
)  # fmt: skip
# Among the words of a long text, a field would count for little.
FIELDS = View(
    _fields, (0.1, 0.1, 1.0, 0.0), records_only=True, vouches=None, cost=0.1, class_ratios=False,
    feature_names=lambda document: hashing.phrase_names(fields_of(document)),
)  # fmt: skip


def encoded_text(document: Document) -> str:
    """Return the subject and body as written, since an encoder may read capitals and accents."""
    body = document.text.partition(HIDDEN)[0][:MAX_MAIL_CHARACTERS]
    text = "\n".join(filter(None, [untagged_subject(document), body]))
    return text.encode(errors="replace").decode()


def _vectors(batch: Passages) -> Rows:
    assert batch.encoder
    ids, texts = [d.id for d in batch.documents], list(map(encoded_text, batch.documents))
    return Rows.of_dense(batch.encoder.recalled(ids, texts))


MEANING = View(
    _vectors, (0.8, 2.5, 1.0, 1.0), (0.3, 2.5, 2.2, 0.4), presets=("default", "classic"), dense=True
)
