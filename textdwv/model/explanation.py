"""Why a document got its verdict, read from the computation that gave it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from textdwv.ensemble.combiners import shares, support
from textdwv.labels import UNSURE
from textdwv.model.scoring import verdicts
from textdwv.model.scoring.evidence import INPUTS
from textdwv.model.scoring.scorer import Assessment, Scorer
from textdwv.model.scoring.trust import MIN_TRUST
from textdwv.model.scoring.verdicts import Judge, Result
from textdwv.model.scoring.words import Word, telling_words
from textdwv.model.storage.store import Store
from textdwv.text.document import Document
from textdwv.vectors.views import applying

EXCERPT = 120


@dataclass(frozen=True)
class Neighbour:
    """A stored example. The starter model keeps no text, so there its texts are empty."""

    id: str
    label: str
    distance: float  # Cosine distance, averaged over the views.
    taught: bool
    subject: str
    sender: str
    date: str
    excerpt: str


@dataclass(frozen=True)
class Vote:
    view: str
    member: int
    label: str | None  # None if no class is nearer than the others.
    distance: float
    weight: float  # Its share of the vote: of its view's under `learned`, else of the whole.
    shares: dict[str, float]  # How that weight divides among the labels.


@dataclass(frozen=True)
class Term:
    """One addend of the learned combiner's log odds of the label against the runner-up."""

    view: str
    input: str
    value: float
    weight: float


@dataclass(frozen=True)
class Explanation:
    result: Result
    combiner: str
    reason: str
    runner_up: str | None
    neighbours: list[Neighbour]
    votes: list[Vote]
    terms: list[Term]
    trust: float  # From 0 to 1. The terms' values are scaled by it.
    words: list[Word]


def explain(store: Store, judge: Judge, document: Document, top: int) -> Explanation:
    scorer, combiner = judge.scorer, judge.combiner
    if not scorer.classes:
        [empty] = judge([document])
        return Explanation(empty, combiner, "The model has no examples.", None, [], [], [], 0, [])
    assessment = scorer.assess([document], combiner)
    [result] = judge.decide([document], assessment)
    ranking = np.argsort(-assessment.scores[0], kind="stable")
    best, second = int(ranking[0]), int(ranking[:2][-1])
    trust = assessment.familiarity[0] * max(scorer.fit.calibration.maturity, MIN_TRUST)
    return Explanation(
        result,
        combiner,
        _reason(scorer, assessment, result, judge.threshold),
        scorer.classes[second] if second != best else None,
        _neighbours(store, scorer, assessment, document, top),
        _votes(scorer, assessment, document, combiner),
        _terms(assessment, document, best, second) if combiner == "learned" else [],
        float(trust),
        telling_words(scorer, document, assessment.counts, best, second),
    )


def _reason(scorer: Scorer, assessment: Assessment, result: Result, threshold: float | None) -> str:
    if copy := assessment.copies[0]:
        lesson = scorer.ids[copy.example].decode()
        if lesson == result.id:
            return f"You taught this document as {result.label}, which overrides the vote."
        return (
            f"It shares {copy.resemblance:.0%} of its wording with example {lesson}, "
            f"which you taught as {result.label}. That overrides the vote."
        )
    limit = verdicts.needed(result.label, threshold)
    figures = f"The score of {result.label} is {result.confidence:.3f}, and it needs {limit:.3f}."
    if result.verdict != UNSURE:
        return figures
    if result.error:
        return f"It could not be read in full: {result.error}"
    if not scorer.fit.calibration.maturity:
        return "The model has not yet seen enough examples of two labels."
    if assessment.familiarity[0] < verdicts.UNFAMILIAR:
        return f"It is empty, or unlike every example. {figures}"
    if scorer.fit.calibration.maturity < 0.9:
        return f"The model has few examples, so it is cautious. {figures}"
    return f"The evidence is mixed. {figures}"


def _neighbours(
    store: Store, scorer: Scorer, assessment: Assessment, document: Document, top: int
) -> list[Neighbour]:
    ensemble = scorer.ensemble
    cosines = np.mean(
        [
            ensemble.similarities(name, ensemble.queries(name, assessment.counts))[0]
            for name in applying(assessment.findings, document.is_mail)
        ],
        axis=0,
    )
    cosines[scorer.labels[ensemble.examples] < 0] = 0
    neighbours = []
    for column in np.argsort(-cosines, kind="stable")[: min(top, np.count_nonzero(cosines))]:
        row = ensemble.examples[column]
        id = scorer.ids[row].decode()
        example = store.example(id)
        shown = example.document() if example else Document(id, "")
        neighbours.append(
            Neighbour(
                id, scorer.classes[scorer.labels[row]], max(0.0, 1 - float(cosines[column])),
                bool(example and example.taught), shown.subject, shown.sender, shown.date,
                " ".join(shown.text[: 10 * EXCERPT].split())[:EXCERPT],
            )
        )  # fmt: skip
    return neighbours


def _votes(scorer: Scorer, assessment: Assessment, document: Document, combiner: str) -> list[Vote]:
    views = applying(assessment.findings, document.is_mail)
    distances, alphas = scorer.ensemble.voters(assessment.findings, document.is_mail)
    ballots = distances
    if combiner == "learned":  # Each view votes by itself.
        combiner, ballots = "inverse", distances.reshape(len(views), -1, distances.shape[2])
    given_by = shares(support(combiner, ballots, "cosine", alphas).reshape(len(ballots), -1))
    per_view = distances.shape[1] // len(views)
    votes = []
    for voter, (found, given) in enumerate(
        zip(distances[0], given_by.reshape(distances.shape[1:]), strict=True)
    ):
        decided = np.count_nonzero(found == found.min()) == 1
        label = scorer.classes[found.argmin()] if decided else None
        view, member = divmod(voter, per_view)
        distance, weight = float(found.min()), float(given.sum())
        by_label = {scorer.classes[column]: float(given[column]) for column in given.nonzero()[0]}
        votes.append(Vote(views[view], member + 1, label, distance, weight, by_label))
    return votes


def _terms(assessment: Assessment, document: Document, best: int, second: int) -> list[Term]:
    leads = assessment.inputs[0, best] - assessment.inputs[0, second]
    names = product(assessment.findings, INPUTS)
    return [
        Term(view, name, float(lead), float(weight))
        for (view, name), lead, weight in zip(names, leads, assessment.weights[0], strict=True)
        if view in applying(assessment.findings, document.is_mail)
    ]
