"""Merge new examples with a model's own, so that each document counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textdwv.model.storage.examples import Example, outranks


class Conflict(NamedTuple):
    """One document under two labels."""

    kept: Example
    dropped_label: str


@dataclass
class Merger:
    added: int = 0
    changed: int = 0  # Added or relabelled.
    repeated: int = 0
    conflicts: list[Conflict] = field(default_factory=list)
    examples: dict[str, int] = field(default_factory=dict)  # Per label, in the model.


def merge(examples: Sequence[Example], n_stored: int) -> tuple[list[int], Merger]:
    """Return one row for each document. The first ``n_stored`` examples are in the model."""
    merger = Merger()
    chosen = {example.id: row for row, example in enumerate(examples[:n_stored])}
    fresh: dict[str, int] = {}
    for row in range(n_stored, len(examples)):
        merger.repeated += not _contest(examples, fresh, row, True, merger)
    for row in fresh.values():
        is_new = _contest(examples, chosen, row, False, merger)
        merger.added += is_new
        merger.repeated += not is_new
    return list(chosen.values()), merger


def _contest(
    examples: Sequence[Example], chosen: dict[str, int], row: int, same_run: bool, merger: Merger
) -> bool:
    """Enter an example against any rival with its id, and say whether it had none."""
    new = examples[row]
    old = examples[chosen.setdefault(new.id, row)]
    if chosen[new.id] == row:
        return True
    if outranks(new, old, same_run):
        chosen[new.id] = row
        old, new = new, old
    if old.label != new.label:
        merger.conflicts.append(Conflict(old, new.label))
    return False
