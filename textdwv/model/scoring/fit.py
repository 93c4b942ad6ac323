"""Everything that is derived from the examples. The names of these fields are in the model file."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.model.scoring.text_ensemble import TextEnsemble


class Calibration(NamedTuple):
    weights: Floats  # Of the learned combiner: a row for plain text, then a row for mail.
    usual_limits: Floats
    maturity: float


class Fit(NamedTuple):
    classes: tuple[str, ...]
    ensemble: TextEnsemble
    calibration: Calibration
    ids: np.ndarray  # This and the next three have a row for each example.
    labels: Ints
    taught: Bools
    fingerprints: Ints
