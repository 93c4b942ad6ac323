"""Combine the members' findings into a share of the vote for each class.

The findings are ``distances`` of shape (queries, members, classes): from the query to the
member's nearest example of each class, infinite where the member has none.

A dynamic rule maps each member's distance to its nearest example, shape (queries, members), to a
weight of the same shape. Equation numbers are those of Valdovinos and Sánchez (2009).
"""

from collections.abc import Callable

import numpy as np

from textdwv.arrays import Floats

TIE = 1e-9  # Shares this close are tied, and twice this much settles the tie.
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


def combine(
    combiner: str,
    distances: Floats,
    metric: str,
    alphas: Floats,
    owa_weights: Floats | None = None,
) -> Floats:
    """Return shares of shape (queries, classes), for any combiner but ``learned``.

    A tie goes to the nearest neighbour among the tied classes.
    """
    result = shares(support(combiner, distances, metric, alphas, owa_weights).sum(axis=1))
    tied = result >= result.max(axis=1, keepdims=True) - TIE
    winners = np.where(tied, distances.min(axis=1), np.inf).argmin(axis=1)
    result[np.arange(len(result)), winners] += 2 * TIE * (tied.sum(axis=1) > 1)
    return shares(result)


def support(
    combiner: str, distances: Floats, metric: str, alphas: Floats, owa_weights: Floats | None = None
) -> Floats:
    """Return what each member gives each class; shape (queries, members, classes)."""
    if combiner == "fuzzy-max":
        return memberships(distances, metric)
    if combiner == "owa":
        degrees = memberships(distances, metric)
        return degrees * rank_weights(degrees, owa_weights)
    # A member that is equally near to several classes splits its vote.
    votes = distances == distances.min(axis=2, keepdims=True)
    return votes * (member_weights(combiner, distances, alphas) / votes.sum(axis=2))[:, :, None]


def member_weights(combiner: str, distances: Floats, alphas: Floats) -> Floats:
    """Return the weight of each member's vote; shape (queries, members)."""
    nearest = distances.min(axis=2)
    if combiner == "static" and alphas.any():
        return equal(nearest) * alphas
    # A member whose only example is the one left out has an infinite distance: cap it.
    return DYNAMIC.get(combiner, equal)(np.minimum(nearest, 1e30))


def memberships(distances: Floats, metric: str) -> Floats:
    """Turn distances into degrees of membership between 0 and 1."""
    return np.maximum(0, 1 - distances) if metric == "cosine" else 1 / (1 + distances)


def rank_weights(degrees: Floats, weights: Floats | None = None) -> Floats:
    """Give each membership the weight of its rank within its class.

    The weights fall linearly by default, and those not given are 0.
    """
    if weights is None:
        weights = np.arange(degrees.shape[1], 0.0, -1)
    ranks = (-degrees).argsort(axis=1, kind="stable").argsort(axis=1)
    return np.append(weights / weights.sum(), 0).take(ranks, mode="clip")


def shares(support: Floats) -> Floats:
    """Scale each row to sum to 1. With no support at all, the classes are equal."""
    support = np.where(support.any(axis=1, keepdims=True), support, 1).astype(float)
    return support / support.sum(axis=1, keepdims=True)
