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
from textdwv.model.display import ShownResult
from textdwv.model.scoring import mail, policy
from textdwv.model.scoring.combiner import Evidence, Weighed, weigh
from textdwv.model.scoring.ensemble import Findings
from textdwv.model.scoring.fit import Fit
from textdwv.model.scoring.odds import THRESHOLD, needed, odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.senders.lookup import Sender
from textdwv.text.document import Document
from textdwv.text.headers import spelling_id
from textdwv.vectors.views import BATCH, VIEWS, Counts, count_views, wording_view

UNFAMILIAR = 0.5  # Below this familiarity, no tag applies.


@dataclass(slots=True, repr=False)
class Result(ShownResult):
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
    base = scorer.base
    apart = base and base.settings.encoder  # A base with an encoder needs that one's vectors.
    wanted = scorer.ensemble.views if apart else scorer.views
    counts = count_views(documents, wanted, scorer.settings.encoder)

    # The members and the prototypes look at each view, with the lessons since the fit.
    findings, start = scorer.examine(counts, len(classes)), 0
    for own, run in groupby(scorers):
        own.add_lessons(findings, slice(start, start := start + len(list(run))))
    views, evidence = list(findings), Evidence.of(findings, classes)
    vote = vote_of(scorer.fit, views, evidence, is_mail)
    scores = vote.scores

    senders, terms = [Sender()] * len(documents), {}
    if SPAM in classes and not scorer.tagged and is_mail.any():
        senders = [own.senders.find(d) for own, d in zip(scorers, documents, strict=True)]
    if scorer.fit.spam_filter:
        likeness = mail.Likeness.of(views, evidence, classes.index(SPAM))
        of_base = count_views(documents, base.views, apart) if base and apart else counts
        prior = mail.base_odds(base, of_base, np.array([bool(d.headers) for d in documents]))
        odds = odds_of(scores, classes.index(SPAM))
        terms = mail.spam_terms(scorer.fit, odds, likeness, prior, senders)
        scores = mail.final_scores(classes, scores, likeness, mail.total(terms))
    elif len(classes) == 1 and not scorer.tagged:
        scores = np.full_like(scores, 0.5)  # One label alone tells nothing apart.

    if disputed := scorer.fit.disputed:  # The labels that share a text share its score.
        for row, document in enumerate(documents):
            if columns := list(map(classes.index, disputed.get(spelling_id(document), ()))):
                scores[row, columns] = scores[row, columns].mean()

    if combiner != "learned":
        shares = _shares(scorer, findings, is_mail, combiner)
        scores = shares / shares.max(axis=1)[:, None] if scorer.tagged else _led_by(shares, scores)
    return Assessment(counts, findings, vote, senders, terms, scores)


def vote_of(fit: Fit, views: Sequence[str], evidence: Evidence, is_mail: Bools) -> Weighed:
    """Weigh all views. Where that leaves doubt and the words are new, try the encoder's alone."""
    vote = weigh(fit.calibration, views, evidence, is_mail)
    if not fit.by_meaning:
        return vote
    other = weigh(fit.by_meaning.calibration, views, meaning_alone(views, evidence), is_mail)
    known = np.nan_to_num(evidence.known[:, views.index(wording_view(views))])
    best = vote.scores.max(axis=1)
    rows = (known <= fit.by_meaning.known) & (other.scores.max(axis=1) > best)
    rows &= (best < THRESHOLD) | (vote.familiarity < UNFAMILIAR)
    for ours, theirs in zip(vote, other, strict=True):
        ours[rows] = theirs[rows]
    return vote


def meaning_alone(views: Sequence[str], evidence: Evidence) -> Evidence:
    """Blank the other views, and count every word as known."""
    dense = np.array([VIEWS[name].dense for name in views])
    inputs, known = evidence.inputs * dense[:, None], np.ones_like(evidence.known)
    return evidence._replace(inputs=inputs, known=known)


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
        if self.threshold is not None:
            return self.threshold if self.has_tags else needed(label, self.threshold)
        fit = self.scorer.fit
        if self.has_tags and not (fit.calibration.tagging and self.combiner == "learned"):
            return 0.5
        if fit.thresholds:
            return fit.thresholds.by_label.get(label, fit.thresholds.pooled)
        return fit.calibration.tagging.cut if fit.calibration.tagging else needed(label)

    def __call__(self, documents: Sequence[Document]) -> list[Result]:
        return judge_each([self] * len(documents), documents)

    def decide(
        self, scorers: Sequence[Scorer], documents: Sequence[Document], assessment: Assessment
    ) -> list[Result]:
        """Apply the thresholds, and then the policy."""
        classes, tagged = self.scorer.classes, self.has_tags
        limits = dict(zip(classes, map(self.limit, classes), strict=True))
        trusted = np.full(len(documents), self.scorer.is_mature)
        ranks = assessment.scores
        if tagged:
            trusted &= assessment.vote.familiarity >= UNFAMILIAR  # A label's score includes this.
            ranks = ranks + (ranks >= list(limits.values()))  # The tags that apply come first.
        results = []
        for scorer, document, row, best, is_trusted, sender in zip(
            scorers, documents, assessment.scores.tolist(),
            ranks.argmax(axis=1).tolist(), trusted.tolist(), assessment.senders,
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
