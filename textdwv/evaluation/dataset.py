"""The records that a test takes and gives, and the dataset of a table of numbers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, product
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints, Matrix
from textdwv.ensemble.exact import Ensemble
from textdwv.ensemble.names import COMBINERS, RESAMPLERS
from textdwv.model.fitting.folds import Targets
from textdwv.model.scoring.odds import needed
from textdwv.model.settings import Settings
from textdwv.parallel import ordered_map
from textdwv.sources.tables.numeric import NumericRow

NO_TAGS = "no tags"
SIZES = (3, 5, 7, 9, 15)  # The ensembles of Valdovinos and Sánchez.
COLUMNS_SHOWN = 12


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

    def named(self, n: int, classes: Sequence[str]) -> str:
        """Return the label or the tags of the nth prediction."""
        return ", ".join(compress(classes, self.given[n])) or NO_TAGS

    def right(self, targets: Targets) -> Bools:
        """Say which rows got their label, or all their tags and no other."""
        return np.all(self.given == targets.take(self.rows).has(), axis=1)


class Trial(NamedTuple):
    """What to fit on each split."""

    settings: Settings
    threshold: float | None = None
    variants: Sequence[Settings] = ()


def plain(settings: Settings) -> Settings:
    """Return plain 1-NN over the same vectors: one member that holds every example."""
    return replace(
        settings, resampler="partition", combiner="nearest", members=1, sample_size=1.0,
        drop_weak=False,
    )  # fmt: skip


def variants_of(settings: Settings, fixed: Collection[str], is_text: bool) -> list[Settings]:
    """Return plain 1-NN, then every other mix of the settings that the user has not fixed.

    On text, ``learned`` is left out, since each of its variants would need a whole fit.
    """
    votes = [name for name in COMBINERS if name != "learned" or not is_text]
    choices = product(
        [settings.resampler] if "resampler" in fixed else RESAMPLERS,
        [settings.members] if "members" in fixed else SIZES,
        [settings.combiner] if "combiner" in fixed and settings.combiner in votes else votes,
    )
    grid = [replace(settings, resampler=r, members=n, combiner=c) for r, n, c in choices]
    return [plain(settings), *(one for one in grid if one not in (settings, plain(settings)))]


def grouped(
    variants: Iterable[Settings], members: int | None = None
) -> dict[Settings, list[Settings]]:
    """Group variants by the draw of members that they vote with.

    Given so many ``members``, a smaller ensemble is the first of them, where that can be.
    """
    families: dict[Settings, list[Settings]] = {}
    for one in variants:
        is_nested = members and one.resampler != "partition" and not one.drop_weak
        drawn = one.changed(combiner="majority", members=members if is_nested else None)
        families.setdefault(drawn, []).append(one)
    return families


class Description(NamedTuple):
    """An example as a person would recognise it. All of it is untrusted text."""

    label: str
    place: str
    title: str
    excerpt: str


class Measurements:
    """Labelled rows of numbers, classified by Euclidean distance on the numbers as they are."""

    metric = "euclidean"

    def __init__(self, rows: Sequence[NumericRow], names: Sequence[str]) -> None:
        """``names`` are the rows' labels, in one spelling each."""
        self.values = np.array([row.values for row in rows], float)
        self.targets = Targets.named(names)
        self.identities: Ints = np.unique(self.values, axis=0, return_inverse=True)[1].ravel()
        self._places = [row.place for row in rows]

    def groups(self) -> Ints:
        return self.identities

    def times(self) -> Floats:
        return np.full(len(self.targets.labels), np.nan)

    def predict(self, trial: Trial, split: Split, jobs: int = 1) -> Predictions:
        families = grouped([trial.settings, *trial.variants])
        found: dict[Settings, Ints] = {}
        for some in ordered_map(partial(self._scores, split), families.values(), jobs):
            found |= {settings: shares.argmax(axis=1) for settings, shares in some.items()}
            if trial.settings in some:
                scores = some[trial.settings]
        labels = found[trial.settings]
        limits = np.array([needed(name, trial.threshold) for name in self.targets.classes])
        variants = np.array([found[variant] for variant in trial.variants], np.int16)
        variants = variants.reshape(-1, len(labels)).T
        sure = scores.max(axis=1) >= limits[labels]
        return Predictions(split.test, labels, self.targets.table[labels], scores, sure, variants)

    def _scores(self, split: Split, family: list[Settings]) -> dict[Settings, Floats]:
        """Score the test rows by combiners that share their members, and so one search."""
        present, labels = np.unique(self.targets.labels[split.train], return_inverse=True)
        shared = family[0]
        ensemble = Ensemble(
            self.values[split.train], labels, resampler=shared.resampler,
            n_members=shared.members, sample_size=shared.sample_size, metric=self.metric,
            drop_weak=shared.drop_weak, seed=shared.seed,
        )  # fmt: skip
        distances = ensemble.search(self.values[split.test])
        scores: dict[Settings, Floats] = {}
        for settings in family:
            scores[settings] = np.zeros((len(split.test), len(self.targets.classes)))
            scores[settings][:, present] = ensemble.combine(settings.combiner, distances)
        return scores

    def vectors(self) -> Matrix:
        return self.values

    def describe(self, row: int) -> Description:
        shown = [f"{value:g}" for value in self.values[row, :COLUMNS_SHOWN]]
        more = ", …" * (self.values.shape[1] > COLUMNS_SHOWN)
        label = self.targets.classes[self.targets.labels[row]]
        return Description(label, self._places[row], "", ", ".join(shown) + more)
