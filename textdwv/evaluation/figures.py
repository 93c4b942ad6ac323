"""The figures of one configuration, from its predictions."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.evaluation.dataset import Description, Predictions
from textdwv.labels import SPAM
from textdwv.model.fitting.folds import Targets

CONFIDENCE = 0.95
FALSE_POSITIVE_RATE = 0.001


class LabelFigures(NamedTuple):
    examples: int
    precision: float | None  # None if the label was never given.
    recall: float | None  # None if it has no test examples.
    f1: float | None


class SpamFigures(NamedTuple):
    """Spam against all other labels. The last two are None unless both were tested."""

    false_positives: int  # Other mail whose most probable label is spam.
    false_spam_verdicts: int  # Those of them that would be acted on.
    false_negatives: int
    one_minus_auc: float | None
    spam_missed_at_fpr_0_001: float | None


class TagFigures(NamedTuple):
    micro_precision: float | None
    micro_recall: float | None
    micro_f1: float | None  # Over all pairs of a document and a tag.
    macro_f1: float | None  # The mean of the tags' own.


class Mistake(NamedTuple):
    example: Description
    label: str  # The one that it was given.
    confidence: float
    sure: bool
    neighbours: list[tuple[Description, float]]  # Training examples, with their distances.


class Point(NamedTuple):
    """One point of a learning curve."""

    trained: int
    tested: int
    accuracy: float


@dataclass(frozen=True)
class Figures:
    """Shares run from 0 to 1. All go by the most probable label, unless they name the verdict."""

    examples: int
    errors: int
    accuracy: float
    interval: tuple[float, float]
    unsure: float
    wrong_verdicts: int
    labels: dict[str, LabelFigures]
    confusion: Ints  # True labels down, given labels across, both in the order of ``labels``.
    spam: SpamFigures | None
    tags: TagFigures | None  # With these, a mistake is any tag too many or too few.

    @property
    def verdict_precision(self) -> float | None:
        """The share of the verdicts, or of the tags given, that were right."""
        if self.tags:
            return self.tags.micro_precision
        verdicts = round(self.examples * (1 - self.unsure))
        return 1 - self.wrong_verdicts / verdicts if verdicts else None


def figures_of(found: Predictions, targets: Targets, groups: Ints) -> Figures:
    """``groups`` has a row for each prediction."""
    classes, tested = targets.classes, targets.take(found.rows)
    has, wrong, truth = tested.has(), ~found.right(targets), tested.labels
    counts = np.array([(has & found.given).sum(axis=0), found.given.sum(axis=0), has.sum(axis=0)])
    labels = {name: _label_figures(*n) for name, n in zip(classes, counts.T.tolist(), strict=True)}
    confusion, spam, tags = np.zeros((len(classes),) * 2, int), None, None
    if targets.tagged:
        _, *micro = _label_figures(*counts.sum(axis=1).tolist())
        f1s = [label.f1 for label in labels.values() if label.f1 is not None]
        tags = TagFigures._make([*micro, float(np.mean(f1s)) if f1s else None])
    else:
        np.add.at(confusion, (truth, found.labels), 1)
        spam = _spam_figures(found, truth, classes.index(SPAM)) if SPAM in classes else None
    accuracy = float(np.mean(~wrong))
    return Figures(
        len(truth), int(wrong.sum()), accuracy, wilson(accuracy, len(np.unique(groups))),
        float(np.mean(~found.sure)), int((wrong & found.sure).sum()), labels, confusion, spam, tags,
    )  # fmt: skip


def _label_figures(right: int, given: int, true: int) -> LabelFigures:
    totals = given, true, (given + true) / 2
    return LabelFigures(true, *(right / total if total else None for total in totals))


def wilson(share: float, n: int) -> tuple[float, float]:
    """Return Wilson's interval for a share seen in ``n`` independent cases.

    >>> [round(limit, 4) for limit in wilson(0.9, 100)]
    [0.8256, 0.9448]
    """
    pull = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / n
    middle = (share + pull / 2) / (1 + pull)
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(0.0, min(share, middle - reach)), min(1.0, max(share, middle + reach))


def roc(positive: Bools, scores: Floats) -> tuple[Floats, Floats] | None:
    """Return the false and true positive rates at every threshold, if both kinds are present."""
    if positive.all() or not positive.any():
        return None
    from sklearn.metrics import roc_curve

    return roc_curve(positive, scores, drop_intermediate=False)[:2]


def _spam_figures(found: Predictions, truth: Ints, spam: int) -> SpamFigures:
    is_spam, called = truth == spam, found.labels == spam
    false = called & ~is_spam
    counts = int(false.sum()), int((false & found.sure).sum()), int((is_spam & ~called).sum())
    if (curve := roc(is_spam, found.scores[:, spam])) is None:
        return SpamFigures(*counts, None, None)
    false_rates, caught = curve
    missed = 1 - float(caught[false_rates <= FALSE_POSITIVE_RATE].max())
    return SpamFigures(*counts, max(0.0, 1 - float(np.trapezoid(caught, false_rates))), missed)
