"""Term weights: inverse document frequency, times how unevenly the classes use a feature."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.vectors.rows import Rows, ranges


class Vocabulary(NamedTuple):
    """For every 32 features, a bit for each and the number of members before them, side by side.

    >>> Vocabulary.of(np.array([3, 40, 41])).slots(np.array([41, 4, 3, 999])).tolist()
    [3, 0, 1, 0]
    """

    blocks: Ints

    @classmethod
    def of(cls, features: Ints) -> Self:
        """Build the set from distinct features."""
        bits = np.zeros((int(features.max(initial=0)) >> 5) + 2, np.int64)  # The last stays 0.
        np.add.at(bits, features >> 5, 1 << (features & 31).astype(np.int64))
        counts = np.bitwise_count(bits)
        return cls(bits | (counts.cumsum(dtype=np.int64) - counts) << 32)

    def slots(self, features: Ints) -> Ints:
        """Number the features from 1 in ascending order. Those not in the set get 0."""
        slots = self.blocks.take(features >> 5, mode="clip")
        # Shift the feature's own bit to the top, which drops the bits of later features.
        bits = slots.astype(np.uint32)
        bits <<= (~features & 31).astype(np.uint32)
        slots >>= 32
        slots += np.bitwise_count(bits)
        slots *= bits >> 31
        return slots


class Weighting(NamedTuple):
    """Figures for each feature by its slot. Slot 0 stands for every unknown feature."""

    vocabulary: Vocabulary
    weights: Floats
    rarities: Floats  # The inverse document frequency alone.

    @classmethod
    def fit(
        cls,
        counts: Rows,
        has: Bools | None,
        max_features: int | None = None,
        smoothing: float = 1,
    ) -> Self:
        """Learn from the most frequent features.

        ``has`` flags each row's classes. Without it, this is plain smoothed IDF.
        """
        by_feature = np.zeros(counts.features.max(initial=0) + 1, np.int32)
        np.add.at(by_feature, counts.features, np.int32(1))  # Sorting would need a copy of them.
        features = np.flatnonzero(by_feature > 0)
        frequencies = by_feature[features]
        at_least = np.bincount(frequencies)[::-1].cumsum()[::-1]
        known = frequencies > np.count_nonzero(at_least[1:] > (max_features or len(features)))
        vocabulary = Vocabulary.of(features[known])
        weights = rarities = (
            np.log((1 + counts.n_rows) / (1 + np.insert(frequencies[known], 0, 0))) + 1
        )
        if has is not None:
            uses = _uses(counts, has, vocabulary, len(weights))
            weights = rarities * (1 + class_ratios(uses, smoothing))
        return cls(vocabulary, weights.astype(np.float32), rarities.astype(np.float32))

    def apply(self, counts: Rows) -> tuple[Rows, Ints]:
        """Return unit-length vectors and the slot of each entry.

        Unknown features count in the length, so that a foreign document is far from everything.
        """
        slots = self.vocabulary.slots(counts.features)
        return counts._replace(values=counts.values * self.weights.take(slots)).unit(), slots


def class_ratios(uses: Floats, smoothing: float) -> Floats:
    """Return each feature's largest log ratio of its rate in one class to its rate in the rest.

    ``uses`` counts the documents with a feature; shape (classes, features).

    >>> class_ratios(np.array([[8.0, 1.0, 0.0], [0.0, 1.0, 8.0]]), smoothing=4).round(2).tolist()
    [1.61, 0.0, 1.61]
    """
    totals = uses.sum(axis=0)
    best = np.zeros_like(totals)
    for row in uses:
        share = row.sum() / max(totals.sum(), 1)
        if 0 < share < 1:
            rest = (totals - row) / (1 - share) + smoothing
            np.maximum(best, np.log((row / share + smoothing) / rest), out=best)
    return best


def _uses(counts: Rows, has: Bools, vocabulary: Vocabulary, width: int) -> Floats:
    uses = np.zeros((has.shape[1], width), np.float32)
    for piece, some in counts.pieces():
        rows, classes = has[piece].nonzero()
        lengths = some.lengths[rows]
        cells = vocabulary.slots(some.features).take(ranges(some.edges[rows], lengths))
        cells += (classes * width).repeat(lengths)
        np.add.at(uses.reshape(-1), cells, np.float32(1))
    uses[:, 0] = 0
    return uses
