"""Fit one view: its weights, its prototypes and the vectors that its members compare."""

import numpy as np

from textdwv.arrays import Ints
from textdwv.model.fitting.dense import fit_dense
from textdwv.model.fitting.svm import fit_svm
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring.prototypes import Prototypes
from textdwv.model.scoring.views import FittedView, SparseView
from textdwv.model.settings import Recipe
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import View
from textdwv.vectors.weighting import Weighting

COST = 5.0  # Unit vectors of many features need a firm margin.
# The value of a feature that every plain text has. Small classes gain by it, and large ones lose.
SMALL_INTERCEPT, LARGE_INTERCEPT, SMALL_CLASS = 0.5, 0.1, 200
CLASSES_SMOOTHED = 5
MAX_WEIGHTS = 1 << 25  # Features times classes in a view, which binds past 128 classes.


def fit_view(
    declared: View, counts: Rows, targets: Targets, recipe: Recipe, is_mail: bool
) -> tuple[FittedView, Rows]:
    """Return the view without its examples, and their vectors. This overwrites ``counts``."""
    if declared.dense:
        dense = fit_dense(counts, targets, recipe)
        return dense, dense.projected(counts.to_dense())
    most = recipe.max_features and min(recipe.max_features, MAX_WEIGHTS // len(targets.classes))
    has = targets.has() if recipe.class_ratios else None
    # Among many small classes, one use of a feature would give it the highest ratio.
    smoothing = max(recipe.smoothing, (len(targets.classes) / CLASSES_SMOOTHED) ** 2)
    view = SparseView(Weighting.fit(counts, has, most, smoothing), None, ())
    rarities = view.weighting.rarities
    usable = rarities < np.log((1 + counts.n_rows) / (0.5 + declared.min_examples)) + 1
    pruned = []
    for _, some in counts.pieces():  # In place, since these are the largest arrays of a fit.
        vectors, slots = view.weighting.apply(some)
        pruned.append(Rows.stack([view.pruned(vectors, slots, recipe.kept_features)]))
        some.features[:], some.values[:] = slots, vectors.values * usable.take(slots)
    small = targets.tagged or counts.n_rows <= SMALL_CLASS * len(targets.classes)
    intercept = SMALL_INTERCEPT if small else LARGE_INTERCEPT
    # In mail an intercept would hand every unfamiliar message to the largest class.
    prototypes = _prototypes(counts, len(rarities), targets, recipe, 0 if is_mail else intercept)
    return view._replace(prototypes=prototypes), Rows.stack(pruned)


def _prototypes(
    vectors: Rows, width: int, targets: Targets, recipe: Recipe, intercept: float
) -> Prototypes | None:
    """Each class counts alike, whatever its size. A tag counts by its size."""
    sizes = targets.sizes()
    classes: Ints = np.flatnonzero(sizes)
    if not recipe.prototypes or len(classes) < 2 - targets.tagged:
        return None
    positive, own = targets.table[:, classes], np.ones(len(classes))
    other = own
    if not targets.tagged:
        own = sizes.sum() / len(classes) / sizes[classes]
        if len(classes) == 2:
            positive, own, other = positive[:, 1:], own[1:], own[:1]
    costs = (COST * np.where(positive, own, other)).astype(np.float32)
    scales = targets.relative_weights().astype(np.float32)
    weights, offsets = fit_svm(vectors, width, targets.labels, positive, costs, scales, intercept)
    return Prototypes.of(classes, weights, offsets)
