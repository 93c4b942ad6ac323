"""An explanation's numbers must give the scores."""

from math import log

import pytest

from textdwv import Classifier
from textdwv.ensemble.names import COMBINERS


@pytest.fixture(scope="module", params=["mail", "text for a mail model", "four labels", "classic"])
def case(request, trained, labelled, tickets, sample):
    if request.param == "mail":
        return trained, sample[3]
    if request.param == "text for a mail model":
        return trained, "Your order has shipped, click here"
    if request.param == "classic":
        return Classifier.train(labelled, preset="classic"), sample[3]
    model = Classifier.train(tickets)
    model.learn("Could you add a dark theme to the app?", "wish")
    return model, "The app charged my card for the parcel"


@pytest.mark.parametrize("combiner", [name for name in COMBINERS if name != "learned"])
def test_the_label_has_most_of_the_votes(case, combiner):
    model, document = case
    explanation = model.explain(document, combiner=combiner)
    assert explanation.result == model.classify_one(document, combiner=combiner)
    totals = {
        label: sum(vote.shares.get(label, 0) for vote in explanation.votes)
        for label in explanation.scores
    }
    assert sum(totals.values()) == pytest.approx(1)
    assert totals[explanation.label] == pytest.approx(max(totals.values()))


def test_the_terms_add_up_to_the_log_odds(case):
    model, document = case
    explanation = model.explain(document, combiner="learned")
    result, second = explanation.result, explanation.runner_up
    assert result == model.classify_one(document, combiner="learned")
    total = sum(term.value * term.weight for term in explanation.terms)
    assert total == pytest.approx(log(result.confidence / result.scores[second]), abs=1e-4)
    for term in explanation.terms:
        if term.input == "vote":
            shares = [vote.shares for vote in explanation.votes if vote.view == term.view]
            lead = sum(share.get(result.label, 0) - share.get(second, 0) for share in shares)
            assert term.value == pytest.approx(lead * explanation.trust, abs=1e-6)


def test_weights_follow_from_the_distances_shown(trained, sample):
    votes = trained.explain(sample[3].text, combiner="inverse").votes
    total = sum(1 / vote.distance for vote in votes)
    assert [vote.weight for vote in votes] == pytest.approx([1 / v.distance / total for v in votes])


def test_neighbours_and_words(trained, labelled, sample):
    own = labelled[0]
    first, *others = trained.explain(own, top=3).neighbours
    assert (first.subject, first.sender, first.date) == (own.subject, own.sender, own.date)
    assert first.label == own.label
    assert 1.5 * first.distance < others[0].distance <= others[1].distance
    words = [word for word in trained.explain(sample[1]).words if word.view == "words"]
    assert any(word.label == "spam" for word in words)
    assert all(
        word.text in f"{sample[1].subject} {' '.join(sample[1].text.split())}".lower()
        for word in words
    )


def test_reasons(model, sample):
    assert "unlike every example" in model.explain("ხვალ შევხვდებით").reason
    assert "needs 1.000" in model.explain(sample[3], combiner="fuzzy-max", threshold=1).reason
    model.learn(sample[0], "spam")
    assert "You taught this document as spam" in model.explain(sample[0]).reason
    young = Classifier()
    assert "no examples" in young.explain("Hello").reason
    young.learn("Win a prize", "spam")
    assert "not yet seen enough" in young.explain("Hello").reason
