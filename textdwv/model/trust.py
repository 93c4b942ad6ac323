"""How far the evidence can be trusted: less in a young model, and for an unfamiliar document.

Trust scales the learned combiner's logits, so it lowers the confidence and keeps the label.
"""

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.model.panel import Findings

MIN_TRUST = 0.001  # Enough to keep the order of the labels.
HALF_TRUST_EXAMPLES = 2
UNUSUAL = 0.02  # This share of held-out examples is less familiar than the usual limit.


def maturity(labels: Ints) -> float:
    """Rise from 0 towards 1 with the size of the second largest class."""
    second = np.sort(np.bincount(labels, minlength=2))[-2]
    return float(second / (second + HALF_TRUST_EXAMPLES))


def familiarity(findings: dict[str, Findings]) -> Floats:
    """Return how much of each query the model has seen before."""
    return next(iter(findings.values())).known


def usual_limit(held_out: Floats) -> float:
    return float(np.quantile(held_out, UNUSUAL)) if len(held_out) else 0.0


def acquaintance(familiar: Floats, limit: float) -> Floats:
    """Return 1 for a document as familiar as held-out examples are, falling to 0 below that."""
    return np.minimum(familiar / max(limit, 0.05), 1) ** 4
