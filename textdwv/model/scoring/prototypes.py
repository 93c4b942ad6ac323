"""One learned vector per class, from a linear SVM. It generalises where no example is near."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.rows import Rows

COST = 5.0  # Unit vectors of many features need a firm margin.
TOLERANCE = 0.1  # LIBLINEAR's own default. Tighter ones change no verdict and take longer.
OUTSIDE = -1.0  # The margin that the SVM aims at for a document of another class.


def load_svm() -> Any:
    """Import the solver, which classifying does without."""
    from sklearn.svm import LinearSVC

    return LinearSVC


class Prototypes(NamedTuple):
    """Weights by slot, rounded to 16 bits. Two classes share one column, with opposite signs."""

    classes: Ints
    weights: Ints
    step: float

    @classmethod
    def fit(cls, vectors: Rows, slots: Ints, labels: Ints, width: int) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        matrix = vectors._replace(features=slots).where(slots > 0).to_scipy(width)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            # An intercept would hand every unfamiliar document to the largest class.
            svm = load_svm()(
                C=COST, tol=TOLERANCE, fit_intercept=False, class_weight="balanced",
                dual=True, max_iter=100, random_state=0,
            ).fit(matrix, labels)  # fmt: skip
        step = float(np.abs(svm.coef_).max() / 32767) or 1.0
        weights = np.rint(svm.coef_.T / step).astype(np.int16, order="C")
        return cls(svm.classes_, weights, step)

    def by_class(self, columns: Floats, n_classes: int, absent: float) -> Floats:
        """Spread the stored columns over all classes; shape (rows, classes)."""
        result = np.full((len(columns), n_classes), absent, float)
        result[:, self.classes] = columns * [-1, 1] if columns.shape[1] == 1 else columns
        return result

    def margins(self, vectors: Rows, slots: Ints, n_classes: int) -> Floats:
        """Return the SVM's score for each class; shape (queries, classes)."""
        weights = self.weights.take(slots, axis=0).astype(np.float32)
        edges = vectors.edges.tolist()
        products = [vectors.values[row].dot(weights[row]) for row in map(slice, edges, edges[1:])]
        return self.by_class(np.array(products) * self.step, n_classes, OUTSIDE)
