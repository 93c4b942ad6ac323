"""``textdwv senders``: the user's own rules."""

import sys
from typing import Annotated, Literal

import typer

from textdwv.cli import model_options as options
from textdwv.cli.output import FormatOption, Formatter, chosen_format
from textdwv.cli.terminal import report
from textdwv.errors import InputError

DONE = {"allow": "Allowed", "block": "Blocked", "remove": "Removed the rule for"}


def command(
    action: Annotated[
        Literal["allow", "block", "remove", "list"],
        typer.Argument(metavar="ACTION", help="allow, block, remove or list."),
    ] = "list",
    senders: Annotated[list[str] | None, typer.Argument(metavar="[ADDRESS_OR_DOMAIN...]")] = None,
    model: options.Model = None,
    format: FormatOption = None,
) -> None:
    """Always take a sender's mail for ham, or for spam. A domain covers its subdomains.

    \b
    Examples:
      textdwv senders allow ann@example.org
      textdwv senders block pest.example
      textdwv senders list
    """
    from textdwv.model.storage.store import open_store
    from textdwv.model.teaching import Rule, Rules
    from textdwv.senders.addresses import registrable
    from textdwv.senders.contacts import sender_name
    from textdwv.senders.reputation import is_free_mail

    rules = Rules(open_store(model))
    if bool(senders) == (action == "list"):
        raise InputError("Give 'list' alone, or an action and a sender, as in: block pest.example")
    if not senders:
        formatter = Formatter(chosen_format(format), Rule._fields, Rule._fields)
        found = rules.list()
        sys.stdout.buffer.write(formatter.header() + formatter.rows(r._asdict() for r in found))
        report([] if found else ["There are no rules."])
        return
    for name in list(map(sender_name, senders)):
        changed = getattr(rules, action)(name)
        report([f"{DONE[action]} {name}." if changed else f"Nothing to change for {name}."])
        if (
            action != "remove"
            and (is_free_mail(name) or registrable(f"a.{name}") != registrable(name))
            and "@" not in name
        ):
            report([f"Anyone can have an address at {name}, and this rule covers them all."])
