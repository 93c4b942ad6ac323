"""Everything that is derived from the examples. The names of these fields are in the model file."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.model.scoring.ensemble import TextEnsemble
from textdwv.senders.history import SenderTable
from textdwv.senders.lookup import Reputation


class Memory(NamedTuple):
    """What a model knows of each example without its text: a row for each."""

    ids: np.ndarray
    labels: np.ndarray  # A class's number, or a row with a flag for each class. See `has`.
    taught: Bools
    senders: SenderTable | None  # Only for mail.

    def has(self, rows: Ints) -> Bools:
        """Return the classes of these examples; shape (rows, classes that any example has)."""
        labels = self.labels[rows]
        return (
            labels
            if labels.ndim > 1
            else labels[:, None] == np.arange(self.labels.max(initial=-1) + 1)
        )

    def of_class(self, number: int) -> Bools:
        if self.labels.ndim == 1:
            return self.labels == number
        return self.labels[:, number : number + 1].sum(axis=1) > 0


class Scope(NamedTuple):
    """Where the support for a plain text's best label is unusually low."""

    slopes: Floats  # Of the cues, whose sum then has a deviation of 1.
    limit: float


class Tagging(NamedTuple):
    priors: Floats  # Each tag's log odds on a document of which nothing is known.
    contest: float  # How much the strongest other tag's logit counts against a tag.
    cut: float  # A tag applies from this score up.


class Calibration(NamedTuple):
    """The learned combiner."""

    weights: Floats  # A row for plain text, then a row for mail.
    usual_limits: Floats | None  # Of `familiarity`. A spam filter has its own measure of that.
    maturity: float
    biases: Floats = np.zeros(0)  # By class. Mail has none, as its mix of classes shifts.
    scope: Scope | None = None
    tagging: Tagging | None = None
    damping: float = 0  # The share of the best log odds, beyond a verdict's, that is dropped.


class SpamFilter(NamedTuple):
    """What a model of ham and spam has learned for its score."""

    reputation: Floats = np.zeros(len(Reputation._fields))  # The weight of each of its fields.
    shift: float = 0  # Added to the vote's log odds of spam.
    weight: float = 0  # Of the shifted vote.
    base_misses: float = 0  # The share of the user's spam that the base does not call spam.
    base_doubts: float = 0  # The share of their wanted mail that it does not call ham.
    has_base: bool = False
    is_general: bool = True  # It knows mail at large, as the starter does, and not one mailbox.
    sites: tuple[int, ...] | None = None  # That check the user's mail. With None, any is believed.
    expected: dict[str, int] = {}  # noqa: RUF012  # The verdicts on the newest held-out examples.

    @property
    def base_errors(self) -> float:
        return min(self.base_misses + self.base_doubts, 1)


class ByMeaning(NamedTuple):
    """A second combiner, which has only the encoder's view, for texts whose words tell nothing."""

    calibration: Calibration
    known: float  # It applies where no more than this share of a text's words is known.


class Thresholds(NamedTuple):
    """The scores from which verdicts had the precision asked for, on held-out examples."""

    by_label: dict[str, float]
    pooled: float  # For a label that was taught after the fit.
    tested: int
    coverage: float  # The share of those examples that got a verdict.
    precision: float | None  # The share of those verdicts that were right.


class Fit(NamedTuple):
    classes: tuple[str, ...]
    ensemble: TextEnsemble
    calibration: Calibration
    memory: Memory
    spam_filter: SpamFilter | None = None
    thresholds: Thresholds | None = None
    by_meaning: ByMeaning | None = None
    disputed: dict[str, tuple[str, ...]] | None = None  # The labels of texts that have several.

    @property
    def has_base(self) -> bool:
        return bool(self.spam_filter and self.spam_filter.has_base)

    @property
    def tagged(self) -> bool:
        """Examples have any number of classes, and the memory has a flag for each."""
        return self.memory.labels.ndim > 1
