"""The options of the commands that use or fit a model."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli.application import flag, value
from textdwv.cli.terminal import report
from textdwv.ensemble.names import COMBINERS, RESAMPLERS

if TYPE_CHECKING:
    from textdwv.model.storage.store import Store

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="PATH",
        help="The model file, or 'starter'. Default: $TEXTDWV_MODEL, then your data directory.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="Say unsure below this probability; spam needs more."),
]
Combiner = Annotated[str | None, typer.Option(metavar="NAME", help=f"{', '.join(COMBINERS)}.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Worker processes. Default: all cores.")
]


def _encoder(metavar: str, help: str) -> Any:
    heading = "Overriding the encoder's settings"
    return typer.Option(None, metavar=metavar, help=help, rich_help_panel=heading)


def settings(
    encoder: str | None = value("NAME", "A sentence encoder: a Hugging Face name, folder or none."),
    precision: float | None = value("P", "Aim at verdicts that are right this often; 0 is off."),
    encoder_prompt: str | None = _encoder("TEXT", "What goes before each text, as in 'query: '."),
    encoder_pooling: str | None = _encoder("NAME", "mean, cls, max, lasttoken or weightedmean."),
    encoder_tokens: int | None = _encoder("N", "How many tokens of a text it reads."),
    preset: str | None = value("NAME", "default, or classic for the textbook pipeline."),
    resampler: str | None = value("NAME", f"{', '.join(RESAMPLERS)}."),
    combiner: Combiner = None,
    members: int | None = value("N", "1-NN members per view."),
    sample_size: float | None = value("FRACTION", "Each member's share of the examples."),
    drop_weak: bool | None = flag("--drop-weak/--keep-weak", "Drop members at most 50% accurate."),
    seed: int | None = value("N", "The same seed gives the same model."),
    base: str | None = value("MODEL", "What a model of mail stands on: starter, none or a file."),
) -> dict[str, Any]:
    """The option group of a command that fits a model."""
    return dict(locals())


def own_or_starter(model: str | None) -> "Store":
    """Open the model for a command that only reports, and say so if it is the starter."""
    from textdwv.model.storage.store import open_store

    store = open_store(model, or_starter=True)
    if store.database.is_starter:
        warning = "Using the starter model, which knows none of your senders."
        report([f"{warning} Train a better one: textdwv train ~/Maildir"])
    return store
