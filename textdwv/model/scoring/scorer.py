"""A fit, with the lessons since and what is known of senders."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from textdwv.ensemble.members import Members
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring import lessons
from textdwv.model.scoring.combiner import INPUTS
from textdwv.model.scoring.ensemble import OUTSIDE, Findings, FittedView, SparseView, TextEnsemble
from textdwv.model.scoring.fit import Calibration, Fit, Memory, SpamFilter
from textdwv.model.scoring.lessons import Lessons
from textdwv.model.settings import Settings
from textdwv.model.storage.examples import Example
from textdwv.senders.contacts import Contacts
from textdwv.senders.history import History, SenderTable
from textdwv.senders.lookup import Senders
from textdwv.text.document import Document
from textdwv.vectors.views import BATCH, Counts, count_views, suiting
from textdwv.vectors.weighting import Vocabulary, Weighting


class Layer:
    """The fitted examples, or one set of lessons. Scorers that share it prepare it once."""

    def __init__(
        self, memory: Memory, classes: Sequence[str], taught: Lessons | None = None
    ) -> None:
        self.memory, self.classes, self.lessons = memory, classes, taught

    @cached_property
    def history(self) -> History:
        memory = self.memory
        is_spam = memory.of_class((*self.classes, SPAM).index(SPAM))
        is_wanted = ~is_spam & (memory.labels >= 0 if memory.labels.ndim == 1 else True)
        table = memory.senders or SenderTable.blank(len(memory.ids))
        return History(table, is_wanted, is_spam, memory.taught)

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
        self.fit = fit = fit or _blank(settings, base)
        of_filter = _of_filter(fit.classes) if fit.spam_filter else []
        self.classes = tuple(dict.fromkeys([*fit.classes, *of_filter]))
        self.tagged = fit.tagged
        self.ensemble, memory = fit.ensemble, fit.memory
        if withdrawn and (gone := np.isin(memory.ids, [id.encode() for id in withdrawn])).any():
            labels = (
                memory.labels & ~gone[:, None] if fit.tagged else np.where(gone, -1, memory.labels)
            )
            memory = memory._replace(labels=labels, taught=memory.taught & ~gone)
            self.ensemble = _without(fit.ensemble, gone)
        self.layers: tuple[Layer, ...] = (Layer(memory, self.classes),)
        self.contacts: tuple[Contacts, ...] = ()

    @property
    def views(self) -> list[str]:
        """Its own, and those that its base reads."""
        return list(dict.fromkeys([*self.ensemble.views, *(self.base.views if self.base else ())]))

    @property
    def is_mature(self) -> bool:
        """Whether it knows enough to give a verdict on a document that it was not taught."""
        return bool(self.fit.calibration.maturity > 0 or self.base or self.fit.by_meaning)

    @cached_property
    def hears_members(self) -> bool:
        """Whether the members count in its score. The starter goes by its prototypes alone."""
        weights = self.fit.calibration.weights.reshape(-1, len(INPUTS))
        return bool(weights[:, : INPUTS.index("prototype")].any())

    def extended(self, taught: Lessons | None, contacts: Contacts | None = None) -> Self:
        """Return a scorer that also knows these, and shares everything else."""
        other = copy(self)
        vars(other).pop("senders", None)
        if taught:
            other.classes = taught.classes
            other.tagged |= taught.tagged and not self.fit.classes
            other.layers += (Layer(taught.memory, taught.classes, taught),)
        if contacts:
            other.contacts += (contacts,)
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
            earlier = lessons.taught(earlier, classes, some, documents, findings)
        return earlier

    def examine(self, counts: Counts, n_classes: int, search: bool = True) -> dict[str, Findings]:
        """Return the fit's findings, with room for the classes that came later."""
        novelty = self.fit.calibration.usual_limits is not None
        findings = self.ensemble.examine(counts, search, novelty)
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
        sites = self.fit.spam_filter and self.fit.spam_filter.sites
        return Senders([layer.history for layer in self.layers], self.contacts, sites)

    def taught_as(self, document: Document) -> list[str] | None:
        """Return the classes that the user gave this very document, or None."""
        for layer in reversed(self.layers):
            if (
                layer.taught_rows
                and (row := layer.taught_rows.get(document.id.encode(errors="replace"))) is not None
            ):
                return list(compress(self.classes, layer.memory.has(np.array([row]))[0]))
        return None


def _of_filter(own: Sequence[str]) -> list[str]:
    """A spam filter has the label spam, and ham too where it has no other for wanted mail."""
    return [SPAM] if set(own) - {SPAM} else [HAM, SPAM]


def _without(ensemble: TextEnsemble, gone: np.ndarray) -> TextEnsemble:
    rows, counts = ensemble.members
    kept = ~gone[ensemble.examples[rows]]
    groups = np.arange(counts.size).repeat(counts.ravel())
    counts = np.bincount(groups[kept], minlength=counts.size).reshape(counts.shape)
    return ensemble._replace(members=Members(rows[kept], counts))


def _blank(settings: Settings, base: Scorer | None) -> Fit:
    """Return the fit of a model that has not been fitted: it knows and trusts nothing."""
    none = np.zeros(0, np.intp)
    view = SparseView(Weighting(Vocabulary.of(none), *np.ones((2, 1), np.float32)), None, ())
    views: dict[str, FittedView] = dict.fromkeys(suiting(settings.recipe.views, bool(base)), view)
    members = Members(none, np.zeros((settings.members, 0), np.intp))
    alphas = np.ones((len(views), settings.members))
    ensemble = TextEnsemble(views, settings.recipe.kept_features, none, members, alphas)
    calibration = Calibration(np.ones((2, len(views) * len(INPUTS))), np.ones(len(views)), 0.0)
    memory = Memory(none.astype("S"), none, none.astype(bool), None)
    return Fit((), ensemble, calibration, memory, own_filter(base, True) if base else None)


def own_filter(general: Scorer, has_base: bool) -> SpamFilter:
    """Start a mailbox's filter. Its junk holds too few cases to learn what reputation is worth."""
    reputation = (general.fit.spam_filter or SpamFilter()).reputation
    return SpamFilter(reputation, has_base=has_base, is_general=False)
