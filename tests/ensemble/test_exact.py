"""The exact search against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, csr_matrix
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from textdwv.ensemble import exact
from textdwv.ensemble.exact import Ensemble
from textdwv.ensemble.names import COMBINERS, METRICS, RESAMPLERS

FORMS = [np.asarray, csr_matrix, csr_array]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(exact, "BLOCK_CELLS", 2000)


def rows(n, seed):
    """Signed values in columns that range from full to nearly empty, as words do."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 80)) * (rng.random((n, 80)) < 3 / np.arange(1, 81))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("stored", FORMS)
@pytest.mark.parametrize("asked", FORMS[:2])
def test_each_member_is_scikit_learns_1nn(metric, stored, asked):
    X, y, queries = rows(300, 0), np.arange(300) % 7 % 3, rows(50, 1)
    ensemble = Ensemble(stored(X), y, n_members=4, sample_size=0.5, metric=metric)
    found = ensemble.search(asked(queries))
    for member, sample in enumerate(ensemble.members.samples()):
        peer = KNeighborsClassifier(1, metric=metric).fit(X[sample], y[sample])
        assert_array_equal(found[:, member].argmin(axis=1), peer.predict(queries))
        for label in range(3):
            apart = pairwise_distances(queries, X[sample[y[sample] == label]], metric=metric)
            assert_allclose(found[:, member, label], apart.min(axis=1), atol=1e-10)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [slice(0, 2), slice(60, 80), slice(None)])
def test_distances_with_empty_rows_and_copies(metric, form, columns):
    X = rows(100, 0)[:, columns] * 1000
    X[3] = 0
    found = np.vstack([block for _, block in exact.distance_blocks(form(X), form(X), metric)])
    assert_allclose(found, pairwise_distances(X, X.copy(), metric=metric), atol=1e-3)
    assert not found.diagonal()[X.any(axis=1)].any()


def test_unscaled_tables_lose_no_digits():
    X = np.array([[1e9, 0.0], [1e9, 1.0]])
    found = Ensemble(X, np.array([0, 1]), n_members=1).search(np.array([[1e9, 0.25]]))
    assert found.tolist() == [[[0.25, 0.75]]]


@pytest.mark.parametrize("metric", METRICS)
def test_repeated_and_unsorted_entries_are_read_and_left_alone(metric):
    X = csr_matrix(([1.0, 2.0, 3.0, 4.0], [1, 0, 1, 0], [0, 3, 4]))
    found = Ensemble(X, np.array([0, 1]), n_members=1, metric=metric).search(X)
    assert_allclose(found[:, 0], pairwise_distances([[2, 4], [4, 0]], metric=metric), atol=1e-12)
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 3, 4], [1, 0, 1, 0])


@pytest.mark.parametrize("resampler", RESAMPLERS)
@pytest.mark.parametrize("metric", METRICS)
def test_every_resampler_with_every_combiner(resampler, metric):
    X, y = load_iris(return_X_y=True)
    ensemble, twin = (
        Ensemble(X[::2], y[::2], resampler=resampler, sample_size=0.3, metric=metric, seed=4)
        for _ in range(2)
    )
    for combiner in COMBINERS:
        scores = ensemble.combine(combiner, ensemble.search(X[1::2]))
        assert_allclose(scores.sum(axis=1), 1)
        assert np.mean(scores.argmax(axis=1) == y[1::2]) > 0.88, combiner
        assert_array_equal(scores, twin.combine(combiner, twin.search(X[1::2])))


@pytest.mark.parametrize("resampler", RESAMPLERS)
@pytest.mark.parametrize("labels", [[0], [0, 1], [0, 0, 1]])
@pytest.mark.filterwarnings("error")
def test_tiny_sets(resampler, labels):
    X = np.array(labels, float)[:, None]
    ensemble = Ensemble(X, np.array(labels), resampler=resampler, drop_weak=True)
    for combiner in COMBINERS:
        assert ensemble.combine(combiner, ensemble.search(X)).argmax(axis=1).tolist() == labels


@pytest.mark.parametrize("form", FORMS[:2])
def test_static_weights_come_from_leaving_one_out(form):
    X = rows(60, 0)
    y = (X[:, 0] > 0).astype(int)
    error = 1 - cross_val_score(KNeighborsClassifier(1), X, y, cv=LeaveOneOut()).mean()
    ensemble = Ensemble(form(X), y, resampler="partition", n_members=1, sample_size=1.0)
    assert 0 < error < 0.5
    assert_allclose(ensemble.alphas, [np.log((1 - error) / error) / 2])


def test_drop_weak_keeps_the_members_above_half():
    X, y = rows(80, 0), np.arange(80) % 2
    every, strong = (Ensemble(X, y, sample_size=0.2, drop_weak=drop) for drop in (False, True))
    apart = pairwise_distances(X) + np.diag([np.inf] * 80)
    expected = [
        sample.tolist()
        for sample in every.members.samples()
        if np.mean(y[sample[apart[:, sample].argmin(axis=1)]] == y) > 0.5
    ]
    assert 0 < len(expected) < 15
    assert [sample.tolist() for sample in strong.members.samples()] == expected
