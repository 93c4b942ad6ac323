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
class Outcome:
    added: int = 0
    changed: int = 0  # Added or relabelled.
    repeated: int = 0
    conflicts: list[Conflict] = field(default_factory=list)
    examples: dict[str, int] = field(default_factory=dict)  # Per label, in the model.


def merge(examples: Sequence[Example], n_stored: int) -> tuple[list[int], Outcome]:
    """Return one row for each document. The first ``n_stored`` examples are in the model."""
    outcome = Outcome()
    chosen = {example.id: row for row, example in enumerate(examples[:n_stored])}
    fresh: dict[str, int] = {}
    for row in range(n_stored, len(examples)):
        outcome.repeated += not _contest(examples, fresh, row, True, outcome)
    for row in fresh.values():
        is_new = _contest(examples, chosen, row, False, outcome)
        outcome.added += is_new
        outcome.repeated += not is_new
    return list(chosen.values()), outcome


def _contest(
    examples: Sequence[Example], chosen: dict[str, int], row: int, same_run: bool, outcome: Outcome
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
        outcome.conflicts.append(Conflict(old, new.label))
    return False
