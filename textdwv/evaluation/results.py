"""The result of an evaluation, and its report: one HTML page that runs no script."""

import io
import os
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.exact import distance_blocks
from textdwv.errors import InputError
from textdwv.evaluation import summary
from textdwv.evaluation.corpus import Corpus, Dataset
from textdwv.evaluation.dataset import Description, Predictions, Split, Trial
from textdwv.evaluation.figures import (
    FALSE_POSITIVE_RATE,
    Change,
    Compared,
    Figures,
    Point,
    roc,
    wilson,
)
from textdwv.evaluation.splits import Plan, first_of_each, stratified_share
from textdwv.labels import SPAM
from textdwv.model.classifier import Classifier
from textdwv.model.settings import Settings
from textdwv.parallel import ordered_map
from textdwv.text.controls import without_controls
from textdwv.writing.output import Output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)  # Together they cost less than one more fit.
CURVE_TESTS = 2000  # Test examples for a point of the curve: small sets pool several folds.
ONLINE_POINTS = 8
LINE, GUIDE = "#1f5fa8", "#8a94a0"
INCHES = (4.2, 3.3)
BINS = 10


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
        from jinja2 import Environment

        destination(path := os.fspath(path)).close()  # Refuse a bad name before the work.
        folder = files(__package__)
        style, template = ((folder / f"report.{end}").read_text() for end in ("css", "html"))
        digest = b64encode(sha256(style.encode()).digest()).decode()
        pages = Environment(autoescape=True, finalize=_harmless, trim_blocks=True)
        page = pages.from_string(template).render(
            found=self, plots=_plots(self), summary=summary, style=style, style_digest=digest
        )
        with destination(path) as output:
            with output.open() as file:
                file.write(page.encode())
            output.commit()


def destination(path: str, inputs: Iterable[str] = ()) -> Output:
    """A report replaces only another page, and only its owner can read it, since it quotes mail."""
    if not os.path.realpath(path).lower().endswith((".html", ".htm")) or os.path.isdir(path):
        raise InputError(f"Cannot write the report to '{path}'. Name a file that ends in .html.")
    return Output(path, inputs, force=True, private=True)


def _harmless(value: object) -> object:
    """Replace the control characters in whatever the template prints, other than its own markup."""
    return value if hasattr(value, "__html__") else without_controls(str(value))


def _plots(evaluation: Evaluation) -> Iterator[tuple[str, str, str]]:
    """Yield each plot's name, image and caption. No image holds any text from the examples."""
    found, targets = evaluation.predictions, evaluation.dataset.targets
    has, classes = targets.take(found.rows).has(), targets.classes
    positives, what = list(range(len(classes))), "Each label against the rest, pooled."
    if not targets.tagged and (SPAM in classes or len(classes) == 2):
        positives = [classes.index(SPAM) if SPAM in classes else 1]
        what = f"How much of “{classes[positives[0]]}” each threshold finds, and at what cost."
    if curve := roc(has[:, positives].ravel(), found.scores[:, positives].ravel()):
        yield "ROC", _roc_plot(*curve), f"{what} The dashes mark 0.1%."
    image = _calibration_plot(has[np.arange(len(has)), found.labels], found.scores.max(axis=1))
    yield "Calibration", image, "Points under the dashes are overconfident. Bars are 95% intervals."
    if points := evaluation.learning_curve():
        advice = "If it still rises at the right, more examples will help."
        yield "Learning curve", _learning_plot(points), advice


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:.6g}%"


def _roc_plot(false_rates: Floats, true_rates: Floats) -> str:
    axes = _axes("False positives", "True positives")
    # A log axis has no 0, so the curve starts just left of the first false positive.
    start = min(false_rates[false_rates > 0].min(), FALSE_POSITIVE_RATE) / 2
    first = np.flatnonzero(false_rates == 0)[-1]
    axes.plot(np.maximum(false_rates[first:], start), true_rates[first:], color=LINE)
    axes.axvline(FALSE_POSITIVE_RATE, color=GUIDE, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlim=(start, 1))
    axes.xaxis.set_major_formatter(_percent)
    return _data_url(axes)


def _calibration_plot(right: Bools, confidence: Floats) -> str:
    axes = _axes("Confidence", "Share right")
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)
    _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    observed, claimed = np.bincount(bins, right) / sizes, np.bincount(bins, confidence) / sizes
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle="--", linewidth=1)
    _points(axes, claimed, observed, sizes.tolist())
    axes.set(xlim=(max(0, claimed.min() - 0.1), 1.02), ylim=(0, 1))
    axes.xaxis.set_major_formatter(_percent)
    return _data_url(axes)


def _learning_plot(points: Sequence[Point]) -> str:
    from matplotlib.ticker import LogLocator, NullFormatter

    axes = _axes("Training examples", "Accuracy")
    trained, tested, accuracies = zip(*points, strict=True)
    _points(axes, np.array(trained), np.array(accuracies), tested)
    axes.set(xscale="log", xlim=(min(trained) / 2, max(trained) * 2))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    return _data_url(axes)


def _points(axes: "Axes", xs: Floats, shares: Floats, sizes: Sequence[int]) -> None:
    lows, highs = zip(*map(wilson, shares.tolist(), sizes), strict=True)
    axes.vlines(xs, lows, highs, color=LINE, alpha=0.35, linewidth=3)
    axes.plot(xs, shares, color=LINE, marker="o", markersize=4)


def _axes(across: str, up: str) -> "Axes":
    from matplotlib.figure import Figure  # It is slow to load.

    axes = Figure(figsize=INCHES, layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    axes.yaxis.set_major_formatter(_percent)
    return axes


def _data_url(axes: "Axes") -> str:
    """Return a plot as an image, which shows no shares below 0 or above 100%."""
    (low, high), image = np.clip(axes.get_ylim(), 0, 1), io.BytesIO()
    axes.set_ylim(low, high + (high - low) / 50)
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
