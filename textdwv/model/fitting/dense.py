"""Fit a dense view. Its prototypes are a kernel ridge regression on some of the examples.

A few hundred numbers part the classes less well by a plane than words do.
"""

import numpy as np

from textdwv.arrays import Floats
from textdwv.model.fitting.folds import fair_sample
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring.prototypes import Prototypes
from textdwv.model.scoring.views import DenseView, kernel
from textdwv.model.settings import Recipe
from textdwv.vectors.rows import Rows

MAX_LANDMARKS = 2000  # The fit's time grows with their square.
MANY, AXES = 6000, 128  # Among many examples, the principal axes find as good a neighbour, sooner.
RIDGE = 0.1
JITTER = 1e-3  # Keeps the weights of two landmarks that are nearly equal small.
STEP = 4000  # Examples whose kernel is held at once.


def fit_dense(counts: Rows, targets: Targets, recipe: Recipe) -> DenseView:
    """Return the view without its examples. ``counts`` become its unit vectors."""
    vectors = counts.to_dense()
    centre = vectors.mean(axis=0) * len(vectors) / (len(vectors) + 1)  # One alone has a direction.
    view = DenseView(centre, None, vectors[:0], vectors[:0])
    for rows, some in counts.pieces():
        vectors[rows] = view.unit(some)
    if recipe.kept_features and len(vectors) > MANY:
        view = view._replace(axes=np.linalg.eigh(vectors.T @ vectors)[1][:, -AXES:].copy())
    sizes = targets.sizes()
    classes = np.flatnonzero(sizes)
    if not recipe.prototypes or len(classes) < 2 - targets.tagged:
        return view
    counted = targets.relative_weights()
    if not targets.tagged:  # Each class counts alike.
        counted = counted * len(vectors) / len(classes) / sizes[targets.labels]
    landmarks = vectors[fair_sample(targets.labels, MAX_LANDMARKS)[: 2 * MAX_LANDMARKS]]
    signs = np.where(targets.table[:, classes], 1.0, -1.0)
    offsets = np.bincount(targets.labels, counted, len(signs)) @ signs / counted.sum()
    weights = _regression(vectors, landmarks, (signs - offsets)[targets.labels], counted)
    return view._replace(prototypes=Prototypes.of(classes, weights, offsets), landmarks=landmarks)


def _regression(vectors: Floats, landmarks: Floats, wanted: Floats, counted: Floats) -> Floats:
    """Solve (KᵀCK + λL) w = KᵀCy (Williams and Seeger 2001); shape (landmarks, classes).

    K is the kernel of the vectors with the landmarks, and L that among the landmarks.
    """
    left = RIDGE * kernel(landmarks, landmarks).astype(float) + JITTER * np.eye(len(landmarks))
    right = np.zeros((len(landmarks), wanted.shape[1]))
    for rows in (slice(start, start + STEP) for start in range(0, len(vectors), STEP)):
        roots = np.sqrt(counted[rows, None], dtype=float)
        some = kernel(vectors[rows], landmarks) * roots
        left += some.T @ some
        right += some.T @ (wanted[rows] * roots)
    return np.linalg.solve(left, right)
