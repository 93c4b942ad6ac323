"""The report's plots, as SVG. They hold no label or other text from the examples."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from sklearn.calibration import calibration_curve

from textdwv.arrays import Bools, Floats
from textdwv.evaluation.figures import FALSE_POSITIVE_RATE, Point, wilson

INK, GUIDE = "#1f5fa8", "#8a94a0"
INCHES = (4.2, 3.3)
BINS = 10

_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.6g}%")


def roc_plot(false_rates: Floats, true_rates: Floats) -> bytes:
    axes = _axes("False positives", "True positives")
    # A log axis has no 0, so the curve starts just left of the first false positive.
    start = min(false_rates[false_rates > 0].min(), FALSE_POSITIVE_RATE) / 2
    first = np.flatnonzero(false_rates == 0)[-1]
    axes.plot(np.maximum(false_rates[first:], start), true_rates[first:], color=INK)
    axes.axvline(FALSE_POSITIVE_RATE, color=GUIDE, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlim=(start, 1))
    axes.xaxis.set_major_formatter(_PERCENT)
    return _svg(_capped(axes))


def calibration_plot(right: Bools, confidence: Floats) -> bytes:
    axes = _axes("Confidence", "Share right")
    confidence = confidence.clip(0, 1)
    observed, claimed = calibration_curve(
        right, confidence, n_bins=BINS, pos_label=True, strategy="uniform"
    )
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence))
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle="--", linewidth=1)
    _points(axes, claimed, observed, sizes[sizes > 0].tolist())
    axes.set(xlim=(max(0, claimed.min() - 0.1), 1.02), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(_PERCENT)
    return _svg(axes)


def learning_plot(points: Sequence[Point]) -> bytes:
    axes = _axes("Training examples", "Accuracy")
    trained, tested, accuracies = zip(*points, strict=True)
    _points(axes, np.array(trained), np.array(accuracies), tested)
    axes.set(xscale="log", xlim=(min(trained) / 2, max(trained) * 2))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    return _svg(_capped(axes))


def _points(axes: Axes, xs: Floats, shares: Floats, sizes: Sequence[int]) -> None:
    lows, highs = zip(*map(wilson, shares.tolist(), sizes), strict=True)
    axes.vlines(xs, lows, highs, color=INK, alpha=0.35, linewidth=3)
    axes.plot(xs, shares, color=INK, marker="o", markersize=4)


def _capped(axes: Axes) -> Axes:
    """Show no shares below 0 or above 100%."""
    low, high = axes.get_ylim()
    low, high = max(low, 0), min(high, 1)
    axes.set_ylim(low, high + (high - low) / 50)
    return axes


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=INCHES, layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    axes.yaxis.set_major_formatter(_PERCENT)
    return axes


def _svg(axes: Axes) -> bytes:
    image = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
