"""``textdwv info`` and ``export``: what a model holds, and a copy of it to hand over."""

import os
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli.output import Format, Formatter
from textdwv.cli.terminal import printable, report


def info(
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
    layout, settings = facts.get("layout") or {}, Settings.stored(facts)
    has_base = (layout.get("spam_filter") or {}).get("has_base")
    row = {"path": store.database.path, "format_version": store.version(), **settings.shown()}
    row["base"] = (settings.base or "starter") if has_base else "none"
    row |= {"read_only": store.database.read_only, "changes_since_fit": changes}
    found = layout.get("thresholds") or {}
    thresholds = found.get("by_label", {})
    notes = {
        "encoder_usage": settings.encoder.usage() if settings.encoder else None,
        "expect": expectation(facts),
        "refit_failed": trouble(facts),
    }
    if format is not Format.TABLE:
        row |= notes | {"coverage": found.get("coverage"), "thresholds": thresholds}
        formatter = Formatter(format, [*row, "examples"], ())
        print((formatter.header() + formatter.rows([row | {"examples": counts}])).decode(), end="")
        return
    row["precision"] = settings.precision or "none"
    row["examples"] = f"{store.size() or facts.get('size') or sum(counts.values()):,}"
    for name, value in row.items():
        shown = "automatic" if value is None else printable(str(value))
        print(f"{name.replace('_', ' '):19}{shown}")
    for label, count in counts.items():
        threshold = f"threshold {thresholds[label]:.3f}" if label in thresholds else ""
        print(f"  {printable(label):16} {count:<7,}{threshold}".rstrip())
    for note in filter(None, notes.values()):
        print(printable(note))


def export(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A new file, or an earlier export.")],
    model: options.Model = None,
) -> None:
    """Write a read-only copy that classifies alike, and holds no example's text.

    \b
    Example:
      textdwv export shipped.dwv --model tickets.dwv
    """
    from textdwv.model.classifier import Classifier

    classifier = Classifier.load(model, auto_refit=False)
    classifier.export(file)
    settings = classifier.settings
    needed = [settings.base, settings.encoder and settings.encoder.record["name"]]
    report([f"Wrote {file}. It holds no text, but can be tested for guessed words."])
    report(f"It needs {path} in place." for path in needed if path and os.path.isabs(path))
