"""The learned combiner: a few non-negative weights turn evidence into probabilities.

Evidence has shape (queries, classes, inputs). The weights are shared by all classes.
"""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.combiners import memberships, shares, tally
from textdwv.ensemble.weights import inverse

MEMBER_INPUTS = ("vote", "membership", "nearest")
PULL = 1.5  # How firmly weights keep to their usual values; it matters with few examples.
BIAS_PULL = 1e4
BALANCE = 0.0  # 0 trusts the examples' class shares, and 1 takes the classes as equally likely.


def member_evidence(distances: Floats, metric: str) -> Floats:
    """Return the 1/d vote, the mean membership and the highest membership of each class."""
    degrees = memberships(distances, metric)
    votes = shares(tally(distances, inverse(np.minimum(distances.min(axis=2), 1e30))))
    return np.stack([votes, degrees.mean(axis=1), degrees.max(axis=1)], axis=2)


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class Blend(NamedTuple):
    weights: Floats  # One per input.
    biases: Floats  # One per class.

    @classmethod
    def fit(cls, evidence: Floats, labels: Ints, usual: Floats) -> Self:
        """Minimise log loss on held-out evidence, starting from and pulled towards ``usual``."""
        from scipy.optimize import minimize

        n, n_classes, n_inputs = evidence.shape
        truth = np.eye(n_classes)[labels]
        importance = truth.sum(axis=0)[labels] ** -BALANCE
        importance *= n / max(importance.sum(), 1e-9)
        start = np.append(usual, np.zeros(n_classes))
        pull = np.repeat([PULL, BIAS_PULL], [n_inputs, n_classes])
        flat = np.asarray(evidence, float).reshape(-1, n_inputs)

        def loss(point: Floats) -> tuple[float, Floats]:
            guesses = softmax((flat @ point[:n_inputs]).reshape(n, n_classes) + point[n_inputs:])
            errors = (guesses - truth) * importance[:, None]
            drift = point - start
            surprise = -np.log(guesses[np.arange(n), labels] + 1e-300)
            gradient = np.append(errors.ravel() @ flat, errors.sum(axis=0)) + pull * drift
            return importance @ surprise + pull @ drift**2 / 2, gradient

        bounds = [(0, None)] * n_inputs + [(None, None)] * n_classes
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(best[:n_inputs], best[n_inputs:])

    def logits(self, evidence: Floats) -> Floats:
        return (evidence * self.weights).sum(axis=2) + self.biases
