from math import log

import numpy as np
import pytest
from numpy.testing import assert_allclose

from textdwv.ensemble.names import RESAMPLERS
from textdwv.ensemble.resampling import resample


class Watched:
    """A generator that notes the size and probabilities of each weighted draw."""

    def __init__(self):
        self.rng, self.sizes, self.chances = np.random.default_rng(0), [], []

    def choice(self, among, size=None, p=None):
        if p is not None:
            self.sizes.append(size)
            self.chances.append(p)
        return self.rng.choice(among, size, p=p)


def draw(resampler, labels, members, size, seed=0):
    rng, wrong = np.random.default_rng(seed), np.arange(len(labels)) % 5 == 0
    return resample(resampler, np.array(labels), members, size, rng, lambda _: wrong).samples


def boost(resampler, labels, *mistakes):
    """Run a member for each list of the rows that it gets wrong."""
    rng, verdicts = Watched(), (np.isin(range(len(labels)), rows) for rows in mistakes)
    drawn = resample(resampler, np.array(labels), len(mistakes), 0.5, rng, lambda _: next(verdicts))
    assert rng.sizes == [len(labels) // 2] * len(mistakes)
    return rng.chances, drawn.alphas


@pytest.mark.parametrize(("n", "members"), [(300, 3), (301, 7), (1000, 15)])
@pytest.mark.parametrize("given", [True, False])
def test_parts_are_disjoint_and_cover_every_example(n, members, given):
    parts = draw("partition", np.arange(n) % 2, members, 1 / members if given else None)
    assert sorted(np.concatenate(parts)) == list(range(n))
    assert {len(part) for part in parts} <= {n // members, n // members + 1}


@pytest.mark.parametrize("size", [0.1, 0.4, 1.0])
def test_partition_selects_without_replacement_at_any_size(size):
    parts = draw("partition", np.arange(200) % 2, 5, size)
    assert [len(set(part)) for part in parts] == [200 * size] * 5


@pytest.mark.parametrize("size", [0.2, 1.0])
def test_bagging_draws_with_replacement(size):
    bags = draw("bagging", np.arange(5000) % 2, 10, size)
    assert np.mean([len(bag) for bag in bags]) / 5000 == pytest.approx(1 - np.exp(-size), abs=0.005)


@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_a_sample_that_lacks_a_class_gets_one_example_of_it(resampler):
    labels = np.array([0] * 97 + [1, 1, 2])
    samples = draw(resampler, labels, 20, 0.01)
    assert [sorted(labels[sample]) for sample in samples] == [[0, 1, 2]] * 20


@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_the_seed_decides(resampler):
    first, same, other = (
        [sample.tolist() for sample in draw(resampler, np.arange(90) % 3, 4, 0.3, seed)]
        for seed in (1, 1, 2)
    )
    assert first == same != other


def test_adaboost_by_hand():
    chances, alphas = boost("adaboost", [0, 0, 1, 1], [0], [1], [])
    assert_allclose(alphas[:2], [log(3) / 2, log(5) / 2])  # E is 1/4, then 1/6.
    assert_allclose(chances, [[1 / 4] * 4, [1 / 2, 1 / 6, 1 / 6, 1 / 6], [0.3, 0.5, 0.1, 0.1]])


def test_adaboost_uses_samme_beyond_two_classes():
    chances, alphas = boost("adaboost", [0, 1, 2, 2], [0, 1], [])
    assert alphas[0] == pytest.approx(log(2) / 2)  # E = 1/2 still beats chance, which is 2/3.
    assert_allclose(chances[1], [1 / 3, 1 / 3, 1 / 6, 1 / 6])


def test_a_faultless_member_weighs_most_and_restarts_the_boosting():
    chances, alphas = boost("adaboost", [0, 0, 1, 1], [0], [], [0])
    assert alphas[0] < alphas[1] < np.inf
    assert_allclose(chances[2], [1 / 4] * 4)


@pytest.mark.parametrize("wrong", [[0, 1], [0, 1, 2, 3]])
def test_a_member_no_better_than_chance_weighs_nothing_and_restarts_the_boosting(wrong):
    chances, alphas = boost("adaboost", [0, 0, 1, 1], [0], wrong, [0])
    assert alphas[1] == 0
    assert_allclose(chances[2], [1 / 4] * 4)


def test_arcx4_by_hand():
    chances, alphas = boost("arcx4", [0, 0, 1, 1], [0, 1], [0], [0], [])
    counts = np.array([[1, 1, 1, 1], [2, 2, 1, 1], [17, 2, 1, 1], [82, 2, 1, 1]])
    assert_allclose(chances, counts / counts.sum(axis=1, keepdims=True))
    assert alphas is None
