"""``textdwv evaluate``: measure how well textdwv does on labelled examples."""

import os
import sys
from io import StringIO
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import model_options as options
from textdwv.cli import output, terminal
from textdwv.cli import source_options as source
from textdwv.cli.application import with_options
from textdwv.cli.terminal import progress
from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.evaluation import Evaluation

FAILED = 3  # The exit status of a model that fails. Errors have 1 and 2.
MAX_FLIPS = 20
MATRIX_MARGIN, MATRIX_COLUMN = 24, 5  # About how wide a confusion matrix's names and counts are.


@with_options(choices=options.settings, reading=source.labelled_reading)
def command(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="What train takes, or a table of numbers."),
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="PATH", help="Test this saved model, and fit nothing."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="OLD", help="Show what changed from this older model.")
    ] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="End with status 3 if significantly worse than OLD."),
    ] = False,
    fail_under: Annotated[
        float | None,
        typer.Option(
            metavar="P", min=0, max=1, help="End with status 3 below this accuracy or micro-F1."
        ),
    ] = None,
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
        bool,
        typer.Option(
            "--online", rich_help_panel="Research", help="Classify, then learn, in delivery order."
        ),
    ] = False,
    compare: Annotated[
        bool,
        typer.Option(
            "--compare",
            rich_help_panel="Research",
            help="Also try the other resamplers, combiners and sizes.",
        ),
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
    """Measure accuracy on labelled examples. No model is changed.

    \b
    Examples:
      textdwv evaluate ~/Maildir --report report.html
      textdwv evaluate train.csv --test test.csv
      textdwv evaluate test.csv --model new.dwv --against old.dwv --fail-if-worse
      textdwv evaluate iris.csv --compare
    """
    from textdwv.evaluation import evaluate
    from textdwv.evaluation.results import destination
    from textdwv.parallel import cores
    from textdwv.sources.tally import Tally

    if fail_if_worse and against is None:
        raise InputError("--fail-if-worse needs an older model. Name it with --against.")
    if report is not None:
        given = [*sources, *(test or ())]
        paths = [name if os.path.exists(name) else name.partition("=")[2] for name in given]
        destination(report, filter(None, paths)).close()
    tally = Tally()
    with progress() as advance:
        evaluation = evaluate(
            sources, model=model, against=against, test=test or None, folds=folds,
            by_time=by_time, online=online, compare=compare, threshold=threshold,
            jobs=jobs or cores(), tally=tally, progress=advance, **choices, **vars(reading),
        )  # fmt: skip
    terminal.report([*tally.lines(), *evaluation.notes])
    if (format := output.chosen_format(format)) is output.Format.TABLE:
        _show(evaluation)
    else:
        rows = evaluation.rows()
        output.Formatter(format, list(rows[0]), ()).print(rows)
    if report:
        with progress() as advance:
            advance("Writing the report", 0)
            evaluation.write_report(report)
        terminal.report([f"Wrote {report}. It quotes your examples, so share it with care."])
    failures = evaluation.change.losses() if fail_if_worse and evaluation.change else []
    tags = evaluation.figures.tags
    score = (tags.micro_f1 or 0) if tags else evaluation.accuracy
    if fail_under and score < fail_under:
        failures.append(f"{'micro-F1' if tags else 'accuracy'} {score:.4f}, under {fail_under}")
    if failures:
        terminal.report([f"textdwv: The model fails, with {', '.join(failures)}."])
        raise typer.Exit(FAILED)


def _show(evaluation: "Evaluation") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from textdwv.evaluation import summary

    figures, width = evaluation.figures, terminal.terminal_width()
    grids = summary.label_grids(figures, (width - MATRIX_MARGIN) // MATRIX_COLUMN)
    conclusions = []
    if evaluation.comparison:
        grids += summary.comparison_grids(evaluation.comparison)
        conclusions = summary.conclusions(evaluation.comparison)
    if change := evaluation.change:
        grids += summary.change_grids(figures, change, MAX_FLIPS)
        conclusions = [summary.change_conclusion(change)]

    page = StringIO()
    show = Console(file=page, width=width, markup=False, emoji=False).print
    settings = f"Settings: {summary.options(evaluation.settings)}"
    for line in f"{evaluation.plan.summary}.", settings, "":
        show(terminal.printable(line), soft_wrap=True)
    for name, value, remark in summary.headlines(figures):
        show(f"{name:<16}{value:>8}  {remark}")
    for grid in grids:
        table = Table(box=None, pad_edge=False)
        for n, name in enumerate(grid.header):
            table.add_column(terminal.printable(name), justify="right" if n else "left")
        for row in grid.rows:
            table.add_row(*(Text(terminal.printable(cell.text), no_wrap=True) for cell in row))
        show(f"\n{grid.title}", table)
    if conclusions:
        show("", *map(terminal.printable, conclusions), sep="\n")
    sys.stdout.buffer.write(page.getvalue().encode())
    sys.stdout.flush()
