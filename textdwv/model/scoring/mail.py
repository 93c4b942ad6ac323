"""A spam filter's one score: its log odds of spam, as the sum of a few terms.

A model can learn only that a message is unlike its owner's wanted mail, which is no evidence of
spam where the owner has never kept mail of that kind. So its vote counts as far as the message is
familiar, and the base model as far as it is unlike the wanted mail. The weights were fitted on
models of several mailboxes, each tested on later mail of its own and on the others' mail.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring.combiner import Evidence, weigh
from textdwv.model.scoring.fit import SpamFilter
from textdwv.model.scoring.odds import logistic, odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.senders.lookup import Sender
from textdwv.vectors.views import VIEWS, Counts, wording_view

# Pairs of cosines, between which a message goes from unlike its nearest example to like it.
FAMILIAR_ROUTE = 0.15, 0.5
LIKE_HAM = 0.15, 1
LIKE_REPORT = 0.25, 0.45
LIKE_FOLDER = 0.1, 0.3
# The same for how much nearer the nearest spam is than any other spam, and than any ham.
ONE_WITNESS, REPEAT = (0.1, 0.3), (0.3, 0.7)

FAMILIAR_VOTE = 0.3  # Added to the vote's weight where the headers are familiar.
BASE_GIVES_WAY = 0.3  # The share of its weight that the base loses as the model matures.

# In log odds.
BASE_REACH = 14.0  # A base knows other people's mail, so it is never believed beyond this.
ONE_WITNESS_REACH = 2.0  # A single spam shares its form or footer with wanted mail.
WANTED_WORDING, WANTED_SENDER, JUNK_SENDER, REPEATED_JUNK = -2.0, -4.0, 2.0, 9.0

Terms = dict[str, Floats]


class Likeness(NamedTuple):
    """The cosines of each message's nearest examples."""

    wording: Floats  # Shape (messages, classes).
    route: Floats  # By the headers, of any class.
    second_spam: Floats  # By the wording, in another member than the nearest spam's.

    @classmethod
    def of(cls, views: Sequence[str], evidence: Evidence) -> Self:
        of_headers = [VIEWS[name].mail_only and bool(VIEWS[name].vouches) for name in views]
        nearest = evidence.nearest
        route = nearest[:, :, of_headers].max(axis=(1, 2), initial=0)
        words = views.index(wording_view(views))
        return cls(nearest[:, :, words], route, evidence.second[:, words])


def spam_terms(
    scorer: Scorer, vote: Floats, likeness: Likeness, base: Floats, senders: Sequence[Sender]
) -> Terms:
    """Return the addends of the log odds of spam, given the vote's and the base model's."""
    learned = scorer.fit.spam_filter or SpamFilter()
    reputation = np.array([sender.reputation for sender in senders]) @ learned.reputation
    if learned.is_general:
        return {"vote": vote + learned.shift, "reputation": reputation}
    spam, maturity = scorer.classes.index(SPAM), scorer.fit.calibration.maturity
    near_spam = likeness.wording[:, spam]
    near_ham = np.delete(likeness.wording, spam, axis=1).max(axis=1)
    # A model that was never fitted has no term weights, so any two texts look alike to it.
    like_ham = _ramp(near_ham, LIKE_HAM) * bool(scorer.fit.classes)

    weight = learned.vote_weight + FAMILIAR_VOTE * _ramp(likeness.route, FAMILIAR_ROUTE)
    vote = weight * (vote + learned.shift) * bool(maturity)
    alone = _ramp(near_spam - likeness.second_spam, ONE_WITNESS)
    vote -= alone * np.maximum(vote - ONE_WITNESS_REACH, 0)

    base = (1 - BASE_GIVES_WAY * maturity) * base.clip(-BASE_REACH, BASE_REACH)

    # A service sends scams for its customers too. Its good name does not cover what was reported.
    wanted, junk, is_one = np.array([(s.wanted, s.junk, not s.is_service) for s in senders]).T
    goodwill = 1 - _ramp(near_spam, LIKE_REPORT) * (junk > 0) * (near_spam > near_ham)
    reputation = np.maximum(reputation, goodwill * reputation)
    record = (WANTED_SENDER * goodwill * wanted + JUNK_SENDER * is_one * junk) / (wanted + junk + 1)
    repeat = REPEATED_JUNK * is_one * (junk > 0) * _ramp(near_spam - near_ham, REPEAT)
    return {
        "vote": vote,
        "likeness": WANTED_WORDING * like_ham,
        "base": (1 - like_ham) * base,
        "reputation": (1 - like_ham) * reputation,
        "sender": record + repeat,
    }


def base_odds(base: Scorer | None, counts: Counts, is_mail: Bools) -> Floats:
    """Return a base model's log odds of spam, which leave the senders to the model that asks."""
    if base is None:
        return np.zeros(len(is_mail))
    calibration, views = base.fit.calibration, list(base.ensemble.views)
    findings = base.examine(counts, len(base.classes), search=base.hears_members)
    base.add_lessons(findings, slice(0, len(is_mail)))
    evidence = Evidence.of(findings, base.classes)
    vote = odds_of(weigh(calibration, views, evidence, is_mail).scores, base.classes.index(SPAM))
    below, nobody = base_odds(base.base, counts, is_mail), [Sender()] * len(is_mail)
    return total(spam_terms(base, vote, Likeness.of(views, evidence), below, nobody))


def total(terms: Terms) -> Floats:
    return np.sum(list(terms.values()), axis=0)


def final_scores(classes: Sequence[str], vote: Floats, likeness: Likeness, odds: Floats) -> Floats:
    """Give spam these odds, and divide the rest among the wanted labels as the vote does.

    A folder's label keeps its share only as far as the message is worded like what the folder
    holds. Its sender alone must not file a sign-in code with the receipts.
    """
    spam = classes.index(SPAM)
    is_wanted = np.arange(len(classes)) != spam
    shares = np.where(is_wanted, np.maximum(vote, 1e-300), 0)
    shares /= shares.sum(axis=1, keepdims=True)
    if len(classes) > 2:
        shares *= _ramp(likeness.wording, LIKE_FOLDER)
        rest = np.array([label == HAM for label in classes]) if HAM in classes else is_wanted
        shares += (1 - shares.sum(axis=1, keepdims=True)) * rest / rest.sum()
    scores = np.maximum(shares, 1e-12) * logistic(-odds)[:, None]
    scores[:, spam] = logistic(odds)
    return scores


def _ramp(values: Floats, between: tuple[float, float]) -> Floats:
    """Rise from 0 to 1 between two values."""
    low, high = between
    return ((values - low) / (high - low)).clip(0, 1)
