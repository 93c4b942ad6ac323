"""From a batch of documents to their results. `assess` has every step, in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.ensemble.combiners import TIE, combine
from textdwv.labels import SPAM, UNSURE
from textdwv.model.scoring import mail, policy
from textdwv.model.scoring.combiner import Evidence, Weighed, weigh
from textdwv.model.scoring.ensemble import Findings
from textdwv.model.scoring.odds import needed, odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.senders.lookup import Sender
from textdwv.text.document import Document
from textdwv.vectors.views import BATCH, Counts, count_views

UNFAMILIAR = 0.5  # Below this familiarity, no tag applies.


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
    reasons: list[str] | None = None  # The codes in `textdwv.reasons`. Only mail has it.

    def as_dict(self) -> dict[str, Any]:
        row = dict(zip(self.__slots__, _FIELDS(self), strict=True))
        if self.labels is None:
            del row["labels"]
        if self.reasons is None:
            del row["reasons"]
        return row


_FIELDS = attrgetter(*Result.__slots__)


class Assessment(NamedTuple):
    counts: Counts
    findings: dict[str, Findings]
    vote: Weighed  # By the learned combiner.
    senders: list[Sender]
    terms: dict[str, Floats]  # The addends of a spam filter's log odds of spam.
    scores: Floats  # Shape (documents, classes).


def assess(scorers: Sequence[Scorer], documents: Sequence[Document], combiner: str) -> Assessment:
    """Score each document by its own scorer. They must share their fit and their classes."""
    scorer = scorers[0]
    classes, is_mail = scorer.classes, np.array([document.is_mail for document in documents])
    counts = count_views(documents, scorer.views, scorer.settings.encoder)

    # The members and the prototypes look at each view, with the lessons since the fit.
    findings, start = scorer.examine(counts, len(classes)), 0
    for own, run in groupby(scorers):
        own.add_lessons(findings, slice(start, start := start + len(list(run))))
    views, evidence = list(findings), Evidence.of(findings, classes)
    vote = weigh(scorer.fit.calibration, views, evidence, is_mail)
    scores = vote.scores

    senders, terms = [Sender()] * len(documents), {}
    if SPAM in classes and not scorer.tagged and is_mail.any():
        senders = [own.senders.find(d) for own, d in zip(scorers, documents, strict=True)]
    if scorer.fit.spam_filter:
        likeness, base = (
            mail.Likeness.of(views, evidence),
            mail.base_odds(scorer.base, counts, is_mail),
        )
        odds = odds_of(scores, classes.index(SPAM))
        terms = mail.spam_terms(scorer, odds, likeness, base, senders)
        scores = mail.final_scores(classes, scores, likeness, mail.total(terms))
    elif len(classes) == 1 and not scorer.tagged:
        scores = np.full_like(scores, 0.5)  # One label alone tells nothing apart.

    if combiner != "learned":
        shares = _shares(scorer, findings, is_mail, combiner)
        scores = shares / shares.max(axis=1)[:, None] if scorer.tagged else _led_by(shares, scores)
    return Assessment(counts, findings, vote, senders, terms, scores)


def _shares(scorer: Scorer, findings: dict[str, Findings], is_mail: Bools, combiner: str) -> Floats:
    """Return each class's share of the members' votes. A plain text has fewer views to vote."""
    shares = np.empty((len(is_mail), len(scorer.classes)))
    for kind in set(is_mail.tolist()):
        distances, alphas = scorer.ensemble.voters(findings, kind)
        shares[is_mail == kind] = combine(combiner, distances[is_mail == kind], "cosine", alphas)
    return shares


def _led_by(shares: Floats, scores: Floats) -> Floats:
    """Give the label to the class with the largest share. A share is no probability, so the scores
    stay as they are, but where they favour another class the two divide theirs evenly.

    >>> _led_by(np.array([[0.3, 0.7], [0.6, 0.4]]), np.array([[0.1, 0.9]] * 2)).round(2).tolist()
    [[0.1, 0.9], [0.5, 0.5]]
    """
    rows, chosen = np.arange(len(scores)), shares.argmax(axis=1)
    ahead = scores >= scores[rows, chosen, None]
    means = (scores * ahead).sum(axis=1) / ahead.sum(axis=1)
    levelled = np.where(ahead, means[:, None], scores)
    levelled[rows, chosen] += TIE * (ahead.sum(axis=1) > 1)
    return levelled


@dataclass(frozen=True)
class Judge:
    """A function from documents to their results."""

    scorer: Scorer
    combiner: str
    threshold: float | None

    def __post_init__(self) -> None:
        needed(SPAM, self.threshold)

    @cached_property
    def batch_key(self) -> tuple[object, ...]:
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

    def decide(
        self, scorers: Sequence[Scorer], documents: Sequence[Document], assessment: Assessment
    ) -> list[Result]:
        """Apply the thresholds, and then the policy."""
        classes, tagged = self.scorer.classes, self.has_tags
        limits = dict(zip(classes, map(self.limit, classes), strict=True))
        trusted = np.full(len(documents), self.scorer.is_mature)
        if tagged:  # Other scores have their familiarity in them.
            trusted &= assessment.vote.familiarity >= UNFAMILIAR
        results = []
        for scorer, document, row, best, is_trusted, sender in zip(
            scorers, documents, assessment.scores.tolist(),
            assessment.scores.argmax(axis=1).tolist(), trusted.tolist(), assessment.senders,
            strict=True,
        ):  # fmt: skip
            label, scores = classes[best], dict(zip(classes, row, strict=True))
            verdict = label if is_trusted and row[best] >= limits[label] else UNSURE
            result = _result(document, label, verdict, scores)
            taught = scorer.taught_as(document)
            if codes := policy.codes_of(document, sender, taught):
                result.label, result.verdict = policy.apply(codes, label, verdict, scores, taught)
                result.confidence = scores[result.label]
            if document.is_mail:
                result.reasons = codes
            if tagged:
                tags = [t for t in classes if result.verdict != UNSURE and scores[t] >= limits[t]]
                result.labels = sorted(tags, key=scores.__getitem__, reverse=True)
            results.append(result)
        return results


def judge_each(judges: Sequence[Judge], documents: Sequence[Document]) -> list[Result]:
    """Judge each document by its own judge. Those who stand on one fit share the work."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for row, judge in enumerate(judges):
        groups.setdefault(judge.batch_key, []).append(row)
    results: dict[int, Result] = {}
    for group in groups.values():
        judge = judges[group[0]]
        for rows in (group[start : start + BATCH] for start in range(0, len(group), BATCH)):
            batch, scorers = [documents[row] for row in rows], [judges[row].scorer for row in rows]
            if judge.scorer.classes:
                found = judge.decide(scorers, batch, assess(scorers, batch, judge.combiner))
            else:
                found = [_result(document, UNSURE, UNSURE, {}) for document in batch]
            results.update(zip(rows, found, strict=True))
    return [results[row] for row in range(len(documents))]


def _result(document: Document, label: str, verdict: str, scores: dict[str, float]) -> Result:
    return Result(
        document.source, document.index, document.id, document.sender, document.subject,
        label, verdict, scores.get(label, 0.0), scores, document.error,
        reasons=[] if document.is_mail else None,
    )  # fmt: skip
