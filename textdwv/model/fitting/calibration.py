"""Turn the panel's findings into probabilities, as held-out examples say that they should be."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.learned import fit_weights, member_evidence
from textdwv.labels import SPAM
from textdwv.model.scoring import trust
from textdwv.model.scoring.panel import Findings

# "alarm" is the spam prototype's margin where that is positive. With it, one view that is sure of
# spam can outweigh others that the sender has dressed up as ham.
INPUTS = ("vote", "nearest", "prototype", "alarm")
# Typical of the weights fitted on several corpora. A small model keeps close to them.
USUAL_WEIGHTS = {
    "words": (0.8, 2.5, 1.5, 1.5),
    "grams": (0.8, 2.5, 0.8, 1.0),
    "headers": (1.4, 1.5, 2.0, 2.5),
    "stems": (3.0, 2.5, 0.0, 0.0),
}


class Evidence(NamedTuple):
    inputs: Floats  # Shape (queries, classes, views, inputs).
    known: Floats  # Shape (queries, views).
    nearest: Floats  # The highest cosine; shape (queries, views).

    @classmethod
    def of(cls, findings: dict[str, Findings], classes: Sequence[str]) -> Self:
        """Sum up every view's findings in one pass."""
        distances, margins, known = map(np.concatenate, zip(*findings.values(), strict=True))
        distances = np.asfortranarray(distances)  # NumPy then loops over queries, not classes.
        alarms = np.maximum(margins, 0) * [label == SPAM for label in classes]
        inputs = np.dstack([member_evidence(distances, "cosine"), margins, alarms])
        shape = len(findings), -1
        return cls(
            inputs.reshape(*shape, *inputs.shape[1:]).transpose(1, 2, 0, 3),
            known.reshape(shape).T,
            inputs[:, :, INPUTS.index("nearest")].max(axis=1).reshape(shape).T,
        )

    def trusted(self, trust: Floats) -> Floats:
        """Scale each query's inputs by its trust; shape (queries, classes, views × inputs)."""
        queries, classes, views, inputs = self.inputs.shape
        return (self.inputs * trust[:, None, None, None]).reshape(queries, classes, views * inputs)


class HeldOut(NamedTuple):
    """Evidence on examples that the panel had not seen."""

    evidence: Evidence
    labels: Ints
    padded: Bools  # Spam that was given innocent text, which only its headers betray.

    @classmethod
    def joined(cls, batches: Sequence[Self], limit: int | None = None) -> Self:
        columns = zip(*((*b.evidence, b.labels, b.padded) for b in batches), strict=True)
        *evidence, labels, padded = (np.concatenate(column)[:limit] for column in columns)
        return cls(Evidence(*evidence), labels, padded)


class Calibration(NamedTuple):
    weights: Floats  # Of the learned combiner: a row for plain text, then a row for mail.
    usual_limits: Floats
    maturity: float

    @classmethod
    def fit(cls, views: Sequence[str], held_out: HeldOut, maturity: float) -> Self:
        evidence, labels, padded = held_out
        limits = trust.usual_limits(evidence.known[~padded])
        inputs = evidence.trusted(
            trust.familiarity(views, evidence.known, evidence.nearest, limits)
        )
        usual = np.concatenate([USUAL_WEIGHTS[view] for view in views])
        weights = [fit_weights(inputs, labels, usual)] * 2
        if "headers" in views:
            textual = np.repeat([view != "headers" for view in views], len(INPUTS))
            weights[0] = fit_weights(inputs[~padded] * textual, labels[~padded], usual * textual)
        return cls(np.array(weights), limits, maturity)
