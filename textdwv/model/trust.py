"""How far each view's evidence can be trusted: less in a young model, and on unfamiliar input.

Trust scales the learned combiner's inputs. Without it, a document that resembles nothing would
get a confident label from the few features that the model happens to know.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.labels import SPAM
from textdwv.vectors.rows import Rows

MIN_TRUST = 0.001  # Enough to keep the order of the labels.
HALF_TRUST_EXAMPLES = 2
HALF_TRUST_HAM = 30  # A little ham shows too little of its variety to rule a message out.
UNUSUAL = 0.05  # This share of held-out examples is less known than the usual limit.
MIN_LIMIT = 0.1
STEEPNESS = 6  # Three quarters of the usual limit leave a sixth of the trust.
NEAR = 0.5  # From this cosine up, a near example vouches for a view more and more.
SLACK = {"headers": 20}  # Unknown features added in thought: a few bare fields prove little.


def maturity(sizes: Mapping[str, int]) -> float:
    """Rise from 0 towards 1 with the examples of the second largest class, and of wanted mail.

    >>> maturity({"bills": 6, "travel": 9}), maturity({"ham": 30, "spam": 900})
    (0.75, 0.5)
    """
    second = sorted([0, 0, *sizes.values()])[-2]
    wanted = sum(sizes.values()) - sizes.get(SPAM, 0)
    by_wanted = wanted / (wanted + HALF_TRUST_HAM) if SPAM in sizes else 1
    return min(second / (second + HALF_TRUST_EXAMPLES), by_wanted)


def known_share(view: str, counts: Rows, slots: Ints) -> Floats:
    """Return the share of each row's term frequencies that the vocabulary has; NaN if empty."""
    totals = counts.sums(counts.values)
    totals = np.where(totals > 0, totals + SLACK.get(view, 0), np.nan)
    return counts.sums(counts.values * (slots > 0)) / totals


def usual_limits(known: Floats) -> Floats:
    """Return, per view, the known share that nearly all held-out examples reach."""
    filled = [column[~np.isnan(column)] for column in known.T]
    return np.array([max(np.quantile(c, UNUSUAL) if len(c) else 0, MIN_LIMIT) for c in filled])


def by_view(views: Sequence[str], known: Floats, nearest: Floats, limits: Floats) -> Floats:
    """Return trust from 0 to 1. All arrays have shape (queries, views); NaN marks an empty view.

    Unknown words discredit the grams too, and an unknown script discredits even the headers.
    """
    familiar = np.minimum(known / limits, 1) ** STEEPNESS
    vouched = np.clip((nearest - NEAR) / (0.8 - NEAR), 0, 1)
    trust = familiar.copy()
    if "grams" in views:
        grams = views.index("grams")
        trust = np.fmin(trust, np.maximum(familiar, vouched)[:, grams, None])
        trust[:, grams] = np.fmin(trust[:, grams], familiar[:, 0])
    return np.where(np.isnan(known), 0, np.maximum(np.fmax(trust, vouched), MIN_TRUST))
