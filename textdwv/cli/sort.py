"""``textdwv sort``: file a Maildir's or IMAP account's inbox."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import model_options as options
from textdwv.cli import source_options as source
from textdwv.cli.application import flag, value, with_options
from textdwv.cli.output import Format, FormatOption, Formatter, chosen_format
from textdwv.cli.remembered import NoMailbox
from textdwv.cli.terminal import progress, report
from textdwv.cli.train import MaxDownload
from textdwv.errors import InputError, ModelError
from textdwv.reasons import WARNINGS
from textdwv.sources.options import BUDGET_MEGABYTES, ReadOptions

if TYPE_CHECKING:
    from textdwv.delivery.sort.sorter import Policy, Run, Sorter

MAX_PAUSE_SECONDS = 300
THROTTLED_SECONDS = 3600

_SHOWN = ["action", "label", "confidence", "folder", "date", "sender", "subject"]


Mailbox = Annotated[
    str | None,
    typer.Argument(
        metavar="[MAILBOX]", help="A Maildir, or imaps://user@host. Default: that of 'setup'."
    ),
]
NO_MAILBOX = "Give a Maildir or imaps://user@host, or have one remembered with 'textdwv setup'."


def settings(
    folder_labels: bool | None = flag(
        "--folder-labels/--no-folder-labels", "File into your own folders."
    ),
    junk_folder: source.JunkFolder = None,
    rename: source.Rename = None,
    exclude: source.Exclude = None,
    unsure_folder: str | None = value("NAME", "Move unsure mail to this folder."),
    mark_unsure: str | None = value("KEYWORD", "Give unsure mail a keyword, or a 'star'."),
    include_read: bool | None = flag("--include-read/--no-include-read", "Also junk read mail."),
    threshold: options.Threshold = None,
    model: options.Model = None,
    password_command: source.PasswordCommand = None,
    token_command: source.TokenCommand = None,
    certificate: source.Certificate = None,
    max_download: MaxDownload = BUDGET_MEGABYTES,
) -> dict[str, Any]:
    """The option group that ``setup`` remembers for ``sort``."""
    return dict(locals())


def reading_of(chosen: dict[str, Any]) -> ReadOptions:
    return source.read_options(
        **{name: chosen[name] for name in chosen.keys() & vars(ReadOptions())}
    )


def policy_of(chosen: dict[str, Any]) -> "Policy":
    from textdwv.delivery.sort.sorter import Policy

    mark = _unsure_flag(chosen["mark_unsure"])
    return Policy(chosen["threshold"], bool(chosen["include_read"]), chosen["unsure_folder"], mark)


@with_options(chosen=settings)
def command(
    mailbox: Mailbox = None,
    *,
    apply: bool = flag("--apply", "Carry out the plan."),
    watch: bool = flag("--watch", "With --apply: go on sorting as mail arrives."),
    undo: bool = flag("--undo", "Reverse the last run that moved mail."),
    rescan: bool = flag("--rescan", "Judge the whole inbox again, not only recent mail."),
    chosen: dict[str, Any],
    format: FormatOption = None,
) -> None:
    """Move unread spam to the junk folder, and other mail to yours.

    Ham and unsure mail stay. Mail that you have moved is learned from, and never moved again.
    Without --apply, this only prints the plan.

    \b
    Examples:
      textdwv sort
      textdwv sort --apply --watch
      textdwv sort --undo
      textdwv sort ~/Maildir --apply
    """
    from textdwv.delivery.sort.filer import Filer
    from textdwv.delivery.sort.learning import back_up
    from textdwv.delivery.sort.sorter import Sorter, undo_last_run
    from textdwv.model import refit
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.store import open_store

    if not mailbox:
        raise NoMailbox(NO_MAILBOX)
    if watch and (undo or not apply):
        raise InputError("--watch files mail as it arrives. Give it with --apply, without --undo.")
    show, reading, model = _Printer(format, apply or undo), reading_of(chosen), chosen["model"]
    if undo:
        filer = Filer(mailbox, reading)
        with progress() as filer.progress:
            run = undo_last_run(filer)
        with suppress(ModelError):  # Undoing needs no model.
            back_up(filer, open_store(model))
        return show(run) if run.actions or run.notes else report(["There is nothing to undo."])
    policy = policy_of(chosen)
    classifier = Classifier.load(model, auto_refit=False)
    classifier.judge(threshold=policy.threshold)  # Any fault shows before a password is asked for.
    filer = Filer(mailbox, reading, writable=apply)
    if apply:
        filer.journal.claim()
    sorter = Sorter(filer, classifier, policy, watch, chosen["max_download"])

    def sort(first: bool = False) -> None:
        with progress(wanted=first) as filer.progress:
            run = sorter.sort(rescan and first)
        if watch:
            run.notes += run.faults
        show(run, always=first and not run.faults)
        if apply and any(action.action == "learn" for action in run.actions):
            refit.detach(classifier.store)
        if run.faults and not watch:
            raise InputError(" ".join(run.faults))

    sort(first=True)
    if watch:
        _watch(sorter, sort)


def _unsure_flag(keyword: str | None) -> str | None:
    from textdwv.delivery.sort.mailbox import FLAGGED, KEYWORDS

    if keyword is None or keyword.lower() == "star":
        return keyword and FLAGGED
    if not re.fullmatch(r"\$?[\w.-]+", keyword, re.ASCII) or keyword.lower() in KEYWORDS:
        raise InputError(f"'{keyword}' cannot mark unsure mail. Give one word, such as Unsure.")
    return keyword


def _watch(sorter: "Sorter", sort: Callable[[], None]) -> None:
    from textdwv.sources.mail.address import Throttled, Unavailable

    pause = 0
    while True:
        try:
            if pause:
                time.sleep(pause)
                sorter.filer.reconnect()
            else:
                sorter.wait()
            sort()
            pause = 0
        except (Unavailable, ModelError, FileNotFoundError) as error:
            pause = min(2 * pause or 1, MAX_PAUSE_SECONDS)
            if isinstance(error, Throttled):
                pause = THROTTLED_SECONDS
            report([f"{error} Trying again in {pause} s."])


class _Printer:
    """Prints runs as one table. A watch does not repeat the notes of the run before."""

    def __init__(self, format: Format | None, applied: bool) -> None:
        from textdwv.delivery.sort.sorter import Action

        self._formatter = Formatter(chosen_format(format), Action._fields, _SHOWN)
        self._header, self._applied = self._formatter.header(), applied
        self._last_notes: list[str] = []

    def __call__(self, run: "Run", always: bool = True) -> None:
        if run.actions:
            rows = self._formatter.rows(action._asdict() for action in run.actions)
            sys.stdout.buffer.write(self._header + rows)
            sys.stdout.flush()
            self._header = b""
        notes = [note for note in run.notes if note not in self._last_notes]
        self._last_notes = run.notes
        if always or run.actions or notes:
            warnings = () if self._applied else _warnings(run)
            report([*notes, *warnings, _summary(run, self._applied)])


def _warnings(run: "Run") -> Iterator[str]:
    """A table has no room for the reasons."""
    for action in run.actions:
        if codes := ", ".join(code for code in action.reasons or () if code in WARNINGS):
            yield f"Warning ({codes}): {action.sender[:80]}: {action.subject[:80]}"


def _summary(run: "Run", applied: bool) -> str:
    def listed(counts: Counter[str], joint: str = "") -> str:
        return ", ".join(f"{count:,} {joint}{name}" for name, count in counts.most_common())

    def labels(kind: str) -> Counter[str]:
        return Counter(action.label or "" for action in run.actions if action.action == kind)

    moves = Counter(action.folder for action in run.actions if action.action == "move")
    parts = [
        ("Moved", "Would move", listed(moves, "to ") or "nothing"),
        ("marked", "mark", listed(labels("mark"))),
        ("learned", "learn", listed(labels("learn"), "as ")),
        ("left", "leave", listed(run.left)),
    ]
    summary = "; ".join(f"{did if applied else would} {what}" for did, would, what in parts if what)
    return summary + ("." if applied else ". Add --apply to do it.")
