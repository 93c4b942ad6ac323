import json
import random
from dataclasses import asdict

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from textdwv import Classifier, InputError, read_labelled
from textdwv.evaluation import evaluate, splits
from textdwv.evaluation.corpus import Corpus


def subjects(evaluation, rows):
    return [int(evaluation.dataset.document(row).subject) for row in rows]


@pytest.mark.parametrize("copy", [None, "{}", "{} sent again"])
def test_shuffled_labels_give_chance_accuracy(texts, copy):
    documents, labels = texts(300)
    assert copy or evaluate(documents, labels, folds=2).accuracy > 0.95
    random.Random(0).shuffle(labels)
    if copy:
        documents, labels = documents + [copy.format(text) for text in documents], labels * 2
    assert evaluate(documents, labels, folds=3).accuracy == pytest.approx(0.5, abs=0.09)


def test_shuffled_labels_give_chance_accuracy_on_repeated_rows():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    found = evaluate(np.tile(values, (2, 1)), np.tile(labels, 2), combiner="nearest")
    assert found.accuracy == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize("settings", [{}, {"preset": "classic"}, {"combiner": "owa", "seed": 3}])
def test_a_test_set_gets_what_train_and_classify_give(texts, settings):
    (train, labels), (test, truth) = texts(60, "abc", 0.15), texts(40, "abc", 0.15, seed=1)
    train, labels = train + train[:5], labels + labels[:5]
    found = evaluate(train, labels, test=test, test_labels=truth, threshold=0.5, **settings)
    results = list(Classifier.train(train, labels, **settings).classify(test, threshold=0.5))
    expected = [[result.scores[name] for name in "abc"] for result in results]
    assert found.predictions.scores == pytest.approx(np.array(expected))
    assert found.figures.unsure == np.mean([result.verdict == "unsure" for result in results])


def test_compared_configurations_get_what_train_gives(texts, message, monkeypatch):
    monkeypatch.setattr("textdwv.model.scoring.ensemble.MAX_POSTINGS", 1000)  # No index is thinned.
    (train, labels), (test, truth) = texts(90, "abc", 0.1), texts(60, "abc", 0.1, seed=1)
    train, test = list(map(message, train)), [*map(message, test[:50]), *test[50:]]
    found = evaluate(train, labels, test=test, test_labels=truth, compare=True)
    variants = [one.settings for one in found.comparison[1:]]
    assert len(variants) == 1 + 4 * 5 * 10
    for n in range(0, len(variants), 23):
        results = Classifier.train(train, labels, **asdict(variants[n])).classify(test)
        assert ["abc"[x] for x in found.predictions.variants[:, n]] == [r.label for r in results]


def test_the_baseline_is_plain_nearest_neighbour_and_options_narrow_the_comparison():
    rng = np.random.default_rng(0)
    (train, test), (labels, truth) = rng.normal(size=(2, 80, 3)), rng.integers(3, size=(2, 80))
    found = evaluate(train, labels, test=test, test_labels=truth, compare=True, members=3)
    expected = KNeighborsClassifier(1).fit(train, labels).score(test, truth)
    assert found.comparison[1].accuracy == pytest.approx(expected)
    assert [one.settings.members for one in found.comparison] == [3, 1] + [3] * (4 * 11 - 1)


def test_jobs_change_nothing(mailboxes):
    one, two = (evaluate(mailboxes, folds=2, jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.predictions.scores, two.predictions.scores)


def test_by_time_tests_on_the_newest_and_counts_a_message_once(mailboxes):
    found = evaluate([mailboxes, mailboxes], by_time=True)
    assert subjects(found, found.predictions.rows) == list(range(48, 60))


def test_online_follows_delivery_and_never_fits_on_what_is_to_come(mailboxes, monkeypatch):
    judged, seen = Corpus.judged, []

    def spy(corpus, judge, rows):
        known = np.isin(
            [e.id for e in corpus.examples],
            np.concatenate([layer.memory.ids for layer in judge.scorer.layers]).astype(str),
        )
        seen.append((np.flatnonzero(known), rows))
        return judged(corpus, judge, rows)

    monkeypatch.setattr(Corpus, "judged", spy)
    found = evaluate(list(read_labelled(mailboxes)), online=True, base="none")
    assert subjects(found, found.predictions.rows) == list(range(60))
    assert all(max(subjects(found, k), default=-1) < min(subjects(found, r)) for k, r in seen)
    assert found.predictions.right(found.dataset.targets)[20:].all()


def test_online_corrections_act_as_learn_does(texts, monkeypatch):
    monkeypatch.setattr(splits, "GROWTH", 10)
    (train, labels), (test, truth) = texts(30, signal=0.2), texts(45, "abc", seed=1)
    truth = [{"a": "ham", "b": "spam"}.get(label, label) for label in truth]
    found = evaluate(train, labels, test=test, test_labels=truth, online=True)
    model = Classifier.train(train, labels)
    model.auto_refit = False
    for text, label, scores in zip(test, truth, found.predictions.scores, strict=True):
        result = model.classify_one(text)
        expected = [result.scores.get(name, 0) for name in found.dataset.targets.classes]
        assert scores == pytest.approx(expected, abs=1e-5)
        if result.verdict != label:
            model.learn(text, label)
    assert "c" in model.labels


def test_a_trec_index_keeps_its_own_order(tmp_path, texts, message):
    lines = []
    for n, (text, label) in enumerate(zip(*texts(10), strict=True)):
        (tmp_path / f"inmail.{n}").write_bytes(message(text, hour=-n, subject=n))
        lines.append(f"{label} inmail.{n}\n")
    (tmp_path / "index").write_text("".join(lines))
    found = evaluate(tmp_path / "index", online=True)
    assert subjects(found, found.predictions.rows) == list(range(10))


def test_labels_that_cannot_be_learned_are_named_and_count_as_mistakes(texts):
    documents, labels = texts(30)
    lone = evaluate([*documents, "a lone note"], [*labels, "Lone"], folds=2)
    assert lone.figures.labels["Lone"].recall == 0 and "'Lone'" in lone.notes[0]
    new = evaluate(documents, labels, test=["x", documents[0]], test_labels=["New", "HAM"])
    assert new.accuracy == 0.5 and "'New'" in new.notes[0] and "copy" in new.notes[1]


@pytest.mark.parametrize("options", [{}, {"by_time": True}, {"compare": True}])
@pytest.mark.parametrize("data", [["win a prize", "lunch at noon"], [[0], [1]]])
def test_two_examples_are_enough(data, options, tmp_path):
    found = evaluate(data, ["spam", "ham"], **options)
    found.write_report(tmp_path / "report.html")
    assert found.accuracy == 0 and json.dumps(found.rows(), allow_nan=False)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["a", "b"], "xx"), {}, "second label"),
        ((["a", "a"], "xy"), {}, "copies of one"),
        ((["a", "a"], "xy"), {"online": True}, "Only repeats"),
        (([], []), {}, "no labelled"),
        ((["a", "b"], "x"), {}, "2 examples and 1 labels"),
        ((["a", "b"], ["x", None]), {}, "no label"),
        ((["a", "b"], ["x", np.datetime64("NaT", "s")]), {}, "no label"),
        (([[1], [2]],), {}, "no labels"),
        (([[1], [np.nan]], "xy"), {}, "finite"),
        (([[1], [2]], "xy"), {"online": True}, "--by-time"),
        (([[1], [2]], "xy"), {"test": ["a"], "test_labels": "x"}, "kind"),
        ((["a", "b"], "xy"), {"test": ["c"], "test_labels": "z"}, "share no label"),
        ((["a", "b"], "xy"), {"folds": 1}, "from 2"),
        ((["a", "b"], "xy"), {"online": True, "compare": True}, "together"),
        ((["a", "b"], "xy"), {"threshold": 2}, "probability"),
        ((["a", "b"], "xy"), {"colour": "red"}, "no setting"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(*arguments, **options)
