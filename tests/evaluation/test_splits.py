import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from textdwv.evaluation import evaluate
from textdwv.evaluation.splits import stratified_folds, stratified_share


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=1), st.integers(2, 7))
def test_folds_test_each_row_once_and_keep_groups_whole(rows, folds):
    labels, groups = np.array(rows).T
    splits = stratified_folds(labels, groups, folds, seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(rows)))
    for train, test in splits:
        assert len(test) and len(train) + len(test) == len(rows)
        assert not set(groups[train]) & set(groups[test])


def test_folds_are_stratified():
    labels = np.repeat([0, 1, 2], [100, 10, 5])
    for _, test in stratified_folds(labels, np.arange(115), 5, seed=1):
        assert np.bincount(labels[test]).tolist() == [20, 2, 1]


def test_a_share_has_every_label_and_lies_within_a_larger_one():
    labels = np.repeat([0, 1], [40, 2])
    small, large = (stratified_share(np.arange(42), labels, share, 0) for share in (0.1, 0.5))
    assert np.bincount(labels[small]).tolist() == [4, 1]
    assert set(small) < set(large)


def test_copies_and_near_copies_share_a_group_and_others_do_not(texts, message):
    bodies, labels = texts(40)
    first = [message(text, n) for n, text in enumerate(bodies)]
    again = [message(f"{text} unsubscribe", n, date="2 Feb 2020") for n, text in enumerate(bodies)]
    groups = evaluate(first + again, labels * 2, folds=2).groups
    assert groups[:40].tolist() == groups[40:].tolist()
    assert len(set(groups)) == 40


def test_short_texts_with_the_same_words_share_a_group():
    groups = evaluate(["Yes", "YES", "no", "maybe"], "aabb", folds=2).groups
    assert groups[0] == groups[1] and len(set(groups)) == 3


def test_a_label_made_from_one_template_can_still_be_learned():
    forms = {
        "bill": "your invoice for this month is ready and can be paid at the usual place",
        "post": "the parcel that you ordered has left our depot and will be with you soon",
    }
    documents = [f"{form} {'x' * n}" for form in forms.values() for n in range(1, 21)]
    assert evaluate(documents, ["bill"] * 20 + ["post"] * 20).accuracy == 1
