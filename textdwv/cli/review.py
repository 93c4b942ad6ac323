"""``textdwv review``: label what the model is least sure of, in a browser or in a table."""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from threading import Thread
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

from textdwv.cli import model_options as options
from textdwv.cli import remembered, source_options
from textdwv.cli.application import with_options
from textdwv.cli.output import Format, Formatter
from textdwv.cli.terminal import progress, report
from textdwv.errors import InputError, ModelError, needs_extra
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.classifier import Classifier
    from textdwv.review.queue import Batch
    from textdwv.review.session import Review
    from textdwv.review.source import Source


@with_options(reading=source_options.labelled_reading)
def command(
    path: Annotated[
        str | None,
        typer.Argument(metavar="SOURCE", help="A Maildir, imaps://user@host, a table or any file."),
    ] = None,
    model: options.Model = None,
    suspect: Annotated[
        bool, typer.Option("--suspect", help="Queue the examples whose label looks wrong.")
    ] = False,
    format: Annotated[
        Format | None, typer.Option("--format", help="Print the queue, and serve no page.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after N items.")
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, help="Default: any free one.", show_default=False
        ),
    ] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Label the documents that teach the model most, on a page that only you can open.

    In a Maildir or an IMAP account, a label also files the message. Both can be undone.

    \b
    Examples:
      textdwv review                 (the mailbox that 'setup' remembers)
      textdwv review ~/Maildir
      textdwv review tickets.csv
      textdwv review tickets.csv --model tickets.dwv --limit 100 --format csv > next.csv
      textdwv review --suspect --model tickets.dwv
    """
    from textdwv.model import refit
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage import database
    from textdwv.model.storage.examples import Example, check_kind
    from textdwv.model.storage.store import open_store
    from textdwv.model.training import train
    from textdwv.review.session import Review
    from textdwv.review.suspects import suspects

    if not (path or suspect):
        raise remembered.NoMailbox("Give a SOURCE, or --suspect for the model's own examples.")
    model = model if path else model or remembered.load().get("model")
    if not format:
        with needs_extra("web", "The review page"):
            import textdwv.web.review  # noqa: F401
            from textdwv.web.guards import secret_token
        token = secret_token()
        if open_store(model).database.read_only:
            raise ModelError(database.READ_ONLY)
    if not path or (format and model):
        Classifier.load(model)  # Nothing would create it, so it must exist.

    classifier, model_path, source, batches, kinds = _open(path, model, reading, suspect)
    held = [example.document.is_mail for example in classifier.examples()[:1]]
    if kinds == {False} and held != [False] and not (model or os.environ.get("TEXTDWV_MODEL")):
        if source.can_read_again:  # The default model is kept for mail.
            beside = f"{os.path.splitext(source.key)[0]}.dwv"
            classifier, model_path, source, batches, kinds = _open(path, beside, reading, suspect)
            report([f"Using the model {beside}."] if classifier.path else [])
        elif not format:
            raise InputError("These are texts, not mail. Name a model for them with --model.")
    for example in classifier.examples()[:1]:
        check_kind(example.document.is_mail, kinds)
    with progress() as advance:
        if suspect:
            batches = [suspects(classifier, source if path else None, advance)]
        if not classifier.path and kinds == {False}:
            found = source.labelled(()) if source.table_labels else []
            classifier.store.add([Example.of(d, d.label or "", False) for _, d in found])
            train(classifier.store, None, {}, columns=source.tally.columns, progress=advance)
            classifier = Classifier(classifier.store, auto_refit=False)
    if not classifier.path and True in kinds and not suspect:
        classifier = Classifier(options.own_or_starter("starter"))
    review = Review(
        source, classifier, model_path, limit, suspect, lambda it: refit.detach(it.store)
    )
    if format:
        _print(review, batches, format)
        return
    if classifier.path != model_path:
        report([f"Your first lesson starts a new model at {model_path}."])
    _serve(review, batches, port, token)


def _open(
    path: str | None, model: str | None, reading: ReadOptions, suspect: bool
) -> tuple["Classifier", str, "Source", Iterable["Batch"], set[bool]]:
    """Read the first batch, so that any fault shows now. Also return whether that is mail."""
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.database import exists
    from textdwv.model.storage.store import open_store
    from textdwv.review.mailbox import open_source

    store = open_store(model)
    model_path = store.database.path or ""
    classifier = Classifier(store if exists(model_path) else None, auto_refit=False)
    reading = source_options.as_trained(reading, store) if classifier.labels else reading
    source = open_source(path or model_path, reading, classifier.labels)
    source.can_read_again &= bool(path)
    batches = source.batches()
    first = next(batches) if source.can_read_again or not suspect else []
    return classifier, model_path, source, chain([first], batches), {d.is_mail for _, d in first}


def _print(review: "Review", batches: Iterable["Batch"], format: Format) -> None:
    from textdwv.review.tables import fields, rows

    for batch in batches:
        review.add(batch)
    is_mail = review.is_mail
    shown = ["label", "support", "suggested"] if review.suspects else ["suggested", "margin"]
    shown += ["sender", "subject"] if is_mail else ["text"]
    formatter = Formatter(
        format, fields(review.suspects, is_mail, review.has_tags), shown, review.model.labels
    )
    sys.stdout.buffer.write(formatter.header())
    count = 0
    for row in rows(review):
        sys.stdout.buffer.write(formatter.rows([row]))
        count += 1
    sys.stdout.flush()
    kind = "suspects" if review.suspects else "documents"
    empty = f"; {n:,} empty or unreadable" if (n := review.source.passed_over) else ""
    report(
        [*review.source.notes, f"Queued {count:,} of {len(review.queue.items):,} {kind}{empty}."]
    )


def _serve(review: "Review", batches: Iterable["Batch"], port: int, token: str) -> None:
    from textdwv.delivery.serving import LOOPBACK, on_port
    from textdwv.web.review import application
    from textdwv.web.server import Server

    review.finish_filing()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with on_port(LOOPBACK, port) as listener, suppress(KeyboardInterrupt):
        server = Server(application(review, token), listener)
        Thread(target=review.work, args=[batches], daemon=True).start()
        print(f"{server.address}/?{urlencode({'token': token})}", flush=True)
        report(["Open that address in a browser, and keep it to yourself. Ctrl-C stops."])
        server.run()
    review.source.thread.shutdown()  # Which waits for any filing.
