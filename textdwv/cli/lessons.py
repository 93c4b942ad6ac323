"""``textdwv learn``, ``forget`` and ``examples``: teach, withdraw and list a model's examples."""

import os
from typing import Annotated, Literal

import typer

from textdwv.cli import model_options as options
from textdwv.cli import remembered
from textdwv.cli import source_options as source
from textdwv.cli.application import flag, value, with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.labels import Spellings, is_tags, of_tags, tags_of
from textdwv.sources.options import ReadOptions

MIN_ID_START = 8
FIELDS = ("id", "label", "taught", "sender", "date", "subject", "excerpt")


@with_options(reading=source.lesson_reading)
def learn(
    label: Annotated[
        str, typer.Argument(metavar="LABEL", help="spam, ham or any other label; for tags, A,B.")
    ],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help=remembered.QUERY_HELP)],
    model: options.Model = None,
    new_label: bool = flag("--new-label", "Add LABEL although it is like one of the model's."),
    *,
    reading: ReadOptions,
) -> None:
    """Teach documents a label. They take it, and the model learns from them at once.

    \b
    Examples:
      textdwv learn spam missed.eml
      textdwv learn ham 'your booking is confirmed'
      textdwv learn receipts ~/Maildir/.Receipts
      textdwv learn ham - < message
    """
    from textdwv.model import refit, teaching
    from textdwv.model.arguments import check_new_label
    from textdwv.model.storage.store import open_store
    from textdwv.reading import read_lessons, teachable

    store = open_store(model)
    stored = store.labels()
    if any(map(is_tags, stored)):
        label = of_tags(filter(str.strip, label.split(",")))
    label, known = Spellings(stored)(label), [tag for name in stored for tag in tags_of(name)]
    new = [tag for tag in tags_of(label) if tag not in known]
    for name in [] if new_label else new:
        if os.path.isfile(name) and os.path.splitext(name)[1]:
            raise InputError(f"{name} is a file. Give the label first, as in: learn spam {name}")
        check_new_label(name, known, "--new-label")
    if all(map(remembered.is_query, paths)):
        queries = paths if all("@" in path for path in paths) else [" ".join(paths)]
        found = teachable([remembered.find(query, reading) for query in queries], reading.attached)
    else:
        found = read_lessons(label, paths, source.as_trained(reading, store))
    documents = list(filter(teaching.teachable, found))
    if not documents:
        why = next((document.error for document in found if document.error), "Check the path.")
        raise InputError(f"Found nothing to learn in {', '.join(paths)}. {why}")
    changed = teaching.learn(store, documents, label)
    what = (", ".join(tags_of(label)) or "no tag") + (", a new label" if known and new else "")
    skipped = len(found) - len(documents)
    empty = f"; {skipped:,} empty or unreadable" if skipped else ""
    report([f"Learned {changed:,} as {what}; {len(documents) - changed:,} unchanged{empty}."])
    if changed > refit.BULK:
        from textdwv.parallel import cores

        refit.now(store, cores())
    if trouble := refit.trouble(store.facts()):
        report([trouble])
    refit.detach(store)


@with_options(reading=source.lesson_reading)
def forget(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="- is standard input.")
    ] = None,
    id: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="An id from 'examples', or its start. Repeatable."),
    ] = None,
    model: options.Model = None,
    *,
    reading: ReadOptions,
) -> None:
    """Withdraw examples, and erase their text from the model.

    \b
    Examples:
      textdwv forget taught-by-mistake.eml
      textdwv forget --id 3f9a01c27b6e
    """
    from textdwv.model import refit
    from textdwv.model.storage.store import open_store
    from textdwv.reading import read, teachable

    if not (paths or id):
        raise InputError("Give the documents to forget, or an --id from 'textdwv examples'.")
    store = open_store(model)
    stored = store.ids() if id else []
    named = [_whole_id(start, stored) for start in id or ()]
    found = list(read(*paths, **vars(source.as_trained(reading, store)))) if paths else []
    for document in found:
        if document.error and not (document.text or document.headers):
            raise InputError(f"Cannot read {document.source}: {document.error}")
    inner = teachable(found, reading.attached)
    gone = store.remove([*named, *(document.id for document in found + inner)])
    refit.detach(store)
    report([f"Forgot {gone:,}; {max(len(named) + len(inner) - gone, 0):,} not in the model."])


def _whole_id(typed: str, stored: list[str]) -> str:
    start = typed.strip().rstrip("…")
    if start in stored:
        return start
    found = [id for id in stored if id.startswith(start.lower()) and len(start) >= MIN_ID_START]
    if len(found) != 1:
        raise InputError(f"No single example has the id '{typed}'. 'textdwv examples' lists them.")
    return found[0]


def examples(
    model: options.Model = None,
    label: str | None = value("NAME", "Only this label."),
    taught: bool = flag("--taught", "Only your own lessons."),
    format: Annotated[  # Importing ``FormatOption`` would slow the start of learn.
        Literal["table", "jsonl", "csv"] | None,
        typer.Option("--format", help="Default: table in a terminal, otherwise jsonl."),
    ] = None,
) -> None:
    """List the model's examples, oldest first. "forget --id" withdraws one.

    \b
    Examples:
      textdwv examples --taught
      textdwv examples --label spam --format csv
    """
    from textdwv.cli.output import Format, Formatter, chosen_format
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
    rows = (
        {name: getattr(example, name) for name in FIELDS}
        | {"label": tags_of(example.label) if is_tags(example.label) else example.label}
        for example in map(StoredExample.of, found)
    )
    shown = ["id", "label", "taught", *last]
    Formatter(chosen_format(Format(format) if format else None), FIELDS, shown, labels).print(rows)
    report([] if found else ["Found no such examples."])
