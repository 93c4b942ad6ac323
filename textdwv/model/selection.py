"""Choose documents by their results."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE, Spellings
from textdwv.model.arguments import is_list, label_name
from textdwv.model.scoring.verdicts import Result

LABELS_SHOWN = 20


class Wanted(NamedTuple):
    """Which documents `Classifier.filter` and the command ``select`` keep."""

    labels: set[str]
    threshold: float | None

    @classmethod
    def of(cls, keep: Any, known: Sequence[str], unsure: bool, threshold: float | None) -> Self:
        spelt, labels = Spellings(known), {UNSURE} if unsure else set()
        for label in map(label_name, keep if is_list(keep) else [keep]):
            labels.add(name := UNSURE if label.casefold() == UNSURE else spelt(label))
            if name not in (*known, UNSURE):
                from difflib import get_close_matches

                names = ", ".join(get_close_matches(name, known, LABELS_SHOWN, cutoff=0))
                raise InputError(f"The model has no label {label!r} to keep. Give one of {names}.")
        return cls(labels, threshold)

    def takes(self, result: Result) -> bool:
        return not self.labels.isdisjoint(result.labels or [result.verdict]) or self.scores(result)

    def scores(self, result: Result) -> bool:
        """Whether a label reaches the threshold. Mail is ham or spam only by its verdict."""
        if not self.threshold or result.error:
            return False
        labels = self.labels if result.reasons is None else self.labels - {HAM, SPAM}
        return any(result.scores.get(label, 0) >= self.threshold for label in labels)
