"""Draw each member's sample of the examples, judge the members, and drop the weak ones."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.combiners import alpha

# Says which examples a member with this sample gets wrong, each judged with itself left out.
Wrong = Callable[[Ints], Bools]


class Draw(NamedTuple):
    samples: list[Ints]
    alphas: Floats | None  # Only AdaBoost weights its members while drawing them.


def resample(
    resampler: str,
    labels: Ints,
    n_members: int,
    sample_size: float | None,
    rng: "np.random.Generator",  # Quoted, so that classifying does not load it.
    wrong_by: Wrong,
) -> Draw:
    """Draw samples of ``sample_size`` times the examples; None means one over ``n_members``."""
    n = len(labels)
    size = max(1.0, n / n_members if sample_size is None else n * sample_size)
    classes = np.unique(labels)

    def complete(rows: Ints) -> Ints:
        missing = np.setdiff1d(classes, labels[rows])
        extra = [rng.choice(np.flatnonzero(labels == label)) for label in missing]
        return np.union1d(rows, np.array(extra, dtype=np.intp))

    def draw(weights: Floats) -> Ints:
        return complete(rng.choice(n, round(size), p=weights / weights.sum()))

    if resampler == "partition":
        return Draw([complete(part) for part in _parts(n, n_members, size, rng)], None)
    if resampler == "bagging":
        return Draw([draw(np.ones(n)) for _ in range(n_members)], None)
    if resampler == "arcx4":
        return _arcx4(n, n_members, draw, wrong_by)
    return _adaboost(n, n_members, len(classes), draw, wrong_by)


def _parts(n: int, n_members: int, size: float, rng: "np.random.Generator") -> list[Ints]:
    """Deal consecutive runs of shuffled rows, shuffling again when too few are left."""
    per_shuffle = int(n / size + 1e-9)
    edges = np.round(np.arange(per_shuffle + 1) * size).astype(int)
    parts: list[Ints] = []
    while len(parts) < n_members:
        parts += np.split(rng.permutation(n), edges[1:])[:per_shuffle]
    return parts[:n_members]


def _arcx4(n: int, n_members: int, draw: Callable[[Floats], Ints], wrong_by: Wrong) -> Draw:
    """Draw by 1 + m⁴, where m counts the earlier members that got the example wrong."""
    misses = np.zeros(n)
    samples = []
    for _ in range(n_members):
        samples.append(draw(1 + misses**4))
        misses += wrong_by(samples[-1])
    return Draw(samples, None)


def _adaboost(
    n: int, n_members: int, n_classes: int, draw: Callable[[Floats], Ints], wrong_by: Wrong
) -> Draw:
    weights: Floats = np.full(n, 1 / n)
    samples, alphas = [], np.zeros(n_members)
    for member in range(n_members):
        samples.append(draw(weights))
        wrong = wrong_by(samples[-1])
        alphas[member] = alpha(weights @ wrong, n_classes)
        if wrong.any() and alphas[member] > 0:
            weights = weights * np.exp(np.where(wrong, 1, -1) * alphas[member])
            weights /= weights.sum()
        else:  # A faultless or useless member leaves nothing to boost, so start afresh.
            weights = np.full(n, 1 / n)
    return Draw(samples, alphas)


# Given the members' samples and some examples, says who gets which wrong, with that example left
# out; shape (views, examples, members).
Mistakes = Callable[[list[Ints], Ints], Bools]


class Draft:
    """The members' ``samples``. They are judged, on at most ``judged`` examples, only on demand."""

    def __init__(
        self, labels: Ints, mistakes: Mistakes, resampler: str, n_members: int,
        sample_size: float | None, drop_weak: bool, seed: int | None, judged: int | None = None,
    ) -> None:  # fmt: skip
        def wrong_by(sample: Ints) -> Bools:
            return mistakes([sample], np.arange(len(labels))).mean(axis=0)[:, 0] >= 0.5

        rng = np.random.default_rng(seed)
        self.samples, self._boosted = resample(
            resampler, labels, n_members, sample_size, rng, wrong_by
        )
        self._mistakes, self._judged = mistakes, rng.permutation(len(labels))[:judged]
        self._n_classes = int(labels.max()) + 1
        if drop_weak:  # Keep those that are right more often than not, or else the best one.
            rates = self._error_rates.mean(axis=0)
            kept = np.flatnonzero(rates < 0.5) if rates.min() < 0.5 else rates.argsort()[:1]
            self.samples = [self.samples[member] for member in kept]
            self._error_rates = self._error_rates[:, kept]
            self._boosted = None if self._boosted is None else self._boosted[kept]

    @cached_property
    def _error_rates(self) -> Floats:
        return self._mistakes(self.samples, self._judged).mean(axis=1)

    def alphas(self, n_views: int = 1) -> Floats:
        """Return each member's static weight; shape (views, members)."""
        if self._boosted is None:
            return alpha(self._error_rates, self._n_classes)
        return np.tile(self._boosted, (n_views, 1))
