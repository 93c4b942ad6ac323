"""A spam filter's one score: its log odds of spam, as the sum of a few terms.

A model can learn only that a message is unlike its owner's wanted mail, which is no evidence of
spam where the owner has never kept mail of that kind. So its vote counts as far as the message is
familiar, and the base model as far as it is unlike the wanted mail. The weights were fitted on
models of several mailboxes, each tested on later mail of its own and on the others' mail.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring.combiner import INPUTS, Evidence, weigh
from textdwv.model.scoring.fit import SpamFilter
from textdwv.model.scoring.odds import logistic, odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.senders.lookup import Sender
from textdwv.vectors.views import VIEWS, Counts, wording_view

# Pairs of cosines, between which a message goes from unlike its nearest example to like it.
FAMILIAR_ROUTE = 0.15, 0.5
HAMS_ROUTE = 0.4, 0.7
LIKE_HAM = 0.15, 1
LIKE_REPORT = 0.25, 0.45
LIKE_FOLDER = 0.1, 0.3
COPY = 0.7, 0.9
# The same for how much nearer the nearest spam is than any other spam, and than any ham.
ALONE, REPEAT = (0.25, 0.5), (0.3, 0.7)
CHANCE = 0.1  # Unrelated texts come this near.
CLEAR_LEAD = 0.02, 0.1  # Of the nearest ham over any spam, or of the second spam over any ham.

# The vote's weight, and what it gains where the base errs and where the headers are familiar.
VOTE, VOTE_FOR_BASE, VOTE_FOR_ROUTE = 0.17, 0.3, 0.3
CLEAR = 0.2  # A margin from which a view takes a side.

# In log odds.
BASE_REACH = 14.0  # A base knows other people's mail, so it is never believed beyond this.
REPUTATION_REACH = 3.5  # It never junks a message alone.
UNDECIDED = 0.3  # Too little for any verdict.
DOUBT = SHARED_REACH = 2.0  # Well within "unsure".
WANTED_SENDER, JUNK_SENDER, REPEATED_JUNK = -4.0, 2.0, 9.0

Terms = dict[str, Floats]


class Likeness(NamedTuple):
    """What each message resembles: the cosines of its nearest examples, and two margins."""

    wording: Floats  # Shape (messages, classes).
    route: Floats  # The same by the headers.
    second_spam: Floats  # By the wording, in another member than the nearest spam's.
    margins: Floats  # The prototypes' for spam, by the wording and by the headers.

    @classmethod
    def of(cls, views: Sequence[str], evidence: Evidence, spam: int) -> Self:
        of_headers = [VIEWS[name].mail_only and bool(VIEWS[name].vouches) for name in views]
        nearest = evidence.nearest
        route = nearest[:, :, of_headers].max(axis=2, initial=0)
        words = views.index(wording_view(views))
        margins = evidence.inputs[:, spam, :, INPUTS.index("prototype")]
        both = np.column_stack([margins[:, words], margins[:, of_headers].sum(axis=1)])
        return cls(nearest[:, :, words], route, evidence.second[:, words], both)


def spam_terms(
    scorer: Scorer, vote: Floats, likeness: Likeness, base: Floats, senders: Sequence[Sender]
) -> Terms:
    """Return the addends of the log odds of spam, given the vote's and the base model's."""
    learned = scorer.fit.spam_filter or SpamFilter()
    reputation = np.array([sender.reputation for sender in senders]) @ learned.reputation
    if learned.is_general:
        return {"vote": vote + learned.shift, "reputation": reputation}
    spam, is_mature = scorer.classes.index(SPAM), bool(scorer.fit.calibration.maturity)
    near_spam = likeness.wording[:, spam]
    near_ham, hams_route = (np.delete(x, spam, axis=1).max(axis=1) for x in likeness[:2])
    facts = [(s.wanted, s.junk, not s.is_service, s.shares_route) for s in senders]
    wanted, junk, is_one_sender, shares_route = np.array(facts).T

    # The sender's record. A service sends scams for its customers too, so its good name does not
    # cover mail like what was reported.
    good_name = 1 - _ramp(near_spam, LIKE_REPORT) * (junk > 0) * (near_spam > near_ham)
    record = WANTED_SENDER * good_name * wanted + JUNK_SENDER * is_one_sender * junk
    repeat = REPEATED_JUNK * is_one_sender * (junk > 0) * _ramp(near_spam - near_ham, REPEAT)
    sender = record / (wanted + junk + 1) + repeat

    # The base and reputation count as far as the message is unlike wanted mail. Anyone can copy
    # wording, so a likeness needs a known sender or route. Before any fit, all texts look alike.
    is_known = np.maximum(wanted > 0, _ramp(hams_route, HAMS_ROUTE)) * bool(scorer.fit.classes)
    unlike_ham = 1 - is_known * _ramp(near_ham, LIKE_HAM)
    base = unlike_ham * base.clip(-BASE_REACH, BASE_REACH)
    reputation = np.maximum(reputation, good_name * reputation).clip(max=REPUTATION_REACH)
    # Without a base, reputation would outweigh a young model's faint vote.
    reputation *= unlike_ham * (1 if learned.has_base else scorer.fit.calibration.maturity)

    # The vote. A base that errs on this user's mail has no say on what is worded like their own.
    familiar = _ramp(likeness.route.max(axis=1), FAMILIAR_ROUTE)
    weight = VOTE + VOTE_FOR_BASE * learned.base_error + VOTE_FOR_ROUTE * familiar
    lead = np.maximum(likeness.second_spam - np.maximum(near_ham, CHANCE), near_ham - near_spam)
    distrust = learned.base_error**2
    overruled = distrust * _ramp(lead, CLEAR_LEAD)
    base *= 1 - overruled * ((base > 0) == (near_ham > near_spam))
    vote = (weight + overruled * (1 - weight)) * (vote + learned.shift) * is_mature

    # Wanted mail shares its footer or template with a single spam, or with all that came through
    # the same form or list. A vote that rests on those may doubt a message, but not junk it.
    copy = _ramp(near_spam, COPY)
    shared = np.maximum(_ramp(near_spam - likeness.second_spam, ALONE), shares_route * (1 - copy))
    reach = SHARED_REACH - copy * np.minimum(base + reputation + sender, 0)
    vote -= shared * np.maximum(vote - reach, 0)

    # On other mail, a base that errs can keep a message out of Junk, but not clear it.
    below_doubt = np.maximum(DOUBT - (vote + base + reputation + sender), 0)
    base += np.minimum(distrust * np.maximum(-base, 0), below_doubt)
    terms = {"vote": vote, "base": base, "reputation": reputation, "sender": sender}

    # Innocent text can be added to any spam, but its headers stay a spammer's.
    by_wording, by_headers = likeness.margins.T
    is_padded = (by_wording < -CLEAR) & (by_headers > CLEAR) & (wanted == 0) & is_mature
    undecided = vote.clip(-UNDECIDED, UNDECIDED)
    return terms | {"padding": is_padded * np.maximum(undecided - total(terms), 0)}


def base_odds(base: Scorer | None, counts: Counts, is_mail: Bools) -> Floats:
    """Return a base model's log odds of spam, which leave the senders to the model that asks."""
    if base is None:
        return np.zeros(len(is_mail))
    calibration, views = base.fit.calibration, list(base.ensemble.views)
    findings = base.examine(counts, len(base.classes), search=base.hears_members)
    base.add_lessons(findings, slice(0, len(is_mail)))
    evidence = Evidence.of(findings, base.classes)
    spam = base.classes.index(SPAM)
    vote = odds_of(weigh(calibration, views, evidence, is_mail).scores, spam)
    below, nobody = base_odds(base.base, counts, is_mail), [Sender()] * len(is_mail)
    return total(spam_terms(base, vote, Likeness.of(views, evidence, spam), below, nobody))


def total(terms: Terms) -> Floats:
    return reduce(np.add, terms.values())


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
    return np.interp(values, between, (0.0, 1.0))
