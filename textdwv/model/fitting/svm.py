"""Linear SVMs for all classes at once, by dual coordinate descent (Hsieh et al. 2008).

This is LIBLINEAR's method for the squared hinge loss. LIBLINEAR reads the examples once for each
class, and scikit-learn takes longer to import than a mailbox takes to fit. Here a few dozen
examples at a time become a dense matrix over the features that they use, and BLAS serves every
class in one product.
"""

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.vectors.rows import Rows

MAX_PASSES = 30
SETTLED = 0.01  # Stop when a pass adds this share to the objective. Going on changes no accuracy.
SAFE = 0.2  # An example this far beyond every margin is not visited again.
STEP_ENTRIES, MAX_STEP = 6000, 32  # Per dense matrix, which then stays in the cache.


def fit_svm(
    vectors: Rows,
    width: int,
    labels: Ints,
    positive: Bools,
    costs: Floats,
    scales: Floats,
    intercept: float,
) -> tuple[Floats, Floats]:
    """Minimise |w|²/2 + Σ scale · cost · max(0, 1 − y w·x)² for each column of ``positive``.

    ``positive`` and ``costs`` have shape (labels, columns). Every example has one more feature,
    with the value ``intercept``. Return weights of shape (width, columns), and the intercepts.
    """
    weights = np.zeros((width, positive.shape[1]), np.float32)
    duals = np.zeros((len(labels), positive.shape[1]), np.float32)  # Each times its y.
    offsets = np.zeros(positive.shape[1], np.float32)
    all_signs = np.where(positive, np.float32(1), np.float32(-1))
    places = np.zeros(width, np.int32)
    rng = np.random.default_rng(0)
    step = int(np.clip(STEP_ENTRIES // max(vectors.lengths.mean(), 1), 1, MAX_STEP))
    active, objective = np.arange(vectors.n_rows), 0.0
    for _ in range(MAX_PASSES):
        gain, kept = 0.0, []
        for rows in np.array_split(rng.permutation(active), -(-len(active) // step)):
            features, matrix = _dense(vectors.take(rows), places)
            local = weights.take(features, axis=0)
            signs, before = all_signs[labels[rows]], duals[rows]
            ridges = 0.5 / (costs[labels[rows]] * scales[rows, None])
            slopes = signs - matrix @ local - offsets - ridges * before
            slack = np.where(before == 0, -signs * slopes, 0).min(axis=1)
            kept.append(rows[slack < SAFE])
            moving = slack <= 0
            if not moving.all():
                rows, matrix, signs = rows[moving], matrix[moving], signs[moving]
                ridges, before, slopes = ridges[moving], before[moving], slopes[moving]
            changes = _descend(matrix @ matrix.T + intercept**2, ridges, slopes, before, signs)
            duals[rows] = before + changes
            local += matrix.T.dot(changes)
            weights[features] = local
            offsets += intercept**2 * changes.sum(axis=0)
            gain += float(np.vdot(changes, changes))
        objective += gain
        active = np.concatenate(kept)
        if gain <= SETTLED * objective or not len(active):
            break
    return weights, offsets


def _dense(vectors: Rows, places: Ints) -> tuple[Ints, Floats]:
    """Return the features in use, and the vectors over those alone. ``places`` is scratch."""
    used = vectors.features.astype(np.intp)
    entries = np.arange(len(used), dtype=np.int32)
    places[used] = entries
    features = used.compress(places.take(used) == entries)  # Of each, the entry that stayed.
    places[features] = entries[: len(features)]
    matrix = np.zeros((vectors.n_rows, len(features)), np.float32)
    starts = np.arange(vectors.n_rows) * len(features)
    matrix.reshape(-1)[starts.repeat(vectors.lengths) + places.take(used)] = vectors.values
    return features, matrix


def _descend(gram: Floats, ridges: Floats, slopes: Floats, duals: Floats, signs: Floats) -> Floats:
    """Move each example's duals in turn to their best, given the moves of those before it."""
    scales = signs / (gram.diagonal()[:, None] + ridges)
    changes = np.zeros_like(duals)
    for products, slope, scale, floor, sign, change in zip(
        gram, slopes, scales, -signs * duals, signs, changes, strict=True
    ):
        np.multiply(np.maximum((slope - products.dot(changes)) * scale, floor), sign, out=change)
    return changes
