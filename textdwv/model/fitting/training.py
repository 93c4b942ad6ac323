"""Gather new and stored examples, fit, and store the result in one transaction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np

from textdwv.errors import InputError, ModelError
from textdwv.labels import Spellings, tags_of
from textdwv.model.embedding import embedded
from textdwv.model.fitting.blocks import Block, Labelled, gathered, read_block, restore_block
from textdwv.model.fitting.fitter import fit_blocks
from textdwv.model.fitting.mail import suits_a_base
from textdwv.model.fitting.merging import Merger, merge
from textdwv.model.scoring.fit import Fit
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage import codec, database
from textdwv.model.storage.examples import Example, check_kind, check_label_count
from textdwv.model.storage.senders import add_written
from textdwv.model.storage.store import Facts, Mark, Store
from textdwv.parallel import ordered_map
from textdwv.sources.raw import Shard
from textdwv.vectors.views import in_batches


def train(
    store: Store,
    sources: Iterable[Shard | Labelled] | None,
    choices: dict[str, Any],
    *,
    replace: bool = False,
    jobs: int = 1,
    progress: Callable[[str, int], None] = lambda stage, count: None,
) -> Merger:
    """Add the sources' examples and fit. Without sources, refit. ``choices`` change settings."""
    mark, facts, stored = _contents(store, must_exist=sources is None)
    settings = Settings.stored({} if replace else facts, store.encoder).changed(**choices)
    recipe = settings.recipe
    new = gathered(_read(sources or (), recipe, jobs, progress))
    written = dict(
        sorted((pair for block in new for pair in block.written.items()), key=itemgetter(1))
    )
    new = [block for block in new if block.examples]
    while True:
        kept = [] if replace else stored
        new = _respelt(new, {example.label for example in kept})
        if sources is not None:
            _check(kept, [example for block in new for example in block.examples])
        restored = ordered_map(partial(restore_block, recipe), in_batches(kept), jobs)
        blocks = gathered(chain(restored, new))
        examples = [example for block in blocks for example in block.examples]
        rows, merger = merge(examples, len(kept))
        if sources is not None:
            _check_labels([examples[row] for row in rows], settings)
        if settings.encoder:
            examples = embedded(examples, settings.encoder, jobs, progress)
            blocks = _holding(blocks, examples)
        progress("Fitting", 0)
        has_classes = any(tags_of(examples[row].label) for row in rows)
        fit = fit_blocks(blocks, rows, settings, recipe, jobs) if has_classes else None
        merger.examples = _label_counts(fit)
        added = [examples[row] for row in sorted(rows) if row >= len(kept)]
        merger.changed = len(added)
        removed = [example.id for example in stored] if replace else []
        encoded = [now for now, old in zip(examples, kept, strict=False) if now != old]
        if store.commit_fit(mark, added, removed, *encode_fit(fit, settings), encoded):
            store.encoder = settings.encoder and settings.encoder.if_given()
            if written or replace:
                store.change_senders(partial(add_written, written=written, replace=replace))
            return merger
        mark, _, stored = store.contents()  # Another fit finished first, so start from that.


def _read(
    sources: Iterable[Shard | Labelled],
    recipe: Recipe,
    jobs: int,
    progress: Callable[[str, int], None],
) -> Iterator[Block]:
    for block in ordered_map(partial(read_block, recipe), sources, jobs):
        progress("Reading", len(block.examples))
        yield block


def encode_fit(fit: Fit | None, settings: Settings) -> tuple[Facts, list[memoryview]]:
    arrays: list[memoryview] = []
    layout = codec.encode(fit, arrays)
    return {"settings": settings.as_dict(), "fitted": _label_counts(fit), "layout": layout}, arrays


def _label_counts(fit: Fit | None) -> dict[str, int]:
    if not fit:
        return {}
    counts = fit.labels.sum(axis=0) if fit.tagged else np.bincount(fit.labels)
    return dict(zip(fit.classes, counts.tolist(), strict=True))


def _contents(store: Store, must_exist: bool) -> tuple[Mark, Facts, list[Example]]:
    path = store.database.path
    if store.database.read_only:
        raise ModelError(database.READ_ONLY)
    if path and not must_exist and not database.exists(path):
        return Mark(), {}, []
    return store.contents()


def _respelt(blocks: Sequence[Block], labels: set[str]) -> list[Block]:
    """Spell the examples' labels as the model does."""
    spelling = cache(Spellings(sorted(labels)))
    examples = (example for block in blocks for example in block.examples)
    respelt = (
        e if e.label == spelling(e.label) else e._replace(label=spelling(e.label)) for e in examples
    )
    return _holding(blocks, respelt)


def _holding(blocks: Sequence[Block], examples: Iterable[Example]) -> list[Block]:
    rest = iter(examples)
    return [block._replace(examples=list(islice(rest, len(block.examples)))) for block in blocks]


def _check_labels(examples: Sequence[Example], settings: Settings) -> None:
    labels = list({example.label for example in examples})
    if len(labels) < 2 and not (examples[0].is_mail and suits_a_base(labels, settings)):
        shown = ", ".join(tags_of(labels[0]))
        raise InputError(f"Every example has the label {shown!r}. Add examples of a second label.")


def _check(stored: Sequence[Example], new: Sequence[Example]) -> None:
    if not new:
        raise InputError("Found no labelled examples. Give sources such as ham=PATH spam=PATH.")
    old_labels, new_labels = (
        {tag for label in {example.label for example in some} for tag in tags_of(label)}
        for some in (stored, new)
    )
    check_label_count(old_labels | new_labels)
    if stored:
        check_kind(stored[0].is_mail, {example.is_mail for example in new})
    if len(old_labels) > 1 and new_labels and not old_labels & new_labels:
        raise InputError(
            "These examples share no label with the model. Use --model to name another model, "
            "--replace to start afresh, or 'textdwv learn' to add a label."
        )
