"""The choices that users make by name, and their checks."""

from collections.abc import Collection
from numbers import Integral, Real

from textdwv.errors import InputError

METRICS = ("cosine", "euclidean")
RESAMPLERS = ("partition", "bagging", "adaboost", "arcx4")
COMBINERS = (
    "majority", "static", "nearest", "fuzzy-max", "owa", "dudani",
    "inverse", "shepard", "modified-shepard", "average", "learned",
)  # fmt: skip
MAX_MEMBERS = 1000


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(f"There is no {kind} {name!r}. Choose from {', '.join(choices)}.")


def check_sizes(n_members: object, sample_size: object) -> None:
    if not isinstance(n_members, Integral) or not 1 <= int(n_members) <= MAX_MEMBERS:
        raise InputError(
            f"Cannot use {n_members!r} members. Give a number from 1 to {MAX_MEMBERS}."
        )
    if sample_size is not None and not (
        isinstance(sample_size, Real) and 0 < float(sample_size) <= 1
    ):
        raise InputError(
            f"The sample size {sample_size!r} is not a fraction of the examples. "
            "Give a number above 0 and at most 1."
        )
