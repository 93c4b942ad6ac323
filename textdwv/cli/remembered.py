"""The mailbox and options that ``setup`` remembers, in a TOML file with a key for each option."""

import json
import os
from collections.abc import Mapping
from typing import Any

from textdwv.errors import InputError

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


def save(values: Mapping[str, Any]) -> None:
    lines = ["# Written by 'textdwv setup'. Each key is an option of that command.\n"]
    for name in filter(values.__contains__, TYPES):  # JSON writes these values as TOML does.
        lines.append(f"{name.replace('_', '-')} = {json.dumps(values[name], ensure_ascii=False)}\n")
    write(path(), "".join(lines))


def write(name: str, text: str) -> None:
    """Replace a private file in one step."""
    from tempfile import NamedTemporaryFile

    directory = os.path.dirname(name := os.path.realpath(name))
    os.makedirs(directory, mode=0o700, exist_ok=True)
    with NamedTemporaryFile(dir=directory, delete=False) as file:
        file.write(os.fsencode(text))
    os.replace(file.name, name)
