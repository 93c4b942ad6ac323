"""The default model on the public corpora. docs/accuracy.md has the full figures.

The floors lie well outside noise, so that they catch breakage and invite no tuning.
"""

from itertools import cycle
from runpy import run_path

import pytest

from textdwv import Classifier, read, read_labelled


def half(corpus, name):
    folder = corpus / name
    return list(read_labelled(folder if folder.is_dir() else folder.with_suffix(".jsonl")))


def wrong(model, documents):
    rows = model.classify(documents)
    return [d for d, row in zip(documents, rows, strict=True) if row.label != d.label]


def share(model, documents, field, value):
    return sum(getattr(row, field) == value for row in model.classify(documents)) / len(documents)


@pytest.fixture(scope="module")
def fitted(corpus, made_once):
    """Return the model of a corpus's train half, which tests must not change."""

    def load(name):
        def train(path):
            Classifier.train(half(corpus(name), "train")).save(path)

        return Classifier.load(made_once(f"{name}.dwv", train))

    return load


@pytest.fixture(scope="module")
def mail(fitted, corpus):
    return fitted("spamassassin"), half(corpus("spamassassin"), "test")


@pytest.mark.parametrize(("name", "most"), [("sms", 58), ("chinese", 50), ("r8", 60)])
def test_errors_on_text(fitted, corpus, name, most):
    assert len(wrong(fitted(name), half(corpus(name), "test"))) <= most


def test_errors_and_verdicts_on_mail(mail):
    model, test = mail
    assert len(wrong(model, test)) <= 25
    assert share(model, [d for d in test if d.label == "ham"], "verdict", "spam") <= 0.002
    assert share(model, test, "verdict", "unsure") <= 0.03


def test_an_unrelated_topic_is_unsure(fitted, corpus):
    assert share(fitted("r8"), half(corpus("sms"), "train"), "verdict", "unsure") >= 0.99


def test_evasions_fail(mail, pytestconfig):
    model, test = mail
    script = run_path(str(pytestconfig.rootpath / "scripts/evasions.py"))
    spam = [document.raw for document in test if document.label == "spam"]
    innocent = [d.text[:2000] for d in test if d.label == "ham" and len(d.text) > 1000]
    caught = share(model, spam, "label", "spam")
    for name in script["EVASIONS"]:
        evaded = [script["evade"](name, *pair) for pair in zip(spam, cycle(innocent))]
        # Text that the reader sees also sways the base, which knows no headers.
        lost = 0.07 if name in ("appended innocent text", "quoted as in a reply") else 0.02
        assert share(model, evaded, "label", "spam") >= caught - lost, name


def test_mistakes_can_be_taught_and_forgotten(mail, tmp_path):
    mail[0].save(tmp_path / "copy.dwv")
    model, test = Classifier.load(tmp_path / "copy.dwv", auto_refit=False), mail[1]
    before, mistakes = list(model.classify(test)), wrong(model, test)
    for document in mistakes:
        model.learn(document, document.label)
    assert [row.verdict for row in model.classify(mistakes)] == [d.label for d in mistakes]
    assert len(wrong(model, test)) < len(mistakes) / 2
    for document in mistakes:
        model.forget(document)
    assert list(model.classify(test)) == before


@pytest.mark.parametrize("name", ["modern", "enron1", "chinese"])
def test_the_starter_spares_ham(corpus, name):
    model, test = Classifier.load("starter"), half(corpus(name), "test")
    assert share(model, [d for d in test if d.label == "ham"], "verdict", "spam") <= 0.01


def test_a_mailbox_of_today(inbox, corpus):
    model, root = inbox, corpus("inbox")
    assert share(model, list(read(root / "wanted")), "verdict", "spam") <= 0.01
    assert (
        share(model, list(read(root / "wanted/friends", root / "wanted/replies")), "verdict", "ham")
        == 1
    )
    assert share(model, list(read(root / "unwanted/impersonation")), "verdict", "ham") <= 0.2
    assert share(model, list(read(root / "unwanted/old-spam")), "verdict", "spam") >= 0.3


def test_twenty_spam_are_enough(corpus, mail):
    train, test = half(corpus("spamassassin"), "train"), mail[1]
    spam = [document for document in train if document.label == "spam"]
    model = Classifier.train([d for d in train if d.label == "ham"] + spam[::48])
    assert share(model, [d for d in test if d.label == "ham"], "verdict", "spam") <= 0.003
    assert share(model, [d for d in test if d.label == "spam"], "verdict", "spam") >= 0.6


@pytest.fixture(scope="module")
def trec(fitted):
    return fitted("trec07")  # Three quarters of it is spam.


def test_errors_on_later_mail(trec, corpus):
    assert len(wrong(trec, half(corpus("trec07"), "test"))) <= 15


def test_a_mail_model_does_not_call_unrelated_text_spam(trec, corpus):
    ham = [document for document in half(corpus("sms"), "train") if document.label == "ham"]
    headers = b"From: ann@example.org\nTo: bob@example.org\nSubject: note\n\n"
    assert share(trec, [headers + d.text.encode() for d in ham], "verdict", "spam") <= 0.01
    assert share(trec, ham, "verdict", "unsure") >= 0.95
