from statistics import fmean

import numpy as np

from textdwv import Classifier


def verdicts(model, texts):
    return [result for result in model.classify(texts) if result.verdict != "unsure"]


def test_labels_that_the_texts_do_not_tell_get_few_verdicts(topic):
    shares = [
        len(verdicts(Classifier.train(topic("", 40), "ab" * 20), topic("", 100))) for _ in range(5)
    ]
    assert fmean(shares) < 10


def test_ten_clear_examples_a_label_are_enough_even_for_spam(topic):
    model = Classifier.train(topic("ham", 10) + topic("spam", 10), ["ham"] * 10 + ["spam"] * 10)
    for label in ("ham", "spam"):
        found = [result.verdict for result in verdicts(model, topic(label, 100))]
        assert found.count(label) > max(50, 0.95 * len(found))


def test_scores_follow_the_sizes_of_the_labels(topic):
    texts = topic("common", 570, own=0.05) + topic("rare", 30, own=0.05)
    model = Classifier.train(texts, ["common"] * 570 + ["rare"] * 30)
    results = model.classify(topic("common", 950, own=0.05) + topic("rare", 50, own=0.05))
    assert 0.03 < fmean(result.scores["rare"] for result in results) < 0.09


def test_another_subject_is_unsure(topic):
    texts = [text for name in "abc" for text in topic(name, 60)]
    model = Classifier.train(texts, np.repeat(list("abc"), 60))
    leaning = [f"{text} {topic('a', 1, own=1)[0][:15]}" for text in topic("other", 100)]
    assert len(verdicts(model, topic("a", 100))) > 85
    assert {result.label for result in model.classify(leaning)} == {"a"}
    assert len(verdicts(model, leaning)) < 15
