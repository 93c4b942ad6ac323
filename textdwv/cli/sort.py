"""``textdwv sort``: file a Maildir's or IMAP account's inbox."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.output import FormatOption, Formatter, chosen_format
from textdwv.cli.progress import progress
from textdwv.cli.terminal import report
from textdwv.errors import InputError, ModelError

if TYPE_CHECKING:
    from textdwv.delivery.sort.sorting import Outcome, Sorter

MAX_PAUSE_SECONDS = 300


def command(
    mailbox: Annotated[
        str, typer.Argument(metavar="MAILBOX", help="A Maildir, or imaps://user@host.")
    ],
    apply: Annotated[bool, typer.Option("--apply", help="Carry out the plan.")] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Reverse the last run that moved mail.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="With --apply: go on sorting as mail arrives.")
    ] = False,
    rescan: Annotated[
        bool, typer.Option("--rescan", help="Judge the whole inbox again, not only recent mail.")
    ] = False,
    model: options.Model = None,
    threshold: options.Threshold = None,
    junk_folder: source.JunkFolder = None,
    rename: source.Rename = None,
    exclude: source.Exclude = None,
    password_command: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="Prints the password. Default: $TEXTDWV_IMAP_PASSWORD."
        ),
    ] = None,
    format: FormatOption = None,
) -> None:
    """Move spam to the junk folder, and other labels' mail to their folders.

    Ham and unsure mail stay. Mail that you have moved is learned from, and never moved again.
    Without --apply, this only prints the plan.

    \b
    Examples:
      textdwv sort ~/Maildir
      textdwv sort ~/Maildir --apply
      textdwv sort ~/Maildir --undo
      textdwv sort imaps://ann@mail.example.org --apply --watch
    """
    from textdwv.delivery.sort.mailbox import open_mailbox
    from textdwv.delivery.sort.sorting import Action, Sorter
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.location import open_store

    if watch and (undo or not apply):
        raise InputError("--watch files mail as it arrives. Give it with --apply, without --undo.")
    reading = source.read_options(junk_folder=junk_folder, rename=rename, exclude=exclude)
    store = open_store(model)
    classifier = Classifier(store)
    if not undo:
        classifier.judge(threshold=threshold)  # Any fault shows before a password is asked for.
    sorter = Sorter(open_mailbox(mailbox, password_command), reading, apply or undo)
    shown = ["action", "label", "folder", "sender", "subject"]
    formatter = Formatter(chosen_format(format), Action._fields, shown)
    header = [formatter.header()]

    def run(first: bool = False) -> None:
        with progress(wanted=first) as sorter.progress:
            again = rescan and first
            outcome = sorter.undo() if undo else sorter.sort(store, classifier, threshold, again)
        if outcome.actions:
            rows = formatter.rows(action._asdict() for action in outcome.actions)
            sys.stdout.buffer.write(b"".join([*header, rows]))
            sys.stdout.flush()
            header.clear()
        if undo and not outcome.actions:
            report(["There is nothing to undo."])
        elif first or outcome.actions or outcome.notes:
            report([*outcome.notes, _summary(outcome, apply or undo)])

    run(first=True)
    if watch:
        _watch(sorter, run)


def _watch(sorter: "Sorter", run: Callable[[], None]) -> None:
    from textdwv.sources.mail.imap import Unavailable

    pause = 0
    while True:
        try:
            time.sleep(pause)
            (sorter.recover if pause else sorter.wait)()
            run()
            pause = 0
        except (Unavailable, ModelError, FileNotFoundError) as error:
            pause = min(2 * pause or 1, MAX_PAUSE_SECONDS)
            report([f"{error} Trying again in {pause} s."])


def _summary(outcome: "Outcome", applied: bool) -> str:
    def listed(counts: Counter[str], joint: str) -> str:
        return ", ".join(f"{count:,} {joint}{name}" for name, count in counts.most_common())

    moves = Counter(a.folder for a in outcome.actions if a.action == "move")
    lessons = Counter(a.label or "" for a in outcome.actions if a.action == "learn")
    move, learn, leave = (
        ("Moved", "learned", "left") if applied else ("Would move", "learn", "leave")
    )
    parts = [
        f"{move} {listed(moves, 'to ') or 'nothing'}",
        *[f"{learn} {listed(lessons, 'as ')}"] * bool(lessons),
        *[f"{leave} {listed(outcome.left, '')}"] * bool(outcome.left),
    ]
    return "; ".join(parts) + ("." if applied else ". Add --apply to do it.")
