"""Fit the ensemble, and the combiner on the ensemble's held-out findings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints, joined, taken
from textdwv.labels import SPAM, tags_of
from textdwv.model.fitting.blocks import (
    Block,
    Details,
    affordable,
    count_examples,
    gathered,
    restore_block,
)
from textdwv.model.fitting.calibration import (
    HeldOut,
    calibrate_mail,
    calibrate_meaning,
    calibrate_tags,
    calibrate_text,
    held_out_thresholds,
)
from textdwv.model.fitting.ensemble import fit_ensemble
from textdwv.model.fitting.folds import (
    ENOUGH_FOR_THRESHOLDS,
    ENOUGH_HELD_OUT,
    Targets,
    fair_sample,
    held_out_rows,
)
from textdwv.model.fitting.mail import fit_spam_filter, knowledge_of_ham, suits_a_base
from textdwv.model.scoring.combiner import Evidence, maturity
from textdwv.model.scoring.ensemble import TextEnsemble
from textdwv.model.scoring.fit import Fit, Memory
from textdwv.model.scoring.mail import base_odds
from textdwv.model.scoring.scorer import Scorer, own_filter
from textdwv.model.settings import ENOUGH_EXAMPLES, Recipe, Settings
from textdwv.model.storage import codec
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import Facts
from textdwv.parallel import one_thread, ordered_map
from textdwv.senders.history import own_sites
from textdwv.text.headers import spelling_id
from textdwv.vectors.rows import Scattered
from textdwv.vectors.views import (
    BATCH,
    Counts,
    applying,
    in_batches,
    late_views,
    suiting,
    take_counts,
)

MAX_CELLS = 1 << 26  # Examples times classes, each of which has a number in the SVM's solver.

BaseOf = Callable[[str | None], Scorer]  # Opens a base model by its name. None is the starter.


class Fitter(NamedTuple):
    """Fits ensembles on one set of examples."""

    targets: Targets
    counts: dict[str, Scattered]
    settings: Settings
    recipe: Recipe

    def run(self, folds: Sequence[Ints], jobs: int = 1) -> tuple[TextEnsemble, HeldOut]:
        """Return the ensemble of all examples, and other ensembles' evidence on held-out ones."""
        [ensemble], *found = ordered_map(self._task, [None, *folds], jobs)
        batches = [
            batch._replace(folds=batch.folds + number)
            for number, fold in enumerate(found)
            for batch in fold
        ]
        if batches:
            return ensemble, joined(batches)
        # Every class has one example, so there is nothing to calibrate on.
        return ensemble, taken(self._held_out(ensemble, np.arange(1)), slice(0))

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
        return HeldOut(evidence, self.targets.labels[rows], rows, np.zeros(len(rows), int))

    def _evidence(self, ensemble: TextEnsemble, counts: Counts) -> Evidence:
        return Evidence.of(ensemble.examine(counts), self.targets.classes)


def fit_examples(examples: Sequence[Example], settings: Settings, base_of: BaseOf) -> Fit | None:
    """Fit on stored examples, which have their embeddings."""
    blocks = gathered(restore_block(settings.recipe, some) for some in in_batches(examples))
    return fit_blocks(blocks, range(len(examples)), settings, settings.recipe, base_of)


def fit_blocks(
    blocks: Sequence[Block],
    rows: Sequence[int],
    settings: Settings,
    recipe: Recipe,
    base_of: BaseOf,
    jobs: int = 1,
    disputed: Mapping[str, Sequence[str]] = {},
) -> Fit | None:
    """Fit on these rows of the blocks, in whatever order. Without any label there is no fit.

    A text whose id is in ``disputed`` is an example of those labels too.
    """
    order, examples, several = _examples(blocks, rows, disputed)
    if not any(tags_of(example.label) for example in examples):
        return None
    targets, is_mail = Targets.of(examples), any(example.is_mail for example in examples)
    recipe = recipe._replace(views=suiting(recipe.views, is_mail))
    details: Details = taken(joined([block.details for block in blocks]), order)

    width = len(examples[0].embedding) // 2 if settings.encoder else 0
    most = min(affordable(blocks, width), MAX_CELLS // len(targets.classes))
    sample = fair_sample(targets.labels, most)
    sampled, seen = [examples[row] for row in sample], targets.take(sample)
    sizes = targets.sizes()
    some = [] if is_mail else [example.document() for example in examples[:50]]
    late = late_views(settings.preset, settings.encoder, is_mail, float(np.median(sizes)), some)
    views = applying([*recipe.views, *late], is_mail)
    counts = _counts(blocks, order[sample], sampled, views, settings, jobs)
    enough = ENOUGH_FOR_THRESHOLDS if settings.precision else ENOUGH_HELD_OUT
    folds = held_out_rows(seen, taken(details, sample), is_mail, settings.seed, enough)

    has_base = is_mail and not targets.tagged and suits_a_base(targets.classes, settings)
    filters_spam = has_base or (is_mail and not targets.tagged and SPAM in targets.classes)
    with one_thread():
        ensemble, held_out = Fitter(seen, counts, settings, recipe).run(folds, jobs)
        if targets.tagged:
            calibration = calibrate_tags(views, held_out, seen, targets)
        elif is_mail:
            calibration = calibrate_mail(views, held_out, filters_spam)
        else:
            calibration = calibrate_text(views, held_out, seen, targets)
        by_meaning = None if is_mail else calibrate_meaning(views, held_out, seen, targets)
    taught = np.array([example.taught for example in examples], bool)
    young = taught.all() and np.count_nonzero(sizes >= ENOUGH_EXAMPLES) < 2
    grown = 0.0 if young else maturity(sizes.tolist(), targets.tagged)
    if filters_spam:
        grown *= knowledge_of_ham(targets.classes, sizes)
    ids = np.array([example.id.encode() for example in examples], "S")
    classes = targets.has() if targets.tagged else targets.labels
    fit = Fit(
        targets.classes,
        ensemble._replace(examples=sample[ensemble.examples]),
        calibration._replace(maturity=calibration.maturity * grown),
        Memory(ids, classes, taught, details.senders if is_mail else None),
        by_meaning=by_meaning,
        disputed=several,
    )
    if not filters_spam:
        if settings.precision:
            return fit._replace(
                thresholds=held_out_thresholds(fit, held_out, seen, settings.precision, is_mail)
            )
        return fit
    base = base_of(settings.base) if has_base else None
    sites = own_sites(details.senders.sites[details.times.argsort(kind="stable")])
    fit = fit._replace(
        spam_filter=own_filter(base or base_of(None), has_base)._replace(sites=sites)
    )
    held = sample[held_out.rows]
    odds = _base_odds(base, blocks, order[held], [examples[row] for row in held], jobs)
    return fit._replace(spam_filter=fit_spam_filter(fit, held_out, details.reputations[held], odds))


def _base_odds(
    base: Scorer | None, blocks: Sequence[Block], rows: Ints, examples: Sequence[Example], jobs: int
) -> Floats:
    """Return the base's log odds of spam for these examples, which are these rows of the blocks."""
    odds = np.zeros(len(rows))
    if base:
        counts = _counts(blocks, rows, examples, base.views, base.settings, jobs)
        for some in map(np.array, in_batches(range(len(rows)))):
            odds[some] = base_odds(base, take_counts(counts, some), np.ones(len(some), bool))
    return odds


def _examples(
    blocks: Sequence[Block], rows: Sequence[int], disputed: Mapping[str, Sequence[str]]
) -> tuple[Ints, list[Example], dict[str, tuple[str, ...]]]:
    """Return the rows and examples by id, once for each label, and the labels of disputed texts."""
    everything = [example for block in blocks for example in block.examples]
    labels = {everything[row].label for row in rows}
    pairs = [(row, everything[row]) for row in rows]
    several = {}
    for row, example in pairs.copy():
        if example.id in disputed and not example.taught:
            rivals = [label for label in disputed[example.id] if label in labels]
            pairs += [(row, example._replace(label=label)) for label in rivals]
            several[spelling_id(example.document())] = example.label, *rivals
    pairs.sort(key=lambda pair: pair[1].id)
    return np.array([row for row, _ in pairs]), [example for _, example in pairs], several


def encode_fit(fit: Fit | None, settings: Settings) -> tuple[Facts, list[memoryview]]:
    arrays: list[memoryview] = []
    layout = codec.encode(fit, arrays)
    return {"settings": settings.as_dict(), "fitted": label_counts(fit), "layout": layout}, arrays


def label_counts(fit: Fit | None) -> dict[str, int]:
    if not fit:
        return {}
    labels = fit.memory.labels
    counts = labels.sum(axis=0) if fit.tagged else np.bincount(labels)
    return dict(zip(fit.classes, counts.tolist(), strict=True))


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
