"""Merge new examples with a model's own, so that each document counts once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textdwv.labels import SPAM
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
    copies: dict[str, list[int]] = {}
    for row in range(n_stored, len(examples)):
        copies.setdefault(examples[row].id, []).append(row)
    for id, rows in copies.items():
        row = _commonest(examples, rows) if len(rows) > 1 else rows[0]
        if id in chosen:
            rows.append(chosen[id])
            row = row if outranks(examples[row], examples[chosen[id]]) else chosen[id]
        else:
            merger.added += 1
        chosen[id] = row
        others = dict.fromkeys(
            examples[r].label for r in rows if examples[r].label != examples[row].label
        )
        merger.conflicts += [Conflict(examples[row], label) for label in others]
    merger.repeated = len(examples) - n_stored - merger.added
    return list(chosen.values()), merger


def _commonest(examples: Sequence[Example], rows: list[int]) -> int:
    """Among labels that one run gives equally often, take the first, unless it is spam."""
    counts = Counter(examples[row].label for row in rows)
    return max(rows, key=lambda row: (counts[examples[row].label], examples[row].label != SPAM))
