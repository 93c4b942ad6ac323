"""``textdwv status``: what ``sort`` has done lately, as a digest or as rows."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from textdwv.cli import model_options as options
from textdwv.cli import sort
from textdwv.cli import source_options as source
from textdwv.cli.application import value
from textdwv.cli.output import Format, Formatter
from textdwv.cli.remembered import NoMailbox
from textdwv.cli.terminal import fit, printable, report
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.reasons import has_warning
from textdwv.sources.mail.address import is_address
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.delivery.sort.journal import Entry, Journal
    from textdwv.delivery.sort.mailbox import Mailbox
    from textdwv.model.storage.store import Store

FIELDS = "action", "date", "sender", "subject", "reasons", "label", "confidence", "source", "folder"
LISTED = 20  # Messages under each heading of the digest.
SEARCHED = 500  # Of a folder's newest messages, for those that have a new key.
LATE_SECONDS = 3600  # A watch runs every five minutes, unless it cannot reach the mailbox.
_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def command(
    mailbox: sort.Mailbox = None,
    since: str = value("TIME", "A period such as 12h, 7d or 4w, or a date.", "7d"),
    format: Annotated[
        Literal["text", "table", "jsonl", "csv"],
        typer.Option("--format", help="A digest as text, or a row for each event."),
    ] = "text",
    model: options.Model = None,
    password_command: source.PasswordCommand = None,
    token_command: source.TokenCommand = None,
    certificate: source.Certificate = None,
) -> None:
    """Say whether sorting is running, and what it has done.

    \b
    Examples:
      textdwv status
      textdwv status --since 1d | mail -s 'Junked today' ann
      textdwv status --since 4w --format csv
    """
    from textdwv.delivery.sort.filer import mailbox_name, open_mailbox
    from textdwv.delivery.sort.journal import Journal
    from textdwv.model.storage.database import exists
    from textdwv.model.storage.store import open_store

    if not mailbox:
        raise NoMailbox(sort.NO_MAILBOX)
    start, store, name = _start(since), open_store(model), mailbox_name(mailbox)
    journal, has_model = Journal(name, writable=False), exists(store.database.path or "")
    if not (is_address(name) or os.path.isdir(name)):
        raise InputError(f"There is no Maildir at '{mailbox}'. Give one, or imaps://user@host.")
    found = journal.history(start)
    if has_model:
        found = sorted(found + _other_lessons(found, store, start), key=lambda entry: entry.time)
    lists = _lists(found) if format == "text" else {}
    shown = [e for some in lists.values() for e in some[:LISTED]] if lists else found
    for entry in shown if has_model else ():  # The model can name mail that has been deleted.
        if example := not entry.record and entry.event.id and store.example(entry.event.id):
            document = example.document()
            entry.sender, entry.subject = document.sender, document.subject
    summary = [*_state(name, journal), *_counts(found, start)]
    if any(entry.record for entry in shown):
        login = ReadOptions(
            password_command=password_command, token_command=token_command, certificate=certificate
        )
        try:
            with closing(open_mailbox(name, login)) as opened:
                _add_names(shown, opened)
        except InputError as error:
            summary.append(f"Cannot read the senders and subjects: {error}")
    if format == "text":
        print(*map(printable, summary), *_digest(lists), sep="\n")
    else:
        rows = (_row(entry, "%Y-%m-%d" + "T%H:%M:%S" * (format != "table")) for entry in found)
        labels = list({entry.event.label or "" for entry in found})
        Formatter(Format(format), FIELDS, ["action", "label", *FIELDS[1:5]], labels).print(rows)
        report(summary)


def _other_lessons(found: Sequence["Entry"], store: "Store", start: float) -> list["Entry"]:
    """Return the lessons that the journal lacks, since another command gave them."""
    from textdwv.delivery.sort.journal import Entry, Event

    known = {(e.event.id, e.event.label) for e in found if e.event.action == "learned"}
    acted_on, lessons = {entry.event.id: entry.event for entry in found}, []
    for id, label, taught, added in store.listing():
        if taught and added >= start * 1e6 and (id, label) not in known:
            event = acted_on.get(id) or Event("", None, "", "", id, id, None, None, None)
            lessons.append(Entry(added // 10**6, event._replace(action="learned", label=label)))
    return lessons


def _add_names(found: Sequence["Entry"], mailbox: "Mailbox") -> None:
    """A sync or the server may have renamed a message since the last run."""
    from textdwv.delivery.sort.journal import by_folder
    from textdwv.sources.mail.filed import header_hash
    from textdwv.text.parse import parse

    folders, documents = {folder.name for folder in mailbox.folders()}, {}
    for folder, group in by_folder(entry.record for entry in found if entry.record).items():
        if folder not in folders:
            continue
        for key, raw in mailbox.headers(folder, list(group)):
            documents[folder, key] = parse(raw)
        if lost := {r.header: key for key, r in group.items() if (folder, key) not in documents}:
            for _, raw in mailbox.headers(folder, list(mailbox.listing(folder))[-SEARCHED:]):
                if old_key := lost.get(header_hash(cast(bytes, raw.data))):
                    documents[folder, old_key] = parse(raw)
    for entry in found:
        if entry.record and (named := documents.get((entry.record.folder, entry.record.key or ""))):
            entry.sender, entry.subject = named.sender, named.subject


def _row(entry: "Entry", date_format: str) -> dict[str, object]:
    event = entry.event
    return event._asdict() | {
        "date": time.strftime(date_format, time.localtime(entry.time)),
        "sender": entry.sender,
        "subject": entry.subject,
        "confidence": event.confidence if event.action in ("junked", "filed", "unsure") else None,
        "reasons": (event.action != "learned" and event.reasons) or [],
    }


def _start(since: str) -> float:
    from datetime import datetime

    if period := re.fullmatch(r"(\d{1,9}) ?([mhdw])", since):
        return max(time.time() - int(period[1]) * _UNITS[period[2]], 0)
    try:
        return datetime.fromisoformat(since).timestamp()
    except ValueError:
        raise InputError("--since takes a period such as 7d, or a date as 2027-01-31.") from None


def _state(name: str, journal: "Journal") -> Iterator[str]:
    ran_at, is_running = journal.facts.get("ran_at"), journal.is_claimed()
    last = f"It last ran on {_when(ran_at)}." if ran_at else "No finished run is on record."
    yield f"Sorting of {name} is {'running' if is_running else 'not running'}. {last}"
    if time.time() - (ran_at or 0) > LATE_SECONDS and (ran_at or not is_running):
        yield "Its log may say why." if is_running else "To start: textdwv sort --apply --watch"
    yield from journal.facts.get("faults", ())


def _counts(found: Sequence["Entry"], start: float) -> Iterator[str]:
    def line(title: str, details: Iterable[str]) -> str:
        counts = Counter(details)
        parts = ", ".join(f"{count:,} {detail}" for detail, count in counts.most_common())
        return f"{title}: {counts.total():,}" + f" ({parts})" * bool(parts)

    def of(action: str) -> list["Entry"]:
        return [entry for entry in found if entry.event.action == action]

    yield from ["", f"Since {_when(start)}"]
    yield line("Junked", map(_why, of("junked")))
    yield line("Filed", (f"in {entry.event.folder}" for entry in of("filed")))
    yield line("Unsure", map(_why, of("unsure")))
    yield line("Returned to the inbox", (f"from {entry.event.source}" for entry in of("returned")))
    if of("moved"):
        yield line("Moved in review", (f"to {entry.event.folder}" for entry in of("moved")))
    yield line("Learned", (f"as {entry.event.label}" for entry in of("learned")))
    yield line("Overruled by you", (f"from {old} to {new}" for old, new in _overruled(found)))


def _overruled(found: Sequence["Entry"]) -> list[tuple[str, str]]:
    """Return the verdict and the user's label for each message on which the two differ."""
    latest = {}
    for event in (entry.event for entry in found):
        if event.action == "learned":
            latest[event.fingerprint] = event.last_verdict, event.label
        elif event.action == "returned":
            latest.setdefault(event.fingerprint, (event.last_verdict, HAM))
    return [(a, b) for a, b in latest.values() if a and b and a not in (UNSURE, b)]


def _lists(found: Sequence["Entry"]) -> dict[str, list["Entry"]]:
    def is_warned(entry: "Entry") -> bool:
        return has_warning(entry.event.reasons)

    junked = [entry for entry in found if entry.is_open and entry.event.label == SPAM]
    junked.sort(key=lambda entry: (is_warned(entry), entry.event.confidence))
    unsure = [e for e in reversed(found) if e.event.action == "unsure" and e.is_open]
    return {
        "Junked, the likeliest to be wanted first": junked,
        "Unsure, with a warning": [entry for entry in unsure if is_warned(entry)],
        "Unsure": [entry for entry in unsure if not is_warned(entry)],
    }


def _digest(lists: dict[str, list["Entry"]]) -> Iterator[str]:
    for title, some in lists.items():
        yield from ["", title] if some else ()
        for entry in some[:LISTED]:
            day = time.strftime("%b %d", time.localtime(entry.time))
            sender, subject = fit(printable(entry.sender), 30), fit(printable(entry.subject), 40)
            yield f"  {day}  {sender}  {subject}  {', '.join(entry.event.reasons or ())}".rstrip()
        if len(some) > LISTED:
            yield f"  And {len(some) - LISTED:,} more. --format table lists them all."
    if any(lists.values()):
        yield "\nMove a message to correct it, or run: textdwv explain 'words of its subject'"


def _why(entry: "Entry") -> str:
    return " and ".join(entry.event.reasons or ()) or "by score"


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d at %H:%M", time.localtime(seconds))
