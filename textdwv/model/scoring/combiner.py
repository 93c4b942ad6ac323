"""From the views' findings to the learned combiner's probabilities, and how far to trust them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.learned import member_evidence, softmax
from textdwv.labels import SPAM
from textdwv.model.scoring.ensemble import Findings
from textdwv.model.scoring.fit import Calibration, Scope
from textdwv.model.scoring.odds import THRESHOLD, log_odds, logistic
from textdwv.vectors.views import VIEWS, wording_view

# "alarm" is the spam prototype's margin where that is positive. With it, one view that is sure of
# spam can outweigh others that the sender has dressed up as ham.
INPUTS = ("vote", "nearest", "prototype", "alarm")


class Evidence(NamedTuple):
    inputs: Floats  # Shape (queries, classes, views, inputs).
    known: Floats  # Shape (queries, views). NaN marks an empty view.
    second: Floats  # The cosine of spam in the member where that is second nearest; likewise.

    @property
    def nearest(self) -> Floats:
        """The cosine of each class's nearest example; shape (queries, classes, views)."""
        return self.inputs[..., INPUTS.index("nearest")]

    @classmethod
    def of(cls, findings: dict[str, Findings], classes: Sequence[str]) -> Self:
        """Sum up every view's findings in one pass."""
        columns = [(found.distances, found.margins, found.known) for found in findings.values()]
        distances, margins, known = map(np.concatenate, zip(*columns, strict=True))
        distances = np.asfortranarray(distances)  # NumPy then loops over queries, not classes.
        alarms = np.maximum(margins, 0) * [label == SPAM for label in classes]
        inputs = np.dstack([member_evidence(distances, "cosine"), margins, alarms])
        second = np.zeros(len(known))
        if SPAM in classes:
            second = 1 - np.sort(distances[:, :, classes.index(SPAM)], axis=1)[:, :2].max(axis=1)
        shape = len(findings), -1
        return cls(
            inputs.reshape(*shape, *inputs.shape[1:]).transpose(1, 2, 0, 3),
            known.reshape(shape).T,
            second.reshape(shape).T,
        )

    def trusted(self, trust: Floats) -> Floats:
        """Scale each query's inputs by its trust; shape (queries, classes, views × inputs)."""
        queries, classes, views, inputs = self.inputs.shape
        return (self.inputs * trust[:, None, None, None]).reshape(queries, classes, views * inputs)


MIN_TRUST = 0.001  # Enough to keep the order of the labels.
HALF_TRUST_EXAMPLES = 2
UNUSUAL = 0.05  # The quantile of held-out examples' known shares that is the usual limit.
MIN_LIMIT = 0.1
STEEPNESS = 6  # Three quarters of the usual limit leave a sixth of the trust.
NEAR, VERY_NEAR = 0.5, 0.8  # Between these cosines, an example vouches for a query more and more.


def maturity(sizes: Iterable[float], tagged: bool = False) -> float:
    """Rise from 0 towards 1 with the examples of the second largest class.

    >>> maturity([6, 9])
    0.75
    """
    second = sorted([0, 0, *sizes])[-1 if tagged else -2]
    return second / (second + HALF_TRUST_EXAMPLES)


def usual_limits(known: Floats, unusual: float = UNUSUAL) -> Floats:
    """Return, per view, the known share that nearly all held-out examples reach."""
    filled = [column[~np.isnan(column)] for column in known.T]
    return np.array([max(np.quantile(c, unusual) if len(c) else 0, MIN_LIMIT) for c in filled])


def familiarity(views: Sequence[str], evidence: Evidence, limits: Floats | None) -> Floats:
    """Return, from 0 to 1, how familiar each query is in its most familiar view.

    A view that does not vouch can only object, and then no other counts.
    """
    if limits is None:
        return np.ones(len(evidence.known))
    known, nearest = evidence.known, evidence.nearest.max(axis=1)
    declared = [VIEWS[name] for name in views]
    shares = np.minimum(known / limits, 1) ** STEEPNESS
    shares[:, [view.dense for view in declared]] = 0  # These have no vocabulary.
    familiar = np.maximum(shares, np.clip((nearest - NEAR) / (VERY_NEAR - NEAR), 0, 1))
    vouching, objecting = ([view.vouches is way for view in declared] for way in (True, False))
    best = np.fmax.reduce(familiar[:, vouching], axis=1, initial=0)
    best = np.fmin(best, np.fmin.reduce(familiar[:, objecting], axis=1, initial=1))
    return np.maximum(best, MIN_TRUST)


SCOPE_FALL = 0.3  # Trust falls to 1/e this many standard deviations below the scope's limit.
LEAST_WITHIN = 0.15  # Enough to show which labels lead, and too little for a verdict.
TINY = 1e-300
NEW_TAG = -5.0  # The usual log odds of a tag that only lessons have.


class Weighed(NamedTuple):
    familiarity: Floats
    trust: Floats
    inputs: Floats  # Scaled by the trust; shape (documents, classes, views × inputs).
    weights: Floats  # Of those inputs, for each document.
    biases: Floats  # The rest of each logit, mostly from the class's size.
    scores: Floats  # Shape (documents, classes).


def weigh(
    calibration: Calibration, views: Sequence[str], evidence: Evidence, is_mail: Bools
) -> Weighed:
    """Trust scales all the inputs, so it never changes a label. Without it, a document that
    resembles nothing would get a confident label from the few features that it shares.
    """
    familiar = familiarity(views, evidence, calibration.usual_limits)
    if calibration.scope:
        cues = scope_cues(views, evidence, calibration.weights[0])
        familiar = np.maximum(familiar * within_scope(calibration.scope, cues), MIN_TRUST)
    trust = familiar * max(calibration.maturity, MIN_TRUST)
    inputs, weights = evidence.trusted(trust), calibration.weights[is_mail.astype(int)]
    logits = (inputs * weights[:, None]).sum(axis=2)
    biases = trust[:, None] * _widened(calibration.biases, logits.shape[1])
    if tagging := calibration.tagging:
        # Without trust a tag has its usual odds, where labels are all alike.
        biases += (1 - trust[:, None]) * _widened(tagging.priors, logits.shape[1], NEW_TAG)
        biases -= tagging.contest * strongest_other(logits)
    if calibration.damping:
        best, surplus = beyond_verdict(logits + biases)
        biases[np.arange(len(best)), best] -= calibration.damping * calibration.maturity * surplus
    scores = (logistic if tagging else softmax)(logits + biases)
    return Weighed(familiar, trust, inputs, weights, biases, scores)


def scope_cues(views: Sequence[str], evidence: Evidence, weights: Floats) -> Floats:
    """Return each query's best logit and the known share of its words; shape (queries, 2)."""
    logits = evidence.trusted(np.ones(len(evidence.known))) @ weights
    known = evidence.known[:, views.index(wording_view(views))]
    return np.column_stack([logits.max(axis=1), np.nan_to_num(known)])


def within_scope(scope: Scope, cues: Floats) -> Floats:
    """Return 1 within the scope, and less outside it.

    A softmax sees only which label leads. A text on another subject has little support for any.
    """
    below = np.minimum(cues @ scope.slopes - scope.limit, 0)
    return np.maximum(np.exp(below / SCOPE_FALL), LEAST_WITHIN)


def beyond_verdict(logits: Floats) -> tuple[Ints, Floats]:
    """Return each row's best class, and by how much its log odds pass those of a verdict.

    >>> [round(float(x[0]), 3) for x in beyond_verdict(np.log([[0.05, 0.9, 0.05]]))]
    [1.0, 0.811]
    """
    best = logits.argmax(axis=1)
    others = np.exp(logits - logits.max(axis=1, keepdims=True))
    others[np.arange(len(best)), best] = 0
    return best, np.maximum(-np.log(others.sum(axis=1) + TINY) - log_odds(THRESHOLD), 0)


def strongest_other(logits: Floats) -> Floats:
    """Give each class the highest logit among the other classes.

    >>> strongest_other(np.array([[3.0, 1.0, 2.0]])).tolist()
    [[2.0, 3.0, 3.0]]
    """
    if logits.shape[1] < 2:
        return np.zeros_like(logits)
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
    return np.where(logits == first, second, first)


def _widened(by_class: Floats, n_classes: int, later: float = 0) -> Floats:
    """Add the classes that were taught after the fit."""
    return np.append(by_class, [later] * (n_classes - len(by_class)))
