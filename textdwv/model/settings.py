"""What a user can choose when training, and the presets that stand behind it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from textdwv.ensemble.names import COMBINERS, RESAMPLERS, check_choice, check_sizes
from textdwv.errors import InputError, ModelError

if TYPE_CHECKING:
    from textdwv.encoders.encoder import Encoder

ENOUGH_EXAMPLES = 5  # Of a label. With fewer, a fit recognises little but their copies.
SMOOTHING = 4.0  # Added to each feature's count in every class, to temper rare ones' ratios.


class Recipe(NamedTuple):
    """How documents become vectors, and what is learned besides the members."""

    views: tuple[str, ...]  # A preset's are those that name it.
    class_ratios: bool
    prototypes: bool
    kept_features: int | None  # Per vector, in the neighbour search. None searches exactly.
    max_features: int | None  # Per view. Rarer features weigh as unknown ones do.
    smoothing: float = SMOOTHING


PRESETS: dict[str, tuple[Recipe, dict[str, Any]]] = {
    "default": (Recipe((), True, True, 32, 1 << 18), {}),
    "classic": (
        Recipe((), False, False, None, None),
        {"resampler": "bagging", "combiner": "inverse", "members": 15, "sample_size": 1.0},
    ),
}


@dataclass(frozen=True)
class Settings:
    preset: str = "default"
    resampler: str = "partition"
    combiner: str = "learned"
    members: int = 10
    sample_size: float | None = None  # None suits it to the resampler and the number of examples.
    drop_weak: bool = False
    seed: int = 0
    base: str | None = None  # A path, "starter" or "none". None is the starter, where it suits.
    encoder: "Encoder | None" = None
    precision: float | None = None  # The share of each label's verdicts that should be right.
    columns: Mapping[str, str] | None = field(default=None, hash=False)  # Of its table, with roles.
    labelling: Mapping[str, Any] | None = field(default=None, hash=False)  # See ``ReadOptions``.

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, PRESETS)
        check_choice("resampler", self.resampler, RESAMPLERS)
        check_choice("combiner", self.combiner, COMBINERS)
        check_sizes(self.members, self.sample_size)
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InputError(f"Cannot use the seed {self.seed!r}. Give a whole number from 0 up.")
        precision = self.precision
        if precision is not None and not (isinstance(precision, float) and 0 < precision < 1):
            raise InputError(
                f"Cannot aim at the precision {precision!r}. Give a share below 1, such as 0.95."
            )

    @classmethod
    def stored(cls, facts: dict[str, Any], encoder: "Encoder | None" = None) -> "Settings":
        """Return the settings among a model's facts. ``encoder`` runs the one that they name."""
        chosen = facts.get("settings", {})
        if chosen.get("encoder"):
            from textdwv.encoders.encoder import Encoder

            chosen = chosen | {"encoder": Encoder(chosen["encoder"]).run_by(encoder)}
        try:
            return cls(**chosen)
        except (TypeError, InputError) as error:
            raise ModelError(
                "The model's settings are damaged. Restore it from a backup."
            ) from error

    def as_dict(self) -> dict[str, Any]:
        """Return the settings as a model's facts have them."""
        return vars(self) | {"encoder": self.encoder and self.encoder.record}

    def shown(self) -> dict[str, Any]:
        labelling = (f"{n}={x!r}" for n, x in (self.labelling or {}).items() if x is not None)
        return vars(self) | {
            "encoder": str(self.encoder or "none"),
            "columns": ", ".join(self.columns or ["none"]),
            "labelling": ", ".join(labelling) or None,
        }

    @property
    def recipe(self) -> Recipe:
        from textdwv.vectors.views import early_views

        return PRESETS[self.preset][0]._replace(views=early_views(self.preset))

    def changed(self, **choices: Any) -> "Settings":
        """Apply the choices that are not None. Naming a preset starts from that preset."""
        choices = {
            name: value.item() if hasattr(value, "item") else value  # NumPy's numbers are no JSON.
            for name, value in choices.items()
            if value is not None
        }
        if choices.get("base", "none") not in ("starter", "none"):
            choices["base"] = os.path.abspath(os.path.expanduser(choices["base"]))
        usage = [choices.pop(f"encoder_{name}", None) for name in ("prompt", "pooling", "tokens")]
        for name in choices:
            check_choice("setting", name, vars(self))
        if choices.get("precision") == 0:
            choices["precision"] = None
        if "encoder" in choices:
            from textdwv.encoders.encoder import Encoder

            given = choices["encoder"]
            choices["encoder"] = None if given == "none" else Encoder.of(given)
        if "preset" in choices:
            check_choice("preset", choices["preset"], PRESETS)
        choices = (PRESETS[choices["preset"]][1] if "preset" in choices else vars(self)) | choices
        if any(value is not None for value in usage):
            if not choices.get("encoder"):
                raise InputError("The model has no encoder to set. Name one with --encoder.")
            choices["encoder"] = choices["encoder"].adjusted(*usage)
        return Settings(**choices)
