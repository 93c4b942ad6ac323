"""``textdwv review``: label what the model is least sure of, in a browser or in a table."""

import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain, islice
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
    from textdwv.review.queue import Batch
    from textdwv.review.session import Review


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
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")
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
    if not (path or suspect):
        raise remembered.NoMailbox("Give a SOURCE, or --suspect for the model's own examples.")
    model = model if path else model or remembered.load().get("model")
    opened = partial(_open, path, model, reading, limit, suspect)
    if format:
        _print(*opened(is_printed=True), format)
    else:
        _serve(opened, port)


def _open(
    path: str | None, name: str | None, reading: ReadOptions, limit: int | None, suspect: bool,
    is_printed: bool,
) -> tuple["Review", Iterable["Batch"]]:  # fmt: skip
    """Read the first batch, so that any fault shows now, and find or start a model that suits."""
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.database import READ_ONLY, exists
    from textdwv.model.storage.examples import Example, check_kind
    from textdwv.model.storage.store import open_store
    from textdwv.model.training import train
    from textdwv.review.mailbox import open_source
    from textdwv.review.session import Review
    from textdwv.review.suspects import suspects

    store = open_store(name)
    if store.database.read_only and not is_printed:
        raise ModelError(READ_ONLY)
    model_path, must_exist = store.database.path or "", not path or (is_printed and name)
    model = Classifier(store if must_exist or exists(model_path) else None, auto_refit=False)
    trained = source_options.as_trained(reading, store) if model.labels else reading
    source = open_source(path or model_path, trained, model.labels)
    source.can_read_again &= bool(path)
    rest = source.batches()
    first = next(rest) if source.can_read_again or not suspect else []
    kinds = {document.is_mail for _, document in first}
    held = [example.document.is_mail for example in model.examples()[:1]]
    if kinds == {False} and held != [False] and not (name or os.environ.get("TEXTDWV_MODEL")):
        if source.can_read_again:  # The default model is kept for mail.
            if exists(model_path := f"{os.path.splitext(source.key)[0]}.dwv"):
                report([f"Using the model {model_path}."])
                return _open(path, model_path, reading, limit, suspect, is_printed)
            model, held = Classifier(auto_refit=False), []
        elif not is_printed:
            raise InputError("These are texts, not mail. Name a model for them with --model.")
    for is_mail in held:
        check_kind(is_mail, kinds)
    with progress() as advance:
        first = suspects(model, source if path else None, advance) if suspect else first
        if not model.path and kinds == {False}:
            found = source.labelled(()) if source.table_labels else []
            model.store.add([Example.of(d, d.label or "", False) for _, d in found])
            columns, labelling = source.tally.columns, source.label_tally.labelling
            train(model.store, None, {}, columns=columns, labelling=labelling, progress=advance)
            model = Classifier(model.store, auto_refit=False)
    if not model.path and True in kinds and not suspect:
        model = Classifier(options.own_or_starter("starter"))
    batches = chain([first], () if suspect else rest)
    return Review(source, model, model_path, limit, suspect), batches


def _print(review: "Review", batches: Iterable["Batch"], format: Format) -> None:
    from textdwv.review.tables import fields, rows

    for batch in batches:
        review.add(batch)
    shown = ["label", "support", "suggested"] if review.suspects else ["suggested", "margin"]
    shown += ["sender", "subject"] if review.is_mail else ["text"]
    queued = list(islice(review.queue.in_order(), review.limit))
    Formatter(format, fields(review), shown, review.model.labels).print(rows(review, queued))
    kind = "suspects" if review.suspects else "documents"
    empty = f"; {n:,} empty or unreadable" if (n := review.source.passed_over) else ""
    summary = f"Queued {len(queued):,} of {len(review.queue.items):,} {kind}{empty}."
    report([*review.source.notes, summary])


def _serve(opened: Callable[..., tuple["Review", Iterable["Batch"]]], port: int) -> None:
    with needs_extra("web", "The review page"):
        from textdwv.delivery.serving import LOOPBACK, on_port
        from textdwv.web.guards import secret_token
        from textdwv.web.review import application
        from textdwv.web.server import Server

    token, (review, batches) = secret_token(), opened(is_printed=False)
    if review.model.path != review.decisions.path:
        report([f"Your first lesson starts a new model at {review.decisions.path}."])
    review.decisions.finish_filing()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with on_port(LOOPBACK, port) as listener, suppress(KeyboardInterrupt):
        server = Server(application(review, token), listener)
        Thread(target=review.work, args=[batches], daemon=True).start()
        print(f"{server.address}/?{urlencode({'token': token})}", flush=True)
        report(["Open that address in a browser, and keep it to yourself. Ctrl-C stops."])
        server.run()
    review.source.thread.shutdown()  # Which waits for any filing.
