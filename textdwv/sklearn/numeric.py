"""The ensemble as a scikit-learn classifier of numbers, and the arguments of any classifier."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import issparse, vstack
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, column_or_1d, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from textdwv.arrays import Floats, Ints, Matrix
from textdwv.ensemble.combiners import shares
from textdwv.ensemble.exact import Ensemble
from textdwv.ensemble.names import COMBINERS, METRICS, RESAMPLERS, check_choice, check_sizes
from textdwv.errors import InputError
from textdwv.model.arguments import label_names

Seed = int | np.random.RandomState | None
ClassWeight = Mapping[Any, float] | str | None

BATCH_CELLS = 1 << 20  # Distances from queries to each member's classes, held at once.
MAX_REPEATS = 10  # Of the average example. Heavier weights are scaled down to this.


class DWVClassifier(ClassifierMixin, BaseEstimator):
    """Resampled 1-NN members over a dense or sparse matrix, with exact search.

    ``sample_size`` is each member's share of the examples, and None means one over ``n_members``.
    ``drop_weak`` drops the members whose held-out accuracy is 50% or less. ``owa_weights`` are
    those of the ``owa`` combiner, from the highest membership down. An example with a weight
    counts as that many copies of it, and a class's weight multiplies its score.

    >>> DWVClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[7]]).tolist()
    ['b']
    """

    classes_: np.ndarray
    _examples: tuple[Matrix, np.ndarray, Floats]

    def __init__(
        self,
        resampler: str = "bagging",
        combiner: str = "inverse",
        n_members: int = 15,
        sample_size: float | None = 0.2,
        metric: str = "euclidean",
        random_state: Seed = 0,
        drop_weak: bool = False,
        owa_weights: Sequence[float] | None = None,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
    ) -> None:
        self.resampler = resampler
        self.combiner = combiner
        self.n_members = n_members
        self.sample_size = sample_size
        self.metric = metric
        self.random_state = random_state
        self.drop_weak = drop_weak
        self.owa_weights = owa_weights
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None) -> Self:
        self.__dict__.pop("ensemble_", None)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(
        self, X: Matrix, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add these examples, and draw the members again from all so far."""
        check_choice("resampler", self.resampler, RESAMPLERS)
        check_choice("metric", self.metric, METRICS)
        check_sizes(self.n_members, self.sample_size)
        fitted = hasattr(self, "ensemble_")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, reset=not fitted)
        y, weights = labels_of(y), weights_of(sample_weight, len(y))
        named = [y[weights > 0], *([] if classes is None else [classes])]
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        if fitted:
            old, old_y, old_weights = self._examples
            X = vstack([old, X], "csr") if issparse(old) or issparse(X) else np.vstack([old, X])
            y, weights = np.append(old_y, y), np.append(old_weights, weights)
            named.append(self.classes_)
        self._examples, self.classes_ = (X, y, weights), np.unique(np.concatenate(named))
        labels = self.classes_.searchsorted(y)
        totals = np.bincount(labels, weights, len(self.classes_)).astype(float)
        self._factors = class_factors(self.class_weight, self.classes_, totals)
        rows = _repeated(X, labels, weights)
        self._present, labels = np.unique(labels[rows], return_inverse=True)
        self.ensemble_ = Ensemble(
            X[rows], labels, resampler=self.resampler, n_members=self.n_members,
            sample_size=self.sample_size, metric=self.metric, drop_weak=self.drop_weak,
            seed=seed_of(self.random_state),
        )  # fmt: skip
        self._scores(X[:1])  # A combiner learns its weights on first use, which belongs here.
        return self

    def predict_proba(self, X: Matrix) -> Floats:
        """Return each class's share of the vote or, under ``learned``, its probability."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=float, reset=False)
        step = max(1, BATCH_CELLS // self.ensemble_.members.counts.size)
        work = (delayed(self._scores)(X[batch]) for batch in gen_batches(X.shape[0], step))
        scores = np.zeros((X.shape[0], len(self.classes_)))
        scores[:, self._present] = np.concatenate(Parallel(self.n_jobs, prefer="threads")(work))
        return scores if self.class_weight is None else shares(scores * self._factors)

    def decision_function(self, X: Matrix) -> Floats:
        """Return each class's score or, for two classes, the lead of the second."""
        scores = self.predict_proba(X)
        return 2 * scores[:, 1] - 1 if scores.shape[1] == 2 else scores

    def predict(self, X: Matrix) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, queries: Matrix) -> Floats:
        check_choice("combiner", self.combiner, COMBINERS)
        weights = None if self.owa_weights is None else _owa_weights(self.owa_weights)
        return self.ensemble_.combine(self.combiner, self.ensemble_.search(queries), weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _owa_weights(given: Sequence[float]) -> Floats:
    weights = np.asarray(given, float)
    if weights.ndim != 1 or not (weights.min(initial=0) == 0 and 0 < weights.sum() < np.inf):
        raise InputError("owa_weights must be a list of numbers from 0 up, and not all 0.")
    return weights


def _repeated(X: Matrix, labels: Ints, weights: Floats) -> Ints:
    """Return each row as often as its weight says, in an order that depends only on the rows.

    Other weights than whole numbers are rounded so that their running total stays right.
    """
    rows = np.lexsort((X @ np.random.default_rng(0).normal(size=X.shape[1]), labels))
    weights = weights[rows]
    mean = weights[weights > 0].mean()
    if mean > MAX_REPEATS or np.any(weights % 1):
        weights = weights / max(weights[weights > 0].min(), mean / MAX_REPEATS)
    repeats = np.diff(np.rint(weights.cumsum()), prepend=0).astype(int)
    present = np.flatnonzero(weights)
    firsts = present[np.unique(labels[rows[present]], return_index=True)[1]]
    repeats[firsts] = np.maximum(repeats[firsts], 1)  # No class is rounded away.
    return rows.repeat(repeats)


def labels_of(y: Any) -> np.ndarray:
    """Return one label for each example, none of them missing."""
    y = column_or_1d(y, warn=True)
    if y.dtype == object:
        label_names(y, len(y))
    else:
        check_classification_targets(y)
    return y


def weights_of(sample_weight: Any, n_examples: int) -> Floats:
    weights = np.ones(n_examples) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (n_examples,) or not np.all((weights >= 0) & (weights < np.inf)):
        raise InputError("sample_weight must have one number from 0 up for each example.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some examples a weight.")
    return weights


def check_class_weight(class_weight: ClassWeight, classes: np.ndarray) -> None:
    if class_weight is None or class_weight == "balanced":
        return
    if not isinstance(class_weight, Mapping) or not all(w >= 0 for w in class_weight.values()):
        raise InputError('class_weight must be "balanced" or a dict of numbers from 0 up.')
    if class_weight.keys() - set(classes.tolist()) and set(classes.tolist()) - class_weight.keys():
        raise InputError(f"class_weight names a class that is not among {classes.tolist()}.")


def class_factors(class_weight: ClassWeight, classes: np.ndarray, totals: Floats) -> Floats:
    """Return each class's weight. ``totals`` are the sums of its examples' own."""
    check_class_weight(class_weight, classes)
    if isinstance(class_weight, str):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    return np.array([(class_weight or {}).get(name, 1.0) for name in classes.tolist()])


def seed_of(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(1 << 31))
