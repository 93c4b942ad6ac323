"""``textdwv select``: the documents that have a label, as they were."""

import sys
from collections import deque
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import progress, standard_output
from textdwv.errors import InputError
from textdwv.labels import UNSURE, Spellings
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.scoring.verdicts import Judge
    from textdwv.sources.raw import Original, Shard

LABELS_SHOWN = 20


class Unsure(StrEnum):
    KEEP = "keep"
    DROP = "drop"


@with_options(reading=source.reading)
def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    keep: Annotated[list[str], typer.Option(metavar="LABEL", help="A label or tag. Repeatable.")],
    unsure: Annotated[Unsure, typer.Option(help="What to do with the unsure ones.")] = Unsure.KEEP,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or a directory ending in /."),
    ] = None,
    model: options.Model = None,
    combiner: options.Combiner = None,
    threshold: options.Threshold = None,
    *,
    reading: ReadOptions,
    jobs: options.Jobs = None,
    scheduler: source.Scheduler = None,
) -> None:
    """Write the documents that have a label, unchanged and in their own format.

    \b
    Examples:
      textdwv select inbox.mbox --keep ham > clean.mbox
      textdwv select pages.parquet --keep good --unsure drop --model quality.dwv -o good.parquet
      textdwv select papers/ --keep biology --model topics.dwv -o biology/
    """
    from textdwv.model.classifier import Classifier
    from textdwv.parallel import ordered_map
    from textdwv.sources.discover import shards
    from textdwv.sources.selection import Selection
    from textdwv.sources.tally import Tally

    tally, originals = Tally(), deque["Original"]()
    work = shards(paths, reading, tally, originals=originals)
    judge = Classifier(options.own_or_starter(model)).judge(combiner, threshold)
    wanted = {_known(label, judge.scorer.classes) for label in keep}
    choose = partial(_choose, judge, wanted | {UNSURE} if unsure is Unsure.KEEP else wanted)
    kept = doubted = total = 0
    with (
        Selection(paths, output, tally.archives.shown, standard_output()) as selection,
        progress(wanted=bool(output) or not sys.stdout.isatty()) as advance,
    ):
        jobs = source.jobs_for(paths, reading, jobs)
        for choices, doubts in ordered_map(choose, work, jobs, scheduler):
            selection.add((originals.popleft(), choice) for choice in choices)
            kept, doubted, total = kept + sum(choices), doubted + doubts, total + len(choices)
            advance("Selecting", len(choices))
    fate = "kept" if unsure is Unsure.KEEP else "dropped"
    doubt = f"; {doubted:,} unsure were {fate}" if doubted and UNSURE not in wanted else ""
    source.conclude(tally, f"Selected {kept:,} of {total:,}{doubt}." if total else None)


def _known(label: str, classes: tuple[str, ...]) -> str:
    name = UNSURE if label.casefold() == UNSURE else Spellings(classes)(label)
    if name not in (*classes, UNSURE):
        from difflib import get_close_matches

        names = get_close_matches(name, classes, LABELS_SHOWN, cutoff=0)
        raise InputError(
            f"The model has no label {label!r}. Give --keep one of {', '.join(names)}."
        )
    return name


def _choose(judge: "Judge", wanted: set[str], shard: "Shard") -> tuple[list[bool], int]:
    """Say which documents to keep, and how many are unsure."""
    from textdwv.text.parse import parse_all

    choices, doubts = [], 0
    for result in judge(parse_all(shard.read())):
        choices.append(not wanted.isdisjoint(result.labels or [result.verdict]))
        doubts += result.verdict == UNSURE
    return choices, doubts
