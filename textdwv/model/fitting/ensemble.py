"""Fit each view's weights and prototypes, draw the members and index their examples."""

from collections.abc import Mapping

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.members import Members, member_errors
from textdwv.ensemble.resampling import Draft
from textdwv.model.fitting.folds import Targets, fair_sample
from textdwv.model.fitting.svm import fit_svm
from textdwv.model.scoring.ensemble import (
    DenseView,
    FittedView,
    Prototypes,
    SparseView,
    TextEnsemble,
    kernel,
)
from textdwv.model.settings import Recipe, Settings
from textdwv.vectors.rows import Rows, Scattered
from textdwv.vectors.view import View
from textdwv.vectors.views import VIEWS
from textdwv.vectors.weighting import Weighting

SAMPLE_SIZE = 0.2  # Larger samples mostly share the same nearest example, and so agree.
MAX_SAMPLE = 3000  # Examples per member, unless the user chooses: it bounds the cost of a search.
JUDGED = 500  # Examples on which each member's accuracy is measured.


def fit_ensemble(
    counts: Mapping[str, Rows | Scattered],
    targets: Targets,
    rows: Ints,
    settings: Settings,
    recipe: Recipe,
    judged: bool = True,
) -> TextEnsemble:
    """Fit on the examples in ``rows``, which are then numbered from 0.

    Unless ``judged``, the members get no static weights, which only one combiner reads.
    """
    targets, is_mail = targets.take(rows), any(VIEWS[name].mail_only for name in counts)
    views, vectors = {}, {}
    for name, some in counts.items():
        views[name], vectors[name] = fit_view(
            VIEWS[name], some.take(rows), targets, recipe, is_mail
        )
    # The members meet an example once for each of its classes.
    examples, classes = targets.has().nonzero()
    last: dict[bytes, TextEnsemble] = {}

    def index(samples: list[Ints]) -> TextEnsemble:
        used, members = Members.group(samples, classes, len(targets.classes)).compact()
        if (key := used.tobytes() + members.rows.tobytes() + members.counts.tobytes()) not in last:
            held, exact = examples[used], not recipe.kept_features
            indexed = {
                name: view.holding(vectors[name].take(held), classes[used], exact)
                for name, view in views.items()
            }
            last.clear()
            last[key] = TextEnsemble(indexed, recipe.kept_features, held, members, np.zeros(0))
        return last[key]

    def mistakes(samples: list[Ints], tested: Ints) -> Bools:
        ensemble, own = index(samples), examples[tested]
        found = [ensemble.search(name, vectors[name].take(own), own) for name in views]
        return np.array([member_errors(distances, classes[tested]) for distances in found])

    usual = 1 / settings.members if settings.resampler == "partition" else SAMPLE_SIZE
    size = settings.sample_size or min(usual, MAX_SAMPLE / len(classes))
    draft = Draft(
        classes, mistakes, settings.resampler, settings.members, size, settings.drop_weak,
        settings.seed, JUDGED,
    )  # fmt: skip
    ensemble = index(draft.samples)
    return ensemble._replace(alphas=draft.alphas(len(views))) if judged else ensemble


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
    has = targets.has() if recipe.class_ratios and declared.class_ratios else None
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
    prototypes = _prototypes(
        counts, len(rarities), targets, recipe, declared.cost, 0 if is_mail else intercept
    )
    return view._replace(prototypes=prototypes), Rows.stack(pruned)


def _prototypes(
    vectors: Rows, width: int, targets: Targets, recipe: Recipe, cost: float, intercept: float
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
    costs = (cost * np.where(positive, own, other)).astype(np.float32)
    scales = targets.relative_weights().astype(np.float32)
    weights, offsets = fit_svm(vectors, width, targets.labels, positive, costs, scales, intercept)
    return Prototypes.of(classes, weights, offsets)


MAX_LANDMARKS = 2000  # The fit's time grows with their square.
MANY, AXES = 6000, 128  # Among many examples, the principal axes find as good a neighbour, sooner.
RIDGE = 0.1
JITTER = 1e-3  # Keeps the weights of two landmarks that are nearly equal small.
STEP = 4000  # Examples whose kernel is held at once.


def fit_dense(counts: Rows, targets: Targets, recipe: Recipe) -> DenseView:
    """Return the view without its examples. ``counts`` become its unit vectors."""
    vectors = counts.to_dense()
    centre = vectors.mean(axis=0) * len(vectors) / (len(vectors) + 1)  # One alone has a direction.
    view = DenseView(centre, None, vectors[:0], vectors[:0])
    for rows, some in counts.pieces():
        vectors[rows] = view.unit(some)
    if recipe.kept_features and len(vectors) > MANY:
        view = view._replace(axes=np.linalg.eigh(vectors.T @ vectors)[1][:, -AXES:].copy())
    sizes = targets.sizes()
    classes = np.flatnonzero(sizes)
    if not recipe.prototypes or len(classes) < 2 - targets.tagged:
        return view
    counted = targets.relative_weights()
    if not targets.tagged:  # Each class counts alike.
        counted = counted * len(vectors) / len(classes) / sizes[targets.labels]
    landmarks = vectors[fair_sample(targets.labels, MAX_LANDMARKS)[: 2 * MAX_LANDMARKS]]
    signs = np.where(targets.table[:, classes], 1.0, -1.0)
    offsets = np.bincount(targets.labels, counted, len(signs)) @ signs / counted.sum()
    weights = _regression(vectors, landmarks, (signs - offsets)[targets.labels], counted)
    return view._replace(prototypes=Prototypes.of(classes, weights, offsets), landmarks=landmarks)


def _regression(vectors: Floats, landmarks: Floats, wanted: Floats, counted: Floats) -> Floats:
    """Solve (KᵀCK + λL) w = KᵀCy (Williams and Seeger 2001); shape (landmarks, classes).

    K is the kernel of the vectors with the landmarks, and L that among the landmarks.
    """
    left = RIDGE * kernel(landmarks, landmarks).astype(float) + JITTER * np.eye(len(landmarks))
    right = np.zeros((len(landmarks), wanted.shape[1]))
    for rows in (slice(start, start + STEP) for start in range(0, len(vectors), STEP)):
        roots = np.sqrt(counted[rows, None], dtype=float)
        some = kernel(vectors[rows], landmarks) * roots
        left += some.T @ some
        right += some.T @ (wanted[rows] * roots)
    return np.linalg.solve(left, right)
