"""``textdwv learn``: teach or relabel documents."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import remembered
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, Spellings, is_tags, key, of_tags, tags_of
from textdwv.sources.options import ReadOptions

ALIKE = 0.75  # The share of letters in common that marks a typing slip, as in "spma".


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
    from textdwv.model.storage.store import open_store
    from textdwv.reading import read_lessons, teachable

    store = open_store(model)
    stored = store.labels()
    if any(map(is_tags, stored)):
        label = of_tags(filter(str.strip, label.split(",")))
    label, known = Spellings(stored)(label), [tag for name in stored for tag in tags_of(name)]
    new = [tag for tag in tags_of(label) if tag not in known]
    for name in [] if new_label else new:
        _check_new(name, known)
    if all(map(remembered.is_query, paths)):
        queries = paths if all("@" in path for path in paths) else [" ".join(paths)]
        found = teachable([remembered.find(query, reading) for query in queries], reading.attached)
    else:
        found = read_lessons(label, paths, reading)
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


def _check_new(label: str, known: Sequence[str]) -> None:
    if label in (HAM, SPAM):
        return
    if os.path.isfile(label) and os.path.splitext(label)[1]:
        raise InputError(f"{label} is a file. Give the label first, as in: learn spam {label}")
    from difflib import SequenceMatcher

    ours = key(label)
    for other in [*known, HAM, SPAM, "junk"]:
        theirs = key(other)
        numbered = ours.rstrip("0123456789") == theirs.rstrip("0123456789")
        alike = (
            sorted(ours) == sorted(theirs) or SequenceMatcher(None, ours, theirs).ratio() >= ALIKE
        )
        if alike and not numbered:
            raise InputError(
                f"The model has no label '{label}'. Did you mean '{other}'? "
                "To add it, give --new-label."
            )
