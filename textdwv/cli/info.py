"""``textdwv info``: what a model holds."""

import json
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli.output import Format, Formatter
from textdwv.cli.terminal import printable


def command(
    model: options.Model = None, format: Annotated[Format, typer.Option("--format")] = Format.TABLE
) -> None:
    """Show the model's path, settings and examples per label.

    \b
    Example:
      textdwv info --model tickets.dwv --format jsonl
    """
    from textdwv.model.refit import trouble
    from textdwv.model.settings import Settings
    from textdwv.model.summary import expectation

    store = options.own_or_starter(model)
    facts, counts, changes = store.summary()
    counts = counts or facts.get("fitted", {}) if store.database.is_starter else counts
    settings = Settings.stored(facts).shown()
    if (facts.get("layout") or {}).get("spam_filter") and facts["layout"]["spam_filter"][
        "has_base"
    ]:
        settings["base"] = settings["base"] or "starter"
    else:
        settings["base"] = "none"
    row = {"path": store.database.path, "format_version": store.version(), **settings}
    row |= {"read_only": store.database.read_only, "changes_since_fit": changes}
    notes = {"expect": expectation(facts), "refit_failed": trouble(facts)}
    if format is not Format.TABLE:
        row |= notes
    if format is Format.JSONL:
        print(json.dumps(row | {"examples": counts}))
    elif format is Format.CSV:
        formatter = Formatter(format, [*row, "examples"], ())
        print((formatter.header() + formatter.rows([row | {"examples": counts}])).decode(), end="")
    else:
        for name, value in (
            row | {"examples": f"{store.size() or sum(counts.values()):,}"}
        ).items():
            shown = "automatic" if value is None else printable(str(value))
            print(f"{name.replace('_', ' '):19}{shown}")
        for label, count in counts.items():
            print(f"  {printable(label):16} {count:,}")
        for note in filter(None, notes.values()):
            print(printable(note))
