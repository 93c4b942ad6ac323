import csv
import json
import pickle
import shutil
from pathlib import Path

import pytest

from textdwv import Classifier, evaluate, read_labelled
from textdwv.encoders.encoder import _runtime
from textdwv.errors import InputError
from textdwv.sklearn import DWVTextClassifier

TICKETS = Path(__file__).parents[2] / "corpora/tickets.csv"
TEXTS, LABELS = zip(*list(csv.reader(TICKETS.read_text().splitlines()))[1:], strict=True)
SYNONYMS = ["Remboursement?", "Envoi?", "Kennwort?"]
ANSWERS = ["billing", "shipping", "login"]


def labels(model):
    return [result.label for result in model.classify(SYNONYMS)]


@pytest.mark.parametrize("settings", [{}, {"preset": "classic"}, {"resampler": "adaboost"}])
def test_the_encoder_knows_words_that_no_example_has(thesaurus, settings):
    assert labels(Classifier.train(TEXTS, LABELS, **settings)) != ANSWERS
    model = Classifier.train(TEXTS, LABELS, encoder=thesaurus(), **settings)
    assert labels(model) == labels(pickle.loads(pickle.dumps(model))) == ANSWERS
    explanation = model.explain(SYNONYMS[0])
    assert "meaning" in {vote.view for vote in explanation.votes}
    assert "refund" in explanation.neighbours[0].excerpt


@pytest.mark.parametrize("multi_label", [False, True])
def test_texts_without_a_known_word_get_verdicts_by_their_meaning(thesaurus, multi_label):
    encoder = thesaurus()
    encoder.SAME = {"возврат": "refund", "курьер": "courier", "пароль": "password"}
    texts = [f"{text} {word}" for word in encoder.SAME.values() for text in TEXTS[::4]]
    queues = [label for label in ANSWERS for _ in TEXTS[::4]]
    model = Classifier.train(texts, queues, encoder=encoder, multi_label=multi_label)
    found = model.classify(["Возврат", "Курьер", "Пароль", "Погода"])
    assert [result.verdict for result in found] == [*ANSWERS, "unsure"]


def test_one_line_for_each_label_gives_verdicts_and_lessons_go_on_from_there(thesaurus):
    model = Classifier.train(
        ["A refund", "The courier", "A password"], ANSWERS, encoder=thesaurus()
    )
    asked = [*SYNONYMS, "Weather?"]
    assert [r.verdict for r in model.classify(asked)] == [*ANSWERS, "unsure"]
    model.learn(["Wrong invoice", "Another invoice"], "billing")
    model.refit()
    assert [r.verdict for r in model.classify([*SYNONYMS, "Invoice?"])] == [*ANSWERS, "billing"]


def test_each_example_is_encoded_once(thesaurus, tmp_path):
    encoder, lesson = thesaurus(), "The courier threw the shipment over the fence"
    Classifier.train([*TEXTS, TEXTS[0]], [*LABELS, LABELS[0]], encoder=encoder).save(tmp_path / "m")
    model = Classifier.load(tmp_path / "m", encoder=encoder)
    model.learn(lesson, "shipping")
    before = labels(model)
    model.refit()
    assert labels(model) == before == ANSWERS
    assert [encoder.seen.count(text) for text in (*TEXTS, lesson)] == [1] * (len(TEXTS) + 1)


def test_evaluate_encodes_each_example_once(thesaurus):
    encoder = thesaurus()
    found = evaluate(TEXTS, LABELS, encoder=encoder, compare=True, members=3, resampler="bagging")
    assert found.rows()[0]["encoder"] == "Thesaurus" and found.accuracy > 0.5
    assert [encoder.seen.count(text) for text in TEXTS] == [1] * len(TEXTS)


def test_a_file_needs_the_object_that_it_was_trained_with(thesaurus, tmp_path):
    Classifier.train(TEXTS, LABELS, encoder=thesaurus()).save(path := tmp_path / "m")
    with pytest.raises(InputError, match=r"Thesaurus.*encoder="):
        labels(Classifier.load(path))
    with pytest.raises(InputError, match="other vectors"):
        labels(Classifier.load(path, encoder=thesaurus(seed=1)))


def test_the_estimator_takes_an_encoder(thesaurus):
    model = DWVTextClassifier(encoder=thesaurus()).fit(TEXTS, LABELS)
    assert pickle.loads(pickle.dumps(model)).predict(SYNONYMS).tolist() == ANSWERS


@pytest.mark.slow
def test_a_folder_through_the_commands(cli, export, tmp_path):
    folder, model = export(), ["--model", tmp_path / "m"]

    def classified():
        _runtime.cache_clear()  # As in a new process.
        return cli("classify", "--text", "late parcel", *model, check=False)

    cli("train", TICKETS, *model)
    plain = classified().stdout
    cli("train", "--encoder", folder, *model)
    assert json.loads(cli("info", "--format", "jsonl", *model).stdout)["encoder"].startswith(
        f"{folder}@"
    )
    assert (with_encoder := classified().stdout) != plain
    moved = shutil.move(folder, tmp_path / "moved")
    assert classified().returncode and f"{folder} is missing" in classified().stderr
    cli("train", "--encoder", moved, *model)
    assert classified().stdout == with_encoder
    (moved / "tokenizer.json").write_text((moved / "tokenizer.json").read_text() + " ")
    assert "has changed" in classified().stderr
    cli("train", "--encoder", "none", *model)
    assert classified().stdout == plain


@pytest.mark.slow
def test_a_cluster_runs_the_encoder(cli, export, tmp_path):
    distributed = pytest.importorskip("distributed")
    model = ["--model", tmp_path / "m"]
    cli("train", TICKETS, "--encoder", export(), *model)
    local = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**local) as dask:
        found = cli("classify", TICKETS, *model, "--scheduler", dask.scheduler_address)
    assert found.stdout == cli("classify", TICKETS, *model).stdout


def test_a_model_of_mail_and_its_base_each_use_their_own_encoder(thesaurus, export, tmp_path):
    mail = list(read_labelled(TICKETS.with_name("labelled")))
    Classifier.train(mail[1::2], encoder=export(), base="none").save(tmp_path / "base")
    model = Classifier.train(mail[::4], encoder=thesaurus(), base=str(tmp_path / "base"))
    assert model.judge().scorer.base
    results = model.classify(mail[2::4])
    assert sum(r.label == d.label for r, d in zip(results, mail[2::4], strict=True)) >= 13
