"""The views' findings as inputs of the learned combiner."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats
from textdwv.ensemble.learned import member_evidence
from textdwv.labels import SPAM
from textdwv.model.scoring.text_ensemble import Findings

# "alarm" is the spam prototype's margin where that is positive. With it, one view that is sure of
# spam can outweigh others that the sender has dressed up as ham.
INPUTS = ("vote", "nearest", "prototype", "alarm")


class Evidence(NamedTuple):
    inputs: Floats  # Shape (queries, classes, views, inputs).
    known: Floats  # Shape (queries, views).
    nearest: Floats  # The highest cosine; shape (queries, views).

    @classmethod
    def of(cls, findings: dict[str, Findings], classes: Sequence[str]) -> Self:
        """Sum up every view's findings in one pass."""
        columns = [(found.distances, found.margins, found.known) for found in findings.values()]
        distances, margins, known = map(np.concatenate, zip(*columns, strict=True))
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
