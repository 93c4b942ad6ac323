"""Labelled rows of numbers, classified by Euclidean distance on the numbers as they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from textdwv.arrays import Floats, Ints, Matrix
from textdwv.ensemble.exact import Ensemble
from textdwv.evaluation.dataset import Description, Predictions, Split, Trial
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring.odds import needed
from textdwv.model.settings import Settings
from textdwv.parallel import ordered_map
from textdwv.sources.tables.numeric import NumericRow

COLUMNS_SHOWN = 12


class Measurements:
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
        families: dict[Settings, list[Settings]] = {}
        for settings in [trial.settings, *trial.variants]:
            families.setdefault(replace(settings, combiner="majority"), []).append(settings)
        found: dict[Settings, Ints] = {}
        for some in ordered_map(partial(self._scores, split), families.values(), jobs):
            found |= {settings: shares.argmax(axis=1) for settings, shares in some.items()}
            if trial.settings in some:
                scores = some[trial.settings]
        labels = found[trial.settings]
        limits = np.array([needed(name, trial.threshold) for name in self.targets.classes])
        variants = np.array([found[variant] for variant in trial.variants], np.int16)
        sure = scores.max(axis=1) >= limits[labels]
        return Predictions(
            split.test,
            labels,
            self.targets.table[labels],
            scores,
            sure,
            variants.reshape(-1, len(labels)).T,
        )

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
