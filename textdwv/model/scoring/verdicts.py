"""Scores to verdicts: a label, or "unsure"."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from textdwv.errors import InputError
from textdwv.labels import SPAM, UNSURE
from textdwv.model.scoring.scorer import Assessment, Scorer
from textdwv.text.document import Document
from textdwv.vectors.views import BATCH

THRESHOLD = 0.8
SPAM_CAUTION = 10  # A false "spam" is the worst error, so it is allowed about a tenth of the doubt.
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

    def as_dict(self) -> dict[str, Any]:
        return dict(zip(self.__slots__, _FIELDS(self), strict=True))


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

    def __call__(self, documents: Sequence[Document]) -> list[Result]:
        if not self.scorer.classes:
            return [_result(document, UNSURE, UNSURE, {}) for document in documents]
        results = []
        for start in range(0, len(documents), BATCH):
            batch = documents[start : start + BATCH]
            results += self.decide(batch, self.scorer.assess(batch, self.combiner))
        return results

    def decide(self, documents: Sequence[Document], assessment: Assessment) -> list[Result]:
        classes = self.scorer.classes
        # The learned combiner has unfamiliarity in its probabilities already.
        familiar = (self.combiner == "learned") | (assessment.familiarity >= UNFAMILIAR)
        limits = [needed(label, self.threshold) for label in classes]
        results = []
        for document, scores, best, trusted, copy in zip(
            documents,
            assessment.scores.tolist(),
            assessment.scores.argmax(axis=1).tolist(),
            (familiar & (self.scorer.fit.calibration.maturity > 0)).tolist(),
            assessment.copies,
            strict=True,
        ):
            label = classes[best]
            sure = trusted and not document.error and scores[best] >= limits[best]
            by_label = dict(zip(classes, scores, strict=True))
            results.append(_result(document, label, label if sure or copy else UNSURE, by_label))
        return results


def _result(document: Document, label: str, verdict: str, scores: dict[str, float]) -> Result:
    return Result(
        document.source, document.index, document.id, document.sender, document.subject,
        label, verdict, scores.get(label, 0.0), scores, document.error,
    )  # fmt: skip
