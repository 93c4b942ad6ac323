"""Fit what a spam filter's score learns from its own held-out examples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from textdwv.arrays import Floats, taken
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.fitting.blocks import Details
from textdwv.model.fitting.calibration import HeldOut
from textdwv.model.scoring import mail
from textdwv.model.scoring.combiner import weigh
from textdwv.model.scoring.fit import SpamFilter
from textdwv.model.scoring.odds import HAM_ENDS, SPAM_BEGINS, odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.settings import Settings
from textdwv.senders.lookup import Reputation, Sender

# With little spam, a model ranks well and puts nearly everything on the side of ham. Its ham is
# plentiful, so the vote is shifted some of the way to where this share of it lies beyond.
TAIL, SHIFT = 0.05, 0.9
LITTLE_SPAM = 40  # With this many examples, the shift is halved.
LITTLE_HAM = 15  # With this many examples, the vote is halved.
IMAGINED_SPAM = 2  # That the base catches, since a few misses say little against it.


def suits_a_base(labels: Sequence[str], settings: Settings) -> bool:
    return (HAM in labels or SPAM in labels) and settings.base != "none"


def knowledge_of_ham(labels: Sequence[str], sizes: Floats) -> float:
    """Rise from 0 to 1 with the wanted examples. A few show little of what wanted mail can be."""
    wanted = float(sizes[[label != SPAM for label in labels]].sum())
    return wanted**2 / (wanted**2 + LITTLE_HAM**2)


def fit_spam_filter(
    scorer: Scorer, held_out: HeldOut, details: Details, base: Floats
) -> SpamFilter:
    """Complete the scorer's filter. The base's odds and the details are for the held-out rows."""
    learned, fit = scorer.fit.spam_filter, scorer.fit
    assert learned
    if SPAM not in fit.classes or not fit.calibration.maturity or not len(base):
        return learned
    spam, views = fit.classes.index(SPAM), list(fit.ensemble.views)
    is_spam = held_out.labels == spam
    scores = weigh(fit.calibration, views, held_out.evidence, np.ones(len(base), bool)).scores
    vote = odds_of(scores, spam)
    missed = (base[is_spam] < SPAM_BEGINS).sum() / (is_spam.sum() + IMAGINED_SPAM)
    doubted = (base[~is_spam] > HAM_ENDS).sum() / max((~is_spam).sum(), 1)
    need = LITTLE_SPAM / (LITTLE_SPAM + fit.memory.of_class(spam).sum())
    tail = np.quantile(vote[~is_spam], 1 - TAIL) if (~is_spam).any() else 0
    learned = learned._replace(
        base_error=float(min(missed + doubted, 1)) if scorer.base else 1,
        shift=float(-SHIFT * need * tail),
    )

    newest = np.flatnonzero(held_out.folds == 0)
    strangers = [Sender(Reputation(*row)) for row in details.reputations[newest].tolist()]
    likeness = mail.Likeness.of(views, taken(held_out.evidence, newest), spam)
    tested = Scorer(scorer.settings, fit._replace(spam_filter=learned))
    terms = mail.spam_terms(tested, vote[newest], likeness, base[newest], strangers)
    verdicts = np.searchsorted([HAM_ENDS, SPAM_BEGINS], mail.total(terms)).tolist()
    outcomes = Counter(
        f"{SPAM if truth else HAM} as {(HAM, UNSURE, SPAM)[verdict]}"
        for truth, verdict in zip(is_spam[newest].tolist(), verdicts, strict=True)
    )
    return learned._replace(expected=dict(outcomes))
