"""Every step from a batch of documents to their scores."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.combiners import combine
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring import odds
from textdwv.model.scoring.clues import Clue, weighed
from textdwv.model.scoring.copies import fingerprints
from textdwv.model.scoring.evidence import Evidence
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.templates import COPY, copied_domain
from textdwv.model.scoring.text_ensemble import Findings
from textdwv.model.scoring.weighing import Weighed, weigh
from textdwv.text.document import Document
from textdwv.vectors.views import VIEWS, Counts, count_views, wording_view

OBVIOUS_LEAD = 4.0  # In log odds, where the model has no trust at all.
LESSON_DOUBT = 1e-4  # What is left of the model's own opinion of a document that was taught.


class Assessment(NamedTuple):
    findings: dict[str, Findings]
    wording: Weighed  # By the learned combiner.
    scores: Floats  # Shape (documents, classes).
    counts: Counts
    base: Floats  # The base model's log odds of spam, or 0.
    shifts: dict[str, Floats]  # What each later step added to the log odds of spam.
    reshares: Floats  # What was added to the log of each other class's share of the rest.
    clues: list[list[Clue]]
    taught: list[list[int]]  # The classes that the user gave each document itself.


def assess(scorers: Sequence[Scorer], documents: Sequence[Document], combiner: str) -> Assessment:
    """Each document has its own scorer. They must share their fit and their classes."""
    runs, start = [], 0
    for scorer, run in groupby(scorers):
        runs.append((scorer, slice(start, start := start + len(list(run)))))
    found = _by_wording(runs, documents, combiner, {})
    scores = found.scores
    has_spam = SPAM in scorers[0].classes and not scorers[0].tagged
    if has_spam and (found.shifts or any(document.is_mail for document in documents)):
        _weigh_senders(runs, documents, found, combiner == "learned")
    for row, (scorer, document) in enumerate(zip(scorers, documents, strict=True)):
        if (classes := scorer.taught_as(document)) is not None:
            found.taught[row] = classes
            scores[row] *= LESSON_DOUBT
            scores[row, classes] += 1 - LESSON_DOUBT
    return found


def _weigh_senders(
    runs: list[tuple[Scorer, slice]],
    documents: Sequence[Document],
    found: Assessment,
    learned: bool,
) -> None:
    """Add the clues to an assessment, and bring its scores in line with all its shifts."""
    classes = runs[0][0].classes
    spam = classes.index(SPAM)
    before = odds.odds_of(found.scores, spam)
    after = before + sum(found.shifts.values())
    prints = cache(partial(fingerprints, documents, found.counts))
    template = partial(copied_domain, runs[0][0], found.findings)
    parts = np.column_stack([after, _odds_by_part(found, spam), found.base])
    for scorer, rows in runs:
        found.clues[rows] = scorer.senders.clues(documents, rows, parts, prints, template)
    # Shares of a vote are no odds, so there the clues can only bound them.
    final = np.array(list(map(weighed if learned else _bounded, after.tolist(), found.clues)))
    found.shifts["clues"] = final - after
    if learned and HAM in classes and len(classes) > 2:
        # As far as the model cannot tell the wanted labels apart, it takes the obvious one.
        lead = OBVIOUS_LEAD * (1 - found.wording.trust[:, None]) ** 2
        shares = odds.with_odds(found.scores, spam, np.full(len(final), -np.inf))
        mixed = shares * np.exp(lead * np.eye(len(classes))[_obvious(found, classes)])
        mixed /= np.maximum(mixed.sum(axis=1, keepdims=True), odds.TINY)
        found.reshares[:] = np.log(np.maximum(mixed, odds.TINY) / np.maximum(shares, odds.TINY))
        found.reshares[:, spam] = 0
        found.scores[:] = odds.with_odds(mixed, spam, before)
    moved = final != before
    found.scores[moved] = odds.with_odds(found.scores[moved], spam, final[moved])


def spam_odds(
    scorer: Scorer, documents: Sequence[Document], counts: Counts
) -> tuple[Floats, Floats]:
    """Return a base model's log odds of spam, and the cosine of its nearest example."""
    counts = {name: rows for name, rows in counts.items() if not VIEWS[name].dense}  # Its own.
    found = _by_wording([(scorer, slice(0, len(documents)))], documents, "learned", counts)
    nearest = np.min([f.distances.min(axis=(1, 2)) for f in found.findings.values()], axis=0)
    own = odds.odds_of(found.scores, scorer.classes.index(SPAM))
    return own + sum(found.shifts.values()), 1 - nearest


def _by_wording(
    runs: list[tuple[Scorer, slice]], documents: Sequence[Document], combiner: str, counts: Counts
) -> Assessment:
    """Score the documents by their views. ``counts`` are those that are known already."""
    scorer = runs[0][0]
    classes, calibration, scale = scorer.classes, scorer.fit.calibration, scorer.fit.scale
    if missing := [name for name in scorer.ensemble.views if name not in counts]:
        counts = counts | count_views(documents, missing, scorer.settings.encoder)
    findings = scorer.examine(counts, len(classes))
    for own_scorer, rows in runs:
        own_scorer.add_lessons(findings, rows)
    is_mail = np.array([document.is_mail for document in documents])
    wording = weigh(calibration, list(findings), Evidence.of(findings, classes), is_mail)
    scores = wording.scores.copy()
    if combiner != "learned":
        scores = np.empty((len(documents), len(classes)))
        for kind in set(is_mail.tolist()):  # A plain text has fewer views, and so fewer voters.
            distances, alphas = scorer.ensemble.voters(findings, kind)
            scores[is_mail == kind] = combine(
                combiner, distances[is_mail == kind], "cosine", alphas
            )
        if scorer.tagged:
            scores /= scores.max(axis=1, keepdims=True)
    if len(classes) == 1 and not scorer.tagged:
        scores[:] = 0.5  # The other half is whatever the model has yet to see.
    shifts: dict[str, Floats] = {}
    base: Floats = np.zeros(len(documents))
    if combiner == "learned" and (scorer.base or scale.edges):
        own = odds.odds_of(scores, classes.index(SPAM))
        # The thresholds come from mail, and say nothing of a plain text.
        unscaled, familiar = own, wording.familiarity
        if scorer.base:
            base = spam_odds(scorer.base, documents, counts)[0]
            unscaled = odds.final(scale._replace(edges=()), own, familiar, base)
            shifts["base"] = unscaled - own
        joint = odds.final(scale, own, familiar, base)
        shifts["thresholds"] = np.where(is_mail, joint - unscaled, 0)
    empty: list[list] = [[]] * len(documents)
    return Assessment(
        findings, wording, scores, counts, base, shifts, np.zeros_like(scores), [*empty], [*empty]
    )


def _obvious(found: Assessment, classes: Sequence[str]) -> Ints:
    """Return the wanted class of an example that a document nearly copies, or else ham."""
    distances = found.findings[wording_view(found.findings)].distances.min(axis=1)
    distances[:, classes.index(SPAM)] = np.inf
    is_copy = distances.min(axis=1) < 1 - COPY
    return np.where(is_copy, distances.argmin(axis=1), classes.index(HAM))


def _odds_by_part(found: Assessment, spam: int) -> Floats:
    """Return the log odds of spam by the text and by the headers alone; shape (documents, 2)."""
    inputs, others = (
        found.wording.inputs,
        np.where(np.arange(found.scores.shape[1]) == spam, -1, found.scores),
    )
    leads = inputs[:, spam] - inputs[np.arange(len(inputs)), others.argmax(axis=1)]
    by_view = (
        (leads * found.wording.weights).reshape(len(leads), len(found.findings), -1).sum(axis=2)
    )
    of_fields = np.array([VIEWS[name].mail_only for name in found.findings])
    return by_view @ np.column_stack([~of_fields, of_fields])


def _bounded(spam_odds: float, clues: list[Clue]) -> float:
    return weighed(spam_odds, [clue._replace(nudge=0) for clue in clues])
