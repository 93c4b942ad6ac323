"""Why a document got its verdict, read from the computation that gave it."""

from dataclasses import asdict, dataclass
from itertools import compress, product
from typing import Any

import numpy as np

from textdwv.ensemble.combiners import shares, support
from textdwv.labels import SPAM, UNSURE
from textdwv.model.scoring import verdicts
from textdwv.model.scoring.assessment import Assessment, assess
from textdwv.model.scoring.evidence import INPUTS
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import Judge, Result
from textdwv.model.scoring.words import Word, telling_words
from textdwv.model.storage.store import Store
from textdwv.model.summary import Neighbour, summary, told
from textdwv.model.teaching.listing import StoredExample
from textdwv.text.document import Document
from textdwv.vectors.views import applying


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
    """The fields of its ``result`` can also be read from it directly."""

    result: Result
    summary: list[str]  # Plain sentences: who this is, what it resembles, and what to do.
    combiner: str
    reason: str
    runner_up: str | None
    neighbours: list[Neighbour]
    votes: list[Vote]
    terms: list[Term]
    trust: float  # From 0 to 1. The terms' values are scaled by it.
    words: list[Word]

    def as_dict(self) -> dict[str, Any]:
        """Return the fields of a ``classify`` row, and then these."""
        own = asdict(self)
        del own["result"]
        return self.result.as_dict() | own

    def __getattr__(self, name: str) -> Any:
        if name not in Result.__slots__:
            raise AttributeError(f"An explanation has no field {name!r}")
        return getattr(self.result, name)


def explain(store: Store, judge: Judge, document: Document, top: int) -> Explanation:
    scorer, combiner = judge.scorer, judge.combiner
    if not scorer.classes:
        [empty] = judge([document])
        reason = "The model has no examples."
        return Explanation(empty, [reason], combiner, reason, None, [], [], [], 0, [])
    assessment = assess([scorer], [document], combiner)
    [result] = judge.decide([document], assessment)
    ranking = np.argsort(-assessment.scores[0], kind="stable")
    best, second = int(ranking[0]), int(ranking[:2][-1])
    neighbours = _neighbours(store, scorer, assessment, document, top)
    return Explanation(
        result,
        summary(scorer, result, document, assessment, neighbours, store.database.read_only),
        combiner,
        _reason(scorer, assessment, result, judge.limit(result.label)),
        scorer.classes[second] if second != best else None,
        neighbours,
        _votes(scorer, assessment, document, combiner),
        _terms(scorer, assessment, document, best, second) if combiner == "learned" else [],
        float(assessment.wording.trust[0]),
        telling_words(scorer, document, assessment.counts, best, second),
    )


def _reason(scorer: Scorer, assessment: Assessment, result: Result, limit: float) -> str:
    if assessment.taught[0]:
        taught = ", ".join(result.labels or [result.label])
        return f"You taught this document as {taught}, which overrides the vote."
    figures = f"The score of {result.label} is {result.confidence:.3f}, and it needs {limit:.3f}."
    if result.verdict != UNSURE:
        return figures
    if result.error and result.label != SPAM:
        return f"It could not be read in full: {result.error}"
    if any(clue.is_bound for clue in told(scorer, assessment)):
        return f"There is cause for doubt. {figures}"
    if not (scorer.fit.calibration.maturity or scorer.base):
        return "The model has not yet seen enough examples of two labels."
    if assessment.wording.familiarity[0] < verdicts.UNFAMILIAR:
        return f"Its text is unlike every example. {figures}"
    if scorer.fit.calibration.maturity < 0.9:
        return f"The model has few examples, so it is cautious. {figures}"
    return f"The evidence is mixed. {figures}"


def _neighbours(
    store: Store, scorer: Scorer, assessment: Assessment, document: Document, top: int
) -> list[Neighbour]:
    views = applying(assessment.findings, document.is_mail)
    found = []
    for layer in scorer.layers:
        rows = np.arange(len(layer.memory.ids)) if layer.lessons else scorer.ensemble.examples
        cosines = np.zeros(len(rows))
        for name in views:
            queries = assessment.findings[name].queries
            if layer.lessons:
                cosines += layer.lessons.indexes[name].products(queries, len(rows))[0]
            else:
                cosines += scorer.ensemble.similarities(name, queries)[0]
        cosines[np.delete(np.arange(len(rows)), np.unique(rows, return_index=True)[1])] = 0  # Tags.
        cosines *= layer.memory.has(rows).any(axis=1) / len(views)  # A withdrawn one has no class.
        for column in np.argsort(-cosines, kind="stable")[
            : min(top, np.count_nonzero(cosines > 0))
        ]:
            found.append((max(0.0, 1 - float(cosines[column])), layer.memory, rows[column]))
    neighbours = []
    for distance, memory, row in sorted(found, key=lambda near: near[0])[:top]:
        id = memory.ids[row].decode()
        label = ", ".join(compress(scorer.classes, memory.has(np.array([row]))[0]))
        shown = StoredExample(id, label, bool(memory.taught[row]), 0, store)
        texts = shown.subject, shown.sender, shown.date, shown.excerpt
        neighbours.append(Neighbour(id, label, distance, shown.taught, *texts))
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


def _terms(
    scorer: Scorer, assessment: Assessment, document: Document, best: int, second: int
) -> list[Term]:
    wording = assessment.wording
    leads = wording.inputs[0, best] - wording.inputs[0, second]
    names = product(assessment.findings, INPUTS)
    terms = [
        Term(view, name, float(lead), float(weight))
        for (view, name), lead, weight in zip(names, leads, wording.weights[0], strict=True)
        if view in applying(assessment.findings, document.is_mail)
    ]
    if bias := wording.biases[0, best] - wording.biases[0, second]:
        terms.append(Term("labels", "calibration", float(bias), 1.0))
    if share := assessment.reshares[0, best] - assessment.reshares[0, second]:
        terms.append(Term("mail", "unfamiliar", float(share), 1.0))
    if side := (scorer.classes[best] == SPAM) - (scorer.classes[second] == SPAM):
        terms += [
            Term("mail", name, side * float(by[0]), 1.0) for name, by in assessment.shifts.items()
        ]
    return terms
