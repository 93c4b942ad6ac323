"""From the views' evidence to the learned combiner's probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.ensemble.learned import softmax
from textdwv.model.scoring.evidence import Evidence
from textdwv.model.scoring.fit import Calibration
from textdwv.model.scoring.trust import MIN_TRUST, familiarity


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
    trust = familiar * max(calibration.maturity, MIN_TRUST)
    inputs, weights = evidence.trusted(trust), calibration.weights[is_mail.astype(int)]
    biases = np.zeros(inputs.shape[:2])
    biases[:, : len(calibration.biases)] = trust[:, None] * calibration.biases
    scores = softmax((inputs * weights[:, None]).sum(axis=2) + biases)
    return Weighed(familiar, trust, inputs, weights, biases, scores)
