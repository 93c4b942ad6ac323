"""One HTML page that needs no other file and runs no script."""

import io
import os
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.errors import InputError
from textdwv.evaluation import summary
from textdwv.evaluation.comparison import Change, Compared
from textdwv.evaluation.dataset import Dataset, Description, Predictions
from textdwv.evaluation.figures import FALSE_POSITIVE_RATE, Figures, Mistake, Point, roc, wilson
from textdwv.evaluation.splits import Plan
from textdwv.labels import SPAM
from textdwv.model.settings import Settings
from textdwv.text.controls import without_controls
from textdwv.writing.output import Output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHADES = 4
MAX_FLIPS = 500


class Html(str):
    """Markup that `tag` made. Any other string is text, and is escaped on its way in."""


def tag(name: str, *children: str, **attributes: str) -> Html:
    """Build an element. ``kind`` stands for the attribute "class".

    >>> tag("p", "a < b", tag("b", "!"), kind="quiet")
    '<p class="quiet">a &lt; b<b>!</b></p>'
    """
    pairs = [("class" if key == "kind" else key, value) for key, value in attributes.items()]
    start = name + "".join(f' {key}="{_text(value)}"' for key, value in pairs if value)
    inside = "".join(child if isinstance(child, Html) else _text(child) for child in children)
    return Html(f"<{start}>" if name == "img" else f"<{start}>{inside}</{name}>")


def _text(text: str) -> str:
    return escape(without_controls(text))


def destination(path: str, inputs: Iterable[str] = ()) -> Output:
    """A report replaces only another page, and only its owner can read it, since it quotes mail."""
    if not os.path.realpath(path).lower().endswith((".html", ".htm")) or os.path.isdir(path):
        raise InputError(f"Cannot write the report to '{path}'. Name a file that ends in .html.")
    return Output(path, inputs, force=True, private=True)


class Report(NamedTuple):
    plan: Plan
    settings: Settings
    figures: Figures
    comparison: list[Compared]
    change: Change | None
    dataset: Dataset
    predictions: Predictions
    learning_curve: list[Point]
    mistakes: list[Mistake]

    def write(self, path: str) -> None:
        with destination(path) as output:
            with output.open() as file:
                file.write(page(self).encode())
            output.commit()


def page(report: Report) -> str:
    style = files(__package__).joinpath("report.css").read_text()
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; "
        "base-uri 'none'; form-action 'none'"
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>textdwv evaluation</title><style>{style}</style></head>\n"
        f"{tag('body', *_sections(report))}</html>\n"
    )


def _sections(report: Report) -> Iterator[Html]:
    figures = report.figures
    yield tag("h1", "textdwv evaluation")
    yield tag("p", f"{report.plan.summary}, with {summary.options(report.settings)}")
    yield from (tag("p", note, kind="quiet") for note in report.plan.notes)
    cards = [
        tag("div", name, tag("strong", value), tag("small", remark))
        for name, value, remark in summary.headlines(figures)
    ]
    yield tag("div", *cards, kind="headlines")
    if report.change:
        yield tag("h2", "Against the old model")
        yield tag("p", summary.change_conclusion(report.change))
        yield _grids(summary.change_grids(figures, report.change, MAX_FLIPS))
    yield tag("h2", "Labels")
    yield _grids(summary.label_grids(figures))
    yield tag("h2", "Curves")
    yield tag("div", *_plots(report), kind="plots")
    if report.comparison:
        yield tag("h2", "Comparison")
        *findings, legend = summary.conclusions(report.comparison)
        yield from (tag("p", line) for line in findings)
        yield tag("p", f"Blue is above plain 1-NN and orange below. {legend}", kind="quiet")
        yield _grids(summary.comparison_grids(report.comparison))
    yield tag("h2", "Worst mistakes")
    advice = (
        "The most confident first, each beside its nearest training examples. "
        "Where those all have the given label, the example's own label may be the mistake."
    )
    yield tag("p", advice if figures.errors else "There were none.", kind="quiet")
    yield from map(_mistake, report.mistakes)


def _grids(grids: list[summary.Grid]) -> Html:
    return tag("div", *(tag("div", _grid(grid)) for grid in grids), kind="tables")


def _grid(grid: summary.Grid) -> Html:
    header = tag("tr", *(tag("th", name, scope="col") for name in grid.header))
    rows = [
        tag(
            "tr",
            tag("th", name.text, scope="row", title=name.text),
            *(tag("td", cell.text, kind=_shade(cell.tone)) for cell in cells),
        )
        for name, *cells in grid.rows
    ]
    return tag("table", tag("caption", grid.title), tag("thead", header), tag("tbody", *rows))


def _shade(tone: float) -> str:
    return f"{'good' if tone > 0 else 'bad'}{ceil(abs(tone) * SHADES)}" if tone else ""


def _plots(report: Report) -> Iterator[Html]:
    found, classes = report.predictions, report.dataset.targets.classes
    has = report.dataset.targets.take(found.rows).has()
    positives, what = list(range(len(classes))), "Each label against the rest, pooled."
    if not report.figures.tags and (SPAM in classes or len(classes) == 2):
        positives = [classes.index(SPAM) if SPAM in classes else 1]
        what = f"How much of “{classes[positives[0]]}” each threshold finds, and at what cost."
    if curve := roc(has[:, positives].ravel(), found.scores[:, positives].ravel()):
        yield _figure(roc_plot(*curve), "ROC", f"{what} The dashes mark 0.1%.")
    yield _figure(
        calibration_plot(has[np.arange(len(has)), found.labels], found.scores.max(axis=1)),
        "Calibration",
        "Points under the dashes are overconfident. Bars are 95% intervals.",
    )
    if report.learning_curve:
        advice = "If it still rises at the right, more examples will help."
        yield _figure(learning_plot(report.learning_curve), "Learning curve", advice)


def _figure(svg: bytes, name: str, caption: str) -> Html:
    image = tag("img", src=f"data:image/svg+xml;base64,{b64encode(svg).decode()}", alt=name)
    return tag("figure", image, tag("figcaption", tag("b", f"{name}. "), caption))


def _mistake(mistake: Mistake) -> Html:
    example = mistake.example
    confidence = f" at {np.floor(mistake.confidence * 1000) / 1000:.1%}"
    own = tag(
        "div",
        tag(
            "p", "Labelled ", _label(example.label, example), ", given ",
            _label(mistake.label, example), confidence, "" if mistake.sure else ", but unsure",
        ),
        tag("p", tag("b", tag("bdi", example.title))),
        tag("p", tag("bdi", example.excerpt)),
        tag("p", example.place, kind="quiet"),
    )  # fmt: skip
    neighbours = [
        tag(
            "div",
            tag(
                "p", _label(other.label, example), f" distance {distance:.3g} ",
                tag("small", other.place), title=other.place,
            ),
            *(tag("p", tag("bdi", text), title=text) for text in (other.title, other.excerpt)),
            kind="neighbour",
        )
        for other, distance in mistake.neighbours
    ]  # fmt: skip
    return tag("article", own, tag("div", *neighbours))


def _label(label: str, example: Description) -> Html:
    return tag("bdi", label, kind="tag good2" if label == example.label else "tag bad2")


# The plots hold no label or other text from the examples.
LINE, GUIDE = "#1f5fa8", "#8a94a0"
INCHES = (4.2, 3.3)
BINS = 10


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:.6g}%"


def roc_plot(false_rates: Floats, true_rates: Floats) -> bytes:
    axes = _axes("False positives", "True positives")
    # A log axis has no 0, so the curve starts just left of the first false positive.
    start = min(false_rates[false_rates > 0].min(), FALSE_POSITIVE_RATE) / 2
    first = np.flatnonzero(false_rates == 0)[-1]
    axes.plot(np.maximum(false_rates[first:], start), true_rates[first:], color=LINE)
    axes.axvline(FALSE_POSITIVE_RATE, color=GUIDE, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlim=(start, 1))
    axes.xaxis.set_major_formatter(_percent)
    return _svg(_capped(axes))


def calibration_plot(right: Bools, confidence: Floats) -> bytes:
    axes = _axes("Confidence", "Share right")
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)
    _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    observed, claimed = np.bincount(bins, right) / sizes, np.bincount(bins, confidence) / sizes
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle="--", linewidth=1)
    _points(axes, claimed, observed, sizes.tolist())
    axes.set(xlim=(max(0, claimed.min() - 0.1), 1.02), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(_percent)
    return _svg(axes)


def learning_plot(points: Sequence[Point]) -> bytes:
    from matplotlib.ticker import LogLocator, NullFormatter

    axes = _axes("Training examples", "Accuracy")
    trained, tested, accuracies = zip(*points, strict=True)
    _points(axes, np.array(trained), np.array(accuracies), tested)
    axes.set(xscale="log", xlim=(min(trained) / 2, max(trained) * 2))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    return _svg(_capped(axes))


def _points(axes: "Axes", xs: Floats, shares: Floats, sizes: Sequence[int]) -> None:
    lows, highs = zip(*map(wilson, shares.tolist(), sizes), strict=True)
    axes.vlines(xs, lows, highs, color=LINE, alpha=0.35, linewidth=3)
    axes.plot(xs, shares, color=LINE, marker="o", markersize=4)


def _capped(axes: "Axes") -> "Axes":
    """Show no shares below 0 or above 100%."""
    low, high = axes.get_ylim()
    low, high = max(low, 0), min(high, 1)
    axes.set_ylim(low, high + (high - low) / 50)
    return axes


def _axes(across: str, up: str) -> "Axes":
    from matplotlib.figure import Figure  # It is slow to load.

    axes = Figure(figsize=INCHES, layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    axes.yaxis.set_major_formatter(_percent)
    return axes


def _svg(axes: "Axes") -> bytes:
    image = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
