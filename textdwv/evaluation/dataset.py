"""What an evaluation needs of labelled examples, whether they are texts or rows of numbers."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints, Matrix
from textdwv.model.fitting.targets import Targets
from textdwv.model.settings import Settings

NO_TAGS = "no tags"


class Split(NamedTuple):
    train: Ints
    test: Ints


class Predictions(NamedTuple):
    """What a model made of some rows. Labels are numbers into the dataset's classes."""

    rows: Ints
    labels: Ints  # The most probable.
    given: Bools  # That label, or the tags that apply; shape (rows, classes).
    scores: Floats  # Shape (rows, classes).
    sure: Bools  # The verdict is the label, and not "unsure".
    variants: Ints  # The label from each of the other configurations; shape (rows, variants).

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def right(self, targets: Targets) -> Bools:
        """Say which rows got their label, or all their tags and no other."""
        return np.all(self.given == targets.take(self.rows).has(), axis=1)


class Trial(NamedTuple):
    """What to fit on each split."""

    settings: Settings
    threshold: float | None = None
    variants: Sequence[Settings] = ()


class Description(NamedTuple):
    """An example as a person would recognise it. All of it is untrusted text."""

    label: str
    place: str
    title: str
    excerpt: str


class Dataset(Protocol):
    targets: Targets
    identities: Ints  # Equal for the same row, text or delivery of a message.
    metric: str

    def groups(self) -> Ints:
        """Return a number for each row, equal for copies and near copies."""

    def times(self) -> Floats:
        """Return when each row arrived, or NaN where only its position tells."""

    def predict(self, trial: Trial, split: Split, jobs: int = 1) -> Predictions:
        """Fit on the training rows alone, and classify the test rows."""

    def vectors(self) -> Matrix:
        """Return a row for each example, in which to look for similar ones."""

    def describe(self, row: int) -> Description: ...


def numbered(values: Iterable[Hashable]) -> Ints:
    """Number the distinct values in order of appearance.

    >>> numbered("abac").tolist()
    [0, 1, 0, 2]
    """
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)
