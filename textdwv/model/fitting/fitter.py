"""Fit the ensemble, and the combiner on the ensemble's held-out findings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.ensemble.learned import probabilities
from textdwv.labels import SPAM
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.calibration import HeldOut, calibrate
from textdwv.model.fitting.duplicates import duplicate_groups
from textdwv.model.fitting.ensemble import fit_ensemble
from textdwv.model.fitting.mail import sender_groups, spam_scale
from textdwv.model.fitting.padding import padded_spam
from textdwv.model.scoring.evidence import Evidence
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.prototypes import load_svm
from textdwv.model.scoring.text_ensemble import TextEnsemble
from textdwv.model.scoring.trust import familiarity, maturity
from textdwv.model.settings import ENOUGH_EXAMPLES, Recipe, Settings
from textdwv.model.storage.examples import Example
from textdwv.parallel import ordered_map
from textdwv.vectors.rows import Scattered
from textdwv.vectors.views import BATCH, Counts, applying, count_views, take_counts

FOLDS = 4
ENOUGH_HELD_OUT = 4000  # A dozen weights need no more, so large sets run fewer folds.


class Fitter(NamedTuple):
    """Fits ensembles on one set of examples."""

    examples: Sequence[Example]
    classes: Sequence[str]
    labels: Ints
    fingerprints: Ints
    senders: Ints  # Equal for the examples that must share a fold.
    counts: dict[str, Scattered]
    settings: Settings
    recipe: Recipe

    def run(self, jobs: int = 1) -> tuple[TextEnsemble, HeldOut]:
        """Return the ensemble of all examples, and other ensembles' evidence on held-out ones."""
        if self.recipe.prototypes:
            load_svm()  # Once, before the workers fork.
        tasks = [None, *_folds(self.labels, self.senders, self.fingerprints, self.settings.seed)]
        [ensemble], *folds = ordered_map(self._task, tasks, jobs)
        batches = [batch for fold in folds for batch in fold]
        if batches:
            return ensemble, HeldOut.joined(batches)
        # Every class has one example, so there is nothing to calibrate on.
        return ensemble, HeldOut.joined([self._held_out(ensemble, np.arange(1))], limit=0)

    def _task(self, held: Ints | None) -> list[Any]:
        """Return the ensemble of every example, or the batches of evidence on ``held``."""
        rows = np.setdiff1d(np.arange(len(self.labels)), () if held is None else held)
        ensemble = fit_ensemble(self.counts, self.labels, rows, self.settings, self.recipe)
        if held is None:
            return [ensemble]
        batches = [
            self._held_out(ensemble, b) for b in np.split(held, range(BATCH, len(held), BATCH))
        ]
        if self.examples[0].is_mail and (padded := padded_spam([self.examples[r] for r in held])):
            evidence = self._evidence(ensemble, count_views(padded, list(self.counts)))
            labels = np.full(len(padded), self.classes.index(SPAM))
            batches.append(HeldOut(evidence, labels, np.ones(len(padded), bool), labels * 0))
        return batches

    def _held_out(self, ensemble: TextEnsemble, rows: Ints) -> HeldOut:
        evidence = self._evidence(ensemble, take_counts(self.counts, rows))
        return HeldOut(evidence, self.labels[rows], np.zeros(len(rows), bool), rows)

    def _evidence(self, ensemble: TextEnsemble, counts: Counts) -> Evidence:
        return Evidence.of(ensemble.examine(counts), self.classes)


def _folds(labels: Ints, senders: Ints, sketches: Ints, seed: int) -> list[Ints]:
    """Deal each class evenly into folds, keeping near copies and a sender's mail together.

    Held-out copies would be too easy to teach the combiner anything about new mail. A class that
    is one group of copies is never held out.
    """
    rows = np.arange(len(labels))
    groups = duplicate_groups(rows, senders, sketches, labels)
    firsts = np.unique(groups, return_index=True)[1]
    dealt = np.random.default_rng(seed).permutation(firsts)
    dealt = dealt[np.bincount(labels[firsts])[labels[dealt]] > 1]
    dealt = groups[dealt[np.argsort(labels[dealt], kind="stable")]]
    count = max(FOLDS, len(labels) // ENOUGH_HELD_OUT)
    needed = min(count, len(dealt), round(ENOUGH_HELD_OUT * count / len(labels)))
    return [rows[np.isin(groups, dealt[fold::count])] for fold in range(needed)]


def fit_blocks(
    blocks: Sequence[Block], rows: Sequence[int], settings: Settings, recipe: Recipe, jobs: int = 1
) -> Fit:
    """Fit on these rows of the blocks. The order of the rows makes no difference."""
    everything = [example for block in blocks for example in block.examples]
    order = np.array(sorted(rows, key=lambda row: everything[row].id))
    examples = [everything[row] for row in order]
    classes = sorted({example.label for example in examples})
    numbers = {label: number for number, label in enumerate(classes)}
    labels = np.array([numbers[example.label] for example in examples])
    taught = np.array([example.taught for example in examples], bool)
    has_mail = any(example.is_mail for example in examples)
    counts = {
        view: Scattered([block.counts[view] for block in blocks], order)
        for view in applying(recipe.views, has_mail)
    }
    prints = np.concatenate([block.fingerprints for block in blocks])[order]
    people = np.concatenate([block.identities for block in blocks])[order] if has_mail else None
    senders = np.arange(len(labels)) if people is None else sender_groups(people, labels)
    ensemble, held_out = Fitter(
        examples, classes, labels, prints, senders, counts, settings, recipe
    ).run(jobs)
    sizes = Counter(example.label for example in examples)
    young = taught.all() and sum(size >= ENOUGH_EXAMPLES for size in sizes.values()) < 2
    fit = Fit(
        tuple(classes),
        ensemble,
        calibrate(list(counts), held_out, 0.0 if young else maturity(sizes)),
        np.array([example.id for example in examples], "S"),
        labels,
        taught,
        prints,
        people,
    )
    if not has_mail:
        return fit
    evidence, plain, calibration = held_out.evidence, ~held_out.padded, fit.calibration
    trust = familiarity(list(counts), evidence.known, evidence.nearest, calibration.usual_limits)
    scores = probabilities(evidence.trusted(trust * calibration.maturity), calibration.weights[1])
    return fit._replace(
        scale=spam_scale(fit, settings, examples, held_out.rows[plain], scores[plain])
    )
