"""A fit, brought up to date with the lessons since, that scores documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats
from textdwv.ensemble.combiners import combine
from textdwv.ensemble.learned import probabilities
from textdwv.ensemble.members import Members
from textdwv.labels import SPAM
from textdwv.model.fitting.blocks import Block
from textdwv.model.scoring.copies import WIDTH, Copy, Lessons
from textdwv.model.scoring.evidence import INPUTS, Evidence
from textdwv.model.scoring.fit import Calibration, Fit
from textdwv.model.scoring.text_ensemble import Findings, FittedView, TextEnsemble
from textdwv.model.scoring.trust import MIN_TRUST, familiarity
from textdwv.model.settings import Settings
from textdwv.text.document import Document
from textdwv.vectors.postings import Postings
from textdwv.vectors.views import Counts, count_views, stack_counts
from textdwv.vectors.vocabulary import Vocabulary
from textdwv.vectors.weighting import Weighting

COPY_DOUBT = 1e-4  # What is left of the model's own opinion about a copy of a lesson.


class Assessment(NamedTuple):
    """Every step from a batch of documents to their scores."""

    counts: Counts
    findings: dict[str, Findings]
    familiarity: Floats
    inputs: Floats  # Of the learned combiner; shape (documents, classes, views × inputs).
    weights: Floats  # Of those inputs, for each document.
    copies: list[Copy | None]
    scores: Floats  # Shape (documents, classes).


class Scorer:
    """Never changes once built, so threads and forked workers can share it."""

    def __init__(
        self,
        settings: Settings,
        fit: Fit | None,
        changed: Sequence[str] = (),
        lessons: Sequence[Block] = (),
    ) -> None:
        """``changed`` names every example changed since the fit; ``lessons`` are those kept."""
        self.settings = settings
        self.fit = fit = fit or _blank(settings)
        examples = [example for block in lessons for example in block.examples]
        self.classes = tuple(dict.fromkeys([*fit.classes, *sorted({e.label for e in examples})]))
        self.ids = np.append(fit.ids, np.array([example.id for example in examples], "S"))
        withdrawn = np.isin(fit.ids, np.array(changed, "S")) if changed else False
        self.labels = np.append(
            np.where(withdrawn, -1, fit.labels),
            np.array([self.classes.index(example.label) for example in examples], int),
        )
        self.ensemble = self._updated_ensemble(lessons) if changed else fit.ensemble
        taught = np.append(fit.taught, np.ones(len(examples), bool)) & (self.labels >= 0)
        self.lessons = None
        if len(rows := taught.nonzero()[0]):
            prints = np.concatenate([fit.fingerprints, *(block.fingerprints for block in lessons)])
            spam = (*self.classes, SPAM).index(SPAM)
            self.lessons = Lessons(self.ids, self.labels, prints, rows, spam)

    def assess(self, documents: Sequence[Document], combiner: str) -> Assessment:
        counts = count_views(documents, list(self.ensemble.views))
        findings = self.ensemble.examine(counts)
        evidence, calibration = Evidence.of(findings, self.classes), self.fit.calibration
        limits = calibration.usual_limits
        familiar = familiarity(list(findings), evidence.known, evidence.nearest, limits)
        inputs = evidence.trusted(familiar * max(calibration.maturity, MIN_TRUST))
        weights = calibration.weights[[int(document.is_mail) for document in documents]]
        if combiner == "learned":
            scores = probabilities(inputs, weights[:, None])
        else:
            scores = self._voted(documents, findings, combiner)
        if len(self.classes) == 1:
            scores[:] = 0.5  # The other half is whatever the model has yet to see.
        copies: list[Copy | None] = [None] * len(documents)
        if self.lessons:
            copies = self.lessons.copies(documents, counts)
            for row, copy in enumerate(copies):
                if copy:
                    scores[row] *= COPY_DOUBT
                    scores[row, self.labels[copy.example]] += 1 - COPY_DOUBT
        return Assessment(counts, findings, familiar, inputs, weights, copies, scores)

    def _voted(
        self, documents: Sequence[Document], findings: dict[str, Findings], combiner: str
    ) -> Floats:
        scores = np.empty((len(documents), len(self.classes)))
        for is_mail, rows in _by_kind(documents):
            distances, alphas = self.ensemble.voters(findings, is_mail)
            scores[rows] = combine(combiner, distances[rows], "cosine", alphas)
        return scores

    def _updated_ensemble(self, lessons: Sequence[Block]) -> TextEnsemble:
        """Deal the lessons out among the members, and take the withdrawn examples out.

        A lesson given to every member would outvote the fitted examples on merely similar mail.
        """
        ensemble = self.fit.ensemble
        first = len(ensemble.examples)
        examples = np.append(ensemble.examples, np.arange(len(self.fit.ids), len(self.ids)))
        labels = self.labels[examples]
        samples = ensemble.members.samples()
        recent = np.arange(first, len(examples))
        samples = [
            np.append(sample[labels[sample] >= 0], recent[member :: len(samples)])
            for member, sample in enumerate(samples)
        ]
        views = dict(ensemble.views)
        if lessons:
            counts = stack_counts([block.counts for block in lessons])
            for name, view in views.items():
                taught = Postings.of(ensemble.queries(name, counts), first)
                views[name] = view._replace(postings=(*view.postings, taught))
        members = Members.group(samples, labels, len(self.classes))
        return ensemble._replace(views=views, examples=examples, members=members)


def _by_kind(documents: Sequence[Document]) -> list[tuple[bool, list[int]]]:
    """Return the rows of the mail, and those of the plain texts, which have no header view."""
    kinds: dict[bool, list[int]] = {}
    for row, document in enumerate(documents):
        kinds.setdefault(document.is_mail, []).append(row)
    return list(kinds.items())


def _blank(settings: Settings) -> Fit:
    """Return the fit of a model that has not been fitted: it knows and trusts nothing."""
    none = np.zeros(0, np.intp)
    view = FittedView(Weighting(Vocabulary.of(none), *np.ones((2, 1), np.float32)), None, ())
    views = dict.fromkeys(settings.recipe.views, view)
    members = Members(none, np.zeros((settings.members, 0), np.intp))
    alphas = np.ones((len(views), settings.members))
    ensemble = TextEnsemble(views, settings.recipe.kept_features, none, members, alphas)
    calibration = Calibration(np.ones((2, len(views) * len(INPUTS))), np.ones(len(views)), 0.0)
    prints = np.zeros((0, WIDTH), np.uint16)
    return Fit((), ensemble, calibration, none.astype("S"), none, none.astype(bool), prints)
