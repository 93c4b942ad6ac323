"""The learned combiner: a few non-negative weights turn evidence into probabilities.

Evidence has shape (queries, classes, inputs). The weights are shared by all classes.
"""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.combiners import memberships, shares, support

PULL = 3.0  # How firmly weights keep to their usual values: a few errors must not decide them.
NOISE = 0.003  # Bounds the loss of one example, since a few labels are always wrong.
MAX_STEPS, SETTLED = 50, 1e-3  # The last is a gain in the total log loss.


def member_evidence(distances: Floats, metric: str) -> Floats:
    """Return each class's share of the 1/d vote, and the membership of its nearest example."""
    votes = shares(support("inverse", distances, metric, np.zeros(0)).sum(axis=1))
    return np.stack([votes, memberships(distances.min(axis=1), metric)], axis=2)


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def probabilities(evidence: Floats, weights: Floats) -> Floats:
    """Return the softmax of the weighted inputs; shape (queries, classes)."""
    return softmax((evidence * weights).sum(axis=2))


class _Guess(NamedTuple):
    weights: Floats
    scores: Floats
    loss: float


def fit_weights(
    evidence: Floats,
    labels: Ints,
    usual: Floats,
    pull: Floats | float = PULL,
    scales: Floats | float = 1.0,
) -> Floats:
    """Minimise log loss on held-out evidence, starting from and pulled towards ``usual``.

    This is Newton's method on the weights that are not held at 0. SciPy's optimisers take longer
    to import than it takes to run. ``scales`` say how much each query counts.
    """
    rows, pulls = np.arange(len(labels)), np.broadcast_to(pull, len(usual))
    flat = evidence.reshape(-1, len(usual))

    def tried(weights: Floats) -> _Guess:
        scores = softmax((flat @ weights).reshape(evidence.shape[:2]))
        surprise = -(scales * np.log(scores[rows, labels] + NOISE)).sum()
        return _Guess(weights, scores, surprise + pulls @ (weights - usual) ** 2 / 2)

    best = tried(usual.astype(float))
    for _ in range(MAX_STEPS):
        right = best.scores[rows, labels]
        believed = (scales * right / (right + NOISE))[:, None]
        means = (best.scores[:, None] @ evidence)[:, 0]
        slope = (believed * (means - evidence[rows, labels])).sum(0) + pulls * (
            best.weights - usual
        )
        curvature = flat.T @ (flat * (believed * best.scores).reshape(-1, 1))
        curvature += np.diag(pulls) - means.T @ (believed * means)
        step = _step(best.weights, slope, curvature)
        shorter = (tried(np.maximum(best.weights + step / 2**n, 0)) for n in range(10))
        last, best = best, next((trial for trial in shorter if trial.loss < best.loss), best)
        if last.loss - best.loss < SETTLED:
            break
    return best.weights


def _step(weights: Floats, slope: Floats, curvature: Floats) -> Floats:
    """Return Newton's step, in which no weight at 0 goes below it."""
    free = (weights > 0) | (slope < 0)
    while True:
        step = np.zeros(len(weights))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], -slope[free])
        if not (stuck := (weights == 0) & (step < 0)).any():
            return step
        free &= ~stuck
