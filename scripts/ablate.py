"""Measure what each part of the model is worth, or each cap costs: ablate.py DIR [parts|caps]

DIR holds the unpacked public corpora. Each row takes one part away or swaps it, and fits again. The
columns are errors on the test halves. The last is the log loss on held-out examples of the train
halves, relative to the default's: that is the figure to decide by. No corpus is large enough to
reach the caps, so they are scaled down with it.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np
from halves import CORPORA, documents, print_table

from textdwv import Classifier
from textdwv.ensemble.combiners import combine
from textdwv.model.fitting import fitter
from textdwv.model.fitting.folds import fair_sample
from textdwv.model.scoring.combiner import INPUTS, Evidence, weigh
from textdwv.model.scoring.ensemble import Findings
from textdwv.model.settings import PRESETS, Settings

Change = AbstractContextManager[Any]
Variant = tuple[Change, dict[str, Any]]  # With its settings.

MEMBERS = ("vote", "nearest")


def keeping(keep: Callable[[str, str], bool], majority: bool = False) -> Variant:
    """Keep some inputs of some views. ``majority`` gives each member's vote the same weight."""
    whole = Evidence.of

    def of(findings: dict[str, Findings], classes: Sequence[str]) -> Evidence:
        evidence = whole(findings, classes)
        inputs = evidence.inputs * [[keep(view, name) for name in INPUTS] for view in findings]
        for view, found in enumerate(findings.values() if majority else ()):
            votes = combine("majority", found.distances, "cosine", np.ones(1))
            inputs[:, :, view, INPUTS.index("vote")] = votes
        return evidence._replace(inputs=inputs)

    return patch.object(Evidence, "of", staticmethod(of)), {}


def without(left: str) -> Variant:
    return keeping(lambda view, name: left not in (view, name))


def recipe(**changes: Any) -> Variant:
    return patch.dict(PRESETS, default=(PRESETS["default"][0]._replace(**changes), {})), {}


def settings(**choices: Any) -> Variant:
    return nullcontext(), choices


def sampling(share: float) -> Variant:
    def sample(labels: np.ndarray, most: int) -> np.ndarray:
        return fair_sample(labels, int(share * len(labels)))

    return patch.object(fitter, "fair_sample", sample), {}


TABLES: dict[str, dict[str, Variant]] = {
    "parts": {
        **{f"No `{view}` view": without(view) for view in Settings().recipe.views},
        "No traits in the `headers` view": (
            patch("textdwv.vectors.headers.traits", lambda documents, *_: [{}] * len(documents)),
            {},
        ),
        "No 1-NN members": keeping(lambda view, name: name not in MEMBERS),
        "No distances: a majority vote": keeping(lambda view, name: name != "nearest", True),
        "No resampling: one member": settings(members=1),
        "No prototypes": keeping(lambda view, name: name in MEMBERS),
        "No alarm input": without("alarm"),
        "No class ratios": recipe(class_ratios=False),
        "15 members by `bagging`": settings(resampler="bagging", members=15),
        "15 members by `adaboost`": settings(resampler="adaboost", members=15),
    },
    "caps": {
        "The fit learns from half the examples": sampling(0.5),
        "The members hold a twentieth of them": settings(sample_size=0.005),
        "Each view keeps 16,384 features": recipe(max_features=1 << 14),
    },
}


def measure(corpus: Path, variant: Variant) -> tuple[int, float]:
    """Return the test errors and the mean held-out log loss."""
    change, choices = variant
    test = documents(corpus, "test")
    is_mail = test[0].is_mail
    name = "calibrate_mail" if is_mail else "calibrate_text"
    with change, patch.object(fitter, name, wraps=getattr(fitter, name)) as spy:
        model = Classifier.train(documents(corpus, "train"), **choices)
        errors = sum(r.label != d.label for r, d in zip(model.classify(test), test, strict=True))
    views, (evidence, labels, *_), *_ = spy.call_args.args
    calibration = model.judge().scorer.fit.calibration
    scores = weigh(calibration, views, evidence, np.full(len(labels), is_mail)).scores
    return errors, float(-np.log(scores[np.arange(len(labels)), labels] + 1e-6).mean())


def rows(root: Path, names: Sequence[str], table: str) -> Iterator[list[object]]:
    usual: Sequence[float] = ()
    for title, variant in ({"The default": settings()} | TABLES[table]).items():
        errors, losses = zip(*(measure(root / name, variant) for name in names), strict=True)
        usual = usual or losses
        yield [title, *errors, f"{geometric_mean(np.divide(losses, usual)):.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("table", nargs="?", choices=TABLES, default="parts")
    parser.add_argument("--corpora", nargs="+", default=CORPORA, metavar="NAME")
    given = parser.parse_args()
    print_table(["Model", *given.corpora, "Log loss"], rows(given.root, given.corpora, given.table))
