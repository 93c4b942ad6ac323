"""An ensemble over the rows of a matrix, with exact search."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints, Matrix
from textdwv.ensemble.combiners import combine
from textdwv.ensemble.distances import Index, distance_blocks
from textdwv.ensemble.learned import fit_weights, member_evidence, probabilities
from textdwv.ensemble.members import Members, member_errors, strong_members
from textdwv.ensemble.resampling import resample
from textdwv.ensemble.weights import alpha

USUAL_WEIGHTS = np.array([3.0, 0.0])  # With little to learn from, follow the 1/d vote.
CHUNK = 16  # Longer chunks waste more padding on small classes.


class Chunks(NamedTuple):
    """The rows of each member and class in equal chunks, padded with repeats.

    Taking the maximum of all chunks and queries at once keeps NumPy's loops long, which pays when
    members hold many rows.
    """

    rows: Ints  # Shape (CHUNK, chunks).
    starts: Ints  # The first chunk of each member and class; shape (members, classes).

    @classmethod
    def of(cls, members: Members) -> Self:
        counts = members.counts.ravel()  # None is 0, since every sample has every class.
        groups = np.split(members.rows, counts.cumsum()[:-1])
        sizes = -(-counts // CHUNK)
        rows = np.concatenate(list(map(np.resize, groups, sizes * CHUNK)))
        starts = (sizes.cumsum() - sizes).reshape(members.counts.shape)
        return cls(rows.reshape(-1, CHUNK).T.copy(), starts)

    def closest(self, closeness: Floats) -> Floats:
        """Reduce closeness of shape (examples, queries) to shape (queries, members × classes)."""
        best = closeness.take(self.rows[0], axis=0)
        for rows in self.rows[1:]:
            np.maximum(best, closeness.take(rows, axis=0), out=best)
        return np.maximum.reduceat(best, self.starts.ravel()).T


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
        rng = np.random.default_rng(seed)
        samples, self._boosted = resample(
            resampler, labels, n_members, sample_size, rng, self._wrong
        )
        self.members = self._group(samples)
        if drop_weak:
            kept = strong_members(self._errors(self.members))
            self.members = self._group([samples[member] for member in kept])
            self._boosted = None if self._boosted is None else self._boosted[kept]
        used, compact = self.members.compact()
        self._index, self._chunks = Index(examples[used], metric), Chunks.of(compact)

    def search(self, queries: Matrix) -> Floats:
        """Return each member's distance to each class; shape (queries, members, classes)."""
        blocks = self._index.closeness(queries)
        best = np.concatenate([self._chunks.closest(block) for _, block in blocks])
        return self._index.distances(queries, best).reshape(-1, *self.members.counts.shape)

    def combine(
        self, combiner: str, distances: Floats, owa_weights: Floats | None = None
    ) -> Floats:
        """Turn the result of a search into scores of shape (queries, classes)."""
        if combiner == "learned":
            return probabilities(member_evidence(distances, self.metric), self.weights)
        alphas = self.alphas if combiner == "static" else np.ones(distances.shape[1])
        return combine(combiner, distances, self.metric, alphas, owa_weights)

    @cached_property
    def alphas(self) -> Floats:
        if self._boosted is not None:
            return self._boosted
        return alpha(self._errors(self.members), self.n_classes)

    @cached_property
    def weights(self) -> Floats:
        """The weights of the learned combiner."""
        held_out = self._held_out(self.members)
        others = np.bincount(self.labels)[self.labels] > 1  # A lone example cannot be predicted.
        evidence = member_evidence(held_out[others], self.metric)
        return fit_weights(evidence, self.labels[others], USUAL_WEIGHTS)

    def _group(self, samples: list[Ints]) -> Members:
        return Members.group(samples, self.labels, self.n_classes)

    def _wrong(self, sample: Ints) -> Bools:
        return member_errors(self._held_out(self._group([sample])), self.labels)[:, 0]

    def _errors(self, members: Members) -> Floats:
        return member_errors(self._held_out(members), self.labels).mean(axis=0)

    def _held_out(self, members: Members) -> Floats:
        """Search for each example with itself left out."""
        used, members = members.compact()
        found = []
        for start, distances in distance_blocks(self.examples, self.examples[used], self.metric):
            distances[np.arange(start, start + len(distances))[:, None] == used] = np.inf
            found.append(-members.closest(np.negative(distances, out=distances), -np.inf))
        return np.concatenate(found)
