"""``textdwv classify``: a row per document."""

import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.application import with_options
from textdwv.cli.output import Format, FormatOption, Formatter, chosen_format
from textdwv.cli.terminal import counting
from textdwv.errors import InputError
from textdwv.labels import of_tags
from textdwv.sources.discover import Originals, paired, shards
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Shard, sharded
from textdwv.sources.tally import Tally, counted
from textdwv.text.parse import parse_all
from textdwv.writing.tables import format_of, table_writer

if TYPE_CHECKING:
    from textdwv.model.scoring.verdicts import Judge
    from textdwv.writing.output import Output

FIELDS = (
    "source", "index", "id", "sender", "subject",
    "label", "labels", "verdict", "confidence", "scores", "error", "reasons",
)  # fmt: skip
MAIL_FIELDS = ("reasons", "sender", "subject")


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
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .parquet, .xlsx, .csv or .jsonl."),
    ] = None,
    force: source.Force = False,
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
      textdwv classify tickets.csv --model tickets.dwv -o labelled.xlsx
      textdwv classify --text "Where is my parcel?" --model tickets.dwv --top 3
      tail -f questions.log | textdwv classify --lines --model tickets.dwv
    """
    from textdwv.model.classifier import Classifier
    from textdwv.parallel import ordered_map

    if not paths and not text and not reading.lines:
        raise InputError("Nothing to classify. Give a path, --text TEXT, or - for standard input.")
    paths, tally = paths or ([] if text else ["-"]), Tally()
    table_format = _table_format(output, format) if output and output != "-" else None
    waiting = deque(Originals("", [each]) for each in text or ()) if table_format else None
    if table_format:
        format = Format.JSONL if table_format in ("json", "jsonl") else Format.CSV
    format, keep_columns = chosen_format(format), keep_columns and not table_format
    store = options.own_or_starter(model)
    reading = source.as_trained(reading, store)
    reading = replace(reading, keep_columns=keep_columns, keep_text=format is not Format.TABLE)
    lists_columns = keep_columns and format is not Format.JSONL
    work = chain(
        sharded((each, "--text", n, None, None, None) for n, each in enumerate(text or ())),
        shards(paths, reading, tally, originals=waiting, lists_columns=lists_columns),
    )
    judge = Classifier(store).judge(combiner, threshold)
    first = next(work, None)
    is_mail = (format is Format.JSONL and not table_format) or source.holds_mail(tally, first)
    formatter = _formatter(format, judge, is_mail, top, tuple(tally.kept_columns))
    classify = partial(_classify, judge, formatter.records if table_format else formatter.rows)
    verdicts: Counter[str] = Counter()
    workers = source.jobs_for(paths, reading, jobs)
    results = ordered_map(classify, chain([first] if first else [], work), workers, scheduler)
    shows_progress = bool(table_format) or not sys.stdout.isatty()
    with closing(counting(results, verdicts, "Classifying", shows_progress)) as batches_of_rows:
        if table_format and waiting is not None:
            from textdwv.writing.output import Output

            with Output(output, paths, force) as target:
                _write(target, table_format, formatter, waiting, batches_of_rows)
                source.commit(target, tally, verdicts.total())
        else:
            header = formatter.header() if first or not tally.failures else b""
            for rows in chain([header], batches_of_rows):
                sys.stdout.buffer.write(rows)
                sys.stdout.flush()
    source.conclude(tally, counted(verdicts) if verdicts else None)


def _table_format(output: str, format: Format | None) -> str:
    named = format_of(output) or format
    if named in (None, Format.TABLE) or format not in (None, named) or os.path.isdir(output):
        raise InputError(
            f"Cannot tell the format of {output}. Name a file that ends in .parquet, .xlsx, .csv "
            "or .jsonl, and give no other --format."
        )
    return str(named)


def _write(
    target: "Output",
    format: str,
    formatter: Formatter,
    waiting: deque[Originals],
    results: Iterable[list[dict[str, Any]]],
) -> None:
    """Write each result with the cells of the row that it belongs to."""
    with (
        target.open(compress=True) as file,
        table_writer(file, format, formatter.columns, target.draft) as table,
    ):
        for records in chain(results, [[]]):  # The last inputs may be empty tables.
            documents: list[dict[str, Any]] = []
            for originals, own in paired(waiting, records):
                target.add_input(originals.path)
                if originals.frame:
                    table.copy(originals, range(len(own)), own, formatter.kept_name)
                else:
                    documents += own
            table.write(documents)


def _formatter(
    format: Format, judge: "Judge", is_mail: bool, top: int | None, kept: tuple[str, ...]
) -> Formatter:
    has_tags = judge.has_tags
    absent = (() if is_mail else MAIL_FIELDS) + (() if has_tags else ("labels",))
    shown = ["labels" if has_tags else "verdict"]
    if top or not has_tags:
        shown.append("scores" if top else "confidence")
    shown += MAIL_FIELDS if is_mail else ["text"]
    fields = [name for name in FIELDS if name not in absent]
    return Formatter(format, fields, shown, judge.scorer.classes, kept, top=top)


def _classify(
    judge: "Judge", formatted: Callable[[Any], Any], shard: Shard
) -> tuple[Any, Counter[str]]:
    raws = shard.read()
    documents = parse_all(raws)
    rows = [result.as_dict() for result in judge(documents)]
    for row, document, raw in zip(rows, documents, raws, strict=True):
        row["text"], row["kept"] = document.text, raw.columns
        if not document.is_mail:
            row["sender"] = row["subject"] = None
    verdicts = (of_tags(row["labels"]) if row.get("labels") else row["verdict"] for row in rows)
    return formatted(rows), Counter(verdicts)
