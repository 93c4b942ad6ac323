"""Calibrate a model of tags, in which each tag applies or not whatever the others do."""

from collections.abc import Sequence

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.ensemble.learned import PULL, fit_weights
from textdwv.model.fitting.calibration import FOREIGN, HeldOut, text_weights
from textdwv.model.fitting.targets import Targets
from textdwv.model.scoring import trust
from textdwv.model.scoring.fit import Calibration, Tagging
from textdwv.model.scoring.weighing import logistic, strongest_other

USUAL_SCALE, USUAL_CONTEST = 1.5, 0.1
OWN_PULL = 3.0  # How firmly a tag's own bias keeps to that of all tags.
CUTS = np.linspace(0.2, 0.5, 7)


def calibrate_tags(
    views: Sequence[str], held_out: HeldOut, seen: Targets, targets: Targets
) -> Calibration:
    evidence, labels, rows = held_out
    limits, has = trust.usual_limits(evidence.known, FOREIGN), seen.table[labels]
    inputs, usual = evidence.trusted(np.ones(len(has))), USUAL_SCALE * text_weights(views)
    sizes = targets.sizes()
    priors = np.log((sizes + 0.5) / (len(targets.labels) - sizes + 0.5))
    counted = seen.relative_weights()[rows].repeat(has.shape[1])
    # The weights cannot be negative, so a term of either sign stands twice.
    by_tag = np.column_stack([priors, np.ones_like(priors), -priors, -np.ones_like(priors)])
    constants = np.broadcast_to(by_tag, (*has.shape, 4))
    others = -strongest_other(inputs @ usual)[..., None]
    start = np.append(usual, [USUAL_CONTEST, 0, 0, 0, 0])
    found = _logistic_weights(np.dstack([inputs, others, constants]), has, start, counted)
    weights = found[: len(usual)]
    logits = inputs @ weights
    # The contest was judged by the usual weights. Judge it again by those just found.
    rest = np.dstack([logits, -strongest_other(logits), constants])
    scale, contest, *signed = _logistic_weights(rest, has, np.append(1, found[-5:]), counted)
    shared = by_tag @ signed
    logits = rest @ [scale, contest, *signed]
    own = _own_biases(logits, has, counted.reshape(has.shape))
    tagging = Tagging(priors, float(contest / max(scale, 1e-3)), _best_cut(logits + own, has))
    return Calibration(np.array([weights * scale] * 2), limits, 1.0, shared + own, None, tagging)


def _logistic_weights(inputs: Floats, has: Bools, usual: Floats, counted: Floats) -> Floats:
    """A tag against its absence is a softmax over two classes, of which one has no evidence."""
    pairs = np.zeros((has.size, 2, len(usual)), np.float32)
    pairs[:, 1] = inputs.reshape(has.size, len(usual))
    return fit_weights(pairs, has.ravel().astype(int), usual, PULL, counted)


def _own_biases(logits: Floats, has: Bools, counted: Floats) -> Floats:
    """Fit what each tag adds to its logits, by Newton's method."""
    biases = np.zeros(has.shape[1])
    for _ in range(4):
        scores = logistic(logits + biases)
        slope = (counted * (has - scores)).sum(axis=0) - OWN_PULL * biases
        biases += np.clip(slope / ((counted * scores * (1 - scores)).sum(axis=0) + OWN_PULL), -1, 1)
    return biases


def _best_cut(logits: Floats, has: Bools) -> float:
    """Return the score from which tags apply. Where few are certain, less than a half finds more.

    For honest probabilities, the cut with the best F1 is half that F1 (Lipton et al. 2014).
    """
    scores = logistic(logits)
    f1 = max(
        (2 * (has & (scores >= cut)).sum() + 1) / (has.sum() + (scores >= cut).sum() + 1)
        for cut in CUTS
    )
    return float(np.clip(f1 / 2, CUTS[0], 0.5))
