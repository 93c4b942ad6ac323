"""Classify each document, then learn it, in order of arrival.

A document with a wrong or unsure verdict becomes a lesson at once, as with ``learn``. Every
document joins the next refit, as with ``train``. A stretch between two refits depends on no other,
so stretches run side by side.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from textdwv.arrays import Ints
from textdwv.evaluation.corpus import Corpus
from textdwv.evaluation.dataset import Predictions, Split, Trial
from textdwv.model.scoring.verdicts import Judge
from textdwv.parallel import ordered_map

GROWTH = 0.15  # Between refits. All of them together then cost about eight of the last.
AHEAD = 32  # Documents classified in one pass. Those after a new lesson are classified again.
# Applying a lesson costs time for each earlier one, so beyond this many they are applied in groups.
PROMPT_LESSONS = 50


def stretches(order: Ints, start: int) -> list[Split]:
    """Cut the order at each refit. The first ``start`` rows are fitted on, and not tested."""
    edges = [start]
    while edges[-1] < len(order):
        edges.append(edges[-1] + max(1, int(edges[-1] * GROWTH)))
    return [Split(order[:first], order[first:last]) for first, last in pairwise(edges)]


def predict_online(
    corpus: Corpus, trial: Trial, splits: list[Split], jobs: int
) -> Iterator[Predictions]:
    return ordered_map(partial(_stretch, corpus, trial), splits, jobs)


def _stretch(corpus: Corpus, trial: Trial, split: Split) -> Predictions:
    settings = trial.settings
    fit = corpus.fit(settings, split.train)[0] if len(split.train) else None
    scorer = fitted = corpus.scorer(settings, fit)
    taught, applied = None, 0
    lessons: list[int] = []
    parts, waiting, ahead = [], split.test, AHEAD
    while len(waiting):
        found = corpus.judged(Judge(scorer, settings.combiner, trial.threshold), waiting[:ahead])
        missed = np.flatnonzero(~found.sure | ~found.right(corpus.targets))
        due = applied + 1 + applied // PROMPT_LESSONS - len(lessons)
        done = missed[due - 1] + 1 if len(missed) >= due else len(found.rows)
        lessons += found.rows[missed[:due]].tolist()
        parts.append(Predictions._make(column[:done] for column in found))
        waiting, ahead = waiting[done:], min(AHEAD, 2 * done)
        if len(missed) >= due and len(waiting):
            new = [
                corpus.examples[row]._replace(taught=True, added=row) for row in lessons[applied:]
            ]
            taught, applied = fitted.lessons(new, taught), len(lessons)
            scorer = fitted.extended(taught)
    return Predictions.join(parts)
