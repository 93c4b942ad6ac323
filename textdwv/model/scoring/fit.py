"""Everything that is derived from the examples. The names of these fields are in the model file."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.model.scoring.text_ensemble import TextEnsemble


class Scope(NamedTuple):
    """Where the support for a plain text's best label is unusually low."""

    slopes: Floats  # Of the cues, whose sum then has a deviation of 1.
    limit: float


class Tagging(NamedTuple):
    priors: Floats  # Each tag's log odds on a document of which nothing is known.
    contest: float  # How much the strongest other tag's logit counts against a tag.
    cut: float  # A tag applies from this score up.


class Calibration(NamedTuple):
    weights: Floats  # Of the learned combiner: a row for plain text, then a row for mail.
    usual_limits: Floats
    maturity: float
    biases: Floats = np.zeros(0)  # By class. Mail has none, as its mix of classes shifts.
    scope: Scope | None = None
    tagging: Tagging | None = None
    damping: float = (
        0  # The share of the best label's log odds, beyond a verdict's, that is dropped.
    )


class SpamScale(NamedTuple):
    """How a model of mail turns its own and its base's log odds of spam into the final ones."""

    base_weight: float = 0
    own_weight: float = 1
    mostly_spam: bool = False
    edges: tuple[float, ...] = ()  # Where ham ends, the label turns, and spam begins.
    expected: dict[str, int] = {}  # noqa: RUF012  # The verdicts on held-out examples.


class Fit(NamedTuple):
    classes: tuple[str, ...]
    ensemble: TextEnsemble
    calibration: Calibration
    ids: np.ndarray  # This and the next four have a row for each example.
    labels: np.ndarray
    taught: Bools
    fingerprints: Ints
    identities: Ints | None = None  # Only for mail.
    scale: SpamScale = SpamScale()

    @property
    def tagged(self) -> bool:
        """Examples have any number of classes, and ``labels`` has a flag for each."""
        return self.labels.ndim > 1
