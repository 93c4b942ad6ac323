"""``textdwv show``: what was read."""

import sys
from dataclasses import replace
from typing import Annotated

import typer

from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.output import FormatOption, Formatter, chosen_format
from textdwv.cli.terminal import report
from textdwv.sources.options import ReadOptions

FIELDS = ("source", "index", "id", "label", "sender", "date", "subject", "text", "error")


@with_options(reading=source.labelled_reading)
def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="- is standard input.")],
    format: FormatOption = None,
    labels: Annotated[
        bool, typer.Option("--labels", help="Read the paths as 'train' does, with their labels.")
    ] = False,
    keep_columns: source.KeepColumns = False,
    *,
    reading: ReadOptions,
) -> None:
    """Show the documents as textdwv reads them.

    \b
    Examples:
      textdwv show inbox.mbox
      textdwv show tickets.csv --format jsonl
      textdwv show --labels ~/Maildir
    """
    from textdwv.sources.discover import labelled_shards, shards
    from textdwv.sources.tally import Tally
    from textdwv.text.parse import parse_all

    options = replace(reading, keep_columns=keep_columns)
    tally = Tally()
    format = chosen_format(format)
    fields = [name for name in FIELDS if labels or name != "label"]
    formatter = None
    for shard in (labelled_shards if labels else shards)(paths, options, tally):
        raws = shard.read()
        if not formatter:
            mail = ["sender", "subject"] if isinstance(raws[0].data, bytes) else []
            shown = ["index", *["label"] * labels, *mail, "text"]
            found = [raw.label for raw in raws if raw.label]
            formatter = Formatter(format, fields, shown, found, tuple(tally.kept_columns))
            sys.stdout.buffer.write(formatter.header())
        documents = zip(parse_all(raws), (raw.columns for raw in raws), strict=True)
        rows = ({n: getattr(d, n) for n in fields} | {"columns": kept} for d, kept in documents)
        sys.stdout.buffer.write(formatter.rows(rows))
    sys.stdout.flush()
    report(tally.lines() or ([] if formatter else ["Found no documents."]))
