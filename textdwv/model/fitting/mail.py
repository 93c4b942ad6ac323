"""What only a model of mail has: folds by sender, a base, and thresholds from held-out ham.

Providers purge Junk, so a real mailbox has thousands of ham and little spam. A model of it ranks
well and decides badly. Its ham, which is plentiful, says where the verdicts can safely lie.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.loading import base_scorer
from textdwv.model.scoring.assessment import spam_odds
from textdwv.model.scoring.fit import Fit, SpamScale
from textdwv.model.scoring.history import AUTHOR, DOMAIN, LIST
from textdwv.model.scoring.odds import EDGES, blended, odds_of, scaled
from textdwv.model.settings import Settings
from textdwv.model.storage.examples import Example
from textdwv.vectors.views import BATCH

LARGEST_SHARE = 0.2  # Of a label. No fold could do without a sender who wrote more.
GROWN = 200  # With this many spam and as many wanted senders, a model does without its base.
FALSE_SPAM, DOUBTED = (
    0.001,
    0.03,
)  # The shares of strangers' wanted mail that may be spam, or not ham.
TAIL = 0.05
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
    wanted = HAM in labels or (SPAM in labels and len(set(labels)) > 1)
    return wanted and settings.base != "none" and settings.combiner == "learned"


def spam_scale(
    fit: Fit, settings: Settings, examples: Sequence[Example], rows: Ints, scores: Floats
) -> SpamScale:
    """``scores`` are for the examples in ``rows``, by models that had not met their senders."""
    assert fit.identities is not None
    is_spam = np.array([example.label == SPAM for example in examples])
    senders = sender_groups(fit.identities, fit.labels)
    scale = SpamScale()
    if suits_a_base(fit.classes, settings):
        scale = _weights(int(is_spam.sum()), len(np.unique(senders[~is_spam])))
        base = base_scorer(settings.base) if scale.base_weight or settings.base else None
    if not fit.calibration.maturity or not is_spam.any() or is_spam[rows].all():
        return scale._replace(base_weight=float(scale.base_weight > 0))
    odds = odds_of(scores, fit.classes.index(SPAM))
    if scale.base_weight and base:
        documents = [examples[row].document() for row in rows]
        found = [
            spam_odds(base, documents[at : at + BATCH], {}) for at in range(0, len(rows), BATCH)
        ]
        theirs, nearest = map(np.concatenate, zip(*found, strict=True))
        odds = blended(scale, odds, np.where(nearest < SEEN, theirs, 0))
    scale = scale._replace(edges=_edges(odds[~is_spam[rows]], senders[rows][~is_spam[rows]]))
    verdicts = np.array([HAM, UNSURE, SPAM])[np.searchsorted(EDGES[::2], scaled(scale, odds))]
    truth = np.where(is_spam[rows], SPAM, HAM)
    return scale._replace(expected=dict(Counter(map("{} as {}".format, truth, verdicts))))


def _weights(n_spam: int, n_senders: int) -> SpamScale:
    return SpamScale(base_weight=max(0.0, 1 - min(n_spam, n_senders) / GROWN))


def _edges(ham: Floats, senders: Ints) -> tuple[float, ...]:
    return ()
