"""The labels that other resamplers, sizes and combiners give to texts, with little refitting.

They need neither prototypes nor calibration, which are most of a fit. Every combiner reads the
same search, and where it can, a smaller ensemble is the first members of the largest.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from textdwv.arrays import Ints
from textdwv.ensemble.combiners import combine
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.ensemble import fit_ensemble
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring.fit import Fit
from textdwv.model.settings import Settings
from textdwv.parallel import ordered_map
from textdwv.vectors.views import take_counts

QUERIES = 500  # Per pass, which bounds the memory of the members' distances.

Family = tuple[Settings, list[Settings]]  # One draw of members, and the variants that it serves.


def variant_labels(
    variants: Sequence[Settings], fit: Fit, train: Block, test: Block, jobs: int = 1
) -> Ints:
    """Return the fit's class numbers; shape (queries, variants). ``train`` is in its order."""
    largest = max(variant.members for variant in variants)
    families: dict[Settings, list[Settings]] = {}
    for variant in variants:
        nested = variant.resampler != "partition" and not variant.drop_weak
        drawn = replace(
            variant, combiner="majority", members=largest if nested else variant.members
        )
        families.setdefault(drawn, []).append(variant)
    found: dict[Settings, Ints] = {}
    for some in ordered_map(partial(_family_labels, fit, train, test), families.items(), jobs):
        found |= some
    return np.column_stack([found[variant] for variant in variants])


def _family_labels(fit: Fit, train: Block, test: Block, family: Family) -> dict[Settings, Ints]:
    drawn, variants = family
    counts = {view: train.counts[view] for view in fit.ensemble.views}
    targets = Targets.of(train.examples)
    recipe = drawn.recipe._replace(prototypes=False)
    ensemble = fit_ensemble(counts, targets, np.arange(len(train.examples)), drawn, recipe)
    kinds = np.array([example.is_mail for example in test.examples])
    found: dict[Settings, Ints] = {variant: np.empty(len(kinds), np.int16) for variant in variants}
    for is_mail in set(kinds.tolist()):
        of_kind = np.flatnonzero(kinds == is_mail)
        for rows in np.split(of_kind, range(QUERIES, len(of_kind), QUERIES)):
            findings = ensemble.examine(take_counts(test.counts, rows))
            distances, alphas = ensemble.voters(findings, is_mail)
            ranks = np.arange(len(alphas)) % len(ensemble.members.counts)  # Within each view.
            for variant in variants:
                first = ranks < variant.members
                shares = combine(variant.combiner, distances[:, first], "cosine", alphas[first])
                found[variant][rows] = shares.argmax(axis=1)
    return found
