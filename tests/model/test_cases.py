"""Hard cases of today's mail, under a model of a whole mailbox."""

import pytest

from textdwv import Classifier, read, read_labelled, read_sent
from textdwv.reasons import WARNINGS


def trained_on(mailbox, **options):
    return Classifier.train(read_labelled(mailbox, **options), sent=read_sent(mailbox))


@pytest.fixture(scope="module")
def cases(shared):
    return shared / "cases"


@pytest.fixture(scope="module")
def trained(inbox):
    return inbox


def verdicts(model, *paths, **options):
    return [row.verdict for row in model.classify(read(*paths), **options)]


def warned(model, *paths):
    return [not set(WARNINGS).isdisjoint(row.reasons) for row in model.classify(read(*paths))]


def at_once_and_refitted(model):
    yield
    model.refit()
    yield


def test_the_mailboxs_new_mail(trained, corpus):
    wanted, unwanted = corpus("inbox") / "wanted", corpus("inbox") / "unwanted"
    found = verdicts(trained, wanted)
    assert "spam" not in found and found.count("unsure") <= 35
    lures = unwanted / "impersonation", unwanted / "lures"
    assert sum(warned(trained, *lures)) >= 17
    assert verdicts(trained, *lures, threshold=0.5).count("ham") <= 1
    assert verdicts(trained, corpus("inbox") / "wanted/friends") == ["ham"] * 30


def test_reports_reach_only_what_they_should(model, cases):
    service, bomb, friend = (
        cases / name for name in ("service-invoices", "subscription-bomb", "hijacked-friend")
    )
    assert verdicts(model, friend / "hijack.eml") == ["unsure"]
    assert verdicts(model, cases / "party.eml") != ["spam"]
    model.learn(list(read(*service.glob("fake*"), bomb / "reported", friend / "reported")), "spam")
    real = *service.glob("real-*"), *bomb.glob("real-*"), friend / "apology.eml"
    for _ in at_once_and_refitted(model):
        assert "spam" not in verdicts(model, *real)


def test_a_known_services_scam_is_not_ham_once_its_like_was_reported(model, cases):
    service = cases / "service-invoices"
    model.learn(list(read(service / "history")), "ham")
    model.learn(list(read(service / "fake1.eml", service / "fake2.eml")), "spam")
    for _ in at_once_and_refitted(model):
        assert verdicts(model, service / "fake3.eml") != ["ham"]
        assert "spam" not in verdicts(model, *service.glob("real-*"))


def test_forgeries_carry_a_warning_and_honest_notices_none(trained, cases):
    forged, honest = (sorted(cases.glob(f"forged/{kind}-*")) for kind in "sw")
    assert all(warned(trained, *forged)) and not any(warned(trained, *honest))
    assert set(verdicts(trained, *forged)) == {"spam"}
    assert "spam" not in verdicts(trained, *honest)


@pytest.mark.parametrize("name", ["auth-several-fields", "own-address-forged"])
def test_forgeries_of_a_correspondent(cases, name):
    model = trained_on(cases / name / "mail")
    assert "ham" not in verdicts(model, cases / name / "new.mbox")
    assert set(verdicts(model, cases / name / "control.mbox")) == {"ham"}


def test_friends_through_the_usual_forwarder(cases):
    model = trained_on(cases / "forwarder-srs/mail")
    assert verdicts(model, cases / "forwarder-srs/new.mbox") == ["ham"] * 3


def test_a_folder_takes_only_mail_like_its_own(corpus, cases):
    model = trained_on(corpus("inbox") / "Maildir", folder_labels=True)
    urgent = (cases / f"urgent-mail/{name}.eml" for name in ("amz", "bd", "fern-code", "tw"))
    assert set(verdicts(model, *urgent)) <= {"ham", "unsure"}
    model.learn(list(read(*cases.glob("new-folder/10?.eml"))), "Travel")
    assert verdicts(model, cases / "new-folder/200.eml") == ["Travel"]
