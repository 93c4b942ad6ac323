"""``textdwv setup``: train on a mailbox, show the plan, and remember the mailbox and options."""

import os
import shlex
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli import remembered, sort
from textdwv.cli.application import run, with_options
from textdwv.cli.terminal import printable, progress, report
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.sources.mail.address import PASSWORD, is_address
from textdwv.sources.options import BUDGET_MEGABYTES, Budget, ReadOptions

if TYPE_CHECKING:
    from textdwv.delivery.sort.tracking import FolderMap
    from textdwv.model.storage.store import Store

UNIT = """\
[Unit]
Description=Sort mail with textdwv

[Service]
ExecStart={command} sort --apply --watch
Environment={environment}
Restart=on-failure
RestartSec=5min
StandardOutput=null
StandardError=journal

[Install]
WantedBy=default.target
"""


@with_options(chosen=sort.settings)
def command(
    mailbox: sort.Mailbox = None,
    *,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    chosen: dict[str, Any],
) -> None:
    """Train on your mailbox, show the plan, and remember your options.

    No mail is moved. Afterwards sort, status and review need no arguments. Run it without a
    mailbox to change an option and keep the others.

    \b
    Examples:
      textdwv setup ~/Maildir
      textdwv setup imaps://ann@mail.example.org --password-command 'pass show mail'
      textdwv setup --unsure-folder Unsure
    """
    from textdwv.delivery.sort.filer import Filer
    from textdwv.model.scoring.odds import needed
    from textdwv.model.storage.store import open_store

    if not mailbox:
        raise remembered.NoMailbox("Give your mailbox: a Maildir, or imaps://user@host.")
    policy, may_ask = sort.policy_of(chosen), not yes and sys.stdin.isatty()
    needed(SPAM, policy.threshold)
    store = open_store(chosen["model"])
    if chosen["model"] or os.environ.get("TEXTDWV_MODEL"):
        chosen["model"] = store.database.path
    has_login = not is_address(mailbox) or _choose_login(chosen, may_ask)
    known = () if chosen["folder_labels"] is False else store.labels()
    filer = Filer(mailbox, sort.reading_of(chosen))
    with closing(filer.mailbox), filer.locked(), progress() as filer.progress:
        filer.map_folders(known, policy.unsure_folder)
        _choose_folders(chosen, filer.folders, may_ask)
        filer.options = sort.reading_of(chosen)
        filer.map_folders(known, policy.unsure_folder)
        if not filer.journal.records:
            filer.scan()  # So that what the user moves from now on is learned.
    chosen["mailbox"] = filer.mailbox.name
    report([f"Spam will go from {filer.folders.inbox} to {filer.folders.targets[SPAM]}."])
    _train(filer.mailbox.name, _reading_for_training(chosen, filer.folders), store)
    if chosen["max_download"] == BUDGET_MEGABYTES:
        del chosen["max_download"]
    remembered.save({name: value for name, value in chosen.items() if value})
    report([f"Remembered the mailbox and options in {remembered.path()}.", ""])
    run(["sort"])
    _offer_service(has_login)


def _choose_login(chosen: dict[str, Any], may_ask: bool) -> bool:
    """Add the login options that variables give. Say whether they can log in without the user."""
    commands = "token_command", "password_command"
    for name in remembered.LOGIN if not any(map(chosen.get, commands)) else ["certificate"]:
        chosen[name] = chosen[name] or os.environ.get(f"TEXTDWV_IMAP_{name.upper()}")
    if chosen["certificate"]:
        chosen["certificate"] = os.path.abspath(os.path.expanduser(chosen["certificate"]))
    if may_ask and not any(map(chosen.get, commands)) and not os.environ.get(PASSWORD):
        question = "A command that prints your password, such as 'pass show mail' (Enter for none)"
        chosen["password_command"] = typer.prompt(question, "", show_default=False, err=True)
    return any(map(chosen.get, commands))


def _choose_folders(chosen: dict[str, Any], folders: "FolderMap", may_ask: bool) -> None:
    """Spam in a folder of an unknown name must not be learned as ham."""
    own = printable(", ".join(list(folders.unlabelled)[:30]))
    if own and folders.targets[SPAM] not in folders.labels and not chosen["junk_folder"]:
        question = f"Found no junk folder among {own}."
        if not may_ask:
            raise InputError(f"{question} Name it, or a new one, with --junk-folder.")
        chosen["junk_folder"] = typer.prompt(f"{question} Name it, or a new one", "Junk", err=True)
    if own and may_ask and not chosen["folder_labels"]:
        question = f"Also file mail into your own folders ({own})?"
        chosen["folder_labels"] = typer.confirm(question, err=True)


def _reading_for_training(chosen: dict[str, Any], folders: "FolderMap") -> ReadOptions:
    reading = replace(sort.reading_of(chosen), budget=Budget(chosen["max_download"]))
    if (unsure := folders.targets.get(UNSURE)) in folders.labels:  # Its mail has no label yet.
        reading = replace(reading, exclude=(*reading.exclude, unsure))
    # Only with folder labels does training do without a junk folder, or keep the model's labels.
    kept = {name: label for label, name in folders.targets.items() if label not in (SPAM, UNSURE)}
    has_junk = folders.targets[SPAM] in folders.labels
    if has_junk and not kept:
        return reading
    own = {} if reading.folder_labels else dict.fromkeys(folders.unlabelled, HAM) | kept
    renames = {name: own[name] for name in sorted(own, reverse=True)}  # Children come first.
    junk_folder = reading.junk_folder if has_junk else None
    return replace(
        reading, junk_folder=junk_folder, folder_labels=True, rename=renames | {**reading.rename}
    )


def _train(mailbox: str, reading: ReadOptions, store: "Store") -> None:
    from textdwv.delivery.sort.learning import before_training
    from textdwv.model.summary import expectation
    from textdwv.model.training import train
    from textdwv.parallel import cores
    from textdwv.reading import labelled_shards
    from textdwv.sources.tally import Tally, counted

    before_training([mailbox], reading, store)
    tally = Tally()
    try:
        with progress() as advance:
            shards = labelled_shards([mailbox], reading, tally, sent=True)
            merger = train(store, shards, {}, jobs=cores(), progress=advance)
    except InputError as error:
        if not str(error).startswith("Found no labelled"):
            raise
        report(["Found no read mail or spam to learn from. It will learn from what you move."])
        store.database.create()
        merger = train(store, None, {"base": "starter"})
    counts = counted(Counter(merger.examples)) or "no examples"
    fitted = f"Fitted {store.database.path} on {counts}."
    notes = reading.budget.notes() if reading.budget else []
    report(filter(None, [*tally.lines(), *notes, fitted, expectation(store.facts())]))


def _offer_service(has_login: bool) -> None:
    """A service gets few variables, and a password command may need the user's PATH."""
    names = "PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME"
    variables = [f"{name}={os.environ[name]}" for name in names if name in os.environ]
    program = [sys.executable, "-P", "-m", "textdwv"]
    unit = os.path.join(os.path.dirname(remembered.path()), "textdwv-sort.service")
    text = UNIT.format(command=shlex.join(program), environment=shlex.join(variables))
    remembered.write(unit, text.replace("%", "%%"))
    cron = shlex.join([*(["env", *variables[1:]] if variables[1:] else []), *program])
    lines = [
        "\nNothing was moved. To start sorting, do one of these:",
        "  Here:          textdwv sort --apply --watch",
        f"  With systemd:  systemctl --user enable --now {shlex.quote(unit)}",
        f"  In a crontab:  */5 * * * * {cron} sort --apply >/dev/null 2>&1".replace("%", r"\%"),
        "Then 'textdwv status' says what it has done.",
    ]
    if not has_login:
        lines.append("No password is stored. For systemd or cron: textdwv setup --password-command")
    print(*lines, sep="\n", file=sys.stderr)
