import pytest

from textdwv import Classifier, read_labelled
from textdwv.model.training import train
from textdwv.sklearn import DWVTextClassifier
from textdwv.text.parse import parse


@pytest.mark.parametrize(("rivals", "verdict"), [(49, "unsure"), (1, "bug")])
def test_a_text_under_two_labels_is_unsure_until_taught(tickets, rivals, verdict):
    text = "It does not work"
    texts = [d.text for d in tickets] + [text] * 100
    labels = [d.label for d in tickets] + ["bug"] * (100 - rivals) + ["login"] * rivals
    model = Classifier.train(texts, labels)
    model.refit()
    same, variant = model.classify([text, "it does not work!"])
    assert same.verdict == verdict
    assert (same.confidence <= 0.5) == (variant.scores["login"] > 0.1) == (verdict == "unsure")
    model.learn(text, "login")
    model.refit()
    assert model.classify_one("it does not work!").verdict == "login"


@pytest.mark.parametrize("at_once", [True, False])
def test_letter_case_and_spaces_do_not_settle_a_dispute(tickets, at_once):
    spellings = ["The screen goes blank", "the screen  goes BLANK"]
    texts = [d.text for d in tickets] + spellings[: 1 + at_once]
    model = Classifier.train(texts, [d.label for d in tickets] + ["bug", "login"][: 1 + at_once])
    if not at_once:
        train(model.store, [[(parse(spellings[1]), "login")]], {})
    model.refit()
    results = model.classify([*spellings, spellings[0].upper()])
    assert [result.verdict for result in results] == ["unsure"] * 3
    model.forget(spellings[1])
    model.refit()
    assert model.classify_one(spellings[0]).verdict == "bug"


def test_on_plain_text_junk_is_a_label_like_any_other(tickets, tmp_path):
    for n, ticket in enumerate(tickets):
        folder = tmp_path / "texts" / ("junk" if ticket.label == "bug" else "good")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.txt").write_text(ticket.text)
    (tmp_path / "table.csv").write_text("text,label\nFine words,good\nasdf asdf,junk\n")
    given = [(name, tmp_path / "texts" / name) for name in ("good", "junk")]
    for sources in ([tmp_path / "texts"], given, [tmp_path / "table.csv"]):
        model = Classifier.train(read_labelled(*sources))
        model.learn("zzz zzz", "Junk")
        assert model.labels == ("good", "junk") and model.judge().limit("junk") == 0.8


def test_junk_mail_is_spam(labelled, pytestconfig):
    found = read_labelled(("junk", pytestconfig.rootpath / "corpora/labelled/spam.mbox"))
    assert {document.label for document in found} == {"spam"}
    model = Classifier.train(labelled, [d.label.replace("spam", "Junk") for d in labelled])
    model.learn("Win a prize", "junk")
    assert model.labels == ("ham", "spam")
    names = [d.label.replace("spam", "junk") for d in labelled]
    assert "junk" in DWVTextClassifier().fit(labelled, names).predict(labelled)
