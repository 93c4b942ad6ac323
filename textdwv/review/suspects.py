"""Examples whose label is disputed by a model that was fitted without them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.errors import InputError
from textdwv.evaluation.splits import stratified_folds
from textdwv.labels import tags_of
from textdwv.model.classifier import Classifier
from textdwv.model.fitting.folds import duplicate_groups
from textdwv.model.scoring.verdicts import Result
from textdwv.model.settings import Settings
from textdwv.review.queue import Batch, Item, suggestion, support
from textdwv.review.source import Source
from textdwv.text.document import Document
from textdwv.vectors.sketch import sketches
from textdwv.vectors.views import count_views, in_batches

FOLDS = 5
DOUBTED = 0.08  # The share of the examples that the second round is fitted without.


def suspects(
    model: Classifier, source: Source | None, progress: Callable[[str, int], None]
) -> Batch:
    """Return the suspects among the source's documents or, without one, the model's examples.

    A label that the model holds replaces the source's. If the two share any document, all the
    model's examples help to judge.
    """
    stored = {example.id: example for example in model.examples()}
    if source:
        found = {item.id: (item, document) for item, document in source.labelled(stored)}
    else:
        found = {id: (Item.of(d := example.document), d) for id, example in stored.items()}
    documents = {id: document for id, (_, document) in found.items()}
    if not stored.keys().isdisjoint(found):
        documents |= {id: example.document for id, example in stored.items() if id not in found}
    labels = [stored[id].label if id in stored else d.label or "" for id, d in documents.items()]
    results = held_out(list(documents.values()), labels, model.settings, progress)
    return [
        (item._replace(label=label, held_out=result), document)
        for (item, document), label, result in zip(found.values(), labels, results, strict=False)
        if suggestion(result) != label and support(result, label) < 0.5
    ]


def held_out(
    documents: Sequence[Document],
    labels: Sequence[str],
    settings: Settings,
    progress: Callable[[str, int], None],
) -> list[Result]:
    """Judge each document by models of the other folds, in two rounds.

    Wrong labels blur the first round, so the second does without the most doubtful. Near copies
    share a fold, or a campaign that was misfiled as a whole would vouch for itself.
    """
    names, numbers = np.unique(np.array(labels, object), return_inverse=True)
    sizes = Counter(tag for label in labels for tag in tags_of(label))
    if sum(size >= FOLDS for size in sizes.values()) < 2:
        raise InputError(
            f"Finding suspects takes two labels with {FOLDS} examples each. Train or teach more."
        )
    batches = in_batches(documents)
    prints = np.vstack([sketches(count_views(batch, ["words"])["words"]) for batch in batches])
    every = np.arange(len(documents))
    groups = duplicate_groups(every, every, prints, numbers)

    def judged(trusted: Bools, seed: int) -> list[Result]:
        results: dict[int, Result] = {}
        for seen, unseen in stratified_folds(numbers, groups, FOLDS, seed):
            progress("Fitting", 0)
            seen = seen[trusted[seen]]
            some = [documents[row] for row in seen]
            model = Classifier.train(some, names[numbers[seen]], **asdict(settings))
            found = model.classify(documents[row] for row in unseen)
            results.update(zip(unseen, found, strict=True))
        return [results[row] for row in range(len(documents))]

    first = judged(np.ones(len(documents), bool), seed=0)
    second = judged(_trusted(np.array(list(map(support, first, labels))), numbers), seed=1)
    return list(map(_averaged, first, second))


def _trusted(supports: Floats, labels: Ints) -> Bools:
    """Leave out the least supported examples, but no more than half of any label's."""
    medians = np.array([np.median(supports[labels == label]) for label in np.unique(labels)])
    return supports >= np.minimum(medians[labels], np.quantile(supports, DOUBTED).clip(max=0.5))


def _averaged(first: Result, second: Result) -> Result:
    names = first.scores | second.scores
    scores = {x: (first.scores.get(x, 0) + second.scores.get(x, 0)) / 2 for x in names}
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    tags = None if second.labels is None else [tag for tag in ranked if scores[tag] > 0.5]
    return replace(
        second, label=ranked[0], confidence=scores[ranked[0]], scores=scores, labels=tags
    )
