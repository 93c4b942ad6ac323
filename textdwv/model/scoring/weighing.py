"""From the views' evidence to the learned combiner's probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.ensemble.learned import softmax
from textdwv.model.scoring.evidence import Evidence
from textdwv.model.scoring.fit import Calibration, Scope
from textdwv.model.scoring.trust import MIN_TRUST, familiarity
from textdwv.vectors.views import VIEWS

SCOPE_FALL = 0.8  # Deviations of support below the limit that leave 1/e of the trust.


class Weighed(NamedTuple):
    familiarity: Floats
    trust: Floats
    inputs: Floats  # Scaled by the trust; shape (documents, classes, views × inputs).
    weights: Floats  # Of those inputs, for each document.
    biases: Floats  # What each class's size adds to its logit; shape (documents, classes).
    scores: Floats  # Shape (documents, classes).


def weigh(
    calibration: Calibration, views: Sequence[str], evidence: Evidence, is_mail: Bools
) -> Weighed:
    familiar = familiarity(views, evidence.known, evidence.nearest, calibration.usual_limits)
    if calibration.scope:
        cues = scope_cues(views, evidence, calibration.weights[0])
        familiar = np.maximum(familiar * within_scope(calibration.scope, cues), MIN_TRUST)
    trust = familiar * max(calibration.maturity, MIN_TRUST)
    inputs, weights = evidence.trusted(trust), calibration.weights[is_mail.astype(int)]
    biases = np.zeros(inputs.shape[:2])
    biases[:, : len(calibration.biases)] = trust[:, None] * calibration.biases
    scores = softmax((inputs * weights[:, None]).sum(axis=2) + biases)
    return Weighed(familiar, trust, inputs, weights, biases, scores)


def scope_cues(views: Sequence[str], evidence: Evidence, weights: Floats) -> Floats:
    """Return each query's best logit and the known share of its words; shape (queries, 2)."""
    logits = evidence.trusted(np.ones(len(evidence.known))) @ weights
    known = evidence.known[:, [VIEWS[name].wording for name in views].index(True)]
    return np.column_stack([logits.max(axis=1), np.nan_to_num(known)])


def within_scope(scope: Scope, cues: Floats) -> Floats:
    """Return 1 within the scope, and less outside it.

    A softmax sees only which label leads. A text on another subject has little support for any.
    """
    return np.exp(np.minimum(cues @ scope.slopes - scope.limit, 0) / SCOPE_FALL)
