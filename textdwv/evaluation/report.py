"""One HTML page that needs no other file and runs no script. Its template is ``report.html``."""

import io
import os
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.errors import InputError
from textdwv.evaluation import summary
from textdwv.evaluation.dataset import Predictions
from textdwv.evaluation.figures import FALSE_POSITIVE_RATE, Point, roc, wilson
from textdwv.labels import SPAM
from textdwv.model.fitting.folds import Targets
from textdwv.text.controls import without_controls
from textdwv.writing.output import Output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINE, GUIDE = "#1f5fa8", "#8a94a0"
INCHES = (4.2, 3.3)
BINS = 10

Plot = tuple[str, str, str]  # Its name, its image as a data URL, and its caption.


def destination(path: str, inputs: Iterable[str] = ()) -> Output:
    """A report replaces only another page, and only its owner can read it, since it quotes mail."""
    if not os.path.realpath(path).lower().endswith((".html", ".htm")) or os.path.isdir(path):
        raise InputError(f"Cannot write the report to '{path}'. Name a file that ends in .html.")
    return Output(path, inputs, force=True, private=True)


def write(path: str, evaluation: object, plots: Iterable[Plot]) -> None:
    from jinja2 import Environment

    style, template = (
        files(__package__).joinpath(name).read_text() for name in ("report.css", "report.html")
    )
    pages = Environment(autoescape=True, finalize=_harmless, trim_blocks=True, lstrip_blocks=True)
    digest = b64encode(sha256(style.encode()).digest()).decode()
    page = pages.from_string(template).render(
        found=evaluation, plots=plots, summary=summary, style=style, style_digest=digest
    )
    with destination(path) as output:
        with output.open() as file:
            file.write(page.encode())
        output.commit()


def _harmless(value: object) -> object:
    """Replace the control characters in whatever the template prints, other than its own markup."""
    return value if hasattr(value, "__html__") else without_controls(str(value))


def plots(found: Predictions, targets: Targets, learning_curve: list[Point]) -> Iterator[Plot]:
    """The images hold no label or other text from the examples."""
    has, classes = targets.take(found.rows).has(), targets.classes
    positives, what = list(range(len(classes))), "Each label against the rest, pooled."
    if not targets.tagged and (SPAM in classes or len(classes) == 2):
        positives = [classes.index(SPAM) if SPAM in classes else 1]
        what = f"How much of “{classes[positives[0]]}” each threshold finds, and at what cost."
    if curve := roc(has[:, positives].ravel(), found.scores[:, positives].ravel()):
        yield "ROC", _roc_plot(*curve), f"{what} The dashes mark 0.1%."
    image = _calibration_plot(has[np.arange(len(has)), found.labels], found.scores.max(axis=1))
    yield "Calibration", image, "Points under the dashes are overconfident. Bars are 95% intervals."
    if learning_curve:
        advice = "If it still rises at the right, more examples will help."
        yield "Learning curve", _learning_plot(learning_curve), advice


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
    return _data_url(_capped(axes))


def _calibration_plot(right: Bools, confidence: Floats) -> str:
    axes = _axes("Confidence", "Share right")
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)
    _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    observed, claimed = np.bincount(bins, right) / sizes, np.bincount(bins, confidence) / sizes
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle="--", linewidth=1)
    _points(axes, claimed, observed, sizes.tolist())
    axes.set(xlim=(max(0, claimed.min() - 0.1), 1.02), ylim=(-0.02, 1.02))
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
    return _data_url(_capped(axes))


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


def _data_url(axes: "Axes") -> str:
    image = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
