"""A young model of mail stands on a base."""

import random
from dataclasses import replace
from math import log

import pytest

from textdwv import Classifier, InputError, ModelError


@pytest.fixture(scope="module")
def ham(labelled):
    return [document for document in labelled if document.label == "ham"]


def test_with_no_spam_a_model_is_no_worse_than_the_starter(ham, sample):
    ours, theirs = (m.classify(sample) for m in (Classifier.train(ham), Classifier.load("starter")))
    pairs = [(a.verdict, b.verdict) for a, b in zip(ours, theirs, strict=True)]
    assert ("spam", "spam") in pairs
    assert all(a == b for a, b in pairs if b != "unsure")


def test_junk_alone_keeps_the_base(labelled, sample):
    model = Classifier()
    model.learn([document for document in labelled if document.label == "spam"])
    assert model.store.summary()[2] == 0  # It has been fitted.
    assert [result.verdict for result in model.classify(sample[:2])] == ["ham", "spam"]


def test_a_third_label_leaves_other_wanted_mail_ham(ham, sample):
    model = Classifier.train(ham)
    model.learn(sample[3], "receipts")
    explanation = model.explain(sample[0])
    assert explanation.verdict == "ham"
    lead = log(explanation.confidence / explanation.scores[explanation.runner_up])
    assert sum(t.value * t.weight for t in explanation.terms) == pytest.approx(lead, abs=1e-4)


def test_one_label_needs_a_base(ham):
    for documents, settings in ((ham, {"base": "none"}), ([d.text for d in ham], {})):
        with pytest.raises(InputError, match="second label"):
            Classifier.train(documents, ["ham"] * len(ham), **settings)


def test_another_model_can_be_the_base(ham, labelled, sample, tmp_path):
    swapped = ["ham" if document.label == "spam" else "spam" for document in labelled]
    Classifier.train(labelled, swapped, base="none").save(tmp_path / "site.dwv")
    Classifier.train(ham, base=tmp_path / "site.dwv").save(tmp_path / "own.dwv")
    assert Classifier.load(tmp_path / "own.dwv").classify_one(sample[1]).label == "ham"
    with pytest.raises(ModelError, match="base model"):
        Classifier.train(ham, base=tmp_path / "missing.dwv")


def test_a_model_that_is_its_own_base_still_answers(cli, path, sample):
    cli("train", "--model", path, "--base", path)
    assert Classifier.load(path).classify_one(sample[1]).label == "spam"


def test_an_error_withholds_ham_but_not_spam(trained, sample):
    damaged = [replace(document, error="too deep") for document in sample[:2]]
    assert [result.verdict for result in trained.classify(damaged)] == ["unsure", "spam"]


@pytest.mark.parametrize("head", ["", "From: jo@far.example\n", "From: scan@office.example\n"])
@pytest.mark.parametrize("text", ["", "zebra quantum", "Please find attached.", "call me"])
def test_a_bare_note_is_not_spam_for_the_fields_that_it_lacks(head, text):
    message = f"{head}Subject: {text}\n\n{text}\n".encode()
    assert Classifier.load("starter").classify_one(message).verdict != "spam"


def test_a_base_that_errs_yields_to_the_users_examples():
    def messages(words, count):
        for _ in range(count):
            text = " ".join(dice.sample(words.split(), 5))
            yield f"From: a@x{dice.random()}.top\nSubject: {text}\n\n{text}".encode()

    dice = random.Random(0)
    wanted = "prize winner claim urgent casino bonus lottery million"
    junk = "patch kernel agenda minutes meeting commit review thanks"
    model = Classifier.train(
        [*messages(wanted, 30), *messages(junk, 30)], ["ham"] * 30 + ["spam"] * 30
    )
    assert {row.label for row in model.classify(messages(wanted, 20))} == {"ham"}
    assert {row.label for row in model.classify(messages(junk, 20))} == {"spam"}
