import numpy as np
import pytest
from scipy.stats import binomtest

from textdwv.evaluation.dataset import Predictions
from textdwv.evaluation.figures import compare_all, figures_of, sign_test, wilson
from textdwv.model.fitting.folds import Targets
from textdwv.model.settings import Settings


def figures(truth, spam_scores, groups=None):
    scores = np.column_stack([1 - np.array(spam_scores), spam_scores])
    rows = np.arange(len(truth))
    found = Predictions(
        rows,
        scores.argmax(axis=1),
        np.eye(2, dtype=bool)[scores.argmax(axis=1)],
        scores,
        scores.max(axis=1) > 0.75,
        rows,
    )
    targets = Targets.named(["ham", "spam"])._replace(
        labels=np.array(truth), weights=np.ones(len(rows))
    )
    return figures_of(found, targets, rows if groups is None else groups)


def test_figures_worked_by_hand():
    found = figures([0, 0, 0, 0, 1, 1, 1, 1], [0.1, 0.2, 0.6, 0.8, 0.3, 0.7, 0.9, 0.95])
    assert (found.errors, found.accuracy, found.unsure) == (3, 5 / 8, 3 / 8)
    assert found.confusion.tolist() == [[2, 2], [1, 3]]
    assert found.labels["spam"] == pytest.approx((4, 3 / 5, 3 / 4, 2 / 3))
    assert found.spam == pytest.approx((2, 1, 1, 3 / 16, 1 / 2))


def test_one_false_positive_in_a_thousand_is_allowed():
    found = figures([0] * 1000 + [1] * 4, [0.1] * 998 + [0.6, 0.9] + [0.5, 0.7, 0.8, 0.95])
    assert found.spam.spam_missed_at_fpr_0_001 == 1 / 4


def test_a_test_set_of_ham_alone_has_no_auc():
    found = figures([0, 0], [0.1, 0.2])
    assert found.spam.one_minus_auc is None and found.labels["spam"] == (0, None, None, None)


@pytest.mark.parametrize("right", [0, 7, 30])
def test_the_interval_is_wilsons(right):
    assert wilson(right / 30, 30) == pytest.approx(
        binomtest(right, 30).proportion_ci(0.95, "wilson")
    )


def test_copies_do_not_narrow_the_interval():
    truth, scores = [0, 0, 1, 1], [0.1, 0.9, 0.9, 0.9]
    twice = figures(truth * 2, scores * 2, np.arange(8) % 4)
    assert twice.interval == figures(truth, scores).interval


def test_the_paired_test_is_mcnemars_and_counts_copies_once():
    ours = np.repeat([True, False, True], [9, 1, 20])
    theirs = np.repeat([False, True, True], [9, 1, 20])
    assert sign_test(ours, theirs, np.arange(30)) == pytest.approx(22 / 1024)
    twice = sign_test(np.tile(ours, 2), np.tile(theirs, 2), np.arange(60) % 30)
    assert twice == pytest.approx(22 / 1024)
    assert sign_test(ours, ours, np.arange(30)) == 1


def test_a_difference_must_outlast_the_correction():
    better, plain = np.ones(20, bool), np.arange(20) >= 7

    def first(n_others):
        right = np.column_stack([better, *[plain] * n_others])
        return compare_all([Settings()] * (n_others + 1), right, np.arange(20))[0]

    assert first(1).significant and first(1).gain == pytest.approx(0.35)
    assert first(10).p_value == pytest.approx(10 / 64) and not first(10).significant
