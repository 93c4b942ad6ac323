"""The result of an evaluation."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.ensemble.exact import distance_blocks
from textdwv.evaluation import report
from textdwv.evaluation.corpus import Corpus
from textdwv.evaluation.dataset import Dataset, Description, Predictions, Split, Trial
from textdwv.evaluation.figures import Change, Compared, Figures, Point
from textdwv.evaluation.splits import Plan, first_of_each, stratified_share
from textdwv.model.classifier import Classifier
from textdwv.model.settings import Settings
from textdwv.parallel import ordered_map

CURVE_SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)  # Together they cost less than one more fit.
CURVE_TESTS = 2000  # Test examples for a point of the curve: small sets pool several folds.
ONLINE_POINTS = 8


class Mistake(NamedTuple):
    example: Description
    label: str  # The one that it was given.
    confidence: float
    sure: bool
    neighbours: list[tuple[Description, float]]  # Training examples, with their distances.


@dataclass(frozen=True)
class Evaluation:
    settings: Settings
    figures: Figures
    comparison: list[Compared]  # These settings, plain 1-NN, then the rest; or empty.
    plan: Plan = field(repr=False)
    predictions: Predictions = field(repr=False)  # In the order of the plan's test rows.
    dataset: Dataset = field(repr=False)
    groups: Ints = field(repr=False)
    jobs: int = field(repr=False)
    model: Classifier | None = field(default=None, repr=False)  # The saved one that was tested.
    change: Change | None = field(default=None, repr=False)  # From the one that it was set against.

    @property
    def accuracy(self) -> float:
        return self.figures.accuracy

    @property
    def notes(self) -> list[str]:
        return self.plan.notes

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each configuration. The first is the one asked for, in full."""
        rows = [self._row("chosen", self.settings, self.figures) | self.figures.details()]
        for n, one in enumerate(self.comparison):
            if n:
                rows.append(self._row("1-NN" if n == 1 else "rival", one.settings, one))
            rows[n] |= {"gain": one.gain, "p_value": one.p_value, "significant": one.significant}
        if change := self.change:
            rows.append(self._row("against", change.settings, change.old) | change.old.details())
            rows[0] |= {"gain": self.accuracy - change.old.accuracy, **change.overall.as_dict()}
            for name, label in rows[0]["labels"].items():
                label |= change.labels[name].as_dict()
            rows[0]["losses"] = change.losses()
            rows[0]["flipped"] = [
                {"change": kind, "old": old, "new": new, **example._asdict()}
                for kind, example, old, new in change.flips
            ]
        return rows

    def _row(self, role: str, settings: Settings, figures: Figures | Compared) -> dict[str, Any]:
        low, high = figures.interval
        return {
            "configuration": role, "protocol": self.plan.protocol, **settings.shown(),
            "examples": self.figures.examples, "errors": figures.errors,
            "accuracy": figures.accuracy, "accuracy_low": low, "accuracy_high": high,
        }  # fmt: skip

    def mistakes(self, count: int = 20, neighbours: int = 3) -> list[Mistake]:
        """Return the mistakes that gave the true label least, one for each group of copies."""
        dataset, found = self.dataset, self.predictions
        wrong = np.flatnonzero(~found.right(dataset.targets))
        has, scores = dataset.targets.take(found.rows[wrong]).has(), found.scores[wrong]
        wrong = wrong[np.where(has, scores, 1 - scores).min(axis=1).argsort(kind="stable")]
        worst = first_of_each(wrong, self.groups[found.rows])[:count]
        nearby = self._nearest(found.rows[worst], neighbours) if len(worst) else ()
        return [
            Mistake(
                dataset.describe(found.rows[n]), found.named(n, dataset.targets.classes),
                float(found.scores[n, found.labels[n]]), bool(found.sure[n]), nearest,
            )
            for n, nearest in zip(worst, nearby, strict=True)
        ]  # fmt: skip

    def _nearest(self, rows: Ints, count: int) -> Iterator[list[tuple[Description, float]]]:
        """Yield each one's nearest training examples, with their distances. An export has none."""
        dataset = self.dataset
        if self.model and isinstance(dataset, Corpus):
            for row in rows:
                found = self.model.explain(dataset.document(row), top=count).neighbours
                shown = (one for one in found if one.subject or one.excerpt)
                yield [
                    (Description(x.label, x.id, x.subject, x.excerpt), x.distance) for x in shown
                ]
            return
        vectors = dataset.vectors()
        blocks = distance_blocks(vectors[rows], vectors, dataset.metric)
        for row, distances in zip(rows, (x for _, some in blocks for x in some), strict=True):
            known = self.plan.known_before(row)
            known = first_of_each(known[distances[known].argsort(kind="stable")], self.groups)
            yield [(dataset.describe(row), float(distances[row])) for row in known[:count]]

    def learning_curve(self) -> list[Point]:
        """Fit again on shares of the training examples. Online, follow the run itself."""
        if self.model:
            return []
        labels, splits = self.dataset.targets.labels, self.plan.splits
        right = self.predictions.right(self.dataset.targets)
        if self.plan.protocol == "online":
            edges = np.unique([len(right) >> halvings for halvings in range(1, ONLINE_POINTS)])
            starts = np.append(0, edges[edges > 0])
            return [
                Point(len(splits[0].train) + start + (len(some) + 1) // 2, len(some), some.mean())
                for start, some in zip(starts.tolist(), np.split(right, starts[1:]), strict=True)
            ]
        splits = splits[: max(1, CURVE_TESTS // len(splits[0].test))]
        tested = sum(len(split.test) for split in splits)
        seed = self.settings.seed
        if self.dataset.targets.tagged:  # One example of every set of tags could be most of them.
            labels = self.dataset.targets.has().argmax(axis=1)
        smaller = [
            Split(stratified_share(train, labels, share, seed), test)
            for share in CURVE_SHARES
            for train, test in splits
        ]
        runs = ordered_map(partial(self.dataset.predict, Trial(self.settings)), smaller, self.jobs)
        hits = np.concatenate([run.right(self.dataset.targets) for run in runs])
        accuracies = [*hits.reshape(-1, tested).mean(axis=1), right[:tested].mean()]
        sizes = [len(split.train) for split in [*smaller[:: len(splits)], splits[0]]]
        points = {n: Point(n, tested, float(x)) for n, x in zip(sizes, accuracies, strict=True)}
        return list(points.values())

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page, which only its owner can read."""
        report.destination(path := os.fspath(path)).close()  # Refuse a bad name before the work.
        plots = report.plots(self.predictions, self.dataset.targets, self.learning_curve())
        report.write(path, self, plots)
