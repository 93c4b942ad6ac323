"""Divide the examples into those to fit on and those to test, as each protocol does."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.errors import InputError
from textdwv.evaluation.corpus import Dataset
from textdwv.evaluation.dataset import Split
from textdwv.model.scoring.scorer import Scorer

LABELS_NAMED = 5
GROWTH = 0.15  # Between refits. All of them together then cost about eight of the last.


class Plan(NamedTuple):
    protocol: str  # "cross-validation", "test", "by-time", "online" or "model".
    splits: list[Split]
    summary: str
    notes: list[str]

    def known_before(self, row: int) -> Ints:
        """Return the rows that were there to learn from when this one was tested."""
        train, test = next(split for split in self.splits if row in split.test)
        earlier = test[: np.argmax(test == row)]
        return np.append(train, earlier) if self.protocol == "online" else train


def cross_validation(dataset: Dataset, groups: Ints, folds: int, seed: int) -> Plan:
    splits = stratified_folds(dataset.targets.labels, groups, folds, seed)
    if len(splits) < 2:
        raise InputError("All the examples are copies of one. Add different examples.")
    notes = _unlearned(dataset, splits, "Too few different examples to learn in every fold")
    if copies := np.count_nonzero(np.bincount(groups)[groups] > 1):
        notes.append(f"{copies:,} examples have copies or near copies, which share their fold.")
    summary = f"{len(splits)}-fold cross-validation on {len(groups):,} examples"
    return Plan("cross-validation", splits, summary, notes)


def held_out(dataset: Dataset, groups: Ints, n_train: int) -> Plan:
    split = Split(*np.split(np.arange(len(groups)), [n_train]))
    if not np.any(_classes(dataset, split.test) & _classes(dataset, split.train)):
        raise InputError(
            "The test examples share no label with the others. Match them with --rename OLD=NEW."
        )
    summary = f"Trained on {n_train:,} examples and tested on {len(split.test):,} others"
    return Plan("test", [split], summary, _split_notes(dataset, groups, split))


def saved(dataset: Dataset, ids: Sequence[str], models: Mapping[str, Scorer]) -> Plan:
    """Test saved models, by their names, on every row."""
    rows, notes = np.arange(len(ids)), []
    for name, model in models.items():
        learned = np.concatenate([layer.memory.ids for layer in model.layers])
        if seen := np.isin(ids, learned.astype(str)).sum():
            notes.append(f"Examples that {name} was trained on, which flatter it: {seen:,}.")
    name, model = next(iter(models.items()))
    unknown = _classes(dataset, rows) & ~np.isin(dataset.targets.classes, model.classes)
    notes += _counted_as_mistakes(dataset, unknown, f"Not among the labels of {name}")
    summary = f"Tested {' against '.join(models)} on {len(rows):,} examples"
    return Plan("model", [Split(rows[:0], rows)], summary, notes)


def by_time(dataset: Dataset, groups: Ints, folds: int, n_sources: int) -> Plan:
    order, notes = _arrivals(dataset, 0, n_sources)
    split = Split(*np.split(order, [len(order) - max(1, len(order) // folds)]))
    summary = (
        f"Trained on the oldest {len(split.train):,} examples "
        f"and tested on the newest {len(split.test):,}"
    )
    return Plan("by-time", [split], summary, notes + _split_notes(dataset, groups, split))


def online(dataset: Dataset, n_train: int, n_sources: int) -> Plan:
    """The first ``n_train`` rows are known from the start. Each split is one refit."""
    order, notes = _arrivals(dataset, n_train, n_sources)
    start = int(np.count_nonzero(order < n_train))
    summary = f"Classified, then learned, {len(order) - start:,} examples in order"
    summary += f", after training on {start:,}" if start else ""
    refits = [start]
    while refits[-1] < len(order):
        refits.append(refits[-1] + max(1, int(refits[-1] * GROWTH)))
    splits = [Split(order[:first], order[first:last]) for first, last in pairwise(refits)]
    return Plan("online", splits, summary, notes)


def _arrivals(dataset: Dataset, first: int, n_sources: int) -> tuple[Ints, list[str]]:
    """Order the rows from ``first`` on by time, and keep each document once."""
    later, how = in_order(dataset.times()[first:], dataset.targets.labels[first:], n_sources)
    order = first_of_each(np.append(np.arange(first), first + later), dataset.identities)
    if len(order) < 2 or order[-1] < first:
        raise InputError("Only repeats of earlier examples are left to test. Add new examples.")
    repeats = len(dataset.targets.labels) - len(order)
    return order, [how] + [f"Repeats of earlier examples, left out: {repeats:,}."] * bool(repeats)


def _split_notes(dataset: Dataset, groups: Ints, split: Split) -> list[str]:
    notes = _unlearned(dataset, [split], "Only among the test examples")
    if copies := np.count_nonzero(np.isin(groups[split.test], groups[split.train])):
        notes.append(f"Test examples with a copy or near copy in training: {copies:,}.")
    return notes


def _classes(dataset: Dataset, rows: Ints) -> Bools:
    return dataset.targets.take(rows).sizes() > 0


def _unlearned(dataset: Dataset, splits: list[Split], cause: str) -> list[str]:
    missing = [_classes(dataset, test) & ~_classes(dataset, train) for train, test in splits]
    return _counted_as_mistakes(dataset, np.any(missing, axis=0), cause)


def _counted_as_mistakes(dataset: Dataset, missing: Bools, cause: str) -> list[str]:
    names = [repr(dataset.targets.classes[n]) for n in np.flatnonzero(missing)]
    if len(names) > LABELS_NAMED:
        names[LABELS_NAMED:] = [f"{len(names) - LABELS_NAMED:,} more labels"]
    return [f"{cause}, and so counted as mistakes: {', '.join(names)}."] if names else []


def stratified_folds(labels: Ints, groups: Ints, folds: int, seed: int) -> list[Split]:
    """Deal whole groups, largest first, to the fold that has least of their labels.

    With fewer groups than folds, each group is a fold. Unlike scikit-learn's
    ``StratifiedGroupKFold``, this takes labels of any size, and its time does not grow with them.
    """
    rows = groups.argsort(kind="stable")
    members = np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1)
    shuffled = [members[n] for n in np.random.default_rng(seed).permutation(len(members))]
    folds = min(folds, len(members))
    held = np.zeros((labels.max() + 1, folds))
    sizes = np.zeros(folds)
    assigned = np.empty(len(labels), np.intp)
    for group in sorted(shuffled, key=len, reverse=True):
        fold = (held[labels[group]].sum(axis=0) + sizes / (len(labels) + 1)).argmin()
        np.add.at(held[:, fold], labels[group], 1)
        sizes[fold] += len(group)
        assigned[group] = fold
    return [
        Split(np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold))
        for fold in range(folds)
    ]


def first_of_each(rows: Ints, keys: Ints) -> Ints:
    """Drop the rows whose key an earlier one has.

    >>> first_of_each(np.array([2, 0, 1]), np.array([7, 8, 7])).tolist()
    [2, 1]
    """
    return rows[np.sort(np.unique(keys[rows], return_index=True)[1])]


def stratified_share(rows: Ints, labels: Ints, share: float, seed: int) -> Ints:
    """Take a share of each label's rows, at least one. A larger share includes a smaller one."""
    rows = np.random.default_rng(seed).permutation(rows)
    classes = [rows[labels[rows] == label] for label in np.unique(labels[rows])]
    return np.concatenate([some[: max(1, round(share * len(some)))] for some in classes])


def in_order(times: Floats, labels: Ints, n_sources: int) -> tuple[Ints, str]:
    """Return the rows in order of arrival, and a sentence that says how that was found."""
    runs = 1 + np.count_nonzero(np.diff(labels))  # Few runs mean input that is sorted by label.
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    by_label = 1 < runs <= len(classes) * n_sources
    positions = np.arange(len(labels), dtype=float)
    for rows in classes if by_label else ():
        positions[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    dated = ~np.isnan(times)
    if not dated.any():
        how = "The input is sorted by label and has no dates, so the labels are interleaved."
        return positions.argsort(kind="stable"), how if by_label else "Taken in input order."
    filled = times.copy()
    for rows in classes:
        if len(known := rows[dated[rows]]):
            filled[rows] = np.interp(rows, known, times[known])
        else:
            filled[rows] = np.quantile(times[dated], np.linspace(0, 1, len(rows)))
    how = "Ordered by the topmost Received header, or else by Date."
    if undated := np.count_nonzero(~dated):
        how += f" Without a believable date, and so kept beside their neighbours: {undated:,}."
    return np.lexsort((positions, filled)), how
