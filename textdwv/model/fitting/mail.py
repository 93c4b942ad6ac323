"""Fit what a spam filter's score learns from its own held-out examples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from textdwv.arrays import Bools, Floats, taken
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.fitting.calibration import HeldOut
from textdwv.model.scoring import mail
from textdwv.model.scoring.combiner import weigh
from textdwv.model.scoring.fit import Fit, SpamFilter
from textdwv.model.scoring.odds import HAM_ENDS, SPAM_BEGINS, odds_of
from textdwv.model.settings import Settings
from textdwv.senders.lookup import Reputation, Sender

# With little spam, a model ranks well and puts nearly everything on the side of ham. Its ham is
# plentiful, so the vote is shifted some of the way to where this share of it lies beyond.
TAIL, SHIFT = 0.05, 0.9
LITTLE_SPAM = 40  # With this many examples, the shift is halved.
LITTLE_HAM = 15  # With this many examples, the vote is halved.
IMAGINED = 2  # Examples that the base gets right, since a few errors say little against it.
# The vote's weight, and what it gains where the base errs and where spam is too scarce to be sure.
VOTE, VOTE_FOR_ERRORS, VOTE_FOR_SCARCITY = 0.11, 0.12, 0.38


def suits_a_base(labels: Sequence[str], settings: Settings) -> bool:
    return (HAM in labels or SPAM in labels) and settings.base != "none"


def knowledge_of_ham(labels: Sequence[str], sizes: Floats) -> float:
    """Rise from 0 to 1 with the wanted examples. A few show little of what wanted mail can be."""
    wanted = float(sizes[[label != SPAM for label in labels]].sum())
    return wanted**2 / (wanted**2 + LITTLE_HAM**2)


def fit_spam_filter(fit: Fit, held_out: HeldOut, reputations: Bools, base: Floats) -> SpamFilter:
    """Complete a fit's filter. The reputations and the base's odds are of the held-out rows."""
    learned = fit.spam_filter
    assert learned
    if SPAM not in fit.classes or not fit.calibration.maturity or not len(base):
        return learned
    spam, views = fit.classes.index(SPAM), list(fit.ensemble.views)
    is_spam = held_out.labels == spam
    scores = weigh(fit.calibration, views, held_out.evidence, np.ones(len(base), bool)).scores
    vote, prior = odds_of(scores, spam), base + reputations @ learned.reputation
    misses, doubts = (
        float(wrong.sum() / (len(wrong) + IMAGINED)) if learned.has_base else 1.0
        for wrong in (prior[is_spam] < SPAM_BEGINS, prior[~is_spam] > HAM_ENDS)
    )
    scarcity = LITTLE_SPAM / (LITTLE_SPAM + int(fit.memory.of_class(spam).sum()))
    tail = float(np.quantile(vote[~is_spam], 1 - TAIL)) if (~is_spam).any() else 0
    learned = learned._replace(base_misses=misses, base_doubts=doubts)
    weight = VOTE + VOTE_FOR_ERRORS * learned.base_errors + VOTE_FOR_SCARCITY * scarcity
    learned = learned._replace(shift=-SHIFT * scarcity * tail, weight=weight)

    newest = np.flatnonzero(held_out.folds == 0)
    strangers = [Sender(Reputation(*row)) for row in reputations[newest].tolist()]
    like = mail.Likeness.of(views, taken(held_out.evidence, newest), spam)
    tested = fit._replace(spam_filter=learned)
    odds = mail.total(mail.spam_terms(tested, vote[newest], like, base[newest], strangers))
    verdicts = np.searchsorted([HAM_ENDS, SPAM_BEGINS], odds).tolist()
    outcomes = Counter(
        f"{SPAM if truth else HAM} as {(HAM, UNSURE, SPAM)[verdict]}"
        for truth, verdict in zip(is_spam[newest].tolist(), verdicts, strict=True)
    )
    return learned._replace(expected=dict(outcomes))
