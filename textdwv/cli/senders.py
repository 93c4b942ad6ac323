"""``textdwv senders``: the user's own rules."""

import os
from typing import Annotated, Literal

import typer

from textdwv.cli import model_options as options
from textdwv.cli import remembered
from textdwv.cli.output import FormatOption, Formatter, chosen_format
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.senders.contacts import sender_name
from textdwv.sources.options import ReadOptions

DONE = {"allow": "Allowed", "block": "Blocked", "remove": "Removed the rule for"}


def command(
    action: Annotated[
        Literal["allow", "block", "remove", "list"],
        typer.Argument(metavar="ACTION", help="allow, block, remove or list."),
    ] = "list",
    senders: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SENDER...]", help="An address, a domain, or a message as for 'learn'."
        ),
    ] = None,
    model: options.Model = None,
    format: FormatOption = None,
) -> None:
    """Always take a sender's mail for ham, or for spam. A domain covers its subdomains.

    \b
    Examples:
      textdwv senders allow ann@example.org
      textdwv senders block pest.example
      textdwv senders block - < message.eml
      textdwv senders list
    """
    from textdwv.model.storage.store import open_store
    from textdwv.model.teaching import Rule, Rules
    from textdwv.senders.addresses import registrable
    from textdwv.senders.reputation import is_free_mail

    rules = Rules(open_store(model))
    if bool(senders) == (action == "list"):
        raise InputError("Give 'list' alone, or an action and a sender, as in: block pest.example")
    if not senders:
        found = [rule._asdict() for rule in rules.list()]
        Formatter(chosen_format(format), Rule._fields, Rule._fields).print(found)
        report([] if found else ["There are no rules."])
        return
    for name in [_sender(typed, model) for typed in senders]:
        changed = getattr(rules, action)(name)
        report([f"{DONE[action]} {name}." if changed else f"Nothing to change for {name}."])
        is_shared = is_free_mail(name) or registrable(f"a.{name}") != registrable(name)
        if action != "remove" and "@" not in name and is_shared:
            report([f"Anyone can have an address at {name}, and this rule covers them all."])


def _sender(typed: str, model: str | None) -> str:
    """Return the address or domain that was typed, or the sender of the message that was named."""
    is_file = typed == "-" or os.path.isfile(typed)
    if not is_file:
        is_query = remembered.is_query(typed)
        try:
            if not (is_query and typed.startswith("<")):  # A Message-ID looks like an address.
                return sender_name(typed)
        except InputError:
            if not is_query:
                raise
    from textdwv.model.classifier import Classifier
    from textdwv.model.storage.store import open_store
    from textdwv.reading import read
    from textdwv.reasons import FORGED
    from textdwv.senders.identity import identity

    found = list(read(typed)) if is_file else [remembered.find(typed, ReadOptions())]
    if len(found) != 1 or not (address := identity(found[0]).address):
        raise InputError(f"{typed} is not one message with a sender. Give the address instead.")
    result = Classifier(open_store(model, or_starter=True)).classify_one(found[0])
    if FORGED in (result.reasons or ()):
        raise InputError(
            f"This message only claims to be from {address}, and a rule would apply to the real "
            "sender. Teach it with 'textdwv learn spam', or give the address."
        )
    return sender_name(address)
