"""Fit the panel, and the combiner on the panel's held-out findings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.learned import Blend
from textdwv.model import trust
from textdwv.model.panel import Panel, evidence_of
from textdwv.model.settings import Recipe, Settings
from textdwv.parallel import ordered_map
from textdwv.vectors.views import BATCH, Counts, take_counts

FOLDS = 4
ENOUGH_HELD_OUT = 4000  # A dozen weights need no more, so large sets run fewer folds.
INPUTS = ("vote", "membership", "nearest", "prototype")
USUAL_WEIGHTS = {
    "words": (0.8, 1.0, 2.0, 2.0),
    "grams": (0.8, 1.0, 2.0, 1.0),
    "headers": (1.2, 1.0, 1.0, 1.5),
    "stems": (3.0, 1.0, 2.0, 0.0),
}


class Calibration(NamedTuple):
    """What held-out examples taught about the panel's findings."""

    blend: Blend
    text_blend: Blend  # For a document without headers.
    usual_familiarity: float
    maturity: float


class Fit(NamedTuple):
    """Everything that is derived from the examples. The last four fields have a row for each."""

    classes: tuple[str, ...]
    panel: Panel
    calibration: Calibration
    ids: np.ndarray
    labels: Ints
    taught: Bools
    sketches: Ints


class HeldOut(NamedTuple):
    labels: Ints
    evidence: Floats
    familiarity: Floats


class Fitter(NamedTuple):
    """Fits panels on one set of examples."""

    counts: Counts
    labels: Ints
    settings: Settings
    recipe: Recipe

    def run(self, jobs: int = 1) -> tuple[Panel, HeldOut]:
        if self.recipe.prototypes:
            import sklearn.svm  # noqa: F401  Once, before the workers fork.
        panel, *held = ordered_map(
            self._task, [None, *_folds(self.labels, self.settings.seed)], jobs
        )
        assert isinstance(panel, Panel)
        n_inputs = len(INPUTS) * len(self.counts)
        none = HeldOut(self.labels[:0], np.zeros((0, self._n_classes, n_inputs)), np.zeros(0))
        return panel, HeldOut(*map(np.concatenate, zip(none, *held, strict=True)))

    @property
    def _n_classes(self) -> int:
        return int(self.labels.max()) + 1

    def _task(self, held: Ints | None) -> Panel | HeldOut:
        """Fit on every example, or fit without ``held`` and return the findings on those."""
        rows = np.setdiff1d(np.arange(len(self.labels)), () if held is None else held)
        panel = Panel.fit(self.counts, self.labels, rows, self.settings, self.recipe)
        if held is None:
            return panel
        evidence, familiarity = [], []
        for start in range(0, len(held), BATCH):
            findings = panel.examine(take_counts(self.counts, held[start : start + BATCH]))
            evidence.append(evidence_of(findings))
            familiarity.append(trust.familiarity(findings))
        return HeldOut(self.labels[held], np.concatenate(evidence), np.concatenate(familiarity))


def calibrate(held: HeldOut, views: Sequence[str], maturity: float) -> Calibration:
    usual = np.concatenate([USUAL_WEIGHTS[view] for view in views])
    blend = text_blend = Blend.fit(held.evidence, held.labels, usual)
    if "headers" in views:
        textual = np.repeat([view != "headers" for view in views], len(INPUTS))
        text_blend = Blend.fit(held.evidence * textual, held.labels, usual * textual)
    return Calibration(blend, text_blend, trust.usual_limit(held.familiarity), maturity)


def _folds(labels: Ints, seed: int) -> list[Ints]:
    """Deal each class evenly into folds. A class's only example is never held out."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(np.bincount(labels)[labels] > 1))
    order = order[np.argsort(labels[order], kind="stable")]
    count = max(FOLDS, len(order) // ENOUGH_HELD_OUT)
    folds = [order[fold::count] for fold in range(min(count, len(order)))]
    return folds[: round(ENOUGH_HELD_OUT / len(folds[0]))] if folds else []
