import json

import pytest
from scipy.stats import binomtest

from textdwv import Classifier, InputError, evaluate

NAMES = ("a", "b", "c")


@pytest.fixture(scope="module")
def test(texts):
    return texts(150, NAMES, signal=0.25, seed=1)


@pytest.fixture(scope="module")
def models(texts, tmp_path_factory):
    """An export, and a model that learned most of b as c and spells its labels in capitals."""
    folder, (some, labels) = tmp_path_factory.mktemp("saved"), texts(90, NAMES)
    Classifier.train(some, labels).export(folder / "good.dwv")
    wrong = ["C" if x == "b" and n > 9 else x.upper() for n, x in enumerate(labels)]
    Classifier.train(some, wrong).save(folder / "bad.dwv")
    return folder / "good.dwv", folder / "bad.dwv"


def test_the_change_is_what_classify_and_a_binomial_test_give(models, test):
    new, old = ([r.label.lower() for r in Classifier.load(m).classify(test[0])] for m in models)
    rows = list(zip(test[1], old, new, strict=True))
    better = sum(now == truth != was for truth, was, now in rows)
    worse = sum(was == truth != now for truth, was, now in rows)
    found = evaluate(*test, model=models[0], against=Classifier.load(models[1]))
    assert found.figures.errors == sum(truth != now for truth, _, now in rows)
    assert found.change.overall == pytest.approx(
        (better, worse, binomtest(better, better + worse).pvalue)
    )
    flips = [(flip.example.label, flip.old, flip.new) for flip in found.change.flips]
    assert sorted(flips) == sorted(row for row in rows if row[1] != row[2])
    assert [one.significant for one in found.change.labels.values()] == [False, True, True]
    assert not found.change.losses() and not found.notes


def test_the_exit_status_refuses_a_worse_model(cli, models, test, tmp_path):
    table, page, (good, bad) = tmp_path / "test.csv", tmp_path / "report.html", models
    table.write_text("text,label\n" + "".join(map("{},{}\n".format, *test)))
    gate = ["evaluate", table, "--fail-if-worse"]
    run = cli(*gate, "--model", bad, "--against", good, "--report", page, check=False)
    new, old = map(json.loads, run.stdout.splitlines())
    assert run.returncode == 3 and "more mistakes on 'B'" in run.stderr
    assert new["gain"] == new["accuracy"] - old["accuracy"] and new["labels"]["B"]["significant"]
    assert new["flipped"][0]["change"] == "worse"
    assert new["flipped"][0]["excerpt"] in page.read_text()
    run = cli(*gate, "--model", good, "--against", bad, "--format", "table", "--fail-under", 0.8)
    assert "Significantly better" in run.stdout
    assert cli(*gate[:2], "--model", bad, "--fail-under", 0.8, check=False).returncode == 3


def test_a_model_that_stops_giving_verdicts_is_worse(texts):
    some, labels = texts(60, NAMES, signal=0.8)
    timid, usual = Classifier.train(some, labels, precision=0.999), Classifier.train(some, labels)
    found = evaluate(*texts(30, NAMES, 0.8, seed=1), model=timid, against=usual)
    assert found.change.losses() == ["fewer right verdicts"]


def test_its_own_examples_and_unknown_labels_are_noted(models, texts):
    some, _ = texts(4, NAMES)
    found = evaluate(some, ["a", "z", "c", "a"], model=models[1])
    assert "flatter it: 4." in found.notes[0] and "'z'" in found.notes[1]
    assert some[1].startswith(found.mistakes()[0].neighbours[0][0].excerpt)


def test_each_model_reads_its_own_columns(texts, tmp_path):
    from pandas import DataFrame

    (noise, _), (telling, labels) = texts(120, "xy", 0), texts(120, NAMES, 0.8)
    frame = DataFrame({"title": telling, "body": noise, "label": labels})
    train, test = frame[:90], frame[90:]
    old, new = (Classifier.train(train, train.label, columns=[x]) for x in ("body", "title"))
    test.to_csv(tmp_path / "test.csv", index=False)
    for data in ([test, test.label], [tmp_path / "test.csv"]):
        found = evaluate(*data, model=new, against=old)
        assert found.accuracy == 1 and found.change.old.accuracy < 0.6
    assert evaluate(train, train.label, test=test, test_labels=test.label).accuracy > 0.9
    assert evaluate(train, train.label, columns=["body"], folds=2).accuracy < 0.6


def test_the_labels_are_read_as_the_model_s_were(cli, texts, tmp_path):
    rows = "".join(map("{0},{1},label of {1}\n".format, *texts(60, NAMES, 0.8)))
    (table := tmp_path / "t.csv").write_text("text,team,label\n" + rows)
    cli("train", table, "--label-column", "team", "--model", tmp_path / "team.dwv")
    assert tuple(evaluate(table, model=tmp_path / "team.dwv").figures.labels) == NAMES


def test_a_terminal_s_tables_fit_its_width(cli, models, test, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    (table := tmp_path / "t.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, *test)))
    run = cli("evaluate", table, "--model", models[0], "--against", models[1], "--format", "table")
    assert "Flipped" in run.stdout and max(map(len, run.stdout.splitlines()[2:])) <= 50


def test_tags(texts, test):
    some, labels = texts(90, NAMES)
    both = Classifier.train(some, [[x, "all"] for x in labels])
    one = Classifier.train(some, labels, multi_label=True)
    found = evaluate(test[0], [[x, "all"] for x in test[1]], model=one, against=both)
    assert "more mistakes on 'all'" in found.change.losses() and found.change.old.accuracy > 0.5


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ((["x"], ["a"]), {"seed": 0}, "--seed does not go"),
        ((["x"], ["a"]), {"by_time": True}, "--by-time does not go"),
        ((["x"], ["a"]), {"model": None, "against": "old"}, "--against needs"),
        ((["x"], ["z"]), {}, "share no label"),
        ((["x"], ["a"]), {"against": "starter"}, "share no label with the old model"),
        ((["x"], [["a", "b"]]), {}, "have tags"),
        (([[1], [2]], "ab"), {}, "mail or text"),
    ],
)
def test_what_does_not_fit_a_saved_model(models, data, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(*data, **{"model": models[0]} | options)
