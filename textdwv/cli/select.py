"""``textdwv select``: the documents that have a label, as they were."""

import sys
from collections import Counter, deque
from contextlib import closing
from functools import partial
from itertools import chain, compress, count
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.application import value, with_options
from textdwv.cli.terminal import counting, standard_output
from textdwv.labels import UNSURE
from textdwv.sources.discover import Originals, paired, shards
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Shard
from textdwv.sources.tally import Tally
from textdwv.text.parse import parse_all
from textdwv.writing.output import Output
from textdwv.writing.selection import Selection

if TYPE_CHECKING:
    from textdwv.model.scoring.verdicts import Judge
    from textdwv.model.selection import Wanted

Outcome = tuple[bool, bool]  # Whether a document is kept, and whether --unsure decided that.


@with_options(reading=source.reading)
def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    keep: Annotated[list[str], typer.Option(metavar="LABEL", help="A label or tag. Repeatable.")],
    unsure: Annotated[
        Literal["keep", "drop"], typer.Option(help="The fate of unsure ones.")
    ] = "keep",
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or a directory ending in /."),
    ] = None,
    force: source.Force = False,
    model: options.Model = None,
    combiner: options.Combiner = None,
    threshold: float | None = value("P", "Keep what has this score for the label."),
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
    from textdwv.model.selection import Wanted
    from textdwv.parallel import ordered_map

    tally, waiting = Tally(), deque[Originals]()
    store = options.own_or_starter(model)
    work = shards(paths, source.as_trained(reading, store), tally, originals=waiting)
    judge = Classifier(store).judge(combiner, threshold)
    wanted = Wanted.of(keep, judge.scorer.classes, unsure == "keep", threshold)
    workers = source.jobs_for(paths, reading, jobs)
    results = ordered_map(partial(_choose, judge, wanted), work, workers, scheduler)
    counts: Counter[Outcome] = Counter()
    batches = counting(results, counts, "Selecting", bool(output) or not sys.stdout.isatty())
    with Output(output, paths, force, stdout=standard_output()) as target, closing(batches):
        Selection(target, paths, tally.archives.shown).write(
            (originals, list(compress(count(), some)))
            for choices in chain(batches, [list[bool]()])  # The last inputs may be empty tables.
            for originals, some in paired(waiting, choices)
        )
        source.commit(target, tally, total := counts.total())
    kept = sum(n for (is_kept, _), n in counts.items() if is_kept)
    doubted = sum(n for (_, is_unsure), n in counts.items() if is_unsure)
    fate = "kept" if unsure == "keep" else "dropped"
    mentions = doubted and UNSURE not in map(str.casefold, keep)
    doubt = f"; {doubted:,} unsure were {fate}" if mentions else ""
    source.conclude(tally, f"Selected {kept:,} of {total:,}{doubt}." if total else None)


def _choose(judge: "Judge", wanted: "Wanted", shard: Shard) -> tuple[list[bool], Counter[Outcome]]:
    results = judge(parse_all(shard.read()))
    choices = list(map(wanted.takes, results))
    doubts = (result.verdict == UNSURE and not wanted.scores(result) for result in results)
    return choices, Counter(zip(choices, doubts, strict=True))
