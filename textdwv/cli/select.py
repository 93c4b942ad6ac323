"""``textdwv select``: the documents that have a label, as they were."""

import sys
from collections import deque
from enum import StrEnum
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import progress, standard_output
from textdwv.errors import InputError
from textdwv.labels import HAM, UNSURE, Spellings
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.scoring.verdicts import Judge
    from textdwv.sources.raw import Shard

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
    force: source.Force = False,
    model: options.Model = None,
    combiner: options.Combiner = None,
    threshold: options.Threshold = None,
    *,
    reading: ReadOptions,
    jobs: options.Jobs = None,
    scheduler: source.Scheduler = None,
) -> None:
    """Write the documents that have a label, unchanged.

    A table's rows take the format that --output names, and otherwise keep their own.

    \b
    Examples:
      textdwv select inbox.mbox --keep ham > clean.mbox
      textdwv select pages.parquet --keep good --unsure drop --model quality.dwv -o good.parquet
      textdwv select papers/ --keep biology --model topics.dwv -o biology/
    """
    from textdwv.model.classifier import Classifier
    from textdwv.parallel import ordered_map
    from textdwv.sources.discover import Originals, paired, shards
    from textdwv.sources.tally import Tally
    from textdwv.writing.output import Output
    from textdwv.writing.selection import Selection

    tally, waiting = Tally(), deque[Originals]()
    work = shards(paths, reading, tally, originals=waiting)
    judge = Classifier(options.own_or_starter(model)).judge(combiner, threshold)
    wanted = {_known(label, judge.scorer.classes) for label in keep}
    choose = partial(_choose, judge, wanted, unsure is Unsure.KEEP, threshold)
    kept = doubted = total = 0
    with (
        Output(output, paths, force, stdout=standard_output()) as target,
        Selection(target, paths, tally.archives.shown) as selection,
        progress(wanted=bool(output) or not sys.stdout.isatty()) as advance,
    ):
        results = ordered_map(choose, work, source.jobs_for(paths, reading, jobs), scheduler)
        for choices, doubts in chain(results, [([], 0)]):  # The last inputs may be empty tables.
            for originals, some in paired(waiting, choices):
                selection.add(originals, [n for n, is_chosen in enumerate(some) if is_chosen])
            selection.flush()
            kept, doubted, total = kept + sum(choices), doubted + doubts, total + len(choices)
            if choices:
                advance("Selecting", len(choices))
        selection.finish()
        source.commit(target, tally, total)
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


def _choose(
    judge: "Judge", wanted: set[str], keeps_unsure: bool, threshold: float | None, shard: "Shard"
) -> tuple[list[bool], int]:
    """Say which documents to keep, and how many are unsure."""
    from textdwv.text.parse import parse_all

    choices, doubts = [], 0
    documents = parse_all(shard.read())
    for document, result in zip(documents, judge(documents), strict=True):
        is_wanted = not wanted.isdisjoint(result.labels or [result.verdict])
        if threshold and not is_wanted and not result.error:
            # More than its score decides whether a message is ham.
            labels = wanted - {HAM} if document.is_mail else wanted
            if any(result.scores.get(label, 0) >= threshold for label in labels):
                choices.append(True)
                continue
        choices.append(is_wanted or (keeps_unsure and result.verdict == UNSURE))
        doubts += result.verdict == UNSURE
    return choices, doubts
