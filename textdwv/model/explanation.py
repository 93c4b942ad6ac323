"""Why a document got its verdict, read from the computation that gave it."""

from dataclasses import asdict, dataclass
from itertools import compress, product
from typing import Any

import numpy as np

from textdwv.arrays import Floats
from textdwv.ensemble.combiners import shares, support
from textdwv.labels import SPAM
from textdwv.model.display import ShownExplanation
from textdwv.model.scoring import policy
from textdwv.model.scoring.combiner import INPUTS
from textdwv.model.scoring.ensemble import SparseView
from textdwv.model.scoring.odds import odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import Assessment, Judge, Result, assess
from textdwv.model.storage.store import Store
from textdwv.model.summary import Neighbour, reason, summary
from textdwv.model.teaching import StoredExample
from textdwv.text.document import Document
from textdwv.vectors.rows import Rows
from textdwv.vectors.views import VIEWS, Counts, applying

WORDS_PER_SIDE = 8
COMMON = 0.6  # A word that more of the examples have tells a reader nothing.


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
class Word:
    """A word or word pair, the label that it speaks for, and its part in its view's score."""

    view: str
    text: str
    label: str
    weight: float


@dataclass(frozen=True, repr=False)
class Explanation(ShownExplanation):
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
        why = "The model has no examples."
        return Explanation(empty, [why], combiner, why, None, [], [], [], 0, [])
    assessment = assess([scorer], [document], combiner)
    [result] = judge.decide([scorer], [document], assessment)
    codes = policy.codes_of(document, assessment.senders[0], scorer.taught_as(document))
    best = scorer.classes.index(result.label)
    ranking = np.argsort(-assessment.scores[0], kind="stable").tolist()
    second = next((other for other in ranking if other != best), best)
    neighbours = _neighbours(store, scorer, assessment, document, top)
    return Explanation(
        result,
        summary(scorer, result, document, assessment, neighbours, store.database.read_only),
        combiner,
        reason(scorer, assessment, result, judge.limit(result.label), codes),
        scorer.classes[second] if second != best else None,
        neighbours,
        _votes(scorer, assessment, document, combiner),
        _terms(scorer, assessment, document, best, second) if combiner == "learned" else [],
        float(assessment.vote.trust[0]),
        telling_words(scorer, document, assessment.counts, best, second),
    )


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
        # An example with several tags has a column for each. Keep its first.
        cosines[np.delete(np.arange(len(rows)), np.unique(rows, return_index=True)[1])] = 0
        cosines *= layer.memory.has(rows).any(axis=1) / len(views)  # A withdrawn one has no class.
        nearest = np.argsort(-cosines, kind="stable")[:top]
        for column in nearest[cosines[nearest] > 0]:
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
    vote = assessment.vote
    leads = vote.inputs[0, best] - vote.inputs[0, second]
    names = product(assessment.findings, INPUTS)
    terms = [
        Term(view, name, float(lead), float(weight))
        for (view, name), lead, weight in zip(names, leads, vote.weights[0], strict=True)
        if view in applying(assessment.findings, document.is_mail)
    ]
    if assessment.terms:  # Of a spam filter's vote, only a part counts.
        side = (scorer.classes[best] == SPAM) - (scorer.classes[second] == SPAM)
        raw = odds_of(vote.scores, scorer.classes.index(SPAM))
        addends = assessment.terms | {"vote": assessment.terms["vote"] - raw}
        terms += [
            Term("mail", "discount" if name == "vote" else name, side * float(values[0]), 1.0)
            for name, values in addends.items()
        ]
    scores = np.maximum(assessment.scores[0], 1e-300)
    rest = float(np.log(scores[best] / scores[second])) - sum(t.value * t.weight for t in terms)
    if not scorer.tagged and abs(rest) > 1e-6:
        terms.append(Term("labels", "calibration", rest, 1.0))
    return terms


def telling_words(
    scorer: Scorer, document: Document, counts: Counts, best: int, second: int
) -> list[Word]:
    words = []
    for view in scorer.ensemble.views:
        naming = VIEWS[view].feature_names
        if not naming or not (names := naming(document)):
            continue
        vector, parts = _parts(scorer, view, counts, best, second)
        for label, pulls in ((best, parts), (second, -parts)):
            for entry in np.argsort(-pulls, kind="stable")[:WORDS_PER_SIDE]:
                if pulls[entry] > 0 and (text := names.get(int(vector.features[entry]))):
                    words.append(Word(view, text, scorer.classes[label], float(pulls[entry])))
    return words


def _parts(
    scorer: Scorer, name: str, counts: Counts, best: int, second: int
) -> tuple[Rows, Floats]:
    """Split the lead of ``best`` over ``second`` among the document's features.

    The lead is the prototypes' if the view has them, and otherwise that of the nearest examples.
    """
    ensemble = scorer.ensemble
    view = ensemble.views[name]
    if isinstance(view, SparseView) and view.prototypes:
        vector, slots = view.weighting.apply(counts[name])
        columns = view.prototypes.weights[slots] * view.prototypes.step
        weights = view.prototypes.by_class(columns, len(scorer.classes), absent=0)
        pulls = vector.values * (weights[:, best] - weights[:, second])
        return vector, pulls * (view.weighting.rarities[slots] > 1 - np.log(COMMON))
    vector = ensemble.queries(name, counts)
    products = ensemble.similarities(name, vector._replace(edges=np.arange(len(vector.values) + 1)))
    if not products.size:
        return vector, np.zeros(len(vector.values))
    memory, cosines = scorer.layers[0].memory, products.sum(axis=0)
    of_classes = (memory.of_class(label)[ensemble.examples] for label in (best, second))
    ours, theirs = (np.where(has, cosines, -1).argmax() for has in of_classes)
    return vector, products[:, ours] - products[:, theirs]
