"""A spam filter's one score: its log odds of spam, as the sum of a few terms.

A model can learn only that a message is unlike its owner's wanted mail, which is no evidence of
spam where the owner has never kept mail of that kind. So its own vote has a small weight, and the
base model fills in as far as it has been right about this mailbox. The constants were fitted on
models of several mailboxes, each tested on later mail of its own and on the others' mail.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.labels import HAM, SPAM
from textdwv.model.scoring.combiner import INPUTS, Evidence, weigh
from textdwv.model.scoring.fit import Fit, SpamFilter
from textdwv.model.scoring.odds import HAM_ENDS, logistic, odds_of
from textdwv.model.scoring.scorer import Scorer
from textdwv.senders.lookup import Sender
from textdwv.vectors.views import VIEWS, Counts, wording_view

# Pairs of cosines, between which a message goes from unlike its nearest example to like it.
LIKE_HAMS_HEADERS = 0.4, 0.7
LIKE_EXAMPLE = 0.15, 1
LIKE_REPORT = 0.25, 0.45
LIKE_FOLDER = 0.1, 0.3
COPY = 0.7, 0.9
# The same for how much nearer the nearest spam is than any other spam, and than any ham.
ALONE, REPEAT = (0.25, 0.5), (0.3, 0.7)
CLEAR_LEAD = 0.02, 0.1  # Of the nearest ham over any spam, or of the second spam over any ham.
CHANCE = 0.1  # Unrelated texts come this near.

CAMPAIGN = 0.5  # The share of the base's good opinion that a copy of several spams loses.
CLEAR, PADDED = 0.25, 0.7  # A margin that takes a side, and the headers' lead over the wording's.

# In log odds.
HEADERS = 1.6  # For a margin of 1 in the headers.
MAX_BASE = 14.0  # A base knows other people's mail, so it is never believed beyond this.
MAX_REPUTATION = 2.0  # It never junks a message alone.
UNDECIDED = 0.3  # Too little for any verdict.
MAX_SHARED = 2.0  # Well within "unsure".
WANTED_SENDER, JUNK_SENDER, REPEATED_JUNK = -4.0, 2.0, 9.0

Terms = dict[str, Floats]


class Likeness(NamedTuple):
    """What each message resembles: the cosines of its nearest examples, and two margins."""

    by_class: Floats  # By the wording, as are the next three; shape (messages, classes).
    ham: Floats
    spam: Floats
    second_spam: Floats  # In another member than the nearest spam's.
    hams_headers: Floats
    wording_margin: Floats  # The prototype's, for spam.
    header_margin: Floats

    @classmethod
    def of(cls, views: Sequence[str], evidence: Evidence, spam: int) -> Self:
        headers = [VIEWS[name].mail_only and bool(VIEWS[name].vouches) for name in views]
        words, nearest = views.index(wording_view(views)), evidence.nearest
        wanted = np.delete(nearest, spam, axis=1).max(axis=1)
        margins = evidence.inputs[:, spam, :, INPUTS.index("prototype")]
        return cls(
            nearest[:, :, words],
            wanted[:, words],
            nearest[:, spam, words],
            evidence.second[:, words],
            wanted[:, headers].max(axis=1, initial=0),
            margins[:, words],
            margins[:, headers].sum(axis=1),
        )


def spam_terms(
    fit: Fit, vote: Floats, like: Likeness, base: Floats, senders: Sequence[Sender]
) -> Terms:
    """Return the addends of the log odds of spam, given the vote's and the base model's."""
    learned, maturity = fit.spam_filter or SpamFilter(), fit.calibration.maturity
    reputation = np.array([sender.reputation for sender in senders]) @ learned.reputation
    if learned.is_general:
        return {"vote": vote + learned.shift, "reputation": reputation}
    facts = [(s.wanted, s.junk, not s.is_service, s.shares_route, s.is_signed) for s in senders]
    wanted, junk, is_one_sender, shares_route, is_signed = np.array(facts).T

    # The sender's record. A service sends scams for its customers too, so its good name does not
    # cover mail like what was reported.
    good_name = 1 - _ramp(like.spam, LIKE_REPORT) * (junk > 0) * (like.spam > like.ham)
    record = WANTED_SENDER * good_name * wanted + JUNK_SENDER * is_one_sender * junk
    repeat = REPEATED_JUNK * is_one_sender * (junk > 0) * _ramp(like.spam - like.ham, REPEAT)
    sender = record / (wanted + junk + 1) + repeat

    # The base and reputation count as far as the message is unlike wanted mail. Anyone can copy
    # wording, so a likeness needs a known sender or route. Before any fit, all texts look alike.
    is_known = np.maximum(wanted > 0, _ramp(like.hams_headers, LIKE_HAMS_HEADERS))
    unlike_ham = 1 - is_known * bool(fit.classes) * _ramp(like.ham, LIKE_EXAMPLE)
    reputation = np.maximum(reputation, good_name * reputation).clip(max=MAX_REPUTATION)
    reputation *= unlike_ham * (1 if learned.has_base else maturity)
    seems_honest = is_signed * (base + reputation + sender < HAM_ENDS)

    # The base is believed as far as it has been right, and less against a campaign of spam.
    campaign = CAMPAIGN * _ramp(like.second_spam, LIKE_EXAMPLE) * (1 - shares_route)
    belief = np.where(base > 0, 1 - learned.base_doubts, (1 - learned.base_misses) * (1 - campaign))
    base = unlike_ham * belief * base.clip(-MAX_BASE, MAX_BASE)

    # Where the base is of little use, the vote counts in full on mail worded like one side's.
    spams_lead = like.second_spam - np.maximum(like.ham, CHANCE)
    lead = np.maximum(spams_lead, is_known * (like.ham - like.spam))
    in_full = learned.base_errors**3 * _ramp(lead, CLEAR_LEAD)
    vote = (learned.weight + (1 - learned.weight) * in_full) * (vote + learned.shift)

    # Wanted mail of a new kind is often worded like spam, but seldom has a spammer's headers. They
    # count only towards spam, since a spammer can borrow a list's.
    headers = HEADERS * maturity * np.maximum(like.header_margin, 0) * (1 - shares_route)

    # Wanted mail may share its template with a single spam, with all that came through one form or
    # list, or with other honest sites. A vote that rests on those may doubt it, but not junk it.
    alone, copy = _ramp(like.spam - like.second_spam, ALONE), _ramp(like.spam, COPY)
    shared = np.max([alone, shares_route * (1 - copy), seems_honest], axis=0)
    most = MAX_SHARED - np.maximum(copy, seems_honest) * np.minimum(base + reputation + sender, 0)
    terms = {"vote": vote, "headers": headers, "base": base, "reputation": reputation}
    terms |= {"sender": sender, "shared": -shared * np.maximum(vote + headers - most, 0)}

    # Innocent text can be added to any spam, but its headers stay a spammer's. An honest site's
    # headers can look so too, so its wording must be clearly that of the wanted mail.
    is_stranger = (wanted == 0) & (reputation >= 0) & bool(maturity)
    innocent = like.wording_margin < np.where(is_signed, -CLEAR, like.header_margin - PADDED)
    is_padded = is_stranger & innocent & (like.header_margin > CLEAR)
    least = vote.clip(-UNDECIDED, UNDECIDED)
    return terms | {"padding": is_padded * np.maximum(least - total(terms), 0)}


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
    return total(spam_terms(base.fit, vote, Likeness.of(views, evidence, spam), below, nobody))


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
        shares *= _ramp(likeness.by_class, LIKE_FOLDER)
        rest = np.array([label == HAM for label in classes]) if HAM in classes else is_wanted
        shares += (1 - shares.sum(axis=1, keepdims=True)) * rest / rest.sum()
    scores = np.maximum(shares, 1e-12) * logistic(-odds)[:, None]
    scores[:, spam] = logistic(odds)
    return scores


def _ramp(values: Floats, between: tuple[float, float]) -> Floats:
    """Rise from 0 to 1 between two values."""
    return np.interp(values, between, (0.0, 1.0))
