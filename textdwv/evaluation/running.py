"""Read the examples, run a protocol on them, and gather the figures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from textdwv.errors import InputError
from textdwv.evaluation import comparison, splits
from textdwv.evaluation.corpus import Corpus, predict_online
from textdwv.evaluation.dataset import Dataset, Predictions, Trial
from textdwv.evaluation.figures import figures_of
from textdwv.evaluation.loading import Reader, Side, corpus_for, dataset_of
from textdwv.evaluation.results import Evaluation
from textdwv.labels import SPAM
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.odds import needed
from textdwv.model.settings import Settings
from textdwv.model.storage.store import ModelName
from textdwv.parallel import one_thread, ordered_map
from textdwv.sources.options import ReadOptions
from textdwv.sources.tally import Tally

FOLDS = 5
MAX_FOLDS = 1000


def evaluate(
    data: Any,
    labels: Iterable[object] | None = None,
    *,
    model: Classifier | ModelName = None,
    against: Classifier | ModelName = None,
    test: Any = None,
    test_labels: Iterable[object] | None = None,
    folds: int | None = None,
    by_time: bool = False,
    online: bool = False,
    compare: bool = False,
    threshold: float | None = None,
    jobs: int = 1,
    tally: Tally | None = None,
    progress: Callable[[str, int], None] = lambda stage, count: None,
    **choices: Any,
) -> Evaluation:
    """Measure the classifier on labelled examples, by cross-validation unless told otherwise.

    ``data`` and ``test`` are each a source or a list of sources, documents that carry labels,
    or, with ``labels``, texts, messages or rows of numbers. The ``choices`` are the settings of
    `Classifier.train` and the options of `read_labelled`. With ``model``, that saved model is
    tested and nothing is fitted. ``against`` is an older one to compare it with.

    >>> evaluate([[0], [1], [2], [7], [8], [9]], "aaabbb", folds=3).accuracy
    1.0
    """
    _check(test is not None, folds, by_time, online, compare)
    needed(SPAM, threshold)
    reading = {f.name: choices.pop(f.name) for f in fields(ReadOptions) if f.name in choices}
    if model is not None:
        combiner = choices.pop("combiner", None)
        given = choices | {"test": test, "folds": folds}
        given |= {"by_time": by_time or None, "online": online or None, "compare": compare or None}
        for name in (name.replace("_", "-") for name in given if given[name] is not None):
            raise InputError(f"--model tests a model as it is, so --{name} does not go with it.")
        recipe = Settings().recipe._replace(views=("words",))  # By which copies are known.
        reader = Reader(recipe, ReadOptions(**reading), tally or Tally(), jobs, progress)
        return _test_saved(reader, data, labels, model, against, combiner, threshold)
    if against is not None:
        raise InputError("--against needs the model to compare with it. Name that with --model.")
    settings = Settings().changed(**choices)
    reader = Reader(settings.recipe, ReadOptions(**reading), tally or Tally(), jobs, progress)
    train = reader.read(data, labels)
    reader = reader.by_columns(train.text_columns)
    held = Side() if test is None else reader.read(test, test_labels, train.columns)
    dataset, n_train = dataset_of(train, held), len(train.names)
    n_sources = (train if test is None else held).n_sources
    del train, held  # The dataset has its own copy of their features.
    if compare and dataset.targets.tagged:
        raise InputError("--compare needs one label for each example, and these have tags.")
    if not isinstance(dataset, Corpus):
        for name in ("encoder", "precision"):
            if getattr(settings, name):
                raise InputError(f"--{name} needs mail or text, and these examples are numbers.")
    elif settings.encoder:
        dataset.embed(settings.encoder, jobs, progress)
    groups = dataset.groups()
    if online:
        plan = splits.online(dataset, 0 if test is None else n_train, n_sources)
    elif test is not None:
        plan = splits.held_out(dataset, groups, n_train)
    elif by_time:
        plan = splits.by_time(dataset, groups, folds or FOLDS, n_sources)
    else:
        plan = splits.cross_validation(dataset, groups, folds or FOLDS, settings.seed)
    fixed = [name for name, value in choices.items() if value is not None]
    variants = (
        comparison.variants_of(settings, fixed, isinstance(dataset, Corpus)) if compare else []
    )
    with one_thread():
        found = _run(dataset, Trial(settings, threshold, variants), plan, jobs, progress)
    truth, tested_groups = dataset.targets.labels[found.rows], groups[found.rows]
    right = np.column_stack([found.labels.astype(np.int16), found.variants]) == truth[:, None]
    return Evaluation(
        settings,
        figures_of(found, dataset.targets, tested_groups),
        comparison.compare([settings, *variants], right, tested_groups) if compare else [],
        plan, found, dataset, groups, jobs,
    )  # fmt: skip


def _test_saved(
    reader: Reader,
    data: Any,
    labels: Iterable[object] | None,
    model: Classifier | ModelName,
    against: Classifier | ModelName,
    combiner: str | None,
    threshold: float | None,
) -> Evaluation:
    models = {
        role if isinstance(one, Classifier) else f"{role} {one}": (
            one if isinstance(one, Classifier) else Classifier.load(one)
        )
        for role, one in (("the model", model), ("the old model", against))
        if one is not None
    }
    judges = [one.judge(combiner, threshold) for one in models.values()]
    scorers = [judge.scorer for judge in judges]
    data, labels = (list(x) if isinstance(x, Iterator) else x for x in (data, labels))
    columns = [scorer.settings.columns for scorer in scorers]
    corpus = of_old = corpus_for(reader.by_columns(columns[0]).read(data, labels), scorers)
    if columns[-1] != columns[0] and columns[-1] and columns[0]:
        again = replace(reader.by_columns(columns[-1]), tally=Tally())
        of_old = corpus_for(again.read(data, labels), scorers)
        if not np.array_equal(corpus.targets.labels, of_old.targets.labels):
            raise InputError("The models read other columns, and get other rows. Fill every cell.")
    ids, groups = [example.id for example in corpus.examples], corpus.groups()
    plan = splits.saved(corpus, ids, dict(zip(models, scorers, strict=True)))
    reader.progress("Testing", 0)
    rows, change = plan.splits[0].test, None
    with one_thread():
        new = corpus.tested(judges[0], rows, reader.jobs)
        if against is not None:
            old = of_old.tested(judges[1], rows, reader.jobs)
            change = comparison.Change.of(new, old, scorers[1].settings, corpus, groups)
    figures = figures_of(new, corpus.targets, groups)
    settings, tested = scorers[0].settings.changed(combiner=combiner), next(iter(models.values()))
    return Evaluation(settings, figures, [], plan, new, corpus, groups, reader.jobs, tested, change)


def _check(test: bool, folds: int | None, by_time: bool, online: bool, compare: bool) -> None:
    if folds is not None and not (isinstance(folds, Integral) and 2 <= folds <= MAX_FOLDS):
        raise InputError(f"Cannot use {folds!r} folds. Give a number from 2 to {MAX_FOLDS}.")
    clashes = {
        "--test and --by-time": test and by_time,
        "--test and --folds": test and folds,
        "--online and --by-time": online and by_time,
        "--online and --folds": online and folds,
        "--online and --compare": online and compare,
    }
    for options, clash in clashes.items():
        if clash:
            raise InputError(f"{options} do not go together. Give one of them.")


def _run(
    dataset: Dataset,
    trial: Trial,
    plan: splits.Plan,
    jobs: int,
    progress: Callable[[str, int], None],
) -> Predictions:
    if plan.protocol != "online":
        predict = partial(dataset.predict, trial, jobs=jobs if len(plan.splits) == 1 else 1)
        runs = ordered_map(predict, plan.splits, jobs)
    elif isinstance(dataset, Corpus):
        runs = predict_online(dataset, trial, plan.splits, jobs)
    else:
        raise InputError("--online needs mail or text. For a table of numbers, use --by-time.")
    parts, total = [], sum(len(split.test) for split in plan.splits)
    progress("Fitting", 0)
    for part in runs:
        parts.append(part)
        progress(f"Tested {sum(len(some.rows) for some in parts) / total:.0%}", 0)
    return Predictions.join(parts)
