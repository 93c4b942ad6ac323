"""Draw the members, judge them on examples left out, and drop the weak ones."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.resampling import resample
from textdwv.ensemble.weights import alpha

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
