"""The options of the commands that use or fit a model."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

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


def _encoder(**details: Any) -> Any:
    return typer.Option(rich_help_panel="Overriding the encoder's settings", **details)


def settings(
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Add a sentence encoder: a Hugging Face model, a folder or none."
        ),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Set thresholds so verdicts are right this often; 0 is off."
        ),
    ] = None,
    encoder_prompt: Annotated[
        str | None, _encoder(metavar="TEXT", help="What goes before each text, as in 'query: '.")
    ] = None,
    encoder_pooling: Annotated[
        str | None, _encoder(metavar="NAME", help="mean, cls, max, lasttoken or weightedmean.")
    ] = None,
    encoder_tokens: Annotated[
        int | None, _encoder(metavar="N", help="How many tokens of a text it reads.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="default, or classic for the textbook pipeline."),
    ] = None,
    resampler: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{', '.join(RESAMPLERS)}.")
    ] = None,
    combiner: Combiner = None,
    members: Annotated[int | None, typer.Option(metavar="N", help="1-NN members per view.")] = None,
    sample_size: Annotated[
        float | None, typer.Option(metavar="FRACTION", help="Each member's share of the examples.")
    ] = None,
    drop_weak: Annotated[
        bool | None,
        typer.Option("--drop-weak/--keep-weak", help="Drop members that are at most 50% accurate."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The same seed gives the same model.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="What a model of mail stands on: starter, none or a file."
        ),
    ] = None,
) -> dict[str, Any]:
    """The option group of a command that fits a model."""
    return dict(locals())


def own_or_starter(model: str | None) -> "Store":
    """Open the model for a command that only reports, and say so if it is the starter."""
    from textdwv.cli.terminal import report
    from textdwv.model.storage.store import open_store

    store = open_store(model, or_starter=True)
    if store.database.is_starter:
        warning = "Using the starter model, which knows none of your senders."
        report([f"{warning} Train a better one: textdwv train ~/Maildir"])
    return store
