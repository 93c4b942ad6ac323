"""Measure what each part of the default model is worth: python scripts/ablate.py DIR

DIR holds the unpacked public corpora. Each row takes one part away or swaps it, and fits the
combiner again. The columns are errors on the test halves. The last is the log loss on held-out
examples of the train halves, relative to the default's: that is the figure to decide by.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
from halves import CORPORA, documents, print_table

from textdwv.ensemble.combiners import combine
from textdwv.ensemble.learned import probabilities
from textdwv.model.fitting.blocks import Block
from textdwv.model.fitting.calibration import HeldOut, calibrate
from textdwv.model.fitting.fitter import Fitter
from textdwv.model.fitting.merging import merge
from textdwv.model.scoring.evidence import INPUTS, Evidence
from textdwv.model.scoring.text_ensemble import TextEnsemble
from textdwv.model.scoring.trust import familiarity
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage.examples import Example
from textdwv.parallel import cores
from textdwv.text.document import Document
from textdwv.vectors.rows import Scattered
from textdwv.vectors.traits import Traits
from textdwv.vectors.views import Counts, applying, count_views

DEFAULT = Settings()
Keep = Callable[[str, str], bool]  # Whether to keep an input of a view.


class WithMajority(Fitter):
    """Also records the members' unweighted vote, as a last input."""

    def _evidence(self, ensemble: TextEnsemble, counts: Counts) -> Evidence:
        findings = ensemble.examine(counts)
        evidence = Evidence.of(findings, self.classes)
        votes = [combine("majority", f.distances, "cosine", np.ones(1)) for f in findings.values()]
        return evidence._replace(inputs=np.append(evidence.inputs, np.dstack(votes)[..., None], 3))


def no_traits(documents: Sequence[Document], fields: Sequence[bytes]) -> list[Traits]:
    return [{} for _ in documents]


@cache
def evidence(
    corpus: Path, settings: Settings, recipe: Recipe, traits: bool
) -> tuple[list[str], HeldOut, HeldOut]:
    """Return the views, and their evidence on held-out examples and on the test half."""
    found = documents(corpus, "train")
    examples = [Example.of(document, str(document.label), False) for document in found]
    rows = sorted(merge(examples, 0)[0], key=lambda row: examples[row].id)
    train, examples = [found[row] for row in rows], [examples[row] for row in rows]
    test = documents(corpus, "test")
    views = applying(recipe.views, train[0].is_mail)
    classes = sorted({example.label for example in examples})
    labels, truth = (
        np.searchsorted(classes, [str(d.label) for d in some]) for some in (train, test)
    )
    with nullcontext() if traits else patch("textdwv.vectors.header_view.traits", no_traits):
        block = Block.of(examples, train, recipe)
        counts = {view: Scattered([block.counts[view]], np.arange(len(train))) for view in views}
        prints = block.fingerprints
        fitter = WithMajority(examples, classes, labels, prints, counts, settings, recipe)
        ensemble, held_out = fitter.run(cores())
        tested = fitter._evidence(ensemble, count_views(test, views))
    return views, held_out, HeldOut(tested, truth, np.zeros(len(test), bool))


def measure(
    corpus: Path,
    keep: Keep = lambda view, name: True,
    majority: bool = False,
    settings: Settings = DEFAULT,
    recipe: Recipe = DEFAULT.recipe,
    traits: bool = True,
) -> tuple[int, float]:
    """Return the test errors and the held-out log loss."""
    views, *both = evidence(corpus, settings, recipe, traits)
    mask = np.array([[keep(view, name) for name in INPUTS] for view in views])
    chosen = [-1 if majority and name == "vote" else at for at, name in enumerate(INPUTS)]
    held_out, test = (
        some._replace(
            evidence=some.evidence._replace(inputs=some.evidence.inputs[..., chosen] * mask)
        )
        for some in both
    )
    calibration = calibrate(views, held_out, 1.0)

    def scores(found: Evidence) -> np.ndarray:
        trust = familiarity(views, found.known, found.nearest, calibration.usual_limits)
        return probabilities(found.trusted(trust), calibration.weights[1])

    right = scores(held_out.evidence)[np.arange(len(held_out.labels)), held_out.labels]
    errors = np.count_nonzero(scores(test.evidence).argmax(axis=1) != test.labels)
    return int(errors), float(-np.log(right[~held_out.padded]).sum())


MEMBERS = ("vote", "nearest")
VARIANTS: dict[str, dict] = {
    "The default": {},
    **{
        f"No `{left}` view": {"keep": lambda view, name, left=left: view != left}
        for left in DEFAULT.recipe.views
    },
    "No traits in the `headers` view": {"traits": False},
    "No 1-NN members": {"keep": lambda view, name: name not in MEMBERS},
    "No distances: a majority vote": {
        "keep": lambda view, name: name != "nearest",
        "majority": True,
    },
    "No resampling: one member": {"settings": Settings(members=1)},
    "No prototypes": {"keep": lambda view, name: name in MEMBERS},
    "No alarm input": {"keep": lambda view, name: name != "alarm"},
    "No class ratios": {"recipe": DEFAULT.recipe._replace(class_ratios=False)},
    "15 members by `bagging`": {"settings": Settings(resampler="bagging", members=15)},
    "15 members by `adaboost`": {"settings": Settings(resampler="adaboost", members=15)},
}


def rows(root: Path) -> Iterator[list[object]]:
    usual = [measure(root / name)[1] for name in CORPORA]
    for title, variant in VARIANTS.items():
        errors, losses = zip(*(measure(root / name, **variant) for name in CORPORA), strict=True)
        yield [title, *errors, f"{geometric_mean(np.divide(losses, usual)):.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    print_table(["Model", *CORPORA, "Log loss"], rows(parser.parse_args().root))
