"""A set of features that numbers its members, small enough to stay in the processor's cache."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Ints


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
