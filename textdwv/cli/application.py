"""The subcommands as one Typer application, with shared options and help under headings."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from importlib import import_module
from inspect import Parameter, Signature, signature
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from textdwv.cli import remembered

COMMANDS = {
    "Your mail": ("setup", "sort", "status", "review", "explain", "learn", "senders"),
    "Any documents": ("train", "classify", "select", "show", "evaluate"),
    "The model": ("examples", "forget", "info", "export"),
    "Mail delivery": ("filter", "serve"),
}
# An option that is not here, and has no ``rich_help_panel``, comes first.
HEADINGS = {
    "Mail folders": "folder_labels junk_folder rename exclude include_unread attached",
    "IMAP": "password_command token_command certificate max_download",
    "Tables and text files": "text_column label_column multi_label tag_separator spam_label "
    "encoding separator quote header backslash_escapes sheet lines",
    "Research": "preset resampler combiner members sample_size drop_weak seed",
}
_USE_REMEMBERED_MODEL = {"explain", "learn", "senders", "examples", "forget", "info"}
# The commands that share a module. Each of the others is the ``command`` of its own.
_MODULES = dict.fromkeys(["learn", "forget", "examples"], "lessons")
_MODULES |= dict.fromkeys(["info", "export"], "model_file")

Command = Callable[..., Any]


def run(arguments: list[str], defaults: Mapping[str, Any] | None = None) -> int:
    """Run a command line. ``defaults`` are by parameter, for the options that it leaves out."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.callback(cls=_Group, help=_INTRODUCTION)(lambda: None)
    named = subcommand(arguments)
    for name in named or (name for names in COMMANDS.values() for name in names):
        module, function = (_MODULES[name], name) if name in _MODULES else (name, "command")
        app.command(name, cls=_Command)(getattr(import_module(f"textdwv.cli.{module}"), function))
    invoke = partial(app, arguments, prog_name="textdwv", standalone_mode=False)
    if _USE_REMEMBERED_MODEL.intersection(named):
        defaults = {"model": remembered.load().get("model")}
    try:
        return invoke(default_map=dict.fromkeys(named, defaults)) or 0
    except remembered.NoMailbox:
        if not (stored := remembered.load()).get("mailbox"):
            raise
    stored["path"] = stored["mailbox"]  # As review calls it.
    return invoke(default_map=dict.fromkeys(named, stored)) or 0


def subcommand(arguments: list[str]) -> list[str]:
    """Return the subcommand that a command line names, in a list, or an empty one."""
    return [name for name in arguments[:1] if any(name in some for some in COMMANDS.values())]


def value(metavar: str, help: str, default: Any = None) -> Any:
    """Declare an option that takes a value, as a parameter's default."""
    return typer.Option(default, metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    """A pair such as "--header/--no-header" is None unless one of them is given."""
    return typer.Option(None if "/" in name else False, name, help=help)


def with_options(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Offer each group's parameters as options, and pass the group's result under its name."""
    members = {name: signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def expanded(**given: Any) -> Any:
            for name, group in groups.items():
                given[name] = group(**{option: given.pop(option) for option in members[name]})
            return command(**given)

        parameters = [
            option.replace(kind=Parameter.KEYWORD_ONLY)
            for name, own in signature(command).parameters.items()
            for option in members.get(name, {name: own}).values()
        ]
        expanded.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {option.name: option.annotation for option in parameters}
        return expanded

    return decorate


_INTRODUCTION = """Classify e-mail and other text.

\b
For your mail:         textdwv setup imaps://user@host
For a table of texts:  textdwv evaluate tickets.csv
"""


class _Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(n, self.commands[n].get_short_help_str(200)) for n in names])


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        usual = {name: heading for heading, names in HEADINGS.items() for name in names.split()}
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                own = getattr(parameter, "rich_help_panel", None) or usual.get(parameter.name or "")
                kind = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections.setdefault(own or kind, []).append(record)
        for heading in sorted(sections, key=lambda heading: heading == "Research"):
            if sections[heading]:
                with formatter.section(heading):
                    formatter.write_dl(sections[heading])
