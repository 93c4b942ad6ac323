"""Gather new and stored examples, fit, and store the result in one transaction."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from textdwv.arrays import Ints
from textdwv.errors import InputError, ModelError
from textdwv.model import codec, database, trust
from textdwv.model.calibration import Calibration
from textdwv.model.copies import fingerprints
from textdwv.model.examples import Example, check_kind, check_label_count, outranks
from textdwv.model.fit import Fit, Fitter
from textdwv.model.settings import Recipe, Settings
from textdwv.model.store import Facts, Mark, Store
from textdwv.model.teaching import ENOUGH_EXAMPLES
from textdwv.parallel import ordered_map
from textdwv.sources.raw import Shard
from textdwv.text.document import Document
from textdwv.text.parse import parse
from textdwv.vectors.rows import Rows
from textdwv.vectors.views import Counts, count_views

BLOCK = 250

Labelled = Sequence[tuple[Document, str]]


class Block(NamedTuple):
    """Examples with their features."""

    examples: Sequence[Example]
    counts: Counts
    sketches: Ints

    @classmethod
    def of(cls, examples: Sequence[Example], documents: Sequence[Document], recipe: Recipe) -> Self:
        counts = count_views(documents, recipe.views)
        return cls(examples, counts, fingerprints(documents, counts))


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


def train(
    store: Store,
    sources: Iterable[Shard | Labelled] | None,
    choices: dict[str, Any],
    *,
    replace: bool = False,
    taught: bool = False,
    jobs: int = 1,
    progress: Callable[[str, int], None] = lambda stage, count: None,
) -> Outcome:
    """Add the sources' examples and fit. Without sources, refit. ``choices`` change settings."""
    mark, facts, stored = _contents(store, must_exist=sources is None)
    settings = Settings(**({} if replace else facts.get("settings", {}))).changed(**choices)
    recipe = settings.recipe
    new = []
    for block in ordered_map(partial(_read, recipe, taught), sources or (), jobs):
        new.append(block)
        progress("Reading", len(block.examples))
    while True:
        kept = [] if replace else stored
        if sources is not None:
            _check(kept, [example for block in new for example in block.examples], taught)
        progress("Fitting", 0)
        batches = [kept[start : start + BLOCK] for start in range(0, len(kept), BLOCK)]
        blocks = [*ordered_map(partial(_restore, recipe), batches, jobs), *new]
        examples = [example for block in blocks for example in block.examples]
        rows, outcome = _choose(examples, len(kept))
        fit = fit_blocks(blocks, rows, settings, recipe, jobs) if rows else None
        outcome.examples = _label_counts(fit)
        added = [examples[row] for row in sorted(rows) if row >= len(kept)]
        outcome.changed = len(added)
        removed = [example.id for example in stored] if replace else []
        if store.database.path:
            database.create(store.database.path)
        if store.commit_fit(mark, added, removed, *encode_fit(fit, settings)):
            return outcome
        mark, _, stored = store.contents()  # Another fit finished first, so start from that.


def fit_blocks(
    blocks: Sequence[Block], rows: Sequence[int], settings: Settings, recipe: Recipe, jobs: int = 1
) -> Fit:
    """Fit on these rows of the blocks. The order of the rows makes no difference."""
    everything = [example for block in blocks for example in block.examples]
    order = np.array(sorted(rows, key=lambda row: everything[row].id))
    examples = [everything[row] for row in order]
    classes = sorted({example.label for example in examples})
    numbers = {label: number for number, label in enumerate(classes)}
    labels = np.array([numbers[example.label] for example in examples])
    taught = np.array([example.taught for example in examples], bool)
    has_mail = any(example.is_mail for example in examples)
    counts = {
        view: Rows.stack([block.counts[view] for block in blocks]).take(order)
        for view in recipe.views
        if has_mail or view != "headers"
    }
    panel, held_out = Fitter(examples, classes, labels, counts, settings, recipe).run(jobs)
    sizes = Counter(example.label for example in examples)
    young = taught.all() and sum(size >= ENOUGH_EXAMPLES for size in sizes.values()) < 2
    return Fit(
        tuple(classes),
        panel,
        Calibration.fit(list(counts), held_out, 0.0 if young else trust.maturity(sizes)),
        np.array([example.id for example in examples], "S"),
        labels,
        taught,
        np.concatenate([block.sketches for block in blocks])[order],
    )


def encode_fit(fit: Fit | None, settings: Settings) -> tuple[Facts, list[memoryview]]:
    arrays: list[memoryview] = []
    layout = codec.encode(fit, arrays)
    return {"settings": asdict(settings), "fitted": _label_counts(fit), "layout": layout}, arrays


def blocks_of(pairs: Iterable[tuple[Document, str]]) -> Iterator[Labelled]:
    from itertools import islice

    pairs = iter(pairs)
    return iter(lambda: list(islice(pairs, BLOCK)), [])


def _label_counts(fit: Fit | None) -> dict[str, int]:
    return dict(zip(fit.classes, np.bincount(fit.labels).tolist(), strict=True)) if fit else {}


def _contents(store: Store, must_exist: bool) -> tuple[Mark, Facts, list[Example]]:
    path = store.database.path
    if store.database.read_only:
        raise ModelError(database.READ_ONLY)
    if path and not must_exist and not database.exists(path):
        return Mark(), {}, []
    return store.contents()


def _read(recipe: Recipe, taught: bool, source: Shard | Labelled) -> Block:
    if not isinstance(source, Sequence):
        source = [(parse(raw), raw.label or "") for raw in source.read()]
    examples = [Example.of(document, label, taught) for document, label in source]
    return Block.of(examples, [document for document, _ in source], recipe)


def _restore(recipe: Recipe, examples: Sequence[Example]) -> Block:
    return Block.of(examples, [example.document() for example in examples], recipe)


def _check(stored: Sequence[Example], new: Sequence[Example], taught: bool) -> None:
    if not new:
        raise InputError("Found no labelled examples. Give sources such as ham=PATH spam=PATH.")
    old_labels, new_labels = ({example.label for example in some} for some in (stored, new))
    check_label_count(old_labels | new_labels)
    if stored:
        check_kind(stored[0].is_mail, {example.is_mail for example in new})
    if taught:
        return
    if len(old_labels | new_labels) < 2:
        raise InputError(
            f"Every example has the label {new[0].label!r}. Add examples of a second label."
        )
    if len(old_labels) > 1 and len(new_labels) > 1 and not old_labels & new_labels:
        raise InputError(
            "These examples share no label with the model. "
            "Use --model to name another model, or --replace to start afresh."
        )


def _choose(examples: Sequence[Example], n_stored: int) -> tuple[list[int], Outcome]:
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
