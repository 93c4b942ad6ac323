"""``textdwv examples``: what a model has learned from."""

import sys
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli.output import FormatOption, Formatter, chosen_format
from textdwv.cli.terminal import report
from textdwv.labels import Spellings, is_tags, tags_of

FIELDS = ("id", "label", "taught", "sender", "date", "subject", "excerpt")


def command(
    model: options.Model = None,
    label: Annotated[str | None, typer.Option(metavar="NAME", help="Only this label.")] = None,
    taught: Annotated[bool, typer.Option("--taught", help="Only your own lessons.")] = False,
    format: FormatOption = None,
) -> None:
    """List the model's examples, oldest first. "forget --id" withdraws one.

    \b
    Examples:
      textdwv examples --taught
      textdwv examples --label spam --format csv
    """
    from textdwv.model.storage.store import open_store
    from textdwv.model.teaching import StoredExample

    store = open_store(model)
    wanted = label and Spellings(store.labels())(label)
    found = [
        example
        for example in store.contents()[2]
        if (example.taught or not taught) and (not wanted or wanted in tags_of(example.label))
    ]
    last = ["sender", "subject"] if found and found[0].is_mail else ["excerpt"]
    labels = list({", ".join(tags_of(example.label)) for example in found})
    formatter = Formatter(chosen_format(format), FIELDS, ["id", "label", "taught", *last], labels)
    sys.stdout.buffer.write(formatter.header())
    for example in map(StoredExample.of, found):
        row = {name: getattr(example, name) for name in FIELDS}
        row["label"] = tags_of(example.label) if is_tags(example.label) else example.label
        sys.stdout.buffer.write(formatter.rows([row]))
    sys.stdout.flush()
    report([] if found else ["Found no such examples."])
