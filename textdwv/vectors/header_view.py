"""The view of who sent a message, with what, and by which route."""

import numpy as np

from textdwv.text.document import Document
from textdwv.vectors import hashing
from textdwv.vectors.headers import header_fields, header_words
from textdwv.vectors.rows import Rows
from textdwv.vectors.traits import traits
from textdwv.vectors.view import Passages, View


def _count(batch: Passages) -> Rows:
    fields = list(map(header_fields, batch.documents))
    words = hashing.words(list(map(header_words, fields)))
    whole = hashing.phrases(traits(batch.documents, fields))
    counts = hashing.count(len(fields), (words, 0.0), (hashing.pairs(words), 0.0), whole)
    return counts._replace(values=np.maximum(counts.values, 1))  # A word counts once.


def _names(document: Document) -> dict[int, str]:
    fields = header_fields(document)
    [phrases] = traits([document], [fields])
    return hashing.phrase_names(phrases) | hashing.word_names(header_words(fields))


# Every header has features all its own. A prototype could get its examples right by those alone,
# and learn too little from the features that new mail will share.
HEADERS = View(
    _count, (1.4, 1.5, 2.0, 2.5), feature_names=_names, mail_only=True, slack=20, min_examples=2
)
