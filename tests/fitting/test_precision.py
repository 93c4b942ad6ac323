import json

import numpy as np
import pytest

from textdwv import Classifier, InputError, read_labelled
from textdwv.model.fitting.calibration import fit_thresholds


def drawn(n, seed):
    """Tags whose scores are honest, twice too high, and worthless; and one that is rare."""
    rng = np.random.default_rng(seed)
    scores = rng.random((n, 4))
    scores[20:, 3] = 0
    return scores, rng.random((n, 4)) < scores ** [1, 2, 0, 1] * [1, 1, 0.3, 1]


def test_each_threshold_gives_the_precision_on_new_rows():
    found = fit_thresholds("abcd", *drawn(8000, 0), 0.8, tagged=True)
    limits = np.array(list(found.by_label.values()))
    assert limits[:2] == pytest.approx([0.6, 0.785], abs=0.04)  # Worked out by integration.
    scores, has = drawn(8000, 1)
    given = scores >= limits
    assert given[:, 2].sum() < 10 and has[given].mean() == pytest.approx(0.8, abs=0.02)
    assert found.coverage == pytest.approx(given.any(axis=1).mean(), abs=0.02)


def test_a_few_right_verdicts_do_not_prove_a_high_precision():
    scores, has = np.array([[0.9, 0.1], [0.1, 0.9]] * 10), np.array([[1, 0], [0, 1]] * 10) > 0
    assert fit_thresholds("ab", scores, has, 0.9, False).coverage == 1
    assert fit_thresholds("ab", scores, has, 0.99, False).coverage == 0


@pytest.mark.parametrize(("name", "precision"), [("banking77", 0.97), ("nlupp", 0.95)])
def test_on_public_corpora(corpus, name, precision):
    folder = corpus("short").with_name(name)
    model = Classifier.train(read_labelled(folder / "train.jsonl"), precision=precision)
    test = list(read_labelled(folder / "test.jsonl"))
    given = [r.labels or [r.verdict] * (r.verdict != "unsure") for r in model.classify(test)]
    right = [x in d.label.split("\x01") for d, xs in zip(test, given, strict=True) for x in xs]
    assert np.mean(right) >= precision - 0.015 and np.mean(list(map(bool, given))) >= 0.7


def test_the_commands_store_show_and_drop_it(cli, pytestconfig, tmp_path):
    model = ["--model", path := tmp_path / "model"]
    run = cli("train", pytestconfig.rootpath / "corpora/tickets.csv", "--precision", 0.8, *model)
    info, own = json.loads(cli("info", "--format", "jsonl", *model).stdout), Classifier.load(path)
    assert f"{info['coverage']:.1%} got a verdict" in run.stderr
    own.refit()
    assert {x: own.judge().limit(x) for x in own.labels} == info["thresholds"]
    assert own.judge(threshold=0.99).limit("bug") == 0.99
    cli("train", "--precision", 0, *model)
    assert own.judge().limit("bug") == 0.8 != info["thresholds"]["bug"]


@pytest.mark.parametrize("precision", [0.9, 1, 95, -0.1, float("nan")])
def test_it_is_a_share_and_not_for_a_spam_filter(pytestconfig, precision):
    mail = read_labelled(pytestconfig.rootpath / "corpora/labelled")
    with pytest.raises(InputError, match="spam filter" if precision == 0.9 else "below 1"):
        Classifier.train(mail, precision=precision)
