"""Fit the views' weights and prototypes, and index the members' examples."""

from collections.abc import Mapping

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.ensemble.drafting import Draft
from textdwv.ensemble.members import Members, member_errors
from textdwv.model.scoring.prototypes import Prototypes
from textdwv.model.scoring.text_ensemble import FittedView, TextEnsemble
from textdwv.model.settings import Recipe, Settings
from textdwv.vectors.postings import Postings, thinned
from textdwv.vectors.rows import Rows, Scattered, run_starts
from textdwv.vectors.views import VIEWS
from textdwv.vectors.weighting import Weighting

SAMPLE_SIZE = 0.2  # Larger samples mostly share the same nearest example, and so agree.
MAX_SAMPLE = 3000  # Examples per member, unless the user chooses: it bounds the cost of a search.
MAX_POSTINGS = 12  # Per feature and class. More add only cost, in a spam campaign above all.
MAX_ENTRIES = 25_000_000  # That a view's weights learn from. Each takes 50 bytes while fitting.
MAX_WEIGHTS = 1 << 25  # Features times classes in a view, which binds past 128 classes.
JUDGED = 500  # Examples on which each member's accuracy is measured.


def fit_ensemble(
    counts: Mapping[str, Rows | Scattered],
    labels: Ints,
    rows: Ints,
    settings: Settings,
    recipe: Recipe,
) -> TextEnsemble:
    """Fit on the examples in ``rows``, which are then numbered from 0."""
    n_classes, labels = int(labels.max()) + 1, labels[rows]
    views, vectors = {}, {}
    for name in counts:
        views[name], vectors[name] = _fit_view(name, counts[name], rows, labels, recipe)

    def index(samples: list[Ints]) -> TextEnsemble:
        used, members = Members.group(samples, labels, n_classes).compact()
        indexed = {}
        for name, view in views.items():
            some = vectors[name].take(used)
            if recipe.kept_features:
                some = thinned(some, labels[used], MAX_POSTINGS)
            indexed[name] = view._replace(postings=(Postings.of(some),))
        return TextEnsemble(indexed, recipe.kept_features, used, members, np.zeros(0))

    def mistakes(samples: list[Ints], rows: Ints) -> Bools:
        ensemble = index(samples)
        found = [ensemble.search(name, vectors[name].take(rows), rows) for name in views]
        return np.array([member_errors(distances, labels[rows]) for distances in found])

    usual = 1 / settings.members if settings.resampler == "partition" else SAMPLE_SIZE
    size = settings.sample_size or min(usual, MAX_SAMPLE / len(labels))
    draft = Draft(
        labels, mistakes, settings.resampler, settings.members, size, settings.drop_weak,
        settings.seed, JUDGED,
    )  # fmt: skip
    return index(draft.samples)._replace(alphas=draft.alphas(len(views)))


def _fit_view(
    name: str, counts: Rows | Scattered, rows: Ints, labels: Ints, recipe: Recipe
) -> tuple[FittedView, Rows]:
    """Return the view without its postings, and the vectors of ``rows`` for the search."""
    ends = counts.lengths[rows].cumsum()
    first, *later = np.split(rows, run_starts(ends // MAX_ENTRIES)[1:])
    some, labels = counts.take(first), labels[: len(first)]
    ratio_labels = labels if recipe.class_ratios else None
    most = recipe.max_features and min(recipe.max_features, MAX_WEIGHTS // (int(labels.max()) + 1))
    weighting = Weighting.fit(some, ratio_labels, most, recipe.smoothing)
    vectors, slots = weighting.apply(some)
    prototypes = None
    if recipe.prototypes and labels.min() < labels.max():
        usable = slots * (np.bincount(slots)[slots] >= VIEWS[name].min_examples)
        prototypes = Prototypes.fit(vectors, usable, labels, len(weighting.weights))
    view = FittedView(weighting, prototypes, ())
    pruned = [view.pruned(vectors, slots, recipe.kept_features)]
    del some, vectors, slots
    pruned += [view.pruned(*weighting.apply(counts.take(r)), recipe.kept_features) for r in later]
    return view, Rows.stack(pruned)
