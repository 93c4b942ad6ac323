"""Scores to verdicts: a label, or "unsure"."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from textdwv.errors import InputError
from textdwv.labels import SPAM, UNSURE
from textdwv.model.scoring.assessment import Assessment, assess
from textdwv.model.scoring.odds import SPAM_CAUTION, THRESHOLD
from textdwv.model.scoring.scorer import Scorer
from textdwv.text.document import Document
from textdwv.vectors.views import BATCH

UNFAMILIAR = 0.5  # Below this familiarity, a share of the vote means nothing.


@dataclass(slots=True)
class Result:
    """One document's row. Anything that acts on mail should use ``verdict``."""

    source: str
    index: int
    id: str
    sender: str
    subject: str
    label: str  # The most probable label.
    verdict: str  # That label, or "unsure".
    confidence: float
    scores: dict[str, float]
    error: str | None = None
    labels: list[str] | None = None  # The tags that apply, best first. Only a model of tags has it.

    def as_dict(self) -> dict[str, Any]:
        row = dict(zip(self.__slots__, _FIELDS(self), strict=True))
        if self.labels is None:
            del row["labels"]
        return row


_FIELDS = attrgetter(*Result.__slots__)


def needed(label: str, threshold: float | None = None) -> float:
    """Return the confidence that a label needs to become the verdict.

    >>> needed("ham", 0.9), round(needed("spam", 0.9), 4)
    (0.9, 0.9895)
    """
    if threshold is None:
        threshold = THRESHOLD
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold {threshold} is no probability. Give one from 0 to 1.")
    return threshold ** (1 / SPAM_CAUTION) if label == SPAM else threshold


@dataclass(frozen=True)
class Judge:
    """A function from documents to their results."""

    scorer: Scorer
    combiner: str
    threshold: float | None

    def __post_init__(self) -> None:
        needed(SPAM, self.threshold)

    @cached_property
    def kin(self) -> tuple[object, ...]:
        """What judges must have in common to work on one batch."""
        return self.scorer.layers[0], "\0".join(self.scorer.classes), self.combiner, self.threshold

    @property
    def has_tags(self) -> bool:
        return self.scorer.tagged

    def limit(self, label: str) -> float:
        """Return the score that a label needs to be the verdict, or a tag to apply."""
        if not self.has_tags:
            return needed(label, self.threshold)
        tagging = self.scorer.fit.calibration.tagging
        usual = tagging.cut if tagging and self.combiner == "learned" else 0.5
        return usual if self.threshold is None else self.threshold

    def __call__(self, documents: Sequence[Document]) -> list[Result]:
        return judge_each([self] * len(documents), documents)

    def decide(self, documents: Sequence[Document], assessment: Assessment) -> list[Result]:
        classes = self.scorer.classes
        # The learned combiner has unfamiliarity in its labels' probabilities already.
        learned = self.combiner == "learned" and not self.has_tags
        familiar = learned | (assessment.wording.familiarity >= UNFAMILIAR)
        mature = self.scorer.fit.calibration.maturity > 0 or self.scorer.base is not None
        limits = list(map(self.limit, classes))
        results = []
        for document, scores, best, trusted, taught, clues in zip(
            documents,
            assessment.scores.tolist(),
            assessment.scores.argmax(axis=1).tolist(),
            (familiar & mature).tolist(),
            assessment.taught,
            assessment.clues,
            strict=True,
        ):
            label = classes[best]
            trusted = trusted or any(clue.decides for clue in clues)
            # What could not be read may hold anything, but cannot make up for what was.
            whole = not document.error or label == SPAM
            sure = taught or (trusted and whole and scores[best] >= limits[best])
            by_label = dict(zip(classes, scores, strict=True))
            results.append(_result(document, label, label if sure else UNSURE, by_label))
            if self.has_tags:
                tags = [tag for tag in classes if sure and by_label[tag] >= limits[best]]
                results[-1].labels = sorted(tags, key=by_label.__getitem__, reverse=True)
        return results


def judge_each(judges: Sequence[Judge], documents: Sequence[Document]) -> list[Result]:
    """Judge each document by its own judge. Those who stand on one fit share the work."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for row, judge in enumerate(judges):
        groups.setdefault(judge.kin, []).append(row)
    results: dict[int, Result] = {}
    for group in groups.values():
        judge = judges[group[0]]
        for rows in (group[start : start + BATCH] for start in range(0, len(group), BATCH)):
            batch = [documents[row] for row in rows]
            if judge.scorer.classes:
                scorers = [judges[row].scorer for row in rows]
                found = judge.decide(batch, assess(scorers, batch, judge.combiner))
            else:
                found = [_result(document, UNSURE, UNSURE, {}) for document in batch]
            results.update(zip(rows, found, strict=True))
    return [results[row] for row in range(len(documents))]


def _result(document: Document, label: str, verdict: str, scores: dict[str, float]) -> Result:
    return Result(
        document.source, document.index, document.id, document.sender, document.subject,
        label, verdict, scores.get(label, 0.0), scores, document.error,
    )  # fmt: skip
