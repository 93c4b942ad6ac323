"""Labelled mail or text, with its features counted once for every fit that follows."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints, Matrix, joined, taken
from textdwv.encoders.encoder import Encoder
from textdwv.ensemble.combiners import combine
from textdwv.evaluation.dataset import (
    NO_TAGS,
    Description,
    Measurements,
    Predictions,
    Split,
    Trial,
    grouped,
)
from textdwv.labels import Spellings, tags_of
from textdwv.model.fitting.blocks import Block, Labelled, count_examples, embedded, labelled
from textdwv.model.fitting.ensemble import fit_ensemble
from textdwv.model.fitting.fitter import fit_blocks
from textdwv.model.fitting.folds import Targets, duplicate_groups
from textdwv.model.loading import base_scorer
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import Judge
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage.examples import Example
from textdwv.model.training import merge
from textdwv.parallel import ordered_map
from textdwv.sources.folder import Kind
from textdwv.sources.raw import Shard
from textdwv.sources.stream import is_pipe
from textdwv.sources.tree import look_at
from textdwv.text.dates import arrival, receipt
from textdwv.text.document import Document
from textdwv.vectors.hashing import sketches
from textdwv.vectors.views import BATCH, count_views, stack_counts, take_counts, wording

EXCERPT = 300
QUERIES = 500  # Per pass of a comparison, which bounds the memory of the members' distances.
AHEAD = 32  # Documents classified in one pass online. Those after a lesson are classified again.
# Applying a lesson costs time for each earlier one, so beyond this many they are applied in groups.
PROMPT_LESSONS = 50


class Origin(NamedTuple):
    """What a stored example does not keep of its document."""

    source: str
    position: int
    error: str | None
    arrived: float
    receipt: bytes
    wording: bytes  # Equal for documents with the same words.


class Chunk(NamedTuple):
    """A batch as a worker read it."""

    block: Block
    origins: list[Origin]
    sketches: Ints  # Of the words, whatever the preset, so that all presets get the same folds.


def read_chunk(recipe: Recipe, batch: Shard | Labelled) -> Chunk:
    batch = labelled(batch)
    documents = [document for document, _ in batch]
    block = Block.of([Example.of(*pair, taught=False) for pair in batch], documents, recipe)
    counts = block.counts if "words" in block.counts else count_views(documents, ["words"])
    words = counts["words"]
    origins = []
    for document, (start, stop) in zip(documents, pairwise(words.edges), strict=True):
        digest = blake2b(words.features[start:stop].tobytes() or document.id.encode()).digest()
        delivery = arrival(document), receipt(document)
        origins.append(Origin(document.source, document.index, document.error, *delivery, digest))
    return Chunk(block, origins, sketches(words))


class Corpus:
    metric = "cosine"

    def __init__(
        self, chunks: Sequence[Chunk], names: Sequence[str], also: Sequence[str] = ()
    ) -> None:
        """``names`` are the examples' labels, in one spelling each. ``also`` are a model's."""
        examples = [example for chunk in chunks for example in chunk.block.examples]
        self.examples = [e._replace(label=name) for e, name in zip(examples, names, strict=True)]
        self.origins = [origin for chunk in chunks for origin in chunk.origins]
        self.targets = Targets.named([*names, *also]).take(np.arange(len(names)))
        self.identities = _numbered(  # Equal for the same text, or delivery of a message.
            (example.id, origin.receipt)
            for example, origin in zip(examples, self.origins, strict=True)
        )
        self._counts = stack_counts([chunk.block.counts for chunk in chunks])
        self._details = joined([chunk.block.details for chunk in chunks])
        self._sketches = np.concatenate([chunk.sketches for chunk in chunks])

    def groups(self) -> Ints:
        """Return a number for each row, equal for copies and near copies."""
        wordings = _numbered(origin.wording for origin in self.origins)
        ids = _numbered(example.id for example in self.examples)
        return duplicate_groups(ids, wordings, self._sketches, self.targets.labels)

    def times(self) -> Floats:
        """Return when each row arrived, or NaN where only its position tells."""
        listed = cache(_is_index)
        if all(listed(origin.source) for origin in self.origins):
            return np.full(len(self.origins), np.nan)
        return np.array([origin.arrived for origin in self.origins])

    def block(self, rows: Ints, views: Iterable[str] = (), encoder: Encoder | None = None) -> Block:
        """Return these rows, with the features of any further ``views``."""
        examples, counts = [self.examples[row] for row in rows], take_counts(self._counts, rows)
        entries = sum(len(some.values) for some in counts.values())
        if missing := [view for view in views if view not in counts]:
            counts |= count_examples(missing, encoder, examples)
        return Block(examples, counts, taken(self._details, rows), entries)

    def embed(self, encoder: Encoder, jobs: int, progress: Callable[[str, int], None]) -> None:
        self.examples = embedded(self.examples, encoder, jobs, progress)

    def scorer(self, settings: Settings, fit: Fit | None) -> Scorer:
        """Return the fit's scorer, which need not encode these examples again."""
        if encoder := settings.encoder:
            encoder = encoder.remembering((e.id, e.embedding) for e in self.examples)
        base = base_scorer(settings.base) if fit and fit.has_base else None
        return Scorer(replace(settings, encoder=encoder), fit, base)

    def document(self, row: int) -> Document:
        return replace(self.examples[row].document(), error=self.origins[row].error)

    def fit(self, settings: Settings, rows: Ints, jobs: int = 1) -> tuple[Fit | None, Ints]:
        """Fit as ``train`` does, on each document once. Also return the fit's own rows."""
        kept, merger = merge([self.examples[row] for row in rows], 0)
        chosen = {self.examples[row].id: row for row in rows[kept].tolist()}
        blocks, all_rows = [self.block(rows[kept])], range(len(kept))
        fit = fit_blocks(
            blocks, all_rows, settings, settings.recipe, base_scorer, jobs, merger.disputed
        )
        if not fit:  # None of these has a tag.
            return None, rows
        return fit, np.array([chosen[id] for id in fit.memory.ids.astype(str).tolist()])

    def predict(self, trial: Trial, split: Split, jobs: int = 1) -> Predictions:
        """Fit on the training rows alone, and classify the test rows."""
        settings = trial.settings
        fit, fitted = self.fit(settings, split.train, jobs)
        judge = Judge(self.scorer(settings, fit), settings.combiner, trial.threshold)
        predictions = self.tested(judge, split.test, jobs)
        if not (fit and trial.variants):
            return predictions
        train, test = (
            self.block(rows, fit.ensemble.views, settings.encoder) for rows in (fitted, split.test)
        )
        found = _variant_labels(trial.variants, fit, train, test, jobs)
        numbers = np.array([self.targets.classes.index(name) for name in fit.classes], np.int16)
        return predictions._replace(variants=numbers[found])

    def predict_online(self, trial: Trial, split: Split) -> Predictions:
        """Classify the documents between two refits, in order of arrival.

        One with a wrong or unsure verdict becomes a lesson at once, as with ``learn``.
        """
        fit = self.fit(trial.settings, split.train)[0] if len(split.train) else None
        scorer = fitted = self.scorer(trial.settings, fit)
        taught, applied = None, 0
        lessons: list[int] = []
        parts, waiting, ahead = [], split.test, AHEAD
        while len(waiting):
            judge = Judge(scorer, trial.settings.combiner, trial.threshold)
            found = self.judged(judge, waiting[:ahead])
            missed = np.flatnonzero(~found.sure | ~found.right(self.targets))
            # How many more lessons must be collected before they are applied.
            due = applied + 1 + applied // PROMPT_LESSONS - len(lessons)
            done = missed[due - 1] + 1 if len(missed) >= due else len(found.rows)
            lessons += found.rows[missed[:due]].tolist()
            parts.append(Predictions._make(column[:done] for column in found))
            waiting, ahead = waiting[done:], min(AHEAD, 2 * done)
            if len(missed) >= due and len(waiting):
                new = [
                    self.examples[row]._replace(taught=True, added=row) for row in lessons[applied:]
                ]
                taught, applied = fitted.lessons(new, taught), len(lessons)
                scorer = fitted.extended(taught)
        return Predictions.join(parts)

    def tested(self, judge: Judge, rows: Ints, jobs: int) -> Predictions:
        """Classify the rows, a batch to a worker."""
        batches = np.split(rows, range(BATCH, len(rows), BATCH))
        return Predictions.join(ordered_map(partial(self.judged, judge), batches, jobs))

    def judged(self, judge: Judge, rows: Ints) -> Predictions:
        results, classes = judge([self.document(row) for row in rows]), self.targets.classes
        spelling, tagged = Spellings(classes), self.targets.tagged
        columns = {name: classes.index(spelling(name)) for name in judge.scorer.classes}
        own = np.array([list(result.scores.values()) for result in results])
        # Labels that the model lacks share the probability that its own labels leave over.
        left = np.maximum(1 - own.sum(axis=1), 0) / max(len(classes) - len(columns), 1)
        scores = np.tile(left[:, None] * (not tagged), len(classes))
        scores[:, list(columns.values())] = own
        # A model without examples has no label to give, which counts as a guess at the first.
        labels = np.array([columns.get(result.label, 0) for result in results])
        given = np.zeros(scores.shape, bool)
        for row, result, best in zip(given, results, labels, strict=True):
            row[[columns[tag] for tag in result.labels or ()] if tagged else best] = True
        sure = np.array([result.verdict in columns for result in results])
        return Predictions(rows, labels, given, scores, sure, np.zeros((len(rows), 0), np.int16))

    def vectors(self) -> Matrix:
        """Return a row for each example, in which to look for similar ones."""
        from sklearn.feature_extraction.text import TfidfTransformer

        words = wording(self._counts)
        features, columns = np.unique(words.features, return_inverse=True)
        matrix = words._replace(features=columns).to_scipy(len(features) + 1)
        return TfidfTransformer().fit_transform(matrix)

    def describe(self, row: int) -> Description:
        document, origin = self.document(row), self.origins[row]
        text = " ".join(document.text[: 20 * EXCERPT].split())
        return Description(
            ", ".join(tags_of(self.examples[row].label)) or NO_TAGS,
            f"{origin.source}, index {origin.position}" if origin.source else f"Example {row}",
            " · ".join(filter(None, [document.subject[:EXCERPT], document.sender[:EXCERPT]])),
            text[:EXCERPT] + "…" * (len(text) > EXCERPT),
        )


Dataset = Corpus | Measurements


def _numbered(values: Iterable[Hashable]) -> Ints:
    """Number the distinct values in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)


def _is_index(source: str) -> bool:
    """A TREC index lists its messages in delivery order, which is surer than their headers."""
    try:
        return not is_pipe(source) and look_at(source) is Kind.INDEX
    except OSError:
        return False


def _variant_labels(
    variants: Sequence[Settings], fit: Fit, train: Block, test: Block, jobs: int = 1
) -> Ints:
    """Return the fit's class numbers; shape (queries, variants). ``train`` is in its order.

    Other resamplers, sizes and combiners need neither prototypes nor calibration.
    """
    families = grouped(variants, max(variant.members for variant in variants))
    found: dict[Settings, Ints] = {}
    for some in ordered_map(partial(_family_labels, fit, train, test), families.items(), jobs):
        found |= some
    return np.column_stack([found[variant] for variant in variants])


def _family_labels(
    fit: Fit, train: Block, test: Block, family: tuple[Settings, list[Settings]]
) -> dict[Settings, Ints]:
    """A family is one draw of members, and the variants that vote with them."""
    drawn, variants = family
    counts = {view: train.counts[view] for view in fit.ensemble.views}
    targets = Targets.of(train.examples)
    recipe = drawn.recipe._replace(prototypes=False)
    ensemble = fit_ensemble(counts, targets, np.arange(len(train.examples)), drawn, recipe)
    kinds = np.array([example.is_mail for example in test.examples])
    found: dict[Settings, Ints] = {variant: np.empty(len(kinds), np.int16) for variant in variants}
    for is_mail in set(kinds.tolist()):
        of_kind = np.flatnonzero(kinds == is_mail)
        for rows in np.split(of_kind, range(QUERIES, len(of_kind), QUERIES)):
            findings = ensemble.examine(take_counts(test.counts, rows))
            distances, alphas = ensemble.voters(findings, is_mail)
            ranks = np.arange(len(alphas)) % len(ensemble.members.counts)  # Within each view.
            for variant in variants:
                first = ranks < variant.members
                shares = combine(variant.combiner, distances[:, first], "cosine", alphas[first])
                found[variant][rows] = shares.argmax(axis=1)
    return found
