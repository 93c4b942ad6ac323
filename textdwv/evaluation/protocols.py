"""Choose the splits of each protocol, and say what the user should know about them."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.errors import InputError
from textdwv.evaluation.dataset import Dataset, Split
from textdwv.evaluation.online import stretches
from textdwv.evaluation.splits import first_of_each, stratified_folds
from textdwv.evaluation.timeline import in_order

LABELS_NAMED = 5


class Plan(NamedTuple):
    protocol: str  # "cross-validation", "test", "by-time" or "online".
    splits: list[Split]
    summary: str
    notes: list[str]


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


def by_time(dataset: Dataset, groups: Ints, folds: int, n_sources: int) -> Plan:
    order, notes = _arrivals(dataset, 0, n_sources)
    split = Split(*np.split(order, [len(order) - max(1, len(order) // folds)]))
    summary = (
        f"Trained on the oldest {len(split.train):,} examples "
        f"and tested on the newest {len(split.test):,}"
    )
    return Plan("by-time", [split], summary, notes + _split_notes(dataset, groups, split))


def online(dataset: Dataset, n_train: int, n_sources: int) -> Plan:
    """The first ``n_train`` rows are known from the start."""
    order, notes = _arrivals(dataset, n_train, n_sources)
    start = int(np.count_nonzero(order < n_train))
    summary = f"Classified, then learned, {len(order) - start:,} examples in order"
    summary += f", after training on {start:,}" if start else ""
    return Plan("online", stretches(order, start), summary, notes)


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
    names = [repr(dataset.targets.classes[n]) for n in np.flatnonzero(np.any(missing, axis=0))]
    if len(names) > LABELS_NAMED:
        names[LABELS_NAMED:] = [f"{len(names) - LABELS_NAMED:,} more labels"]
    return [f"{cause}, and so counted as mistakes: {', '.join(names)}."] if names else []
