"""The figures of a model, from its predictions, and the tests of whether two models differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import bdtr

from textdwv.arrays import Bools, Floats, Ints
from textdwv.evaluation.corpus import Dataset
from textdwv.evaluation.dataset import Description, Predictions
from textdwv.labels import SPAM
from textdwv.model.fitting.folds import Targets
from textdwv.model.settings import Settings

CONFIDENCE, SIGNIFICANT = 0.95, 0.05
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
    def right_verdicts(self) -> int:
        return round(self.examples * (1 - self.unsure)) - self.wrong_verdicts

    @property
    def verdict_precision(self) -> float | None:
        """The share of the verdicts, or of the tags given, that were right."""
        if self.tags:
            return self.tags.micro_precision
        verdicts = self.right_verdicts + self.wrong_verdicts
        return 1 - self.wrong_verdicts / verdicts if verdicts else None

    def details(self) -> dict[str, Any]:
        """Return the fields of a row that go beyond accuracy."""
        row = {
            "unsure": self.unsure,
            "wrong_verdicts": self.wrong_verdicts,
            "verdict_precision": self.verdict_precision,
            **(self.spam._asdict() if self.spam else {}),
            **(self.tags._asdict() if self.tags else {}),
            "labels": {name: label._asdict() for name, label in self.labels.items()},
        }
        counts = (dict(zip(self.labels, line, strict=True)) for line in self.confusion.tolist())
        return (
            row if self.tags else row | {"confusion": dict(zip(self.labels, counts, strict=True))}
        )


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


class Compared(NamedTuple):
    settings: Settings
    errors: int
    accuracy: float
    interval: tuple[float, float]
    gain: float  # In accuracy, over plain 1-NN.
    p_value: float | None  # Corrected for the number of configurations. None for 1-NN itself.

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANT


def compare_all(configurations: Sequence[Settings], right: Bools, groups: Ints) -> list[Compared]:
    """``right`` has shape (examples, configurations), and the second of those is plain 1-NN."""
    groups = np.unique(groups, return_inverse=True)[1]
    tested = [n for n in range(len(configurations)) if n != 1]
    raw = np.array([sign_test(right[:, n], right[:, 1], groups) for n in tested])
    p_values = dict(zip(tested, holm(raw).tolist(), strict=True))
    accuracies = right.mean(axis=0).tolist()
    return [
        Compared(
            settings, int((~right[:, n]).sum()), accuracy, wilson(accuracy, int(groups.max()) + 1),
            accuracy - accuracies[1], p_values.get(n),
        )
        for n, (settings, accuracy) in enumerate(zip(configurations, accuracies, strict=True))
    ]  # fmt: skip


class Difference(NamedTuple):
    """The examples on which a model does better than an older one, and those where it is worse."""

    better: int
    worse: int
    p_value: float

    @classmethod
    def of(cls, ours: Bools | Ints, theirs: Bools | Ints, groups: Ints) -> Self:
        counts = int((ours > theirs).sum()), int((ours < theirs).sum())
        return cls(*counts, sign_test(ours, theirs, groups))

    @property
    def significant(self) -> bool:
        return self.p_value < SIGNIFICANT

    @property
    def is_loss(self) -> bool:
        return self.significant and self.worse > self.better

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"significant": self.significant}


class Flip(NamedTuple):
    """An example to which the two models give different labels."""

    change: str  # "worse", "better", or "neither" if both are as wrong.
    example: Description
    old: str
    new: str


class Change(NamedTuple):
    """What a model does differently from an older one, on the same examples."""

    settings: Settings  # The older model's, as are the figures.
    old: Figures
    overall: Difference
    labels: dict[str, Difference]  # Their p-values are corrected for the number of labels.
    right_verdicts: Difference
    wrong_verdicts: Difference  # Here, fewer is better.
    flips: list[Flip]  # Those for the worse come first.

    @classmethod
    def of(
        cls, new: Predictions, old: Predictions, settings: Settings, dataset: Dataset, groups: Ints
    ) -> Self:
        targets, classes = dataset.targets, dataset.targets.classes
        ours, theirs = new.given == targets.has(), old.given == targets.has()
        by_label = [Difference.of(*pair, groups) for pair in zip(ours.T, theirs.T, strict=True)]
        corrected = holm(np.array([one.p_value for one in by_label])).tolist()
        by_label = [one._replace(p_value=p) for one, p in zip(by_label, corrected, strict=True)]
        leads = np.sign(ours.sum(axis=1) - theirs.sum(axis=1))
        flipped = (new.given != old.given).any(axis=1)
        flips = [
            Flip(change, dataset.describe(row), old.named(row, classes), new.named(row, classes))
            for change, lead in (("worse", -1), ("better", 1), ("neither", 0))
            for row in np.flatnonzero(flipped & (leads == lead)).tolist()
        ]
        now, before = new.right(targets), old.right(targets)
        return cls(
            settings,
            figures_of(old, targets, groups),
            Difference.of(ours.sum(axis=1), theirs.sum(axis=1), groups),
            dict(zip(classes, by_label, strict=True)),
            Difference.of(now & new.sure, before & old.sure, groups),
            Difference.of(now | ~new.sure, before | ~old.sure, groups),
            flips,
        )

    def losses(self) -> list[str]:
        """Name what is significantly worse. Trading some verdicts for safer ones is no loss."""
        right, wrong = self.right_verdicts, self.wrong_verdicts
        found = {
            "more mistakes overall": self.overall.is_loss,
            "fewer right verdicts": right.is_loss and wrong.better <= wrong.worse,
            "more wrong verdicts": wrong.is_loss and right.better <= right.worse,
        } | {f"more mistakes on {name!r}": one.is_loss for name, one in self.labels.items()}
        return [loss for loss, is_found in found.items() if is_found]


def sign_test(ours: Bools | Ints, theirs: Bools | Ints, groups: Ints) -> float:
    """Return the two-sided p of McNemar's exact test, with each group of copies as one case."""
    leads = np.bincount(groups, ours.astype(float) - theirs)
    wins, losses = np.count_nonzero(leads > 0), np.count_nonzero(leads < 0)
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: Floats) -> Floats:
    """Correct p-values by Holm's method, so that together they allow one test's false alarms.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = p_values.argsort()
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
