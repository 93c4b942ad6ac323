"""The model of ``textdwv train`` as a scikit-learn classifier."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from textdwv.arrays import Bools, Floats
from textdwv.errors import InputError
from textdwv.labels import canonical, key, of_mail, of_tags
from textdwv.model.arguments import cells, for_training, is_list, is_missing, several
from textdwv.model.classifier import Classifier
from textdwv.model.storage.examples import Example
from textdwv.model.training import merge, train
from textdwv.parallel import ordered_map
from textdwv.sklearn import numeric
from textdwv.sklearn.vectorizer import documents_of, on_text
from textdwv.text.document import Document
from textdwv.vectors.views import in_batches

TINY, SURE = 1e-300, 1e-15  # These keep logarithms finite.


class DWVTextClassifier(ClassifierMixin, BaseEstimator):
    """The model of ``textdwv train``, on strings, raw messages, documents or records.

    A parameter left as None takes the preset's value. ``model_`` is the fitted `Classifier`, which
    can give verdicts, explain them and be saved. For tags, ``y`` is a matrix of 0 and 1 or a list
    of tags for each document, and `predict` answers in the same form.

    >>> texts = ["Lunch at noon?", "Lunch is late", "Win a prize", "Claim your prize"]
    >>> DWVTextClassifier().fit(texts, [0, 0, 1, 1]).predict(["A prize for you"]).tolist()
    [1]
    """

    model_: Classifier
    _form: str  # Of ``y``: "labels", "matrix" or "lists".
    _classes: np.ndarray
    _names: dict[Any, str]  # Each class's label in the model.
    _totals: Counter[str]  # Of the sample weights, by that label.

    def __init__(
        self,
        preset: str = "default",
        resampler: str | None = None,
        combiner: str | None = None,
        n_members: int | None = None,
        sample_size: float | None = None,
        random_state: numeric.Seed = 0,
        drop_weak: bool | None = None,
        encoder: Any = None,
        class_weight: numeric.ClassWeight = None,
        n_jobs: int | None = None,
        precision: float | None = None,
    ) -> None:
        self.preset = preset
        self.resampler = resampler
        self.combiner = combiner
        self.n_members = n_members
        self.sample_size = sample_size
        self.random_state = random_state
        self.drop_weak = drop_weak
        self.encoder = encoder
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.precision = precision

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.__dict__.pop("model_", None)
        return self._add(X, y, (), sample_weight, least_labels=2)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these examples, and fit on all so far. Any call may bring new classes."""
        return self._add(X, y, () if classes is None else classes, sample_weight, least_labels=1)

    @property
    def classes_(self) -> np.ndarray:
        """Those of ``y``, sorted, and then any that ``model_`` was taught."""
        known = set(self._names.values())
        later = [label for label in self.model_.labels if label not in known]
        return np.array([*self._classes, *later], object) if later else self._classes

    def predict_proba(self, X: Any) -> Floats:
        """Return the model's scores, with each class's odds times its weight."""
        check_is_fitted(self)
        batches, names = in_batches(documents_of(X, self.model_.columns)), self._labels()
        judged = ordered_map(self.model_.judge(), batches, effective_n_jobs(self.n_jobs))
        results = chain.from_iterable(judged)
        scores = np.array([[row.scores.get(name, 0.0) for name in names] for row in results])
        totals = np.array([self._totals.get(name, 1.0) for name in names])
        weighted = scores * numeric.class_factors(self.class_weight, self.classes_, totals)
        is_single = self._form == "labels"
        whole = weighted.sum(axis=1, keepdims=True) if is_single else weighted + 1 - scores
        return weighted / np.where(whole > 0, whole, 1)

    def decision_function(self, X: Any) -> Floats:
        """Return log probabilities, or log odds for two classes. A tag applies from 0 up."""
        scores = self.predict_proba(X)
        if self._form == "labels":
            logs = np.log(np.maximum(scores, TINY))
            return logs[:, 1] - logs[:, 0] if scores.shape[1] == 2 else logs
        return logit(scores.clip(SURE, 1 - SURE)) - logit(self._thresholds().clip(max=1 - SURE))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class, and never "unsure"; or the tags that apply."""
        scores, classes = self.predict_proba(X), self.classes_
        if self._form == "labels":
            return classes[scores.argmax(axis=1)]
        applies = scores >= self._thresholds()
        if self._form == "matrix":
            return applies.astype(int)
        return np.fromiter((classes[row].tolist() for row in applies), object, len(applies))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of documents that get their label, or all their tags and no other."""
        found: Any = self.predict(X)
        if self._form == "lists":
            right = [set(ours) == set(own) for ours, own in zip(found, _tag_lists(y), strict=True)]
            return float(np.average(right, weights=sample_weight))
        return accuracy_score(y, found, sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = on_text(super().__sklearn_tags__())
        tags.classifier_tags.multi_label = True
        return tags

    def _labels(self) -> list[str]:
        """Return the model's label for each of ``classes_``."""
        return [self._names.get(one, one) for one in self.classes_.tolist()]

    def _thresholds(self) -> Floats:
        return np.array(list(map(self.model_.judge().limit, self._labels())))

    def _add(self, X: Any, y: Any, classes: Any, sample_weight: Any, least_labels: int) -> Self:
        form, found, has = _targets(y)
        if fitted := self.__sklearn_is_fitted__():
            read = self.model_.columns
        else:
            X, read = for_training(list(several(X)), (found[row] for row in has))
        documents = documents_of(X, read)
        check_consistent_length(documents, has)
        weights = numeric.weights_of(sample_weight, len(documents))
        if fitted and form != self._form:
            raise InputError("Give y in the same form in every call.")
        if len(np.unique(has[weights > 0], axis=0)) < least_labels:
            raise InputError("Every example has the same label. Add examples of a second label.")
        earlier = self._classes if fitted else ()
        known = np.unique(np.concatenate([some for some in (found, classes, earlier) if len(some)]))
        numeric.check_class_weight(self.class_weight, known)
        names = _named(known.tolist(), self._names if fitted else {}, documents)
        columns = [names[one] for one in found.tolist()]
        labels = [
            columns[row.argmax()] if form == "labels" else of_tags(compress(columns, row))
            for row in has
        ]
        examples = [
            Example.of(document, label, taught=False)._replace(weight=weight)
            for document, label, weight in zip(documents, labels, weights.tolist(), strict=True)
            if weight
        ]
        examples.sort(key=lambda example: -example.weight)  # Of copies, the heaviest stays.
        store = self.model_.store if fitted else Classifier().store
        store.add([examples[row] for row in merge(examples, 0)[0]], any_kind=True)
        choices = {} if fitted else self._choices()
        train(store, None, choices, columns=read, jobs=effective_n_jobs(self.n_jobs))
        self._form, self._classes, self._names = form, known, names
        self.model_ = Classifier(store)
        self._totals = Counter(self._totals if fitted else {})
        self._totals.update(dict(zip(columns, (weights @ has).tolist(), strict=True)))
        return self

    def _choices(self) -> dict[str, Any]:
        return {
            "preset": self.preset, "resampler": self.resampler, "combiner": self.combiner,
            "members": self.n_members, "sample_size": self.sample_size, "drop_weak": self.drop_weak,
            "seed": numeric.seed_of(self.random_state), "encoder": self.encoder,
            "precision": self.precision,
        }  # fmt: skip


def _targets(y: Any) -> tuple[str, np.ndarray, Bools]:
    """Return the form of ``y``, its classes, and which of them each example has."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if issparse(y):
        y = y.toarray()
    if getattr(y, "shape", ())[1:] not in ((), (1,)):
        return _matrix(np.asarray(y))
    rows = list(cells(y, "labels"))
    if not any(map(is_list, rows)) or all(isinstance(row, list) and len(row) == 1 for row in rows):
        classes, numbers = np.unique(numeric.labels_of(y), return_inverse=True)
        return "labels", classes, numbers[:, None] == np.arange(len(classes))
    lists = _tag_lists(rows)
    if len(set(map(len, lists))) == 1 and {tag for tags in lists for tag in tags} <= {0, 1}:
        return _matrix(np.array(lists))
    classes = np.unique([tag for tags in lists for tag in tags])
    return "lists", classes, np.array([np.isin(classes, tags) for tags in lists])


def _matrix(y: np.ndarray) -> tuple[str, np.ndarray, Bools]:
    if not np.isin(y, (0, 1)).all():
        raise InputError("Expected one column of labels, or a column of 0 and 1 for each tag.")
    return "matrix", np.arange(y.shape[1]), y.astype(bool)


def _tag_lists(y: Any) -> list[list[Any]]:
    """A missing list has no tags."""
    return [list(r) if is_list(r) else [] if is_missing(r) else [r] for r in cells(y, "labels")]


def _named(
    classes: Iterable[Any], earlier: dict[Any, str], documents: Sequence[Document]
) -> dict[Any, str]:
    """Name each class as the command line would, unless that name is reserved or taken."""
    names, taken = dict(earlier), set(map(key, earlier.values()))
    for label in classes:
        if label not in names:
            name = repr(str(label))
            with suppress(InputError):
                name = canonical(str(label))
            if of_mail(name) != name and any(document.is_mail for document in documents):
                name = of_mail(name)
            while key(name) in taken:
                name += "'"
            names[label] = name
            taken.add(key(name))
    return names
