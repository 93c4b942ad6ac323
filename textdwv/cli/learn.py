"""``textdwv learn``: teach or relabel documents."""

import os
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import remembered
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.labels import Spellings, is_tags, of_tags, tags_of
from textdwv.sources.options import ReadOptions


@with_options(reading=source.lesson_reading)
def command(
    label: Annotated[
        str, typer.Argument(metavar="LABEL", help="spam, ham or any other label; for tags, A,B.")
    ],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help=remembered.QUERY_HELP)],
    model: options.Model = None,
    new_label: Annotated[
        bool, typer.Option("--new-label", help="Add LABEL although it is like one of the model's.")
    ] = False,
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
    from textdwv.cli.refitting import refit_if_due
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
    refit_if_due(store)
