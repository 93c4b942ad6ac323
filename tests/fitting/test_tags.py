import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from textdwv import Classifier, evaluate
from textdwv.errors import InputError
from textdwv.sklearn import DWVTextClassifier

# No example has "card" and "spam" together, and some have no tag.
SETS = [[], ["card"], ["fee"], ["spam"], ["card", "fee"], ["fee", "spam"]]


@pytest.fixture
def about(topic):
    return lambda tags: " ".join(topic(tag, 1, own=0.8)[0] for tag in [*tags, ""])


@pytest.fixture
def examples(about):
    return [about(tags) for tags in SETS * 15], SETS * 15


def test_each_tag_applies_by_itself(examples, about, tmp_path):
    Classifier.train(*examples).save(tmp_path / "m")
    model = Classifier.load(tmp_path / "m")
    assert model.labels == ("card", "fee", "spam")
    unmet = model.classify([about(["card", "spam"]) for _ in range(20)])
    assert sum(sorted(result.labels) == ["card", "spam"] for result in unmet) > 10
    for tags in SETS:
        result = model.classify_one(about(tags))
        assert sorted(result.as_dict()["labels"]) == tags
        assert result.verdict == (result.labels[0] if tags else "unsure")
    assert model.classify_one("Завтра встречаемся у метро").labels == []
    assert len(model.classify_one(about(["fee"]), threshold=0).labels) == 3
    texts = [about(["card", "fee"]), about(["fee"])]
    assert list(model.filter(texts, "card")) == texts[:1]


@pytest.mark.parametrize("settings", [{}, {"preset": "classic"}, {"resampler": "adaboost"}])
def test_explanations_name_each_neighbour_once(examples, about, settings):
    explanation = Classifier.train(*examples, **settings).explain(about(["card", "fee"]))
    assert sorted(explanation.labels) == ["card", "fee"]
    assert len({near.id for near in explanation.neighbours}) == 5
    assert explanation.neighbours[0].label == "card, fee"


def test_lessons_give_tags_take_them_away_and_add_new_ones(examples, about):
    model = Classifier.train(*examples)
    one, other = about(["loan", "fee"]), about(["card"])
    before = model.classify_one(one)
    model.learn([one, other], [["Fee", "loan"], []])
    for _ in ("as lessons", "refitted"):
        assert sorted(model.classify_one(one).labels) == ["fee", "loan"]
        assert model.classify_one(other).labels == []
        assert model.classify_one(about(["spam"])).labels == ["spam"]
        model.refit()
    model.forget([one, other])
    model.refit()
    assert model.classify_one(one) == before


def test_tags_from_lessons_alone_and_one_tag_alone(about):
    model = Classifier()
    model.learn(text := about(["a", "b"]), ["a", "b"])
    assert sorted(model.classify_one(text).labels) == ["a", "b"]
    sets = [["a"], []] * 12
    model = Classifier.train(map(about, sets), sets)
    assert [r.labels for r in model.classify(map(about, sets[:2]))] == sets[:2]


def test_columns_of_0_and_1_are_tags(examples):
    texts, sets = examples
    flags = MultiLabelBinarizer().fit_transform(sets)
    named = Classifier.train(texts, pd.DataFrame(flags, columns=["card", "fee", "spam"]))
    assert named.classify_one(texts[4]) == Classifier.train(texts, sets).classify_one(texts[4])
    assert sorted(Classifier.train(texts, flags).classify_one(texts[5]).labels) == ["1", "2"]


def test_a_model_of_labels_has_no_tags(about):
    texts = [about([name]) for name in "ab" * 5]
    model = Classifier.train(texts, "ab" * 5)
    assert "labels" not in model.classify_one(texts[0]).as_dict()
    with pytest.raises(InputError, match="one label"):
        model.learn("Another text", ["a", "b"])
    assert Classifier.train(texts, "ab" * 5, multi_label=True).classify_one(texts[0]).labels == [
        "a"
    ]


def test_the_limit_on_labels_counts_tags(monkeypatch, about):
    monkeypatch.setattr("textdwv.model.storage.examples.MAX_LABELS", 4)
    sets = [[a, b] for a, b in product("abcd", repeat=2)]
    model = Classifier.train(map(about, sets), sets)
    assert model.learn(about("abc"), list("abc"))
    with pytest.raises(InputError, match="limit is 4"):
        model.learn(about("e"), ["e"])


def test_evaluate_gives_scikit_learns_f1(examples, about, tmp_path):
    texts, truth = [about(tags) for tags in SETS * 5], SETS * 4 + SETS[::-1]
    found = evaluate(*examples, test=texts, test_labels=truth)
    given = [result.labels for result in Classifier.train(*examples).classify(texts)]
    columns = MultiLabelBinarizer().fit(SETS)
    row, both = found.rows()[0], (columns.transform(truth), columns.transform(given))
    for average in ("micro", "macro"):
        assert row[f"{average}_f1"] == pytest.approx(f1_score(*both, average=average))
    assert row["errors"] == np.any(both[0] != both[1], axis=1).sum() >= 6
    assert ("no tags", "spam, fee") in {
        (mistake.example.label, ", ".join(sorted(mistake.label.split(", "))[::-1]))
        for mistake in found.mistakes()
    }
    found.write_report(tmp_path / "report.html")
    assert "Micro-F1" in (tmp_path / "report.html").read_text()
    assert evaluate(*examples, online=True).figures.tags.micro_f1 > 0.7


def test_the_estimator_answers_in_the_form_of_y(examples, about):
    texts, sets = examples
    queries, columns = [about(tags) for tags in SETS], MultiLabelBinarizer().fit(sets)
    by_lists = DWVTextClassifier().fit(texts, sets)
    assert by_lists.predict(queries).tolist() == SETS and by_lists.score(queries, SETS) == 1
    by_matrix = DWVTextClassifier().fit(texts, columns.transform(sets))
    expected = columns.transform(SETS)
    assert np.array_equal(by_matrix.predict(queries), expected)
    assert np.array_equal(by_matrix.decision_function(queries) > 0, expected)
    assert by_matrix.score(queries, expected) == 1


@pytest.mark.slow
def test_the_commands(cli, examples, about, tmp_path):
    rows = (
        json.dumps({"text": text, "labels": tags}) for text, tags in zip(*examples, strict=True)
    )
    (table := tmp_path / "tags.jsonl").write_text("\n".join(rows))
    assert "30 card" in cli("train", table).stderr
    assert json.loads(cli("info", "--format", "jsonl").stdout)["examples"]["fee"] == 45
    row = json.loads(cli("classify", "--text", about(["card", "fee"])).stdout)
    assert sorted(row["labels"]) == ["card", "fee"]
    assert len(cli("select", table, "--keep", "card", "--unsure", "drop").stdout.splitlines()) == 30
    assert "Tags: fee." in cli("explain", "-", input=about(["fee"])).stdout
    assert "Micro-F1" in cli("evaluate", table, "--format", "table").stdout
    assert "--compare" in cli("evaluate", table, "--compare", check=False).stderr
