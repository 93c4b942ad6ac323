"""A set of features that numbers its members, small enough to stay in the processor's cache."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Ints


class Vocabulary(NamedTuple):
    """One bit per feature, and for every 32 features the number of members before them.

    >>> Vocabulary.of(np.array([3, 40, 41])).slots(np.array([41, 4, 3, 999])).tolist()
    [3, 0, 1, 0]
    """

    bits: Ints
    before: Ints

    @classmethod
    def of(cls, features: Ints) -> Self:
        """Build the set from distinct features."""
        bits = np.zeros((int(features.max(initial=0)) >> 5) + 2, np.uint32)  # The last stays 0.
        np.add.at(bits, features >> 5, np.uint32(1) << (features & 31).astype(np.uint32))
        counts = np.bitwise_count(bits)
        return cls(bits, counts.cumsum(dtype=np.uint32) - counts)

    def slots(self, features: Ints) -> Ints:
        """Number the features from 1 in ascending order. Those not in the set get 0."""
        blocks = (features >> 5).astype(np.intp)
        # Shift the feature's own bit to the top, which drops the bits of later features.
        bits = self.bits.take(blocks, mode="clip") << (~features & 31).astype(np.uint32)
        slots = self.before.take(blocks, mode="clip")
        slots += np.bitwise_count(bits)
        slots *= bits >> 31
        return slots.astype(np.intp)
