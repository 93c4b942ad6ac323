"""An evaluation as tables of words and figures, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from textdwv.evaluation.figures import (
    CONFIDENCE,
    FALSE_POSITIVE_RATE,
    SIGNIFICANT,
    Change,
    Compared,
    Difference,
    Figures,
)
from textdwv.labels import SPAM
from textdwv.model.settings import Settings

MAX_MATRIX = 30  # Labels. Beyond this, the commonest confusions are listed instead.
MAX_NAMED = 5  # Labels. Beyond this, the matrix numbers its columns.
CONFUSIONS_LISTED = 15
NONE = "–"
MARKS = {1: "▲ ", -1: "▼ ", 0: ""}  # By the sign of a significant difference.


class Cell(NamedTuple):
    text: str
    tone: float = 0.0  # From -1 for very bad to 1 for very good.


class Grid(NamedTuple):
    """The first column names the rows. Any text may come from the examples."""

    title: str
    header: list[str]
    rows: list[list[Cell]]


def percent(share: float | None, digits: int = 2) -> str:
    return NONE if share is None else f"{share:.{digits}%}"


def options(settings: Settings) -> str:
    """Spell settings as the options of ``train``.

    >>> options(Settings(resampler="arcx4", combiner="dudani", members=9))
    '--resampler arcx4 --combiner dudani --members 9'
    """
    usual = Settings().shown() | dict.fromkeys(["resampler", "combiner", "members"])
    words = [
        f"--{name.replace('_', '-')}" + f" {value}" * (value is not True)
        for name, value in settings.shown().items()
        if value != usual[name] and name not in ("columns", "labelling")
    ]
    return " ".join(words)


def headlines(figures: Figures) -> Iterator[tuple[str, str, str]]:
    """Yield the name of each main figure, its value, and a remark."""
    if tags := figures.tags:
        parts = f"precision {percent(tags.micro_precision)}, recall {percent(tags.micro_recall)}"
        yield "Micro-F1", percent(tags.micro_f1), parts
        yield "Macro-F1", percent(tags.macro_f1), "the mean over tags"
    low, high = map(percent, figures.interval)
    interval = f"{CONFIDENCE:.0%} interval {low} to {high}"
    yield "All tags right" if tags else "Accuracy", percent(figures.accuracy), interval
    yield "Mistakes", f"{figures.errors:,}", f"of {figures.examples:,}"
    covered = f"which covers {figures.errors - figures.wrong_verdicts:,} of the mistakes"
    yield "Unsure", percent(figures.unsure), covered
    given = f"of those given, to {percent(1 - figures.unsure)} of the examples"
    yield "Verdicts right", percent(figures.verdict_precision), given
    if spam := figures.spam:
        others = figures.examples - figures.labels[SPAM].examples
        acted_on = f"of {others:,}; {spam.false_spam_verdicts:,} with the verdict spam"
        yield "False positives", f"{spam.false_positives:,}", acted_on
        yield "1−AUC", percent(spam.one_minus_auc, 4), "lower is better"
        remark = f"at {FALSE_POSITIVE_RATE:.1%} false positives"
        if others * FALSE_POSITIVE_RATE < 1:
            remark += f" (rough: under {1 / FALSE_POSITIVE_RATE:,.0f} are not spam)"
        yield "Spam missed", percent(spam.spam_missed_at_fpr_0_001), remark


def label_grids(figures: Figures, max_labels: int = MAX_MATRIX) -> list[Grid]:
    rows = [
        [Cell(name), Cell(f"{label.examples:,}"), *(Cell(percent(x)) for x in label[1:])]
        for name, label in figures.labels.items()
    ]
    by_label = Grid("By label", ["Label", "Examples", "Precision", "Recall", "F1"], rows)
    return [by_label] if figures.tags else [by_label, _confusion_grid(figures, max_labels)]


def _confusion_grid(figures: Figures, max_labels: int) -> Grid:
    names, counts = list(figures.labels), figures.confusion
    if len(names) > max_labels:
        wrong = counts * (1 - np.eye(len(names), dtype=int))
        worst = (-wrong).argsort(axis=None, kind="stable")[:CONFUSIONS_LISTED]
        rows = [
            [Cell(f"{names[true]} → {names[given]}"), Cell(f"{wrong[true, given]:,}")]
            for true, given in zip(*np.unravel_index(worst, wrong.shape), strict=True)
            if wrong[true, given]
        ]
        return Grid("Commonest confusions", ["True label → given label", "Examples"], rows)
    header = names
    if len(names) > MAX_NAMED:
        header = [str(n + 1) for n in range(len(names))]
        names = [f"{number} {name}" for number, name in zip(header, names, strict=True)]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    tones = np.where(np.eye(len(names), dtype=bool), shares, -np.sqrt(shares))
    rows = [
        [Cell(name), *(Cell(f"{n:,}" if n else "·", tone) for n, tone in zip(*row, strict=True))]
        for name, *row in zip(names, counts.tolist(), tones.tolist(), strict=True)
    ]
    return Grid("Confusion matrix", ["True ↓ given →", *header], rows)


def change_grids(figures: Figures, change: Change, max_flips: int) -> list[Grid]:
    """Return the change overall, that of each label which has one, and the first flips."""

    def row(name: str, old: str, new: str, found: Difference) -> list[Cell]:
        lead = np.sign(found.better - found.worse) * found.significant
        mark = Cell(MARKS[lead] + _p(found.p_value), lead * 0.75)
        return [*map(Cell, (name, old, new, f"{found.better:,}", f"{found.worse:,}")), mark]

    old, header = change.old, ["Old", "New", "Better", "Worse", "Significance"]
    right = f"{old.right_verdicts:,}", f"{figures.right_verdicts:,}"
    wrong = f"{old.wrong_verdicts:,}", f"{figures.wrong_verdicts:,}"
    overall = [
        row("Accuracy", percent(old.accuracy), percent(figures.accuracy), change.overall),
        row("Right verdicts", *right, change.right_verdicts),
        row("Wrong verdicts", *wrong, change.wrong_verdicts),
    ]
    if old.tags and figures.tags:
        f1s = percent(old.tags.micro_f1), percent(figures.tags.micro_f1)
        overall[0] = row("Micro-F1", *f1s, change.overall)
    by_label = [
        row(name, percent(old.labels[name].f1), percent(figures.labels[name].f1), found)
        for name, found in sorted(change.labels.items(), key=lambda x: x[1].better - x[1].worse)
        if found.better or found.worse
    ]
    tones = {"worse": -0.5, "better": 0.5, "neither": 0}
    flips = [
        [Cell(x.title or x.excerpt or x.place), Cell(x.label), Cell(was), Cell(now, tones[kind])]
        for kind, x, was, now in change.flips[:max_flips]
    ]
    shown = f"Flipped, the worse first: {len(flips):,} of {len(change.flips):,}"
    grids = [
        Grid("Change from the old model", ["Figure", *header], overall),
        Grid("Change in F1 by label", ["Label", *header], by_label),
        Grid(shown, ["Example", "Its label", "Old", "New"], flips),
    ]
    return [grid for grid in grids if grid.rows]


def change_conclusion(change: Change) -> str:
    if losses := change.losses():
        return f"Significantly worse than the old model: {', '.join(losses)}."
    if change.overall.significant:
        return "Significantly better than the old model."
    return "Not significantly better or worse than the old model."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def comparison_grids(comparison: list[Compared]) -> list[Grid]:
    """Return a table of combiners and sizes for each resampler."""
    chosen, _, *variants = comparison
    cells = {(c.settings.resampler, c.settings.combiner, c.settings.members): c for c in variants}
    resamplers = dict.fromkeys(resampler for resampler, _, _ in cells)
    combiners = dict.fromkeys(combiner for _, combiner, _ in cells)
    sizes = sorted({size for _, _, size in cells})
    cells[chosen.settings.resampler, chosen.settings.combiner, chosen.settings.members] = chosen
    widest = max(abs(one.gain) for one in comparison) or 1.0

    def cell(one: Compared | None) -> Cell:
        if one is None:
            return Cell(NONE)
        mark = MARKS[np.sign(one.gain) * one.significant]
        return Cell(f"{mark}{100 * one.accuracy:.2f}", one.gain / widest)

    def grid(resampler: str) -> Grid:
        header = ["Combiner ↓ members →", *map(str, sizes)]
        rows = [[Cell(x), *(cell(cells.get((resampler, x, n))) for n in sizes)] for x in combiners]
        return Grid(f"Accuracy % with {resampler}", header, rows)

    return list(map(grid, resamplers))


def conclusions(comparison: list[Compared]) -> list[str]:
    chosen, plain, *_ = comparison
    best = max(comparison, key=lambda one: one.accuracy)

    def standing(one: Compared) -> str:
        if one.p_value is None:
            return percent(one.accuracy)
        p = _p(one.p_value)
        clear = "significant" if one.significant else "not significant"
        return f"{percent(one.accuracy)}, {100 * one.gain:+.2f} points on 1-NN ({clear}, {p})"

    lines = [f"Plain 1-NN: {standing(plain)}.", f"Your settings: {standing(chosen)}."]
    if best is chosen:
        lines.append("No other configuration does better.")
    else:
        lines.append(
            f"Best: {standing(best)}, with {options(best.settings)}. "
            f"As the best of {len(comparison)} on these examples, that figure is optimistic."
        )
    lines.append(
        f"▲ and ▼ mark a difference from plain 1-NN at p < {SIGNIFICANT} by McNemar's exact test, "
        f"with Holm's correction for {len(comparison) - 1} comparisons."
    )
    return lines
