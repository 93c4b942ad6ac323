"""Read the examples, run a protocol on them, and gather the figures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from textdwv.errors import InputError
from textdwv.evaluation import splits
from textdwv.evaluation.corpus import Corpus, Dataset
from textdwv.evaluation.dataset import Predictions, Trial, variants_of
from textdwv.evaluation.figures import Change, compare_all, figures_of
from textdwv.evaluation.loading import Reader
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
CLASHES = {"test": ("by-time", "folds"), "online": ("by-time", "folds", "compare")}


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
    protocol = {"test": test is not None, "folds": folds is not None, "by-time": by_time}
    protocol |= {"online": online, "compare": compare}
    options = [name for name, given in protocol.items() if given]
    _check(options, folds)
    needed(SPAM, threshold)  # Refuses a bad threshold before any reading.
    reading = {f.name: choices.pop(f.name) for f in fields(ReadOptions) if f.name in choices}
    fixed = [name for name, value in choices.items() if value is not None]
    reader = Reader(
        options=ReadOptions(**reading), tally=tally or Tally(), jobs=jobs, progress=progress
    )
    if model is not None:
        for name in (name.replace("_", "-") for name in fixed + options if name != "combiner"):
            raise InputError(f"--model tests a model as it is, so --{name} does not go with it.")
        return _test_saved(reader, data, labels, model, against, choices.get("combiner"), threshold)
    if against is not None:
        raise InputError("--against needs the model to compare with it. Name that with --model.")
    settings = Settings().changed(**choices)
    reader.recipe = settings.recipe
    n_train = len(reader.read(data, labels).names)
    if test is not None:
        reader.read(test, test_labels)
    dataset, n_sources = reader.dataset(n_train), reader.n_sources
    del reader  # The dataset has its own copy of the features.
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
    variants = variants_of(settings, fixed, isinstance(dataset, Corpus)) if compare else []
    with one_thread():
        found = _run(dataset, Trial(settings, threshold, variants), plan, jobs, progress)
    truth, tested_groups = dataset.targets.labels[found.rows], groups[found.rows]
    right = np.column_stack([found.labels.astype(np.int16), found.variants]) == truth[:, None]
    figures = figures_of(found, dataset.targets, tested_groups)
    comparison = compare_all([settings, *variants], right, tested_groups) if compare else []
    return Evaluation(settings, figures, comparison, plan, found, dataset, groups, jobs)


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
    ours, theirs = scorers[0].settings, scorers[-1].settings
    corpus = of_old = reader.like(ours).read(data, labels).corpus_for(scorers)
    if ours.columns and theirs.columns and ours.columns != theirs.columns:
        again = replace(reader, tally=Tally()).like(replace(ours, columns=theirs.columns))
        of_old = again.read(data, labels).corpus_for(scorers)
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
            change = Change.of(new, old, theirs, corpus, groups)
    figures = figures_of(new, corpus.targets, groups)
    settings, tested = ours.changed(combiner=combiner), next(iter(models.values()))
    return Evaluation(settings, figures, [], plan, new, corpus, groups, reader.jobs, tested, change)


def _check(options: list[str], folds: int | None) -> None:
    if folds is not None and not (isinstance(folds, Integral) and 2 <= folds <= MAX_FOLDS):
        raise InputError(f"Cannot use {folds!r} folds. Give a number from 2 to {MAX_FOLDS}.")
    for one, others in CLASHES.items():
        for other in (name for name in others if one in options and name in options):
            raise InputError(f"--{one} and --{other} do not go together. Give one of them.")


def _run(
    dataset: Dataset,
    trial: Trial,
    plan: splits.Plan,
    jobs: int,
    progress: Callable[[str, int], None],
) -> Predictions:
    if plan.protocol != "online":
        predict = partial(dataset.predict, trial, jobs=jobs if len(plan.splits) == 1 else 1)
    elif isinstance(dataset, Corpus):
        predict = partial(dataset.predict_online, trial)
    else:
        raise InputError("--online needs mail or text. For a table of numbers, use --by-time.")
    parts, total = [], sum(len(split.test) for split in plan.splits)
    progress("Fitting", 0)
    for part in ordered_map(predict, plan.splits, jobs):
        parts.append(part)
        progress(f"Tested {sum(len(some.rows) for some in parts) / total:.0%}", 0)
    return Predictions.join(parts)
