"""``textdwv evaluate``: measure how well textdwv does on labelled examples."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import model_options as options
from textdwv.cli import output, terminal
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import progress
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.evaluation import Evaluation
    from textdwv.evaluation.summary import Grid

MAX_CELL = 32
MATRIX_MARGIN, MATRIX_COLUMN = 24, 5  # About how wide a confusion matrix's names and counts are.


@with_options(choices=options.settings, reading=source.labelled_reading)
def command(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="What train takes, or a table of numbers."),
    ],
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE", help="Test on this, not by cross-validation. Repeatable."),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="N", help="Test on one part in N at a time. Default: 5.")
    ] = None,
    by_time: Annotated[
        bool, typer.Option("--by-time", help="Test on the newest part, and train on the rest.")
    ] = False,
    online: Annotated[
        bool, typer.Option("--online", help="Classify, then learn, in delivery order.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also try the other resamplers, combiners and sizes.")
    ] = False,
    report: Annotated[
        str | None,
        typer.Option(metavar="FILE.html", help="Write a page with plots and the worst mistakes."),
    ] = None,
    format: output.FormatOption = None,
    threshold: options.Threshold = None,
    *,
    choices: dict[str, Any],
    reading: ReadOptions,
    jobs: options.Jobs = None,
) -> None:
    """Measure accuracy on labelled examples. Your model is neither read nor changed.

    \b
    Examples:
      textdwv evaluate ~/Maildir --report report.html
      textdwv evaluate ham=inbox.mbox spam=junk.mbox --online
      textdwv evaluate train.csv --test test.csv
      textdwv evaluate iris.csv --compare
    """
    from textdwv.evaluation import evaluate
    from textdwv.evaluation.report import destination
    from textdwv.parallel import cores
    from textdwv.sources.tally import Tally

    if report is not None:
        given = [*sources, *(test or ())]
        paths = [name if os.path.exists(name) else name.partition("=")[2] for name in given]
        destination(report, filter(None, paths)).close()
    tally = Tally()
    with progress() as advance:
        evaluation = evaluate(
            sources, test=test or None, folds=folds, by_time=by_time, online=online,
            compare=compare, threshold=threshold, jobs=jobs or cores(), tally=tally,
            progress=advance, **choices, **vars(reading),
        )  # fmt: skip
    terminal.report([*tally.lines(), *evaluation.notes])
    sys.stdout.buffer.write(_formatted(evaluation, output.chosen_format(format)))
    sys.stdout.buffer.flush()
    if report:
        with progress() as advance:
            advance("Writing the report", 0)
            evaluation.write_report(report)
        terminal.report([f"Wrote {report}. It quotes your examples, so share it with care."])


def _formatted(evaluation: "Evaluation", format: output.Format) -> bytes:
    if format is output.Format.TABLE:
        return "\n\n".join(map("\n".join, _paragraphs(evaluation))).encode() + b"\n"
    rows = evaluation.rows()
    formatter = output.Formatter(format, list(rows[0]), ())
    return formatter.header() + formatter.rows(rows)


def _paragraphs(evaluation: "Evaluation") -> list[list[str]]:
    from textwrap import wrap

    from textdwv.evaluation import summary

    figures, width = evaluation.figures, terminal.terminal_width()
    paragraphs = [
        [f"{evaluation.plan.summary}.", f"Settings: {summary.options(evaluation.settings)}"],
        [f"{name:<16}{value:>8}  {remark}" for name, value, remark in summary.headlines(figures)],
        *map(_lines, summary.label_grids(figures, (width - MATRIX_MARGIN) // MATRIX_COLUMN)),
    ]
    if evaluation.comparison:
        paragraphs += map(_lines, summary.comparison_grids(evaluation.comparison))
        sentences = summary.conclusions(evaluation.comparison)
        paragraphs.append(
            [x for one in sentences for x in wrap(one, width, break_on_hyphens=False)]
        )
    return paragraphs


def _lines(grid: "Grid") -> list[str]:
    from rich.cells import cell_len

    rows = [grid.header, *([cell.text for cell in row] for row in grid.rows)]
    # A blank that ends a cell stands in for a mark, and keeps the figures in line.
    rows = [[terminal.printable(text) + " " * text[-1].isspace() for text in row] for row in rows]
    limit = MAX_CELL * (1 + (len(grid.header) == 2))
    first, *rest = (min(max(map(cell_len, column)), limit) for column in zip(*rows, strict=True))
    lines = [grid.title]
    for name, *cells in rows:
        padded = [" " * (n - cell_len(cell)) + cell for cell, n in zip(cells, rest, strict=True)]
        line = "  ".join(map(terminal.fit, [name, *padded], [first, *rest]))
        lines.append(line.rstrip())
    return lines
