"""Each combiner against figures worked by hand."""

from math import exp, inf, log

import numpy as np
import pytest
from numpy.testing import assert_allclose

from textdwv.ensemble import combiners
from textdwv.ensemble.combiners import combine
from textdwv.ensemble.learned import fit_weights, member_evidence, probabilities

# Three members and two classes. The members say 0, 1 and 1, at distances 0.1, 0.2 and 0.5.
FOUND = np.array([[[0.1, 0.9], [0.6, 0.2], [1.5, 0.5]]])
ALPHAS = np.array([3.0, 1.0, 0.5])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("majority", [1, 1, 1]),
        ("nearest", [0, 1, 0]),
        ("dudani", [0.75, 1, 0]),
        ("inverse", [5, 10, 2]),
        ("average", [4, 8, 1.6]),
        ("shepard", [exp(-0.2), exp(-0.1), exp(-0.5)]),
        ("modified-shepard", [exp(-2 * 0.2), exp(-1 * 0.1), exp(-3 * 0.5)]),
    ],
)
def test_weights(rule, expected):
    [found] = combiners.DYNAMIC[rule](np.array([[0.2, 0.1, 0.5]]))
    assert_allclose(found / found.sum(), np.divide(expected, sum(expected)))


@pytest.mark.parametrize(
    ("combiner", "metric", "support"),
    [
        ("majority", "cosine", [1, 2]),
        ("static", "cosine", [3, 1.5]),
        ("nearest", "cosine", [1, 0]),
        ("dudani", "cosine", [1, 0.75]),
        ("inverse", "cosine", [10, 5 + 2]),
        ("average", "cosine", [8, 4 + 1.6]),
        ("shepard", "cosine", [exp(-0.1), exp(-0.2) + exp(-0.5)]),
        ("modified-shepard", "cosine", [exp(-0.1), exp(-0.4) + exp(-1.5)]),
        ("fuzzy-max", "cosine", [0.9 + 0.4 + 0, 0.1 + 0.8 + 0.5]),
        ("fuzzy-max", "euclidean", [1 / 1.1 + 1 / 1.6 + 1 / 2.5, 1 / 1.9 + 1 / 1.2 + 1 / 1.5]),
        ("owa", "cosine", [3 * 0.9 + 2 * 0.4 + 0, 3 * 0.8 + 2 * 0.5 + 0.1]),
        ("owa", "euclidean", [3 / 1.1 + 2 / 1.6 + 1 / 2.5, 3 / 1.2 + 2 / 1.5 + 1 / 1.9]),
    ],
)
def test_shares(combiner, metric, support):
    [shares] = combine(combiner, FOUND, metric, ALPHAS)
    assert_allclose(shares, np.divide(support, sum(support)), atol=1e-8)


@pytest.mark.parametrize("given", [[1.0], [1.0, 0.0, 0.0], [2.0, 0.0, 0.0, 5.0]])
def test_owa_can_be_the_maximum(given):
    assert_allclose(combine("owa", FOUND, "cosine", ALPHAS, np.array(given)), [[9 / 17, 8 / 17]])


def test_a_tie_goes_to_the_nearest_among_the_tied_classes():
    votes = [(0, 0.5), (0, 0.6), (1, 0.4), (1, 0.7), (2, 0.1)]
    found = np.ones((1, 5, 3))
    for member, (label, distance) in enumerate(votes):
        found[0, member, label] = distance
    shares = combine("majority", found, "cosine", np.ones(5))
    assert shares.argmax() == 1
    assert_allclose(shares, [[0.4, 0.4, 0.2]], atol=1e-8)


@pytest.mark.parametrize("combiner", ["inverse", "average"])
def test_members_at_distance_zero_share_the_whole_vote(combiner):
    found = np.array([[[0, 1], [0, 1], [1, 0], [1, 1e-9]]])
    assert_allclose(combine(combiner, found, "cosine", np.ones(4)), [[2 / 3, 1 / 3]])


def test_dudani_gives_1_when_all_are_equal():
    assert combiners.dudani(np.full((1, 3), 0.4)).tolist() == [[1, 1, 1]]


def test_shepard_does_not_underflow_on_unscaled_tables():
    found = np.array([[[5001.0, inf], [inf, 5000.0]]])
    shepard = combine("shepard", found, "euclidean", np.ones(2))
    assert_allclose(shepard, [[exp(-1) / (1 + exp(-1)), 1 / (1 + exp(-1))]])
    assert_allclose(combine("modified-shepard", found, "euclidean", np.ones(2)), [[0, 1]])


def test_shepard_takes_its_constants():
    [[near, far]] = combiners.shepard(np.array([[1.0, 2.0]]), alpha=0.5, beta=2)
    assert far / near == pytest.approx(exp(-2) / exp(-0.5))


def test_average_decides_as_inverse_does():
    found = np.random.default_rng(0).random((200, 7, 3))
    shares = [combine(rule, found, "cosine", np.ones(7)) for rule in ("average", "inverse")]
    assert_allclose(*shares)


def test_static_weights_that_are_all_zero_count_equally():
    assert_allclose(combine("static", FOUND, "cosine", np.zeros(3)), [[1 / 3, 2 / 3]])


def test_alpha():
    assert_allclose(combiners.alpha(np.array([0.2, 0.5, 0.7, 1]), 2), [log(4) / 2, 0, 0, 0])
    assert_allclose(combiners.alpha(np.array([0.5, 0.75]), 4), [log(3) / 2, 0], atol=1e-12)
    assert combiners.alpha(np.array(0.001), 2) < combiners.alpha(np.array(0.0), 2) < inf


def test_learned_is_a_softmax_of_weighted_evidence():
    first = 1.7 * 10 / 17 + 2 * 0.9
    second = 1.7 * 7 / 17 + 2 * 0.8
    [[share, _]] = probabilities(member_evidence(FOUND, "cosine"), np.array([1.7, 2.0]))
    assert share == pytest.approx(1 / (1 + exp(second - first)))


def test_learned_finds_the_input_that_tells_and_never_goes_negative():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    evidence = rng.normal(size=(2000, 2, 3)) + np.eye(2)[labels][:, :, None] * [1, 0, -1]
    # For unit normals a distance of 1 apart, the true log odds have the weight 1.
    assert_allclose(fit_weights(evidence, labels, np.ones(3)), [1, 0, 0], atol=0.15)
