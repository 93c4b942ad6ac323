"""Trace a document's hashed features back to the words that tell one label from another."""

from dataclasses import dataclass

import numpy as np

from textdwv.arrays import Floats
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.views import SparseView
from textdwv.text.document import Document
from textdwv.vectors.rows import Rows
from textdwv.vectors.views import VIEWS, Counts

WORDS_PER_SIDE = 8


@dataclass(frozen=True)
class Word:
    """A word or word pair, the label that it speaks for, and its part in its view's score."""

    view: str
    text: str
    label: str
    weight: float


def telling_words(
    scorer: Scorer, document: Document, counts: Counts, best: int, second: int
) -> list[Word]:
    words = []
    for view in counts:
        naming = VIEWS[view].feature_names
        if not naming or not (names := naming(document)):
            continue
        vector, parts = _parts(scorer, view, counts, best, second)
        for label, pulls in ((best, parts), (second, -parts)):
            for entry in np.argsort(-pulls, kind="stable")[:WORDS_PER_SIDE]:
                if pulls[entry] > 0 and (text := names.get(int(vector.features[entry]))):
                    words.append(Word(view, text, scorer.classes[label], float(pulls[entry])))
    return words


def _parts(
    scorer: Scorer, name: str, counts: Counts, best: int, second: int
) -> tuple[Rows, Floats]:
    """Split the lead of ``best`` over ``second`` among the document's features.

    The lead is the prototypes' if the view has them, and otherwise that of the nearest examples.
    """
    ensemble = scorer.ensemble
    view = ensemble.views[name]
    if isinstance(view, SparseView) and view.prototypes:
        vector, slots = view.weighting.apply(counts[name])
        columns = view.prototypes.weights[slots] * view.prototypes.step
        weights = view.prototypes.by_class(columns, len(scorer.classes), absent=0)
        return vector, vector.values * (weights[:, best] - weights[:, second])
    vector = ensemble.queries(name, counts)
    products = ensemble.similarities(name, vector._replace(edges=np.arange(len(vector.values) + 1)))
    if not products.size:
        return vector, np.zeros(len(vector.values))
    memory, cosines = scorer.layers[0].memory, products.sum(axis=0)
    of_classes = (memory.of_class(label)[ensemble.examples] for label in (best, second))
    ours, theirs = (np.where(has, cosines, -1).argmax() for has in of_classes)
    return vector, products[:, ours] - products[:, theirs]
