"""Combine the members' findings into a share of the vote for each class.

The findings are ``distances`` of shape (queries, members, classes): from the query to the
member's nearest example of each class, infinite where the member has none.
"""

import numpy as np

from textdwv.arrays import Floats
from textdwv.ensemble.weights import DYNAMIC, equal

TIE = 1e-9  # Shares this close are tied, and twice this much settles the tie.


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
    # A member whose only example is the one left out has no neighbour, and is merely far.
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
