"""The model's views as a scikit-learn transformer, and the input of any estimator of text."""

from collections.abc import Sequence
from email.message import Message
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from textdwv.arrays import Matrix
from textdwv.ensemble.names import check_choice
from textdwv.errors import InputError
from textdwv.model.arguments import as_texts, several
from textdwv.sklearn import numeric
from textdwv.sources.options import Columns
from textdwv.text.document import Document
from textdwv.text.parse import parse, parse_all
from textdwv.vectors.views import VIEWS, count_views
from textdwv.vectors.weighting import Weighting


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
        documents, labels = documents_of(X), None
        if self.class_ratios:
            classes, numbers = np.unique(numeric.labels_of(y), return_inverse=True)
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
        for view, counts in count_views(documents_of(X), list(self.weightings_)).items():
            vectors, slots = self.weightings_[view].apply(counts)
            known = vectors._replace(features=slots - 1).where(slots > 0)
            blocks.append(known.to_scipy(len(self.weightings_[view].weights) - 1))
        return normalize(hstack(blocks, "csr", float), copy=False)

    def __sklearn_tags__(self) -> Tags:
        return on_text(super().__sklearn_tags__())


def on_text(tags: Tags) -> Tags:
    tags.input_tags.string, tags.input_tags.two_d_array = True, False
    return tags


def documents_of(X: Any, columns: Columns | None = None) -> list[Document]:
    """Read a sequence, or a table of one column or of these. A missing value is an empty text."""
    given = as_texts(X, lambda: columns or {})
    # NumPy would take a Message for a row of its headers.
    items = [parse(item) if isinstance(item, Message) else item for item in given]
    cells = np.asarray(items, dtype=object)
    if not len(cells) or cells.shape[1:] not in ((), (1,)):
        raise InputError(f"Expected one column of texts, and got the shape {cells.shape}.")
    return parse_all(str(c) if isinstance(c, Number) else c for c in several(cells.ravel()))
