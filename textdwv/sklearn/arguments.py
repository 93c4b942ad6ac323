"""Read the estimators' arguments."""

from collections.abc import Mapping
from email.message import Message
from numbers import Integral, Number
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from textdwv.arrays import Floats
from textdwv.errors import InputError
from textdwv.model.arguments import as_texts, label_names, several
from textdwv.sources.options import Columns
from textdwv.text.document import Document
from textdwv.text.parse import parse, parse_all

Seed = int | np.random.RandomState | None
ClassWeight = Mapping[Any, float] | str | None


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
