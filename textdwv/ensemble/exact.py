"""An ensemble over the rows of a matrix, with exact search."""

from functools import cached_property

import numpy as np

from textdwv.arrays import Bools, Floats, Ints, Matrix
from textdwv.ensemble.combiners import combine
from textdwv.ensemble.distances import Index
from textdwv.ensemble.learned import fit_weights, member_evidence, probabilities
from textdwv.ensemble.members import Members, member_errors
from textdwv.ensemble.resampling import Draft

USUAL_WEIGHTS = np.array([3.0, 0.0])  # With little to learn from, follow the 1/d vote.


class Ensemble:
    """1-NN members over ``examples``, whose ``labels`` number the classes from 0.

    One `search` serves every combiner:

    >>> ensemble = Ensemble(np.array([[0.0], [1.0], [9.0]]), np.array([0, 0, 1]), n_members=3)
    >>> found = ensemble.search(np.array([[8.0]]))
    >>> ensemble.combine("majority", found).tolist(), ensemble.combine("inverse", found).tolist()
    ([[0.0, 1.0]], [[0.0, 1.0]])
    """

    def __init__(
        self,
        examples: Matrix,
        labels: Ints,
        *,
        resampler: str = "bagging",
        n_members: int = 15,
        sample_size: float | None = None,
        metric: str = "euclidean",
        drop_weak: bool = False,
        seed: int | None = 0,
    ) -> None:
        self.examples, self.labels, self.metric = examples, labels, metric
        self.n_classes = int(labels.max()) + 1
        self._draft = Draft(
            labels, self._mistakes, resampler, n_members, sample_size, drop_weak, seed
        )
        self.members = self._group(self._draft.samples)
        used, self._compact = self.members.compact()
        self._index = Index(examples[used], metric)

    def search(self, queries: Matrix) -> Floats:
        """Return each member's distance to each class; shape (queries, members, classes)."""
        return _search(self._index, self._compact, queries)

    def combine(
        self, combiner: str, distances: Floats, owa_weights: Floats | None = None
    ) -> Floats:
        """Turn the result of a search into scores of shape (queries, classes)."""
        if combiner == "learned":
            return probabilities(member_evidence(distances, self.metric), self.weights)
        alphas = self.alphas if combiner == "static" else np.ones(distances.shape[1])
        return combine(combiner, distances, self.metric, alphas, owa_weights)

    @property
    def alphas(self) -> Floats:
        return self._draft.alphas()[0]

    @cached_property
    def weights(self) -> Floats:
        """The weights of the learned combiner."""
        held_out = self._held_out(self.members)
        others = np.bincount(self.labels)[self.labels] > 1  # A lone example cannot be predicted.
        evidence = member_evidence(held_out[others], self.metric)
        return fit_weights(evidence, self.labels[others], USUAL_WEIGHTS)

    def _group(self, samples: list[Ints]) -> Members:
        return Members.group(samples, self.labels, self.n_classes)

    def _mistakes(self, samples: list[Ints], rows: Ints) -> Bools:
        return member_errors(self._held_out(self._group(samples)), self.labels)[None, rows]

    def _held_out(self, members: Members) -> Floats:
        """Search for each example with itself left out."""
        used, members = members.compact()
        return _search(Index(self.examples[used], self.metric), members, self.examples, used)


def _search(index: Index, members: Members, queries: Matrix, own: Ints | None = None) -> Floats:
    """``own`` gives, for each indexed example, the query that must not find it."""
    best = []
    for start, closeness in index.closeness(queries):
        if own is not None:
            closeness[np.arange(start, start + len(closeness))[:, None] == own] = -np.inf
        best.append(members.closest(closeness, -np.inf).reshape(len(closeness), -1))
    return index.distances(queries, np.concatenate(best)).reshape(-1, *members.counts.shape)
