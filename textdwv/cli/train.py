"""``textdwv train``: add labelled examples and fit."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.groups import with_options
from textdwv.cli.terminal import progress, report
from textdwv.errors import InputError
from textdwv.labels import tags_of
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.training import Merger

CONFLICTS_SHOWN = 10


@with_options(choices=options.settings, reading=source.labelled_reading)
def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE...]", help="LABEL=PATH, a mail account, folder or table."),
    ] = None,
    model: options.Model = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the model's examples and settings first.")
    ] = False,
    *,
    choices: dict[str, Any],
    reading: ReadOptions,
    jobs: options.Jobs = None,
) -> None:
    """Add labelled examples, once each, and fit. With no source, refit.

    \b
    Examples:
      textdwv train ~/Maildir
      textdwv train ham=inbox.mbox spam=junk.mbox
      textdwv train tickets.csv --model tickets.dwv
      textdwv train --resampler adaboost --members 9
    """
    from textdwv.delivery.sort.upgrading import complete_journals
    from textdwv.model.storage.store import open_store
    from textdwv.model.summary import expectation
    from textdwv.model.training import train
    from textdwv.parallel import cores
    from textdwv.reading import labelled_shards
    from textdwv.sources.tally import Tally, counted

    if replace and not sources:
        raise InputError("--replace would leave the model empty. Give the sources to train on.")
    tally, store = Tally(), open_store(model)
    complete_journals(sources or (), reading)
    work = labelled_shards(sources, reading, tally, sent=True) if sources else None
    with progress() as advance:
        merger = train(
            store, work, choices, replace=replace, jobs=jobs or cores(), progress=advance
        )
    report([*tally.lines(), *_conflicts(merger)])
    if sources:
        report([_additions(merger)])
    counts = counted(Counter(merger.examples)) or "no examples"
    report(filter(None, [f"Fitted {store.database.path} on {counts}.", expectation(store.facts())]))


def _additions(merger: "Merger") -> str:
    relabelled = merger.changed - merger.added
    line = f"Added {merger.added:,} example{'s' * (merger.added != 1)}"
    if relabelled:
        line += f", relabelled {relabelled:,}"
    if repeated := merger.repeated - relabelled:
        line += f", and skipped {repeated:,} seen before"
    return f"{line}."


def _conflicts(merger: "Merger") -> list[str]:
    lines = []
    for kept, dropped in merger.conflicts[:CONFLICTS_SHOWN]:
        document = kept.document()
        ours, theirs = (", ".join(tags_of(name)) or "no tag" for name in (kept.label, dropped))
        why = ", as you taught" if kept.taught else ""
        lines.append(
            f'Conflict: "{(document.subject or document.text)[:60]}" is under two labels, '
            f"{ours} and {theirs}. Kept {ours}{why}."
        )
    if (more := len(merger.conflicts) - CONFLICTS_SHOWN) > 0:
        lines.append(f"{more:,} more documents are under two labels.")
    return lines
