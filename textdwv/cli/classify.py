"""``textdwv classify``: a row per document."""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.output import Format, FormatOption, Formatter, chosen_format
from textdwv.cli.terminal import progress
from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.scoring.verdicts import Judge
    from textdwv.sources.raw import Shard

FIELDS = (
    "source", "index", "id", "sender", "subject",
    "label", "labels", "verdict", "confidence", "scores", "error",
)  # fmt: skip


@with_options(reading=source.reading)
def command(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="- is standard input.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option("--text", metavar="TEXT", help="A text. Repeatable.")
    ] = None,
    model: options.Model = None,
    format: FormatOption = None,
    top: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Give only the K best scores.")
    ] = None,
    keep_columns: source.KeepColumns = False,
    combiner: options.Combiner = None,
    threshold: options.Threshold = None,
    *,
    reading: ReadOptions,
    jobs: options.Jobs = None,
    scheduler: source.Scheduler = None,
) -> None:
    """Label every document, in input order.

    \b
    Examples:
      textdwv classify mailbox.mbox
      textdwv classify ~/Maildir --threshold 0.95 --format jsonl
      textdwv classify tickets.csv --model tickets.dwv --keep-columns --format csv
      textdwv classify --text "Where is my parcel?" --model tickets.dwv --top 3
      tail -f questions.log | textdwv classify --lines --model tickets.dwv
    """
    from textdwv.model.classifier import Classifier
    from textdwv.parallel import ordered_map
    from textdwv.sources.batch import batches
    from textdwv.sources.discover import shards
    from textdwv.sources.tally import Tally, counted

    if not paths and not text and not reading.lines:
        raise InputError("Nothing to classify. Give a path, --text TEXT, or - for standard input.")
    paths, tally, format = paths or ([] if text else ["-"]), Tally(), chosen_format(format)
    reading = replace(reading, keep_columns=keep_columns, keep_text=format is not Format.TABLE)
    typed = batches((each, "--text", n, None, None, None) for n, each in enumerate(text or ()))
    work = chain(typed, shards(paths, reading, tally))
    judge = Classifier(options.own_or_starter(model)).judge(combiner, threshold)
    first = next(work, None)
    is_mail = source.holds_mail(tally, first) if format is not Format.JSONL else True
    formatter = _formatter(format, judge, is_mail, top, tuple(tally.kept_columns))
    verdicts: Counter[str] = Counter()
    if first or not tally.failures:
        sys.stdout.buffer.write(formatter.header())
        sys.stdout.flush()
    with progress(wanted=not sys.stdout.isatty()) as advance:
        classify, work = partial(_classify, judge, formatter), chain(filter(None, [first]), work)
        jobs = source.jobs_for(paths, reading, jobs)
        for rows, counts in ordered_map(classify, work, jobs, scheduler):
            sys.stdout.buffer.write(rows)
            sys.stdout.flush()
            verdicts += counts
            advance("Classifying", counts.total())
    source.conclude(tally, counted(verdicts) if verdicts else None)


def _formatter(
    format: Format, judge: "Judge", is_mail: bool, top: int | None, kept: tuple[str, ...]
) -> Formatter:
    has_tags = judge.has_tags
    absent = (() if is_mail else ("sender", "subject")) + (() if has_tags else ("labels",))
    shown = ["labels" if has_tags else "verdict"]
    if top or not has_tags:
        shown.append("scores" if top else "confidence")
    shown += ["sender", "subject"] if is_mail else ["text"]
    fields = [name for name in FIELDS if name not in absent]
    return Formatter(format, fields, shown, judge.scorer.classes, kept, top=top)


def _classify(judge: "Judge", formatter: Formatter, shard: "Shard") -> tuple[bytes, Counter[str]]:
    from textdwv.labels import of_tags
    from textdwv.text.parse import parse_all

    raws = shard.read()
    documents = parse_all(raws)
    rows = [result.as_dict() for result in judge(documents)]
    for row, document, raw in zip(rows, documents, raws, strict=True):
        row["text"], row["columns"] = document.text, raw.columns
        if not document.is_mail:
            row["sender"] = row["subject"] = None
    verdicts = (of_tags(row["labels"]) if row.get("labels") else row["verdict"] for row in rows)
    return formatter.rows(rows), Counter(verdicts)
