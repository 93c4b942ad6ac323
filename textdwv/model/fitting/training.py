"""Gather new and stored examples, fit, and store the result in one transaction."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from textdwv.errors import InputError, ModelError
from textdwv.labels import Spellings
from textdwv.model.fitting.blocks import Block, Labelled, in_batches, read_block, restore_block
from textdwv.model.fitting.fitter import fit_blocks
from textdwv.model.fitting.merging import Merger, merge
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.prototypes import load_svm
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage import codec, database
from textdwv.model.storage.examples import Example, check_kind, check_label_count
from textdwv.model.storage.store import Facts, Mark, Store
from textdwv.parallel import ordered_map
from textdwv.sources.raw import Shard


def train(
    store: Store,
    sources: Iterable[Shard | Labelled] | None,
    choices: dict[str, Any],
    *,
    replace: bool = False,
    taught: bool = False,
    jobs: int = 1,
    progress: Callable[[str, int], None] = lambda stage, count: None,
) -> Merger:
    """Add the sources' examples and fit. Without sources, refit. ``choices`` change settings."""
    mark, facts, stored = _contents(store, must_exist=sources is None)
    settings = Settings.stored({} if replace else facts).changed(**choices)
    recipe = settings.recipe
    new = _read(sources or (), recipe, taught, jobs, progress)
    while True:
        kept = [] if replace else stored
        new = _respelt(new, {example.label for example in kept})
        if sources is not None:
            _check(kept, [example for block in new for example in block.examples], taught)
        progress("Fitting", 0)
        blocks = [*ordered_map(partial(restore_block, recipe), in_batches(kept), jobs), *new]
        examples = [example for block in blocks for example in block.examples]
        rows, merger = merge(examples, len(kept))
        if sources is not None and not taught and len({examples[row].label for row in rows}) < 2:
            raise InputError(
                f"Every example has the label {examples[rows[0]].label!r}. "
                "Add examples of a second label."
            )
        fit = fit_blocks(blocks, rows, settings, recipe, jobs) if rows else None
        merger.examples = _label_counts(fit)
        added = [examples[row] for row in sorted(rows) if row >= len(kept)]
        merger.changed = len(added)
        removed = [example.id for example in stored] if replace else []
        if store.database.path:
            database.create(store.database.path)
        if store.commit_fit(mark, added, removed, *encode_fit(fit, settings)):
            return merger
        mark, _, stored = store.contents()  # Another fit finished first, so start from that.


def _read(
    sources: Iterable[Shard | Labelled],
    recipe: Recipe,
    taught: bool,
    jobs: int,
    progress: Callable[[str, int], None],
) -> list[Block]:
    """Read the examples, and meanwhile load the SVM, which takes as long as 6,000 messages do."""
    blocks: list[Block] = []
    with ThreadPoolExecutor(1) as background:
        for block in ordered_map(partial(read_block, recipe, taught), sources, jobs):
            # Only once the workers have forked: they would inherit the thread's locks.
            if not blocks and jobs > 1 and recipe.prototypes:
                background.submit(load_svm)
            blocks.append(block)
            progress("Reading", len(block.examples))
    return blocks


def encode_fit(fit: Fit | None, settings: Settings) -> tuple[Facts, list[memoryview]]:
    arrays: list[memoryview] = []
    layout = codec.encode(fit, arrays)
    return {"settings": asdict(settings), "fitted": _label_counts(fit), "layout": layout}, arrays


def _label_counts(fit: Fit | None) -> dict[str, int]:
    return dict(zip(fit.classes, np.bincount(fit.labels).tolist(), strict=True)) if fit else {}


def _contents(store: Store, must_exist: bool) -> tuple[Mark, Facts, list[Example]]:
    path = store.database.path
    if store.database.read_only:
        raise ModelError(database.READ_ONLY)
    if path and not must_exist and not database.exists(path):
        return Mark(), {}, []
    return store.contents()


def _respelt(blocks: Sequence[Block], labels: set[str]) -> list[Block]:
    """Spell the examples' labels as the model does."""
    spelling = Spellings(sorted(labels))
    return [
        block._replace(examples=[e._replace(label=spelling(e.label)) for e in block.examples])
        for block in blocks
    ]


def _check(stored: Sequence[Example], new: Sequence[Example], taught: bool) -> None:
    if not new:
        raise InputError("Found no labelled examples. Give sources such as ham=PATH spam=PATH.")
    old_labels, new_labels = ({example.label for example in some} for some in (stored, new))
    check_label_count(old_labels | new_labels)
    if stored:
        check_kind(stored[0].is_mail, {example.is_mail for example in new})
    if not taught and len(old_labels) > 1 and not old_labels & new_labels:
        raise InputError(
            "These examples share no label with the model. Use --model to name another model, "
            "--replace to start afresh, or 'textdwv learn' to add a label."
        )
