"""Member weights. Equation numbers are those of Valdovinos and Sánchez (2009).

The dynamic rules map each member's distance to its nearest example, shape (queries, members),
to a weight of the same shape. Only the ratios within a query matter.
"""

from collections.abc import Callable

import numpy as np

from textdwv.arrays import Floats

MIN_ERROR = 1e-6  # Keeps the weight of a faultless member finite.


def equal(distances: Floats) -> Floats:
    """Give each member one vote."""
    return np.ones_like(distances)


def nearest(distances: Floats) -> Floats:
    """Select the member with the smallest distance.

    >>> nearest(np.array([[0.5, 0.25, 0.25]])).tolist()
    [[0.0, 1.0, 0.0]]
    """
    return np.eye(distances.shape[1])[distances.argmin(axis=1)]


def dudani(distances: Floats) -> Floats:
    """Fall linearly from 1 at the nearest member to 0 at the farthest (Eq. 2)."""
    farthest = distances.max(axis=1, keepdims=True)
    spread = farthest - distances.min(axis=1, keepdims=True)
    return np.where(spread == 0, 1, (farthest - distances) / np.where(spread == 0, 1, spread))


def inverse(distances: Floats) -> Floats:
    """Weight members by 1/d (Eq. 3). Members at distance 0 share the whole vote."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    infinite = np.isinf(weights)
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)


def shepard(distances: Floats, alpha: float | Floats = 1.0, beta: float = 1.0) -> Floats:
    """Weight members by exp(-α d^β) (Eq. 4), relative to the heaviest so as not to underflow."""
    exponents = alpha * distances**beta
    return np.exp(exponents.min(axis=1, keepdims=True) - exponents)


def modified_shepard(distances: Floats) -> Floats:
    """As `shepard`, with α the member's rank by distance: 1 for the nearest."""
    ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1) + 1.0
    return shepard(distances, alpha=ranks)


def average(distances: Floats) -> Floats:
    """Weight members by (Σ d) / d (Eq. 5), which is `inverse` times a constant per query."""
    total = distances.sum(axis=1, keepdims=True)
    return inverse(distances / np.where(total == 0, 1, total))


def alpha(errors: Floats, n_classes: int) -> Floats:
    """Return AdaBoost's ½ ln((1 - E) / E) with SAMME's correction; 0 at chance or worse.

    >>> alpha(np.array([0.2, 0.5, 0.9]), n_classes=2).round(4).tolist()
    [0.6931, 0.0, 0.0]
    """
    errors = np.clip(errors, MIN_ERROR, 1 - MIN_ERROR)
    return np.maximum(0, np.log((1 - errors) / errors * max(n_classes - 1, 1)) / 2)


DYNAMIC: dict[str, Callable[[Floats], Floats]] = {
    "majority": equal,
    "nearest": nearest,
    "dudani": dudani,
    "inverse": inverse,
    "shepard": shepard,
    "modified-shepard": modified_shepard,
    "average": average,
}
