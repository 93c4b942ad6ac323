"""Gather new and stored examples, fit, and store the result in one transaction."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

from textdwv.encoders.encoder import Encoder
from textdwv.errors import InputError, ModelError
from textdwv.labels import SPAM, Spellings, is_tags, tags_of
from textdwv.model.fitting.blocks import (
    Block,
    Labelled,
    embedded,
    gathered,
    read_block,
    restore_block,
)
from textdwv.model.fitting.fitter import encode_fit, fit_blocks, label_counts
from textdwv.model.fitting.mail import suits_a_base
from textdwv.model.loading import base_scorer
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage import database
from textdwv.model.storage.examples import Example, check_kind, check_label_count, outranks
from textdwv.model.storage.store import Facts, Mark, Store
from textdwv.parallel import ordered_map
from textdwv.sources.options import Columns
from textdwv.sources.raw import Shard
from textdwv.text.headers import spelling_id
from textdwv.vectors.views import in_batches

DISPUTING = 0.2  # A label that this share of a text's copies have is learned beside the commonest.


class Conflict(NamedTuple):
    """One document under two labels."""

    kept: Example
    dropped_label: str


@dataclass
class Merger:
    """What became of the new examples."""

    added: int = 0
    changed: int = 0  # Added or relabelled.
    repeated: int = 0
    conflicts: list[Conflict] = field(default_factory=list)
    examples: dict[str, int] = field(default_factory=dict)  # Per label, in the model.
    disputed: dict[str, list[str]] = field(default_factory=dict)  # The other labels, by id.
    by_spelling: set[str] = field(default_factory=set)  # Those that another text disputes.
    encoder: Encoder | None = None  # The fit's.


def merge(examples: Sequence[Example], n_stored: int) -> tuple[list[int], Merger]:
    """Return one row for each document. The first ``n_stored`` examples are in the model."""
    merger = Merger()
    chosen = {example.id: row for row, example in enumerate(examples[:n_stored])}
    copies: dict[str, list[int]] = {}
    for row in range(n_stored, len(examples)):
        copies.setdefault(examples[row].id, []).append(row)
    for id, rows in copies.items():
        row = rows[0]
        if len(rows) > 1:
            row, rivals = _commonest(examples, rows)
            if rivals and not (examples[row].is_mail or is_tags(examples[row].label)):
                merger.disputed[id] = rivals
        if id in chosen:
            rows.append(chosen[id])
            row = row if outranks(examples[row], examples[chosen[id]]) else chosen[id]
        else:
            merger.added += 1
        chosen[id] = row
        kept, labels = examples[row], dict.fromkeys(examples[r].label for r in rows)
        merger.conflicts += [Conflict(kept, label) for label in labels if label != kept.label]
    merger.repeated = len(examples) - n_stored - merger.added
    for ids in _spelt_alike(examples, chosen):
        best, rivals = _commonest(examples, [r for id in ids for r in copies.get(id, [chosen[id]])])
        for id in ids:
            label, commonest = examples[chosen[id]].label, examples[best].label
            if others := [other for other in (commonest, *rivals) if other != label]:
                merger.disputed[id] = others
                merger.by_spelling.add(id)
            if label != commonest:
                merger.conflicts.append(Conflict(examples[chosen[id]], commonest))
    return list(chosen.values()), merger


def _spelt_alike(examples: Sequence[Example], chosen: dict[str, int]) -> list[list[str]]:
    """Return the ids of plain texts that differ only in letter case or spaces, and in label."""
    groups: dict[str, list[str]] = {}
    for id, row in chosen.items():
        example = examples[row]
        if not (example.is_mail or example.taught or is_tags(example.label)):
            groups.setdefault(spelling_id(example.document()), []).append(id)
    return [ids for ids in groups.values() if len({examples[chosen[id]].label for id in ids}) > 1]


def _commonest(examples: Sequence[Example], rows: list[int]) -> tuple[int, list[str]]:
    """Return the first row of the commonest label, of which spam loses a tie, and its rivals."""
    counts = Counter(examples[row].label for row in rows)
    best = max(rows, key=lambda row: (counts[examples[row].label], examples[row].label != SPAM))
    del counts[examples[best].label]
    return best, [label for label, count in counts.items() if count >= DISPUTING * len(rows)]


def train(
    store: Store,
    sources: Iterable[Shard | Labelled] | None,
    choices: dict[str, Any],
    *,
    replace: bool = False,
    columns: Columns | None = None,
    labelling: Mapping[str, object] | None = None,
    jobs: int = 1,
    progress: Callable[[str, int], None] = lambda stage, count: None,
) -> Merger:
    """Add the sources' examples and fit. Without sources, refit. ``choices`` change settings.

    ``columns`` and ``labelling`` are those of the sources' tables, once all is read.
    """
    mark, facts, stored = _contents(store, must_exist=sources is None)
    before = Settings.stored({} if replace else facts, store.encoder)
    settings = before.changed(**choices)
    recipe = settings.recipe
    written: set[int] = set()
    new = gathered(_read(sources or (), recipe, jobs, progress, written))
    columns, labelling = columns or before.columns, labelling or before.labelling
    settings = settings.changed(columns=columns, labelling=labelling)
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
            blocks = _with_examples(blocks, examples)
        progress("Fitting", 0)
        untouched = {e.id for e in kept} - {e.id for e in examples[len(kept) :]}
        disputed = {id: x for id, x in facts.get("disputed", {}).items() if id in untouched}
        disputed |= merger.disputed
        fit = fit_blocks(blocks, rows, settings, recipe, base_scorer, jobs, disputed)
        if choices.get("precision") and fit and fit.spam_filter:
            raise InputError(
                "--precision is not for a spam filter, which already holds spam to a stricter "
                "standard. Give --threshold where you classify."
            )
        merger.examples, merger.encoder = label_counts(fit), settings.encoder
        added = [examples[row] for row in sorted(rows) if row >= len(kept)]
        merger.changed = len(added)
        removed = [example.id for example in stored] if replace else []
        encoded = [now for now, old in zip(examples, kept, strict=False) if now != old]
        lasting = {id: x for id, x in disputed.items() if id not in merger.by_spelling}
        learned, arrays = encode_fit(fit, settings)
        if store.commit_fit(mark, added, removed, learned | {"disputed": lasting}, arrays, encoded):
            store.encoder = settings.encoder and settings.encoder.if_given()
            if written or replace:
                store.add_written(written, replace)
            return merger
        mark, facts, stored = store.contents()  # Another fit finished first, so start from that.


def _read(
    sources: Iterable[Shard | Labelled],
    recipe: Recipe,
    jobs: int,
    progress: Callable[[str, int], None],
    written: set[int],
) -> Iterator[Block]:
    for block, hashes in ordered_map(partial(read_block, recipe), sources, jobs):
        written |= hashes
        if block:
            progress("Reading", len(block.examples))
            yield block


def _contents(store: Store, must_exist: bool) -> tuple[Mark, Facts, list[Example]]:
    if store.database.read_only:
        raise ModelError(database.READ_ONLY)
    if store.database.is_missing and not must_exist:
        return Mark(), {}, []
    return store.contents()


def _respelt(blocks: Sequence[Block], labels: set[str]) -> list[Block]:
    """Spell the examples' labels as the model does."""
    spelling = cache(Spellings(sorted(labels)))
    examples = (example for block in blocks for example in block.examples)
    respelt = (
        e if e.label == spelling(e.label) else e._replace(label=spelling(e.label)) for e in examples
    )
    return _with_examples(blocks, respelt)


def _with_examples(blocks: Sequence[Block], examples: Iterable[Example]) -> list[Block]:
    """Return the blocks with these examples in place of their own."""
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
