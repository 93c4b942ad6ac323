"""``textdwv show``: what was read."""

import sys
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated

import typer

from textdwv.cli import source_options as source
from textdwv.cli.application import with_options
from textdwv.cli.output import Format, FormatOption, Formatter, chosen_format
from textdwv.labels import is_tags, tags_of
from textdwv.reading import labelled_shards
from textdwv.sources.discover import shards
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Raw
from textdwv.sources.tally import Tally
from textdwv.text.document import Document
from textdwv.text.parse import parse_all

MAIL_FIELDS = ("sender", "date", "subject")
FIELDS = ("source", "index", "id", "label", "labels", *MAIL_FIELDS, "text", "error")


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

    options = replace(reading, keep_columns=keep_columns)
    tally = Tally()
    format = chosen_format(format)
    absent: tuple[str, ...] = () if labels else ("label", "labels")
    formatter = None
    lists_columns = keep_columns and format is not Format.JSONL
    read = labelled_shards if labels else partial(shards, lists_columns=lists_columns)
    for shard in read(paths, options, tally):
        raws = shard.read()
        if not formatter:
            found = [raw.label for raw in raws if raw.label]
            has_tags = any(map(is_tags, found))
            is_mail = format is Format.JSONL or source.holds_mail(tally, shard)
            absent += () if is_mail else MAIL_FIELDS
            absent += () if format is Format.JSONL else ("label",) if has_tags else ("labels",)
            fields = [name for name in FIELDS if name not in absent]
            shown = [name for name in fields if name not in ("source", "id", "date", "error")]
            kept = dict.fromkeys(chain(tally.kept_columns, *(raw.columns or () for raw in raws)))
            formatter = Formatter(format, fields, shown, found, tuple(kept))
            sys.stdout.buffer.write(formatter.header())
        sys.stdout.buffer.write(formatter.rows(map(_row, parse_all(raws), raws)))
        sys.stdout.flush()
    source.conclude(tally, "" if formatter else None)


def _row(document: Document, raw: Raw) -> dict[str, object]:
    row = {name: getattr(document, name, None) for name in FIELDS} | {"kept": raw.columns}
    if document.label and is_tags(document.label):
        row |= {"label": None, "labels": tags_of(document.label)}
    return row if document.is_mail else row | dict.fromkeys(MAIL_FIELDS)
