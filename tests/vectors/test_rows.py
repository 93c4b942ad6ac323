"""Sparse rows and their index against dense arrays and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

from textdwv.vectors import postings
from textdwv.vectors.hashing import resemblance, sketches
from textdwv.vectors.rows import Rows, Scattered
from textdwv.vectors.weighting import Vocabulary, Weighting

WIDTH = 70
DENSE = arrays(
    np.float32,
    st.tuples(st.integers(1, 6), st.just(WIDTH)),
    elements=st.sampled_from([0, 0, 1, 2, 5]),
)


def sparse(dense):
    matrix = csr_matrix(dense)
    return Rows(matrix.indptr.astype(int), matrix.indices, matrix.data)


def dense(rows):
    return rows.to_scipy(WIDTH).toarray()


@given(DENSE, st.integers(1, 9))
def test_heaviest(table, count):
    expected = table.copy()
    np.put_along_axis(expected, table.argsort(axis=1, kind="stable")[:, :-count], 0, axis=1)
    assert_array_equal(dense(sparse(table).heaviest(count)), expected)


@given(DENSE, DENSE, st.randoms())
def test_rows_are_taken_from_scattered_blocks(first, second, random):
    table = np.vstack([first, second])
    order = np.array(random.sample(range(len(table)), len(table)))
    rows = np.array(random.choices(range(len(table)), k=4))
    taken = Scattered([sparse(first), sparse(second)], order).take(rows)
    assert_array_equal(dense(taken), table[order][rows])


@given(st.sets(st.integers(0, 200)))
def test_a_vocabulary_numbers_its_members(features):
    slots = {feature: slot for slot, feature in enumerate(sorted(features), 1)}
    found = Vocabulary.of(np.array(sorted(features), int)).slots(np.arange(400))
    assert found.tolist() == [slots.get(feature, 0) for feature in range(400)]


@pytest.mark.parametrize("per_pass", [3, 1000])
@given(examples=DENSE, queries=DENSE)
def test_postings_give_the_matrix_product(per_pass, examples, queries):
    out = np.zeros((len(queries), 2 + len(examples)), np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postings, "MAX_PRODUCTS", per_pass)
        postings.Postings.of(sparse(examples), first=2).add_products(sparse(queries), out)
    assert_array_equal(out, np.pad(queries @ examples.T, [(0, 0), (2, 0)]))


@given(DENSE)
def test_thinning_keeps_the_first_rows_of_each_class(table):
    labels, expected = np.arange(len(table)) % 2, table.copy()
    for label in (0, 1):
        expected[labels == label] *= (table[labels == label] > 0).cumsum(axis=0) <= 2
    assert_array_equal(dense(postings.thinned(sparse(table), labels, 2)), expected)


@given(DENSE, DENSE)
def test_plain_weighting_is_scikit_learns_tf_idf(examples, queries):
    vectors, _ = Weighting.fit(sparse(examples), None).apply(sparse(queries))
    expected = TfidfTransformer().fit(examples).transform(queries).toarray()
    assert_allclose(dense(vectors), expected, atol=1e-6)


def test_the_rarest_features_give_way():
    table = np.float32([[1, 1, 1, 0], [1, 1, 0, 1], [1, 0, 0, 0]])
    weighting = Weighting.fit(sparse(table), None, max_features=3)
    assert weighting.vocabulary.slots(np.arange(4)).tolist() == [1, 2, 0, 0]


def test_sketches_estimate_the_shared_features():
    features = np.random.default_rng(0).choice(1 << 22, 1000, replace=False)
    both = np.concatenate([np.sort(features[:800]), np.sort(features[200:])])
    found = sketches(Rows(np.array([0, 800, 1600]), both, np.ones(1600, np.float32)))
    assert resemblance(*found) == pytest.approx(0.6, abs=0.15)
