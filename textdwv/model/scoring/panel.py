"""The fitted views and their members: everything that looks at a document before the combiner."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.members import Members, member_errors, strong_members
from textdwv.ensemble.resampling import resample
from textdwv.ensemble.weights import alpha
from textdwv.model.scoring.prototypes import Prototypes
from textdwv.model.scoring.trust import known_share
from textdwv.model.settings import Recipe, Settings
from textdwv.vectors.postings import Postings, thinned
from textdwv.vectors.rows import Rows, Scattered, run_starts
from textdwv.vectors.views import Counts
from textdwv.vectors.weighting import Weighting

SAMPLE_SIZE = 0.2  # Larger samples mostly share the same nearest example, and so agree.
MAX_SAMPLE = 3000  # Examples per member, unless the user chooses: it bounds the cost of a search.
MAX_POSTINGS = 12  # Per feature and class. More add only cost, in a spam campaign above all.
MAX_ENTRIES = 25_000_000  # That a view's weights learn from. Each takes 50 bytes while fitting.
MAX_WEIGHTS = 1 << 25  # Features times classes in a view, which binds past 128 classes.
JUDGED = 500  # Examples on which each member's accuracy is measured.
BLOCK_CELLS = 1 << 19  # Similarities held at once, so that they stay in the processor's cache.
ROUNDING = 1e-6  # Smaller distances are rounding, and mean equal vectors.


class View(NamedTuple):
    weighting: Weighting
    prototypes: Prototypes | None
    postings: tuple[Postings, ...]  # The fitted examples, then any taught since.

    def pruned(self, vectors: Rows, slots: Ints, kept_features: int | None) -> Rows:
        """Keep the heaviest features for the search, with their rarity counted once more.

        The prototypes judge by common features, and the members add the most on rare ones.
        """
        if not kept_features:
            return vectors
        values = vectors.values * self.weighting.rarities.take(slots)
        return Rows(vectors.edges, vectors.features, values).heaviest(kept_features).unit()


class Findings(NamedTuple):
    """What one view makes of a batch of queries."""

    distances: Floats  # To each member's nearest example; shape (queries, members, classes).
    margins: Floats  # From the prototypes; shape (queries, classes).
    known: Floats  # The share of each query's term frequencies that the vocabulary has, or NaN.


class Panel(NamedTuple):
    """Every view has the same members. Their rows are columns, which ``examples`` names."""

    views: dict[str, View]
    kept_features: int | None
    examples: Ints
    members: Members
    alphas: Floats  # Each member's static weight; shape (views, members).

    @classmethod
    def fit(
        cls,
        counts: Mapping[str, Rows | Scattered],
        labels: Ints,
        rows: Ints,
        settings: Settings,
        recipe: Recipe,
    ) -> "Panel":
        """Fit on the examples in ``rows``, which are then numbered from 0."""
        n_classes, labels = int(labels.max()) + 1, labels[rows]
        views, vectors = {}, {}
        for name in counts:
            views[name], vectors[name] = _fit_view(name, counts[name], rows, labels, recipe)

        def index(samples: list[Ints]) -> "Panel":
            used, members = Members.group(samples, labels, n_classes).compact()
            indexed = {}
            for name, view in views.items():
                some = vectors[name].take(used)
                if recipe.kept_features:
                    some = thinned(some, labels[used], MAX_POSTINGS)
                indexed[name] = view._replace(postings=(Postings.of(some),))
            return cls(indexed, recipe.kept_features, used, members, np.zeros(0))

        def errors(panel: "Panel", rows: Ints) -> Bools:
            """Judge each member on these examples, left out; shape (views, rows, members)."""
            found = [panel.search(name, vectors[name].take(rows), rows) for name in views]
            return np.array([member_errors(distances, labels[rows]) for distances in found])

        def wrong(sample: Ints) -> Bools:
            return errors(index([sample]), np.arange(len(labels))).mean(axis=0)[:, 0] >= 0.5

        rng = np.random.default_rng(settings.seed)
        size = _sample_size(settings, len(labels))
        samples, boosted = resample(settings.resampler, labels, settings.members, size, rng, wrong)
        panel = index(samples)
        rates = errors(panel, rng.permutation(len(labels))[:JUDGED]).mean(axis=1)
        alphas = alpha(rates, n_classes) if boosted is None else np.tile(boosted, (len(views), 1))
        if settings.drop_weak:
            kept = strong_members(rates.mean(axis=0))
            panel, alphas = index([samples[member] for member in kept]), alphas[:, kept]
        return panel._replace(alphas=alphas)

    def examine(self, counts: Counts) -> dict[str, Findings]:
        n_classes = self.members.counts.shape[1]
        findings = {}
        for name, view in self.views.items():
            rows = counts[name]
            vectors, slots = view.weighting.apply(rows)
            findings[name] = Findings(
                self.search(name, view.pruned(vectors, slots, self.kept_features)),
                view.prototypes.margins(vectors, slots, n_classes)
                if view.prototypes
                else np.zeros((rows.n_rows, n_classes)),
                known_share(name, rows, slots),
            )
        return findings

    def queries(self, name: str, counts: Counts) -> Rows:
        """Return the vectors that a view's members compare."""
        view = self.views[name]
        return view.pruned(*view.weighting.apply(counts[name]), self.kept_features)

    def similarities(self, name: str, queries: Rows) -> Floats:
        """Return cosines of shape (queries, columns)."""
        result = np.zeros((queries.n_rows, len(self.examples)), np.float32)
        for postings in self.views[name].postings:
            postings.add_products(queries, result)
        return result

    def search(self, name: str, queries: Rows, left_out: Ints | None = None) -> Floats:
        """Return cosine distances of shape (queries, members, classes)."""
        found = []
        step = max(1, BLOCK_CELLS // max(1, len(self.examples)))
        for start in range(0, queries.n_rows, step):
            cosines = self.similarities(name, queries.between(start, start + step))
            if left_out is not None:
                cosines[left_out[start : start + step, None] == self.examples] = 0
            # Positive floats rank as their bits do, and integers compare twice as fast.
            found.append(self.members.closest(cosines.view(np.int32), absent=0).view(np.float32))
        distances = 1 - np.concatenate(found, dtype=float)
        distances[distances < ROUNDING] = 0
        return distances


def _fit_view(
    name: str, counts: Rows | Scattered, rows: Ints, labels: Ints, recipe: Recipe
) -> tuple[View, Rows]:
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
        # Every header has features all its own. A prototype could get its examples right by those
        # alone, and learn too little from the features that new mail will share.
        usable = slots * (np.bincount(slots)[slots] > 1) if name == "headers" else slots
        prototypes = Prototypes.fit(vectors, usable, labels, len(weighting.weights))
    view = View(weighting, prototypes, ())
    pruned = [view.pruned(vectors, slots, recipe.kept_features)]
    del some, vectors, slots
    pruned += [view.pruned(*weighting.apply(counts.take(r)), recipe.kept_features) for r in later]
    return view, Rows.stack(pruned)


def _sample_size(settings: Settings, n_examples: int) -> float:
    usual = 1 / settings.members if settings.resampler == "partition" else SAMPLE_SIZE
    return settings.sample_size or min(usual, MAX_SAMPLE / n_examples)
