"""What only a model of mail has: folds by sender, a base, and thresholds from held-out ham.

Providers purge Junk, so a real mailbox has thousands of ham and little spam. A model of it ranks
well and decides badly. Its ham, which is plentiful, says where the verdicts can safely lie.
"""

from collections import Counter
from collections.abc import Sequence
from math import log

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.loading import base_scorer
from textdwv.model.scoring.assessment import spam_odds
from textdwv.model.scoring.fit import Fit, SpamScale
from textdwv.model.scoring.history import AUTHOR, DOMAIN, LIST
from textdwv.model.scoring.odds import EDGES, blended, final, odds_of
from textdwv.model.settings import Settings
from textdwv.model.storage.examples import Example
from textdwv.vectors.views import in_batches

LARGEST_SHARE = 0.2  # Of a label. No fold could do without a sender who wrote more.
GROWN = 200  # With this many spam and as many wanted senders, a model does without its base.
# With this many wanted senders, a young model's own opinion counts half; and its ham half decides
# the thresholds. A few senders show too little of what wanted mail can be.
HALF_HEARD, HALF_BELIEVED = 30, 100
TAIL, FALSE_SPAM = 0.05, 0.002  # Of strangers' wanted mail: the share in doubt, and called spam.
# The ham of one mailbox can be far more alike than its next letter is, so no threshold falls below
# these log odds. The second is well above 0, since next to no evidence must not make spam.
LOWEST_HAM, LOWEST_SPAM = -6.0, 1.0
FEW_SPAM, GOOD_AREA = 5, 0.95  # A few misses say little against a base.
SEEN = 0.95  # A base that has an example this near has learned the message, and is no test of it.


def sender_groups(identities: Ints, labels: Ints) -> Ints:
    """Give each example its domain, or else its author, or else a number of its own."""
    groups = -1 - np.arange(len(labels))
    domains = np.where(identities[:, LIST] == 0, identities[:, DOMAIN], 0)
    for keys in (identities[:, AUTHOR], domains):
        _, senders, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        modest = sizes[senders] <= LARGEST_SHARE * np.bincount(labels)[labels]
        groups = np.where((keys > 0) & modest, keys, groups)
    return groups


def suits_a_base(labels: Sequence[str], settings: Settings) -> bool:
    wanted = HAM in labels or SPAM in labels
    return wanted and settings.base != "none" and settings.combiner == "learned"


def spam_scale(
    fit: Fit,
    settings: Settings,
    examples: Sequence[Example],
    rows: Ints,
    scores: Floats,
    familiar: Floats,
) -> SpamScale:
    """``scores`` are for the examples in ``rows``, by models that had not met their senders."""
    assert fit.identities is not None
    is_spam = np.array([example.label == SPAM for example in examples])
    senders = sender_groups(fit.identities, fit.labels)
    n_senders = len(np.unique(senders[~is_spam]))
    youth = max(0.0, 1 - min(int(is_spam.sum()), n_senders) / GROWN)
    has_base = youth > 0 and suits_a_base(fit.classes, settings)
    base = base_scorer(settings.base) if has_base else None
    testing = ~is_spam[rows] & (familiar > 0.5)
    scaled = settings.combiner == "learned" and fit.calibration.maturity
    if not (scaled and is_spam.any() and testing.any()):
        return SpamScale(base_weight=float(has_base))
    scale, theirs = SpamScale(), np.zeros(len(rows))
    if base:
        documents = in_batches(examples[row].document() for row in rows)
        found = [spam_odds(base, some, {}) for some in documents]
        theirs, nearest = map(np.concatenate, zip(*found, strict=True))
        weight = youth**2 * _skill(theirs, is_spam[rows])
        own_weight = 1 - weight * HALF_HEARD / (HALF_HEARD + n_senders)
        scale = SpamScale(weight, own_weight, bool(is_spam.mean() > 0.5))
        theirs[nearest >= SEEN] = 0
    own = odds_of(scores, fit.classes.index(SPAM))
    ham = blended(scale, own / familiar, theirs)[testing]
    scale = scale._replace(edges=_edges(ham, n_senders, youth))
    verdicts = np.array([HAM, UNSURE, SPAM])[
        np.searchsorted(EDGES[::2], final(scale, own, familiar, theirs))
    ]
    truth = np.where(is_spam[rows], SPAM, HAM)
    return scale._replace(expected=dict(Counter(map("{} as {}".format, truth, verdicts))))


def _skill(odds: Floats, is_spam: Bools) -> float:
    """Say how far a base can be heard, by how well it sorts the user's own examples."""
    beaten = np.sort(odds[~is_spam]).searchsorted(odds[is_spam]) / np.count_nonzero(~is_spam)
    area = (beaten.sum() + FEW_SPAM) / (len(beaten) + FEW_SPAM)  # Under the ROC curve.
    return float(np.clip((area - 0.5) / (GOOD_AREA - 0.5), 0.2, 1) ** 2)


def _edges(ham: Floats, n_senders: int, youth: float) -> tuple[float, ...]:
    """Return where ham ends, the label turns and spam begins, given held-out ham's log odds.

    Too little of it lies near the last edge to count there, so its tail is taken for exponential.
    """
    doubt = float(np.quantile(ham, 1 - TAIL))
    limit = doubt + float((ham[ham >= doubt] - doubt).mean()) * log(TAIL / FALSE_SPAM)
    belief = n_senders**2 / (n_senders**2 + HALF_BELIEVED**2)
    usual_ham, _, usual_spam = EDGES
    # Above the usual edge there is ham to count, and one mislabelled message must not move it.
    limit = min(limit, max(usual_spam, float(np.quantile(ham, 1 - FALSE_SPAM, method="lower"))))
    lowest = LOWEST_SPAM if youth else usual_spam  # A grown model's odds need no help.
    spam = max(usual_spam + belief * (limit - usual_spam), lowest)
    turn = min(0.0, spam - 1)
    wanted = min(usual_ham + belief * (doubt - usual_ham), usual_ham, turn - 0.5)
    return max(wanted, LOWEST_HAM), turn, spam
