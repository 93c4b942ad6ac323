"""The learned combiner: a few non-negative weights turn evidence into probabilities.

Evidence has shape (queries, classes, inputs). The weights are shared by all classes, and there
is no bias by class, which would tie the model to the mix of classes that it was trained on.
"""

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.combiners import memberships, shares, support

PULL = 3.0  # How firmly weights keep to their usual values: a few errors must not decide them.
NOISE = 0.003  # Bounds the loss of one example, since a few labels are always wrong.


def member_evidence(distances: Floats, metric: str) -> Floats:
    """Return each class's share of the 1/d vote, and the membership of its nearest example."""
    votes = shares(support("inverse", distances, metric, np.zeros(0)).sum(axis=1))
    return np.stack([votes, memberships(distances.min(axis=1), metric)], axis=2)


def probabilities(evidence: Floats, weights: Floats) -> Floats:
    """Return the softmax of the weighted inputs; shape (queries, classes)."""
    logits = (evidence * weights).sum(axis=2)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_weights(evidence: Floats, labels: Ints, usual: Floats) -> Floats:
    """Minimise log loss on held-out evidence, starting from and pulled towards ``usual``."""
    from scipy.optimize import minimize

    rows = np.arange(len(labels))

    def loss(weights: Floats) -> tuple[float, Floats]:
        errors = probabilities(evidence, weights)
        right = errors[rows, labels]
        errors[rows, labels] -= 1
        errors *= (right / (right + NOISE))[:, None]
        drift = weights - usual
        surprise = -np.log(right + NOISE).sum()
        return surprise + PULL * drift @ drift / 2, np.tensordot(errors, evidence) + PULL * drift

    return minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(usual)).x
