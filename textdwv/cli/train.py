"""``textdwv train``: add labelled examples and fit."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.application import flag, with_options
from textdwv.cli.terminal import progress, report
from textdwv.errors import InputError
from textdwv.labels import SENT, tags_of
from textdwv.sources.options import BUDGET_MEGABYTES, Budget, ReadOptions
from textdwv.sources.raw import Shard
from textdwv.sources.tally import Tally, counted

if TYPE_CHECKING:
    from textdwv.model.training import Merger

CONFLICTS_SHOWN = 10

MaxDownload = Annotated[
    int, typer.Option(metavar="MB", min=1, help="Of IMAP mail. The oldest is left out.")
]


@with_options(choices=options.settings, reading=source.labelled_reading)
def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE...]", help="LABEL=PATH, a mail account, folder or table."),
    ] = None,
    model: options.Model = None,
    replace: bool = flag("--replace", "Discard the model's examples and settings first."),
    *,
    choices: dict[str, Any],
    reading: ReadOptions,
    max_download: MaxDownload = BUDGET_MEGABYTES,
    jobs: options.Jobs = None,
) -> None:
    """Add labelled examples, once each, and fit. With no source, refit.

    \b
    Examples:
      textdwv train ~/Maildir
      textdwv train ham=inbox.mbox spam=junk.mbox
      textdwv train tickets.csv --model tickets.dwv
      textdwv train --precision 0.95 --model tickets.dwv
    """
    from textdwv.delivery.sort.learning import before_training
    from textdwv.model.storage.store import open_store
    from textdwv.model.summary import expectation
    from textdwv.model.training import train
    from textdwv.parallel import cores
    from textdwv.reading import labelled_shards

    if replace and not sources:
        raise InputError("--replace would leave the model empty. Give the sources to train on.")
    tally, store = Tally(), open_store(model)
    budget, work = Budget(max_download), None
    if sources:
        if not replace and store.labels():
            reading = source.as_trained(reading, store)
        before_training(sources, reading, store)
        training = dataclasses.replace(reading, budget=budget)
        work = _unless_all_skipped(labelled_shards(sources, training, tally, sent=True), tally)
    with progress() as advance:
        merger = train(
            store,
            work,
            choices,
            replace=replace,
            columns=tally.columns,
            labelling=tally.labelling,
            jobs=jobs or cores(),
            progress=advance,
        )
    report([*tally.lines(), *budget.notes(), *_conflicts(merger)])
    if sources:
        report([_additions(merger)])
    if merger.encoder:
        report(filter(None, [merger.encoder.usage()]))
    counts = counted(Counter(merger.examples)) or "no examples"
    report(filter(None, [f"Fitted {store.database.path} on {counts}.", expectation(store.facts())]))


def _unless_all_skipped(shards: Iterable[Shard], tally: Tally) -> Iterator[Shard]:
    yield from shards
    places = tally.places.values()
    skipped = sum((place.skipped for place in places), Counter[str]())
    if skipped and not any(place.labels.keys() - {SENT} for place in places):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())
        raise InputError(f"Found no labelled examples: skipped {reasons}. Give another source.")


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
        if dropped in merger.disputed.get(kept.id, ()) and not kept.taught:
            why = f", and learned it as {theirs} too"
        lines.append(
            f'Conflict: "{(document.subject or document.text)[:60]}" is under two labels, '
            f"{ours} and {theirs}. Kept {ours}{why}."
        )
    if (more := len(merger.conflicts) - CONFLICTS_SHOWN) > 0:
        lines.append(f"{more:,} more documents are under two labels.")
    return lines
