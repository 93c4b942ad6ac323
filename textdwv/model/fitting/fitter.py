"""Fit the ensemble, and the combiner on the ensemble's held-out findings."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.model.fitting.blas import one_thread
from textdwv.model.fitting.blocks import Block, affordable, count_examples
from textdwv.model.fitting.calibration import HeldOut, calibrate
from textdwv.model.fitting.ensemble import fit_ensemble
from textdwv.model.fitting.folds import fair_sample, held_out_rows
from textdwv.model.fitting.mail import sender_groups, spam_scale
from textdwv.model.fitting.tagging import calibrate_tags
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring.evidence import Evidence
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.text_ensemble import TextEnsemble
from textdwv.model.scoring.trust import maturity
from textdwv.model.scoring.weighing import weigh
from textdwv.model.settings import ENOUGH_EXAMPLES, Recipe, Settings
from textdwv.model.storage.examples import Example
from textdwv.parallel import ordered_map
from textdwv.vectors.rows import Scattered
from textdwv.vectors.views import (
    BATCH,
    Counts,
    applying,
    in_batches,
    late_views,
    take_counts,
)

MAX_CELLS = 1 << 26  # Examples times classes, each of which has a number in the SVM's solver.


class Fitter(NamedTuple):
    """Fits ensembles on one set of examples."""

    targets: Targets
    counts: dict[str, Scattered]
    settings: Settings
    recipe: Recipe

    def run(self, folds: list[Ints], jobs: int = 1) -> tuple[TextEnsemble, HeldOut]:
        """Return the ensemble of all examples, and other ensembles' evidence on held-out ones."""
        [ensemble], *found = ordered_map(self._task, [None, *folds], jobs)
        batches = [batch for fold in found for batch in fold]
        if batches:
            return ensemble, HeldOut.joined(batches)
        # Every class has one example, so there is nothing to calibrate on.
        return ensemble, HeldOut.joined([self._held_out(ensemble, np.arange(1))], limit=0)

    @one_thread()  # Also in a worker that was not forked.
    def _task(self, held: Ints | None) -> list[Any]:
        """Return the ensemble of every example, or the batches of evidence on ``held``."""
        rows = np.delete(np.arange(len(self.targets.labels)), [] if held is None else held)
        if held is not None and not self.targets.take(rows).sizes().any():
            return []
        ensemble = fit_ensemble(
            self.counts, self.targets, rows, self.settings, self.recipe, judged=held is None
        )
        if held is None:
            return [ensemble]
        return [self._held_out(ensemble, b) for b in np.split(held, range(BATCH, len(held), BATCH))]

    def _held_out(self, ensemble: TextEnsemble, rows: Ints) -> HeldOut:
        evidence = self._evidence(ensemble, take_counts(self.counts, rows))
        return HeldOut(evidence, self.targets.labels[rows], rows)

    def _evidence(self, ensemble: TextEnsemble, counts: Counts) -> Evidence:
        return Evidence.of(ensemble.examine(counts), self.targets.classes)


def fit_blocks(
    blocks: Sequence[Block], rows: Sequence[int], settings: Settings, recipe: Recipe, jobs: int = 1
) -> Fit:
    """Fit on these rows of the blocks. The order of the rows makes no difference."""
    everything = [example for block in blocks for example in block.examples]
    order = np.array(sorted(rows, key=lambda row: everything[row].id))
    examples = [everything[row] for row in order]
    targets, is_mail = Targets.of(examples), any(example.is_mail for example in examples)
    prints = np.concatenate([block.fingerprints for block in blocks])[order]
    people = np.concatenate([block.identities for block in blocks])[order] if is_mail else None
    senders = np.arange(len(order)) if people is None else sender_groups(people, targets.labels)
    width = len(examples[0].embedding) // 2 if settings.encoder else 0
    most = min(affordable(blocks, width), MAX_CELLS // len(targets.classes))
    sample = fair_sample(targets.labels, most)
    sampled, seen = [examples[row] for row in sample], targets.take(sample)
    sizes = targets.sizes()
    late = late_views(settings.preset, settings.encoder, is_mail, float(np.median(sizes)))
    views = applying([*recipe.views, *late], is_mail)
    counts = _counts(blocks, order[sample], sampled, views, settings, jobs)
    folds = held_out_rows(seen, senders[sample], prints[sample], is_mail, settings.seed)
    taught = np.array([example.taught for example in examples], bool)
    with one_thread():
        ensemble, held_out = Fitter(seen, counts, settings, recipe).run(folds, jobs)
        if targets.tagged:
            calibration = calibrate_tags(views, held_out, seen, targets)
        else:
            calibration = calibrate(views, held_out, seen, targets, is_mail)
    young = taught.all() and np.count_nonzero(sizes >= ENOUGH_EXAMPLES) < 2
    by_class = dict(zip(targets.classes, sizes.tolist(), strict=True))
    grown = maturity(by_class, is_mail, targets.tagged)
    fit = Fit(
        targets.classes,
        ensemble._replace(examples=sample[ensemble.examples]),
        calibration._replace(maturity=0.0 if young else calibration.maturity * grown),
        np.array([example.id.encode() for example in examples], "S"),
        targets.has() if targets.tagged else targets.labels,
        taught,
        prints,
        people,
    )
    if not is_mail or targets.tagged:
        return fit
    found = weigh(fit.calibration, views, held_out.evidence, np.ones(len(held_out.rows), bool))
    held = sample[held_out.rows], found.scores, found.familiarity
    return fit._replace(scale=spam_scale(fit, settings, examples, *held))


def _counts(
    blocks: Sequence[Block],
    rows: Ints,
    examples: Sequence[Example],
    views: Sequence[str],
    settings: Settings,
    jobs: int,
) -> dict[str, Scattered]:
    """Return the features of these examples, from the blocks wherever those hold them."""
    missing = [view for view in views if any(view not in block.counts for block in blocks)]
    count = partial(count_examples, missing, settings.encoder)
    again = list(ordered_map(count, in_batches(examples), jobs)) if missing else []
    return {
        view: Scattered([counts[view] for counts in again], np.arange(len(rows)))
        if view in missing
        else Scattered([block.counts[view] for block in blocks], rows)
        for view in views
    }
