"""The policy: what follows from a document's reasons, whatever its score and the threshold."""

from collections.abc import Collection, Sequence
from enum import Enum

from textdwv import reasons
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.scoring.odds import THRESHOLD, needed
from textdwv.senders.lookup import Sender
from textdwv.text.document import Document

DOUBT = 1e-4  # What is left of the model's own scores where the policy gives the verdict.


class Effect(Enum):
    AS_TAUGHT = "its label"
    SPAM = "spam"
    NEVER_HAM = "never ham"
    HAM = "ham"
    HAM_OR_UNSURE = "ham, unless the score says spam; never spam"


# The first row that gives a verdict decides. After "never ham", one that gives ham gives "unsure".
POLICY = {
    reasons.TAUGHT: Effect.AS_TAUGHT,
    reasons.GTUBE: Effect.SPAM,
    reasons.BLOCKED: Effect.SPAM,
    **dict.fromkeys(reasons.WARNINGS, Effect.NEVER_HAM),
    reasons.UNREADABLE: Effect.NEVER_HAM,
    reasons.ALLOWED: Effect.HAM,
    reasons.CORRESPONDENT: Effect.HAM_OR_UNSURE,
    reasons.REPORTED: Effect.SPAM,
}


def codes_of(document: Document, sender: Sender, taught: Sequence[str] | None) -> list[str]:
    """Return the rows that apply to a document."""
    codes = list(sender.reasons)
    if document.error:
        codes.append(reasons.UNREADABLE)
    if taught is not None:
        codes.append(reasons.TAUGHT)
    return codes and in_order(codes)


def in_order(codes: Collection[str]) -> list[str]:
    return [code for code in POLICY if code in codes]


def deciding(codes: Sequence[str], verdict: str) -> str | None:
    """Return the row that a verdict rests on, if it does not rest on the score."""
    passed_over = Effect.NEVER_HAM if verdict == SPAM else None
    return next((code for code in codes if POLICY[code] is not passed_over), None)


def apply(
    codes: Sequence[str],
    label: str,
    verdict: str,
    scores: dict[str, float],
    taught: Sequence[str] | None,
) -> tuple[str, str]:
    """Return the label and the verdict. Where a row gives one, ``scores`` are made to agree.

    >>> apply(["forged"], "ham", "ham", {"ham": 0.9, "spam": 0.1}, None)
    ('ham', 'unsure')
    """
    may_be_ham = True
    for effect in map(POLICY.__getitem__, codes):
        if effect is Effect.AS_TAUGHT:
            return _certain(scores, taught or [], label)
        if effect is Effect.SPAM:
            return _certain(scores, [SPAM], label)
        if effect is Effect.NEVER_HAM:
            may_be_ham = False
            continue
        objects = effect is Effect.HAM_OR_UNSURE and scores[SPAM] >= needed(SPAM)
        wanted = _wanted(scores)
        return (
            _certain(scores, wanted, label)
            if wanted and may_be_ham and not objects
            else (label, UNSURE)
        )
    return label, verdict if may_be_ham or verdict == SPAM else UNSURE


def _wanted(scores: dict[str, float]) -> list[str]:
    """Return the label that clearly leads among the wanted ones, or else ham."""
    wanted = {label: score for label, score in scores.items() if label != SPAM}
    best = sorted(wanted, key=wanted.__getitem__)[-1:]
    return [HAM] if HAM in wanted and wanted[best[0]] < THRESHOLD * sum(wanted.values()) else best


def _certain(scores: dict[str, float], labels: Sequence[str], otherwise: str) -> tuple[str, str]:
    """A document may have been taught with no tag at all."""
    for label in scores:
        scores[label] = DOUBT * scores[label] + (1 - DOUBT) * (label in labels)
    return (max(labels, key=scores.__getitem__),) * 2 if labels else (otherwise, UNSURE)
