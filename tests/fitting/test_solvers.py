"""Our solvers, against those of scikit-learn and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.svm import LinearSVC

from textdwv.ensemble import learned
from textdwv.model.fitting import svm
from textdwv.model.fitting.folds import _components
from textdwv.vectors.rows import Rows


@pytest.mark.parametrize("intercept", [0, 0.5])
def test_the_svm_is_liblinears(monkeypatch, intercept):
    monkeypatch.setattr(svm, "SETTLED", 1e-9)
    monkeypatch.setattr(svm, "MAX_PASSES", 500)
    monkeypatch.setattr(svm, "SAFE", 9)
    rng = np.random.default_rng(0)
    labels, scales = rng.integers(3, size=150), rng.uniform(0.5, 2, 150).astype(np.float32)
    X = (rng.random((150, 40)) < 0.1 + 0.3 * (np.arange(40) % 3 == labels[:, None])) / 3
    X[7] = 0
    rows = csr_array(X.astype(np.float32))
    vectors, costs = Rows(rows.indptr, rows.indices, rows.data), np.full((3, 3), 2, np.float32)
    weights, offsets = svm.fit_svm(
        vectors, 40, labels, np.eye(3, dtype=bool), costs, scales, intercept
    )
    expected = LinearSVC(
        C=2, dual=False, tol=1e-8, fit_intercept=bool(intercept), intercept_scaling=intercept or 1
    ).fit(X, labels, scales)
    assert_allclose(weights.T, expected.coef_, atol=2e-3)
    assert_allclose(offsets, expected.intercept_, atol=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_combiners_weights_are_scipys(seed):
    rng = np.random.default_rng(seed)
    labels, usual = rng.integers(4, size=300), np.array([1.0, 0, 2, 3])
    evidence = rng.normal(size=(300, 4, 4))
    evidence[np.arange(300), labels] += [1.5, 0.7, -1, 0]  # The third input misleads.

    def loss(weights):
        right = learned.probabilities(evidence, weights)[np.arange(300), labels]
        return (
            learned.PULL * np.sum((weights - usual) ** 2) / 2 - np.log(right + learned.NOISE).sum()
        )

    found = learned.fit_weights(evidence, labels, usual)
    assert_allclose(found, minimize(loss, usual, bounds=[(0, None)] * 4).x, atol=0.02)
    assert found[2] == 0


@pytest.mark.parametrize("n_pairs", [0, 60, 150, 400])
def test_components_are_scipys(n_pairs):
    pairs = np.random.default_rng(n_pairs).integers(200, size=(2, n_pairs))
    expected = connected_components(coo_array((np.ones(n_pairs), pairs), shape=(200, 200)))[1]
    assert_array_equal(np.unique(_components(pairs, 200), return_inverse=True)[1], expected)
