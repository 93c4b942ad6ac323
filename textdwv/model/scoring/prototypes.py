"""One learned vector per class, from a linear SVM. It generalises where no example is near."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.rows import Rows

OUTSIDE = -1.0  # The margin that the SVM aims at for a document of another class.


class Prototypes(NamedTuple):
    """Weights by slot, rounded to 16 bits. Two classes share one column, with opposite signs."""

    classes: Ints
    weights: Ints
    step: float
    offsets: Floats = np.zeros(1)  # The intercept of each column.

    @classmethod
    def of(cls, classes: Ints, weights: Floats, offsets: Floats) -> Self:
        """This overwrites ``weights``, which may be large."""
        step = float(max(weights.max(), -weights.min()) / 32767) or 1.0
        weights /= step
        return cls(classes, np.rint(weights, out=weights).astype(np.int16), step, offsets)

    def by_class(self, columns: Floats, n_classes: int, absent: float) -> Floats:
        """Spread the stored columns over all classes; shape (rows, classes)."""
        result = np.full((len(columns), n_classes), absent, float)
        shared = columns.shape[1] < len(self.classes)
        result[:, self.classes] = columns * [-1, 1] if shared else columns
        return result

    def products(self, vectors: Rows, slots: Ints) -> Floats:
        """Multiply sparse vectors by the stored weights; shape (queries, columns)."""
        if self.weights.shape[1] == 1:
            return vectors.sums(vectors.values * self.weights.take(slots))[:, None]
        edges = vectors.edges.tolist()
        return np.array(  # A row at a time, so that its weights stay in the processor's cache.
            [
                vectors.values[row].dot(self.weights.take(slots[row], axis=0).astype(np.float32))
                for row in map(slice, edges, edges[1:])
            ]
        )

    def margins(self, products: Floats, n_classes: int) -> Floats:
        """Return the SVM's score for each class; shape (queries, classes)."""
        return self.by_class(products * self.step + self.offsets, n_classes, OUTSIDE)
