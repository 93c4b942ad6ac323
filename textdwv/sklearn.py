"""The ensemble, the text model and its vectors as scikit-learn estimators."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from email.message import Message
from numbers import Integral, Number
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_random_state, column_or_1d, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from textdwv.arrays import Floats, Ints, Matrix
from textdwv.ensemble.exact import Ensemble
from textdwv.ensemble.names import COMBINERS, METRICS, RESAMPLERS, check_choice, check_sizes
from textdwv.errors import InputError
from textdwv.labels import canonical
from textdwv.model.arguments import is_missing, label_names, several
from textdwv.model.classifier import Classifier
from textdwv.text.document import Document
from textdwv.text.parse import parse, parse_all
from textdwv.vectors.views import VIEWS, count_views
from textdwv.vectors.weighting import Weighting

__all__ = ["DWVClassifier", "DWVTextClassifier", "TextVectorizer"]

BATCH_CELLS = 1 << 20  # Distances from queries to each member's classes, held at once.

Seed = int | np.random.RandomState | None


class DWVClassifier(ClassifierMixin, BaseEstimator):
    """Resampled 1-NN members over a dense or sparse matrix, with exact search.

    ``sample_size`` is each member's share of the examples, and None means one over ``n_members``.
    ``drop_weak`` drops the members whose held-out accuracy is 50% or less. ``owa_weights`` are
    those of the ``owa`` combiner, from the highest membership down.

    >>> DWVClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[7]]).tolist()
    ['b']
    """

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
    ) -> None:
        self.resampler = resampler
        self.combiner = combiner
        self.n_members = n_members
        self.sample_size = sample_size
        self.metric = metric
        self.random_state = random_state
        self.drop_weak = drop_weak
        self.owa_weights = owa_weights

    def fit(self, X: Matrix, y: Any) -> Self:
        check_choice("resampler", self.resampler, RESAMPLERS)
        check_choice("metric", self.metric, METRICS)
        check_sizes(self.n_members, self.sample_size)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float)
        self.classes_, labels = _classes(y)
        self.ensemble_ = Ensemble(
            X, labels, resampler=self.resampler, n_members=self.n_members,
            sample_size=self.sample_size, metric=self.metric, drop_weak=self.drop_weak,
            seed=_seed(self.random_state),
        )  # fmt: skip
        self._scores(X[:1])  # A combiner learns its weights on first use, which belongs here.
        return self

    def predict_proba(self, X: Matrix) -> Floats:
        """Return each class's share of the vote or, under ``learned``, its probability."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=float, reset=False)
        step = max(1, BATCH_CELLS // self.ensemble_.members.counts.size)
        return np.concatenate([self._scores(X[batch]) for batch in gen_batches(X.shape[0], step)])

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


class DWVTextClassifier(ClassifierMixin, BaseEstimator):
    """The model of ``textdwv train``, on strings, raw messages or documents.

    A parameter left as None takes the preset's value. ``model_`` is the fitted `Classifier`, which
    can give verdicts, explain them and be saved.

    >>> texts = ["Lunch at noon?", "Lunch is late", "Win a prize", "Claim your prize"]
    >>> DWVTextClassifier().fit(texts, [0, 0, 1, 1]).predict(["A prize for you"]).tolist()
    [1]
    """

    def __init__(
        self,
        preset: str = "default",
        resampler: str | None = None,
        combiner: str | None = None,
        n_members: int | None = None,
        sample_size: float | None = None,
        random_state: Seed = 0,
        drop_weak: bool | None = None,
    ) -> None:
        self.preset = preset
        self.resampler = resampler
        self.combiner = combiner
        self.n_members = n_members
        self.sample_size = sample_size
        self.random_state = random_state
        self.drop_weak = drop_weak

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, labels = _classes(y)
        self._names = _label_names(self.classes_)
        self.model_ = Classifier.train(
            _documents(X), [self._names[label] for label in labels], preset=self.preset,
            resampler=self.resampler, combiner=self.combiner, members=self.n_members,
            sample_size=self.sample_size, drop_weak=self.drop_weak, seed=_seed(self.random_state),
        )  # fmt: skip
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        results = self.model_.classify(_documents(X))
        return np.array([[row.scores.get(name, 0.0) for name in self._names] for row in results])

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class, and never "unsure"."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        return _on_text(super().__sklearn_tags__())


class TextVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Strings, raw messages or documents to sparse TF-IDF rows of unit length.

    Each of the ``views`` gets a column for each feature seen in `fit`, or for at most
    ``max_features`` frequent ones. ``class_ratios`` raises the weight of the features that the
    classes use unevenly, and needs ``y``.
    """

    def __init__(
        self,
        views: str | Sequence[str] = ("words",),
        max_features: int | None = 1 << 18,
        class_ratios: bool = False,
    ) -> None:
        self.views = views
        self.max_features = max_features
        self.class_ratios = class_ratios

    def fit(self, X: Any, y: Any = None) -> Self:
        views = [self.views] if isinstance(self.views, str) else list(self.views)
        for view in views or [""]:
            check_choice("view", view, [name for name in VIEWS if not VIEWS[name].dense])
        if self.max_features is not None and self.max_features < 1:
            raise InputError("max_features must be at least 1, or None for no limit.")
        documents, labels = _documents(X), None
        if self.class_ratios:
            classes, numbers = _classes(y)
            labels = numbers[:, None] == np.arange(len(classes))
            check_consistent_length(documents, labels)
        weightings = {
            view: Weighting.fit(counts, labels, self.max_features)
            for view, counts in count_views(documents, views).items()
        }
        width = sum(len(weighting.weights) - 1 for weighting in weightings.values())
        if not width:
            raise InputError("Found no features. Check the texts, views and max_features.")
        self.weightings_, self._n_features_out = weightings, width
        return self

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        blocks = []
        for view, counts in count_views(_documents(X), list(self.weightings_)).items():
            vectors, slots = self.weightings_[view].apply(counts)
            known = vectors._replace(features=slots - 1).where(slots > 0)
            blocks.append(known.to_scipy(len(self.weightings_[view].weights) - 1))
        return normalize(hstack(blocks, "csr", float), copy=False)

    def __sklearn_tags__(self) -> Tags:
        return _on_text(super().__sklearn_tags__())


def _on_text(tags: Tags) -> Tags:
    tags.input_tags.string, tags.input_tags.two_d_array = True, False
    return tags


def _documents(X: Any) -> list[Document]:
    """Read a sequence or a table of one column. A missing value is an empty text."""
    X = several(X)
    if not hasattr(X, "shape"):  # NumPy would take a Message for a row of its headers.
        X = [parse(item) if isinstance(item, Message) else item for item in X]
    cells = np.asarray(X, dtype=object)
    if not len(cells) or cells.shape[1:] not in ((), (1,)):
        raise InputError(f"Expected one column of texts, and got the shape {cells.shape}.")
    return parse_all(map(_cell, cells.ravel()))


def _cell(cell: object) -> object:
    if is_missing(cell):
        return ""
    return str(cell) if isinstance(cell, Number) else cell


def _classes(y: Any) -> tuple[np.ndarray, Ints]:
    """Return the sorted classes, and the number of each example's class."""
    y = column_or_1d(y, warn=True)
    if y.dtype == object:
        label_names(y, len(y))  # Refuses a missing label.
    else:
        check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def _label_names(classes: Iterable[object]) -> list[str]:
    """Name each class as the command line would, unless that name is reserved or taken."""
    names: list[str] = []
    for label in classes:
        name = repr(str(label))
        with suppress(InputError):
            name = canonical(str(label))
        while name in names:
            name += "'"
        names.append(name)
    return names


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(1 << 31))


def _owa_weights(given: Sequence[float]) -> Floats:
    weights = np.asarray(given, float)
    if weights.ndim != 1 or not (weights.min(initial=0) == 0 and 0 < weights.sum() < np.inf):
        raise InputError("owa_weights must be a list of numbers from 0 up, and not all 0.")
    return weights
