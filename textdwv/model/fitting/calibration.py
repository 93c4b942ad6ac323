"""Turn the views' findings into probabilities and thresholds, as held-out examples show them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.learned import NOISE, PULL, fit_weights, softmax
from textdwv.model.fitting.folds import Targets
from textdwv.model.scoring.combiner import (
    INPUTS,
    Evidence,
    beyond_verdict,
    familiarity,
    maturity,
    scope_cues,
    strongest_other,
    usual_limits,
    within_scope,
)
from textdwv.model.scoring.fit import ByMeaning, Calibration, Fit, Scope, Tagging, Thresholds
from textdwv.model.scoring.odds import THRESHOLD, log_odds, logistic
from textdwv.model.scoring.verdicts import UNFAMILIAR, meaning_alone, vote_of
from textdwv.model.settings import ENOUGH_EXAMPLES
from textdwv.vectors.views import VIEWS

# Held-out mail is all from strangers, and would teach the combiner to neglect the headers that
# know a sender.
MAIL_PULL = 300.0
FOREIGN = 0.005  # The share of held-out texts whose features alone are too unknown to trust.
OUT_OF_SCOPE = 0.06  # The share of them with less support than the limit of the model's scope.
KNOWN_WEIGHT = 0.4  # In that support, beside the best label's logit. Both count in deviations.
DOUBTED = 4  # So many more of them, since a few examples show the edge of the scope poorly.
ENOUGH_FOR_SCOPE = 20
SCALES = np.linspace(0.04, 2, 50)  # Tried on the weights.
DAMPINGS = np.linspace(0, 0.9, 19)
MODESTY = 0.35  # The chance that the held-out examples leave of a smaller scale than the one taken.
PROOF = 4.0  # Nats by which the held-out examples must beat chance for half the trust.
MIN_SCALE, USUAL_PRIOR = 0.3, 0.5


class HeldOut(NamedTuple):
    """Evidence on examples that the ensemble had not seen."""

    evidence: Evidence
    labels: Ints
    rows: Ints
    folds: Ints


def calibrate_mail(views: Sequence[str], held_out: HeldOut, filters_spam: bool) -> Calibration:
    evidence, labels, *_ = held_out
    limits = None if filters_spam else usual_limits(evidence.known)
    inputs = evidence.trusted(familiarity(views, evidence, limits))
    usual = np.concatenate([VIEWS[name].usual_weights for name in views])
    weights = [fit_weights(inputs, labels, usual, MAIL_PULL)] * 2
    textual = np.repeat([not VIEWS[name].mail_only for name in views], len(INPUTS))
    if not textual.all():
        weights[0] = fit_weights(inputs * textual, labels, usual * textual)
    return Calibration(np.array(weights), limits, 1.0)


def calibrate_text(
    views: Sequence[str], held_out: HeldOut, seen: Targets, targets: Targets
) -> Calibration:
    """Tasks differ tenfold in how much their texts tell, so the weights' scale is found first.

    ``seen`` are the examples that the fit learns from, and ``targets`` all of the model's.
    """
    evidence, labels, rows, _ = held_out
    limits = usual_limits(evidence.known, FOREIGN)
    inputs = evidence.trusted(familiarity(views, evidence, limits))
    counted = seen.relative_weights()[rows]
    usual = text_weights(views)
    [scale] = fit_weights((inputs @ usual)[..., None], labels, np.ones(1), 1.0, counted)
    scale = max(scale, MIN_SCALE)
    priors = np.broadcast_to(_log_shares(seen.sizes()), inputs.shape[:2])
    pulls = np.append(np.full(len(usual), PULL / scale**2), PULL)
    start = np.append(usual * scale, USUAL_PRIOR)
    found = fit_weights(np.dstack([inputs, priors]), labels, start, pulls, counted)
    weights, prior = found[:-1], found[-1]
    scope = None
    within: Floats = np.ones((len(labels), 1))
    if len(labels) >= ENOUGH_FOR_SCOPE:
        scope = _scope(cues := scope_cues(views, evidence, weights), len(seen.classes))
        within = within_scope(scope, cues)[:, None]
    scale, proven = _modest_scale(
        within * (inputs @ weights), within * prior * priors, labels, counted
    )
    scope = scope and scope._replace(slopes=scope.slopes / np.array([scale, 1]))
    damping = _damping(within * (inputs @ (scale * weights) + prior * priors), labels, counted)
    sizes = targets.sizes()
    biases = prior * _log_shares(sizes) + _log_shares(targets.sizes(weighted=True) / sizes)
    return Calibration(
        np.array([weights * scale] * 2), limits, proven, biases, scope, None, damping
    )


def text_weights(views: Sequence[str]) -> Floats:
    return np.concatenate([VIEWS[name].text_weights or VIEWS[name].usual_weights for name in views])


def _log_shares(amounts: Floats) -> Floats:
    logs = np.log(amounts)
    return logs - logs.mean()


def _modest_scale(
    logits: Floats, biases: Floats, labels: Ints, counted: Floats
) -> tuple[float, float]:
    """Return a low quantile of the posterior over the logits' scale, and the trust they earn.

    Twenty examples are often right by luck. Thousands leave no room below the best scale.
    """
    rows = np.arange(len(labels))
    logits, biases = logits.astype(np.float32), biases.astype(np.float32)
    right = np.array([softmax(scale * logits + biases)[rows, labels] for scale in SCALES.tolist()])
    likelihoods = np.log(right + NOISE) @ counted
    chances = softmax((likelihoods - np.log(SCALES))[None])[0]
    scale = np.interp(MODESTY, chances.cumsum() - chances / 2, SCALES)
    return float(scale), float(logistic(2 * (likelihoods.max() - likelihoods[0] - PROOF)))


def _damping(logits: Floats, labels: Ints, counted: Floats) -> float:
    """Return the likeliest damping: among many labels, mistakes thin out slower than odds grow."""
    best, surplus = beyond_verdict(logits)
    odds = log_odds(THRESHOLD) + np.outer(1 - DAMPINGS, surplus)
    surprises = np.logaddexp(0, np.where(best == labels, -odds, odds)) @ (counted * (surplus > 0))
    return float(DAMPINGS[(surprises + PULL * DAMPINGS).argmin()])


def _scope(cues: Floats, n_classes: int) -> Scope:
    """Two labels usually cover every text between them. Many seldom do."""
    outside = OUT_OF_SCOPE * (1 - 1 / n_classes) ** 2 + DOUBTED / len(cues)
    slopes = np.array([1, KNOWN_WEIGHT]) / np.maximum(cues.std(axis=0), [0.5, 0.1])
    slopes /= max((cues @ slopes).std(), 1)
    return Scope(slopes, float(np.quantile(cues @ slopes, outside)))


# The weights of the encoder's inputs where too few examples can be held out to learn them.
UNTRAINED_WEIGHTS = (0.0, 13.0, 2.0, 0.0)
NEW_WORDING = 0.3  # Another language has fewer known words. Another subject mostly has more.


def calibrate_meaning(
    views: Sequence[str], held_out: HeldOut, seen: Targets, targets: Targets
) -> ByMeaning | None:
    """Calibrate the encoder's view alone: for other languages, and for labels with few examples."""
    if not any(VIEWS[name].dense for name in views):
        return None
    if not targets.tagged and np.median(targets.sizes()) < ENOUGH_EXAMPLES:
        weights = np.tile(UNTRAINED_WEIGHTS, (2, len(views)))
        return ByMeaning(Calibration(weights, None, 1.0), 1.0)
    alone = held_out._replace(evidence=meaning_alone(views, held_out.evidence))
    calibration = (calibrate_tags if targets.tagged else calibrate_text)(
        views, alone, seen, targets
    )
    grown = calibration.maturity * maturity(targets.sizes().tolist(), targets.tagged)
    return ByMeaning(calibration._replace(maturity=grown), NEW_WORDING)


USUAL_SCALE, USUAL_CONTEST = 1.5, 0.1
OWN_PULL = 3.0  # How firmly a tag's own bias keeps to that of all tags.
CUTS = np.linspace(0.2, 0.5, 7)


def calibrate_tags(
    views: Sequence[str], held_out: HeldOut, seen: Targets, targets: Targets
) -> Calibration:
    evidence, labels, rows, _ = held_out
    limits, has = usual_limits(evidence.known, FOREIGN), seen.table[labels]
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


POOLED = 50  # All labels' held-out verdicts together count as so many of a label's own.
LOWEST, LOWEST_OF_TAG = 0.6, 0.2  # A text that is like no example may score just below these.


def held_out_thresholds(
    fit: Fit, held_out: HeldOut, seen: Targets, precision: float, is_mail: bool
) -> Thresholds:
    """Choose each label's threshold, so that its verdicts have this precision."""
    views, kinds = list(fit.ensemble.views), np.full(len(held_out.rows), is_mail)
    vote = vote_of(fit, views, held_out.evidence, kinds)
    scores = vote.scores * (vote.familiarity[:, None] >= UNFAMILIAR if fit.tagged else 1)
    return fit_thresholds(fit.classes, scores, seen.table[held_out.labels], precision, fit.tagged)


def fit_thresholds(
    classes: Sequence[str], scores: Floats, has: Bools, precision: float, tagged: bool
) -> Thresholds:
    """``scores`` and the true classes, ``has``, are of held-out examples; shape (rows, classes)."""
    possible = scores >= (LOWEST_OF_TAG if tagged else LOWEST)
    order = np.argsort(-scores[possible], kind="stable")
    rows, labels = (numbers[order] for numbers in possible.nonzero())
    ranked, right = scores[rows, labels], has[rows, labels]

    # One standard error more, so that a few verdicts which happen to be right prove nothing.
    wanted = precision + np.sqrt(precision * (1 - precision) / np.arange(1, len(rows) + 1))

    def lowest(weights: Floats) -> float:
        return float(ranked[(weights * right).cumsum() >= wanted * weights.cumsum()].min(initial=1))

    others = min(1, POOLED / max(len(rows), 1))
    limits = np.array([lowest(np.where(labels == n, 1, others)) for n in range(len(classes))])
    given = ranked >= limits[labels]
    return Thresholds(
        dict(zip(classes, limits.tolist(), strict=True)),
        lowest(np.ones(len(rows))),
        len(scores),
        len(np.unique(rows[given])) / max(len(scores), 1),
        float(right[given].mean()) if given.any() else None,
    )
