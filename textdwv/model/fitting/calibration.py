"""Turn the views' findings into probabilities, as held-out examples say that they should be."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.ensemble.learned import fit_weights
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring import trust
from textdwv.model.scoring.evidence import INPUTS, Evidence
from textdwv.model.scoring.fit import Calibration
from textdwv.vectors.views import VIEWS


class HeldOut(NamedTuple):
    """Evidence on examples that the ensemble had not seen."""

    evidence: Evidence
    labels: Ints
    padded: Bools  # Spam that was given innocent text, which only its headers betray.
    rows: Ints  # Of the examples that were not padded.

    @classmethod
    def joined(cls, batches: Sequence[Self], limit: int | None = None) -> Self:
        columns = zip(*((*b.evidence, *b[1:]) for b in batches), strict=True)
        *evidence, labels, padded, rows = (np.concatenate(column)[:limit] for column in columns)
        return cls(Evidence(*evidence), labels, padded, rows)


def calibrate(
    views: Sequence[str], held_out: HeldOut, seen: Targets, targets: Targets, is_mail: bool
) -> Calibration:
    evidence, labels, padded, _ = held_out
    limits = trust.usual_limits(evidence.known[~padded])
    inputs = evidence.trusted(trust.familiarity(views, evidence.known, evidence.nearest, limits))
    usual = np.concatenate([VIEWS[name].usual_weights for name in views])
    weights = [fit_weights(inputs, labels, usual)] * 2
    textual = np.repeat([not VIEWS[name].mail_only for name in views], len(INPUTS))
    if not textual.all():
        weights[0] = fit_weights(inputs[~padded] * textual, labels[~padded], usual * textual)
    return Calibration(np.array(weights), limits, 1.0)
