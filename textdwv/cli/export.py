"""``textdwv export``: a copy of the model to hand over or put into service."""

import os
from typing import Annotated

import typer

from textdwv.cli import model_options as options
from textdwv.cli.terminal import report


def command(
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
    report(
        [
            f"Wrote {file}. It holds no text, but can be tested for guessed words.",
            *(f"It needs {path} in place." for path in needed if path and os.path.isabs(path)),
        ]
    )
