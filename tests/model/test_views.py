"""A view is one record. This file adds one, and nothing else needs to know of it."""

import pytest

from textdwv import Classifier
from textdwv.vectors import hashing
from textdwv.vectors.view import View
from textdwv.vectors.views import VIEWS


def case_of(document):
    return {b"shouted" if document.text.isupper() else b"spoken": 1.0}


CASE = View(
    lambda batch: hashing.count(
        len(batch.documents), hashing.phrases(list(map(case_of, batch.documents)))
    ),
    usual_weights=(1.0, 1.0, 3.0, 0.0),
    feature_names=lambda document: hashing.phrase_names(case_of(document)),
)


@pytest.fixture
def toy_view(monkeypatch):
    monkeypatch.setitem(VIEWS, "case", CASE)


def test_a_toy_view_trains_saves_classifies_and_explains(toy_view, tickets, tmp_path):
    texts = [document.text for document in tickets]  # The other views do not see letter case.
    shouted = [text.upper() if n % 2 else text for n, text in enumerate(texts)]
    Classifier.train(shouted, ["calm", "angry"] * 24).save(tmp_path / "toy.dwv")
    model = Classifier.load(tmp_path / "toy.dwv")
    asked = ["WHERE IS MY PARCEL", "Where is my parcel"]
    assert [result.label for result in model.classify(asked)] == ["angry", "calm"]
    explanation = model.explain(asked[0])
    assert ("case", "shouted", "angry") in [(w.view, w.text, w.label) for w in explanation.words]
    assert "case" in {vote.view for vote in explanation.votes}
