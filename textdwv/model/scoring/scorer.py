"""A fit, with the lessons since and what is known of senders."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from textdwv.ensemble.members import Members
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring import history, lessons
from textdwv.model.scoring.evidence import INPUTS
from textdwv.model.scoring.fit import Calibration, Fit, SpamScale
from textdwv.model.scoring.lessons import Lessons
from textdwv.model.scoring.memory import Memory
from textdwv.model.scoring.prototypes import OUTSIDE
from textdwv.model.scoring.senders import Known, Senders
from textdwv.model.scoring.text_ensemble import Findings, TextEnsemble
from textdwv.model.scoring.views import FittedView, SparseView
from textdwv.model.settings import Settings
from textdwv.model.storage.examples import Example
from textdwv.model.storage.senders import Acquaintance
from textdwv.text.document import Document
from textdwv.vectors.sketch import BINS
from textdwv.vectors.views import BATCH, Counts, count_views
from textdwv.vectors.vocabulary import Vocabulary
from textdwv.vectors.weighting import Weighting


class Layer:
    """The fitted examples, or one set of lessons. Scorers that share it prepare it once."""

    def __init__(
        self, memory: Memory, classes: Sequence[str], taught: Lessons | None = None
    ) -> None:
        self.memory, self.classes, self.lessons = memory, classes, taught

    @cached_property
    def known(self) -> Known:
        return Known(history.History(self.memory, (*self.classes, SPAM).index(SPAM)))

    @cached_property
    def taught_rows(self) -> dict[bytes, int]:
        rows = np.flatnonzero(self.memory.taught)
        return dict(zip(self.memory.ids[rows].tolist(), rows.tolist(), strict=True))


class Scorer:
    """Never changes once built, so threads and forked workers can share it."""

    def __init__(
        self,
        settings: Settings,
        fit: Fit | None,
        base: "Scorer | None" = None,
        withdrawn: Sequence[str] = (),
    ) -> None:
        self.settings, self.base = settings, base
        self.fit = fit = fit or _blank(settings)
        self.classes = tuple(
            dict.fromkeys([*fit.classes, *(_of_base(fit.classes) if base else [])])
        )
        self.tagged = fit.tagged
        self.ensemble, labels, taught = fit.ensemble, fit.labels, fit.taught
        if withdrawn and (gone := np.isin(fit.ids, [id.encode() for id in withdrawn])).any():
            labels = labels & ~gone[:, None] if fit.tagged else np.where(gone, -1, labels)
            taught = taught & ~gone
            self.ensemble = _without(fit.ensemble, gone)
        people = fit.identities
        if people is None:
            people = np.broadcast_to(np.int64(0), (len(fit.ids), history.WIDTH))
        prints = fit.fingerprints[:, :BINS]
        if not len(prints):  # The starter has none.
            prints = np.broadcast_to(np.uint16(0), (len(fit.ids), BINS))
        memory = Memory(fit.ids, labels, taught, prints, people)
        self.layers: tuple[Layer, ...] = (Layer(memory, self.classes),)
        self.acquaintances: tuple[Acquaintance, ...] = ()

    def extended(self, taught: Lessons | None, acquaintance: Acquaintance | None = None) -> Self:
        """Return a scorer that also knows these, and shares everything else."""
        other = copy(self)
        vars(other).pop("senders", None)
        if taught:
            other.classes = taught.classes
            other.tagged |= taught.tagged and not self.fit.classes
            other.layers += (Layer(taught.memory, taught.classes, taught),)
        if acquaintance:
            other.acquaintances += (acquaintance,)
        return other

    def lessons(
        self, examples: Sequence[Example], earlier: Lessons | None = None
    ) -> Lessons | None:
        """Work out what these examples teach, after the earlier ones."""
        for start in range(0, len(examples), BATCH):
            some = examples[start : start + BATCH]
            documents = [example.document() for example in some]
            encoder = self.settings.encoder
            encoder = encoder and encoder.remembering((e.id, e.embedding) for e in some)
            counts = count_views(documents, self.ensemble.views, encoder)
            current = self.extended(earlier)
            classes = lessons.with_classes(current.classes, some)
            findings = self.examine(counts, len(classes))
            current.add_lessons(findings, slice(0, len(some)))
            earlier = lessons.taught(earlier, classes, some, documents, counts, findings)
        return earlier

    def examine(self, counts: Counts, n_classes: int) -> dict[str, Findings]:
        """Return the fit's findings, with room for the classes that came later."""
        findings = self.ensemble.examine(counts)
        if more := n_classes - len(self.fit.classes):
            for name, found in findings.items():
                queries, members, _ = found.distances.shape
                findings[name] = found._replace(
                    distances=np.dstack([found.distances, np.ones((queries, members, more))]),
                    margins=np.hstack([found.margins, np.full((queries, more), OUTSIDE)]),
                )
        return findings

    def add_lessons(self, findings: dict[str, Findings], rows: slice) -> None:
        """Change these rows of the fit's findings by the lessons since."""
        for layer in self.layers:
            if layer.lessons:
                layer.lessons.add_to(findings, rows)

    @cached_property
    def senders(self) -> Senders:
        return Senders([layer.known for layer in self.layers], self.acquaintances)

    def taught_as(self, document: Document) -> list[int] | None:
        """Return the classes that the user gave this very document, or None."""
        for layer in reversed(self.layers):
            if (
                layer.taught_rows
                and (row := layer.taught_rows.get(document.id.encode(errors="replace"))) is not None
            ):
                return layer.memory.has(np.array([row]))[0].nonzero()[0].tolist()
        return None


def _of_base(own: Sequence[str]) -> list[str]:
    """A base brings the label spam, and ham too where the model has no label for wanted mail."""
    return [SPAM] if set(own) - {SPAM} else [HAM, SPAM]


def _without(ensemble: TextEnsemble, gone: np.ndarray) -> TextEnsemble:
    rows, counts = ensemble.members
    kept = ~gone[ensemble.examples[rows]]
    groups = np.arange(counts.size).repeat(counts.ravel())
    counts = np.bincount(groups[kept], minlength=counts.size).reshape(counts.shape)
    return ensemble._replace(members=Members(rows[kept], counts))


def _blank(settings: Settings) -> Fit:
    """Return the fit of a model that has not been fitted: it knows and trusts nothing."""
    none = np.zeros(0, np.intp)
    view = SparseView(Weighting(Vocabulary.of(none), *np.ones((2, 1), np.float32)), None, ())
    views: dict[str, FittedView] = dict.fromkeys(settings.recipe.views, view)
    members = Members(none, np.zeros((settings.members, 0), np.intp))
    alphas = np.ones((len(views), settings.members))
    ensemble = TextEnsemble(views, settings.recipe.kept_features, none, members, alphas)
    calibration = Calibration(np.ones((2, len(views) * len(INPUTS))), np.ones(len(views)), 0.0)
    prints = np.zeros((0, BINS), np.uint16)
    return Fit(
        (),
        ensemble,
        calibration,
        none.astype("S"),
        none,
        none.astype(bool),
        prints,
        scale=SpamScale(1),
    )
