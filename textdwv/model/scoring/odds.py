"""The log odds of spam: out of a row of scores, along a model's own scale, and back in."""

import numpy as np

from textdwv.arrays import Floats
from textdwv.model.scoring.fit import SpamScale

THRESHOLD = 0.8
SPAM_CAUTION = 10  # A false "spam" is the worst error, so it is allowed about a tenth of the doubt.
BASE_REACH = 8.0  # A base model knows other people's mail, so it is never believed beyond this.
OWN_REACH = 8.0  # Nor can a model that has seen little spam rule spam out by more than this.
LEANING = 0.2  # Where most mail is spam, a base cannot make ham of what leans this far to spam.
TINY = 1e-15


def log_odds(probability: float) -> float:
    return float(np.log(max(probability, TINY) / max(1 - probability, TINY)))


# Where the default threshold puts the verdicts.
EDGES = (-log_odds(THRESHOLD), 0.0, log_odds(THRESHOLD ** (1 / SPAM_CAUTION)))


def odds_of(scores: Floats, spam: int) -> Floats:
    others = scores[:, :spam].sum(axis=1) + scores[:, spam + 1 :].sum(axis=1)
    return np.log(np.maximum(scores[:, spam], TINY) / np.maximum(others, TINY))


def with_odds(scores: Floats, spam: int, odds: Floats) -> Floats:
    """Give spam these odds, and keep the other labels in proportion.

    >>> with_odds(np.array([[0.6, 0.2, 0.2]]), 2, np.zeros(1)).round(3).tolist()
    [[0.375, 0.125, 0.5]]
    """
    others = np.maximum(scores, TINY**2)
    others[:, spam] = 0
    ratios = np.exp(odds.clip(-35, 35))
    result = others / np.maximum(others.sum(axis=1) * (1 + ratios), TINY**4)[:, None]
    result[:, spam] = ratios / (1 + ratios)
    return result


def blended(scale: SpamScale, own: Floats, base: Floats) -> Floats:
    """Add a base model's log odds to those that a model gives where it is on familiar ground."""
    if not scale.base_weight:
        return own
    own = np.maximum(scale.own_weight * own, -OWN_REACH)
    return own + scale.base_weight * base.clip(-BASE_REACH, BASE_REACH)


def final(scale: SpamScale, own: Floats, familiar: Floats, base: Floats) -> Floats:
    """The examples show where the verdicts lie only for mail like theirs. The base has the rest."""
    odds = familiar * scaled(scale, blended(scale, own / familiar, base)) + (1 - familiar) * base
    return np.where(scale.mostly_spam & (own > LEANING), np.maximum(odds, LEANING), odds)


def scaled(scale: SpamScale, odds: Floats) -> Floats:
    """Move the scale's edges onto the usual ones, and keep the order.

    >>> scaled(SpamScale(edges=(-6, -4, 0)), np.array([-7, -4, -2, 1])).round(1).tolist()
    [-2.4, 0.0, 1.9, 4.8]
    """
    if not scale.edges:
        return odds
    return np.interp(odds, scale.edges, EDGES) + odds - odds.clip(scale.edges[0], scale.edges[-1])
