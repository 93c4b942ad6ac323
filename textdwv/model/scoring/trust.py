"""How far the evidence can be trusted: less in a young model, and on unfamiliar input.

Trust scales all of the learned combiner's inputs, so it never changes a label. Without it, a
document that resembles nothing would get a confident label from the few features that it shares.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from textdwv.arrays import Floats
from textdwv.labels import SPAM
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import View
from textdwv.vectors.views import VIEWS

MIN_TRUST = 0.001  # Enough to keep the order of the labels.
HALF_TRUST_EXAMPLES = 2
HALF_TRUST_HAM = 30  # A little ham shows too little of its variety to rule a message out.
UNUSUAL = 0.05  # This share of held-out examples is less known than the usual limit.
MIN_LIMIT = 0.1
STEEPNESS = 6  # Three quarters of the usual limit leave a sixth of the trust.
NEAR, VERY_NEAR = 0.5, 0.8  # Between these cosines, an example vouches for a query more and more.
BY_CHANCE, SIMILAR = 0.08, 0.25  # Usual cosines of the nearest example: unrelated text, and mail.


def maturity(sizes: Mapping[str, float], is_mail: bool, tagged: bool = False) -> float:
    """Rise from 0 towards 1 with the examples of the second largest class, and of wanted mail.

    >>> maturity({"ham": 6, "spam": 9}, False), maturity({"ham": 30, "spam": 900}, True)
    (0.75, 0.5)
    """
    second = sorted([0, 0, *sizes.values()])[-1 if tagged else -2]
    wanted = sum(sizes.values()) - sizes.get(SPAM, 0)
    by_wanted = (
        wanted / (wanted + HALF_TRUST_HAM) if is_mail and SPAM in sizes and not tagged else 1
    )
    return min(second / (second + HALF_TRUST_EXAMPLES), by_wanted)


def known_share(view: View, counts: Rows, known: Floats) -> Floats:
    """Return the share of each row's term frequencies that the vocabulary has; NaN if empty."""
    totals = counts.sums(counts.values)
    return known / np.where(totals > 0, totals + view.slack, np.nan)


def usual_limits(known: Floats, unusual: float = UNUSUAL) -> Floats:
    """Return, per view, the known share that nearly all held-out examples reach."""
    filled = [column[~np.isnan(column)] for column in known.T]
    return np.array([max(np.quantile(c, unusual) if len(c) else 0, MIN_LIMIT) for c in filled])


def familiarity(views: Sequence[str], known: Floats, nearest: Floats, limits: Floats) -> Floats:
    """Return, from 0 to 1, how familiar each query is in its most familiar view.

    The arrays have shape (queries, views), and NaN marks an empty view. A view that does not vouch
    can only object, and then no other counts. A model of mail has seen only one mailbox's text, so
    known words count only beside a similar example.
    """
    declared = [VIEWS[name] for name in views]
    shares = np.minimum(known / limits, 1) ** STEEPNESS
    shares[:, [view.dense for view in declared]] = 0  # These have no vocabulary.
    familiar = np.maximum(shares, np.clip((nearest - NEAR) / (VERY_NEAR - NEAR), 0, 1))
    if any(view.mail_only and view.vouches for view in declared):
        words = [view.wording for view in declared]
        familiar[:, words] *= np.clip((nearest[:, words] - BY_CHANCE) / (SIMILAR - BY_CHANCE), 0, 1)
    vouching, objecting = ([view.vouches is way for view in declared] for way in (True, False))
    best = np.fmax.reduce(familiar[:, vouching], axis=1, initial=0)
    best = np.fmin(best, np.fmin.reduce(familiar[:, objecting], axis=1, initial=1))
    return np.maximum(best, MIN_TRUST)
