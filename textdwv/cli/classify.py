"""``textdwv classify``: a row per document."""

import sys
from collections import Counter
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.output import Format, FormatOption, Formatter, chosen_format
from textdwv.cli.progress import progress
from textdwv.cli.terminal import report

if TYPE_CHECKING:
    from textdwv.model.scoring.verdicts import Judge
    from textdwv.sources.raw import Shard

FIELDS = (
    "source", "index", "id", "sender", "subject",
    "label", "verdict", "confidence", "scores", "error",
)  # fmt: skip


def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    model: options.Model = None,
    format: FormatOption = None,
    combiner: options.Combiner = None,
    threshold: options.Threshold = None,
    text_column: source.TextColumn = None,
    keep_columns: source.KeepColumns = False,
    jobs: options.Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Label every document, in input order.

    \b
    Examples:
      textdwv classify mailbox.mbox
      textdwv classify ~/Maildir --threshold 0.95 --format jsonl
      textdwv classify tickets.csv --model tickets.dwv --keep-columns --format csv
    """
    from textdwv.model.classifier import Classifier
    from textdwv.parallel import cores, ordered_map
    from textdwv.sources.discover import shards
    from textdwv.sources.tally import Tally

    tally = Tally()
    reading = source.read_options(text_column=text_column, keep_columns=keep_columns)
    work = shards(paths, reading, tally)
    judge = Classifier(options.own_or_starter(model)).judge(combiner, threshold)
    format = chosen_format(format)
    shown = ["verdict", "confidence", "sender", "subject"]
    if format is Format.TABLE and (first := next(work, None)):
        work = chain([first], work)
        if isinstance(first.read()[0].data, str):
            shown[2:] = ["text"]
    formatter = Formatter(format, FIELDS, shown, judge.scorer.classes, tuple(tally.kept_columns))
    verdicts: Counter[str] = Counter()
    sys.stdout.buffer.write(formatter.header())
    sys.stdout.flush()
    with progress(wanted=not sys.stdout.isatty()) as advance:
        classify = partial(_classify, judge, formatter)
        for rows, counts in ordered_map(classify, work, jobs or cores(), scheduler):
            sys.stdout.buffer.write(rows)
            sys.stdout.flush()
            verdicts += counts
            advance("Classifying", counts.total())
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    report([*tally.lines(), summary or "Found no documents."])


def _classify(judge: "Judge", formatter: Formatter, shard: "Shard") -> tuple[bytes, Counter[str]]:
    from textdwv.text.parse import parse_all

    raws = shard.read()
    documents = parse_all(raws)
    results = judge(documents)
    rows = [result.as_dict() for result in results]
    for row, document, raw in zip(rows, documents, raws, strict=True):
        row["text"], row["columns"] = document.text, raw.columns
    return formatter.rows(rows), Counter(result.verdict for result in results)
