"""Whether other configurations differ from plain 1-NN, or a saved model from an older one."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtr

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.combiners import combine
from textdwv.ensemble.names import COMBINERS, RESAMPLERS
from textdwv.evaluation.dataset import Dataset, Description, Predictions
from textdwv.evaluation.figures import Figures, figures_of, wilson
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.ensemble import fit_ensemble
from textdwv.model.fitting.folds import Targets
from textdwv.model.scoring.fit import Fit
from textdwv.model.settings import Settings
from textdwv.parallel import ordered_map
from textdwv.vectors.views import take_counts

SIZES = (3, 5, 7, 9, 15)  # Those of Valdovinos and Sánchez.
SIGNIFICANT = 0.05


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


def plain(settings: Settings) -> Settings:
    """Return plain 1-NN over the same vectors: one member that holds every example."""
    return replace(
        settings, resampler="partition", combiner="nearest", members=1, sample_size=1.0,
        drop_weak=False,
    )  # fmt: skip


def variants_of(settings: Settings, fixed: Collection[str], is_text: bool) -> list[Settings]:
    """Return plain 1-NN, then every other mix of the settings that the user has not fixed.

    On text, ``learned`` is left out, since each of its variants would need a whole fit.
    """
    votes = [name for name in COMBINERS if name != "learned" or not is_text]
    choices = product(
        [settings.resampler] if "resampler" in fixed else RESAMPLERS,
        [settings.members] if "members" in fixed else SIZES,
        [settings.combiner] if "combiner" in fixed and settings.combiner in votes else votes,
    )
    grid = [replace(settings, resampler=r, members=n, combiner=c) for r, n, c in choices]
    return [plain(settings), *(one for one in grid if one not in (settings, plain(settings)))]


def compare(configurations: Sequence[Settings], right: Bools, groups: Ints) -> list[Compared]:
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


QUERIES = 500  # Per pass, which bounds the memory of the members' distances.

Family = tuple[Settings, list[Settings]]  # One draw of members, and the variants that it serves.


def variant_labels(
    variants: Sequence[Settings], fit: Fit, train: Block, test: Block, jobs: int = 1
) -> Ints:
    """Return the fit's class numbers; shape (queries, variants). ``train`` is in its order.

    Other resamplers, sizes and combiners need neither prototypes nor calibration. Every combiner
    reads the same search, and where it can, a smaller ensemble is the first members of the largest.
    """
    largest = max(variant.members for variant in variants)
    families: dict[Settings, list[Settings]] = {}
    for variant in variants:
        nested = variant.resampler != "partition" and not variant.drop_weak
        drawn = replace(
            variant, combiner="majority", members=largest if nested else variant.members
        )
        families.setdefault(drawn, []).append(variant)
    found: dict[Settings, Ints] = {}
    for some in ordered_map(partial(_family_labels, fit, train, test), families.items(), jobs):
        found |= some
    return np.column_stack([found[variant] for variant in variants])


def _family_labels(fit: Fit, train: Block, test: Block, family: Family) -> dict[Settings, Ints]:
    drawn, variants = family
    counts = {view: train.counts[view] for view in fit.ensemble.views}
    targets = Targets.of(train.examples)
    recipe = drawn.recipe._replace(prototypes=False)
    ensemble = fit_ensemble(counts, targets, np.arange(len(train.examples)), drawn, recipe)
    kinds = np.array([example.is_mail for example in test.examples])
    found: dict[Settings, Ints] = {variant: np.empty(len(kinds), np.int16) for variant in variants}
    for is_mail in set(kinds.tolist()):
        of_kind = np.flatnonzero(kinds == is_mail)
        for rows in np.split(of_kind, range(QUERIES, len(of_kind), QUERIES)):
            findings = ensemble.examine(take_counts(test.counts, rows))
            distances, alphas = ensemble.voters(findings, is_mail)
            ranks = np.arange(len(alphas)) % len(ensemble.members.counts)  # Within each view.
            for variant in variants:
                first = ranks < variant.members
                shares = combine(variant.combiner, distances[:, first], "cosine", alphas[first])
                found[variant][rows] = shares.argmax(axis=1)
    return found
