"""Examples whose label is disputed by a model that was fitted without them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from itertools import compress

from textdwv.errors import InputError
from textdwv.evaluation.running import FOLDS, evaluate
from textdwv.labels import tags_of
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Result
from textdwv.review.queue import Batch, Item, suggestion, support
from textdwv.review.source import Source


def suspects(
    model: Classifier, source: Source | None, progress: Callable[[str, int], None]
) -> Batch:
    """Return the suspects among the source's documents or, without one, the model's examples.

    A label that the model holds replaces the source's. If the two share any document, all the
    model's examples help to judge.
    """
    stored = {example.id: example for example in model.examples()}
    own = ((Item.of(example.document), example.document) for example in stored.values())
    found = {pair[0].id: pair for pair in (source.labelled(stored) if source else own)}
    documents = {id: document for id, (_, document) in found.items()}
    if not stored.keys().isdisjoint(found):
        documents |= {id: example.document for id, example in stored.items() if id not in found}
    labels = [stored[id].label if id in stored else d.label or "" for id, d in documents.items()]
    sizes = Counter(tag for label in labels for tag in tags_of(label))
    if sum(size >= FOLDS for size in sizes.values()) < 2:
        raise InputError(
            f"Finding suspects takes two labels with {FOLDS} examples each. Train or teach more."
        )
    tested = evaluate(list(documents.values()), labels, progress=progress, **asdict(model.settings))
    held_out, targets, batch = tested.predictions, tested.dataset.targets, []
    places = held_out.rows.argsort()
    for (item, document), label, n in zip(found.values(), labels, places, strict=False):
        scores = dict(zip(targets.classes, held_out.scores[n].tolist(), strict=True))
        best = targets.classes[held_out.labels[n]]
        tags = list(compress(targets.classes, held_out.given[n])) if targets.tagged else None
        result = Result("", 0, item.id, "", "", best, best, scores[best], scores, labels=tags)
        is_alone = sizes[label] == 1  # No model could give a label's only example that label.
        if suggestion(result) != label and support(result, label) < 0.5 and not is_alone:
            batch.append((item._replace(label=label, held_out=result), document))
    return batch
