"""The mailbox and options that ``setup`` remembers, in a TOML file with a key for each option."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, Any

from textdwv.errors import InputError
from textdwv.sources.mail.address import is_address
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.text.document import Document

MATCHES_SHOWN = 10
QUERY_HELP = "- is standard input. After 'setup', also a Message-ID or words of a subject."

LOGIN = ("password_command", "token_command", "certificate")
TYPES: dict[str, Any] = {
    **dict.fromkeys(("mailbox", "model", *LOGIN), str),
    **dict.fromkeys(("junk_folder", "unsure_folder", "mark_unsure"), str),
    **dict.fromkeys(("folder_labels", "include_read"), bool),
    **dict.fromkeys(("rename", "exclude"), list),
    "threshold": int | float,
    "max_download": int,
}


class NoMailbox(InputError):
    """A command was given no mailbox. If one is remembered, the command is run again with it."""


def path() -> str:
    from platformdirs import user_config_dir

    return os.path.join(user_config_dir("textdwv"), "config.toml")


def load() -> dict[str, Any]:
    """Return the values by the names of their parameters. $TEXTDWV_MODEL overrides the model."""
    if not os.path.exists(name := path()):
        return {}
    import tomllib

    try:
        with open(name, "rb") as file:
            stored = tomllib.loads(file.read().decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"Cannot read {name}: {error}. Mend it, or remove it.") from None
    values = {}
    for key, value in stored.items():
        if not isinstance(value, TYPES.get(parameter := key.replace("-", "_"), ())):
            fault = "has a value of the wrong kind" if parameter in TYPES else "is unknown"
            raise InputError(f"In {name}, '{key}' {fault}. See 'textdwv setup --help'.")
        values[parameter] = value
    if os.environ.get("TEXTDWV_MODEL"):
        values.pop("model", None)
    return values


def is_query(argument: str) -> bool:
    """Whether an argument is no source, and so may name a message of the remembered mailbox."""
    is_source = argument == "-" or is_address(argument) or os.path.lexists(argument)
    looks_like_path = re.fullmatch(
        r"[/~].*|\.\.?/.*|[^@\s]*(/\S*|\.eml|\.mbox)|.*\*.*|\W*", argument
    )
    return not (is_source or looks_like_path) and "mailbox" in load()


def find(query: str, given: ReadOptions) -> "Document":
    """Return the one message of the remembered mailbox with this Message-ID, or these words."""
    from textdwv.cli.terminal import report
    from textdwv.delivery.sort.filer import open_mailbox
    from textdwv.delivery.sort.mailbox import header_text, search

    stored = load()
    login: dict[str, Any] = {name: getattr(given, name) or stored.get(name) for name in LOGIN}
    with closing(open_mailbox(stored["mailbox"], ReadOptions(**login))) as mailbox:
        found = list(islice(search(mailbox, query), MATCHES_SHOWN))
    if not found:
        raise InputError(f"'{query}' is no file, and no Message-ID or subject in your mailbox.")
    for one in found:
        id = header_text(one.headers, "message-id").strip()
        report([f"Found <{id}>, {one.date[:16]}, {one.sender[:80]}: {one.subject[:80]}"])
    if len(found) > 1:
        count = f"{len(found)}{' or more' * (len(found) == MATCHES_SHOWN)}"
        raise InputError(f"{count} messages match. Give more words, a Message-ID, or - for a pipe.")
    return found[0]


def save(values: Mapping[str, Any]) -> None:
    lines = ["# Written by 'textdwv setup'. Each key is an option of that command.\n"]
    for name in filter(values.__contains__, TYPES):  # JSON writes these values as TOML does.
        lines.append(f"{name.replace('_', '-')} = {json.dumps(values[name], ensure_ascii=False)}\n")
    if re.search("[\x7f\ud800-\udfff]", text := "".join(lines)):
        raise InputError(f"{path()} cannot hold a name that is not UTF-8 text. Rename that.")
    write(path(), text)


def write(name: str, text: str) -> None:
    from textdwv.writing.output import Output

    os.makedirs(os.path.dirname(name), mode=0o700, exist_ok=True)
    with Output(name, force=True, private=True) as output:
        with output.open() as file:
            file.write(os.fsencode(text))
        output.commit()
