"""Forgeries, look-alikes and lures, and the honest mail that must get no warning."""

import pytest

from tests.model.senders.messages import FRIEND, NOTE, PRIZE, RECEIPT, SHOP, mail, reasons, verdict
from textdwv import Classifier

LINK = '<a href="//evil.example">www.bank.com</a>'

DECEPTIVE = "deceptive-link"

LONG_NAME = "herefordshiregardensupplies"


def test_a_rescued_sender_who_always_fails_is_no_impostor(model):
    model.learn(mail("desk@club.example", NOTE, "fail"), "ham")
    explanation = model.explain(mail("desk@club.example", f"{NOTE} Or Tuesday?", "fail"))
    assert explanation.verdict == "ham", explanation.summary


@pytest.mark.parametrize(
    ("message", "sentence"),
    [
        (mail(SHOP, RECEIPT, "fail"), "but fails authentication"),
        (mail(FRIEND, NOTE, "none"), "usually passes authentication"),
        (mail("a@greenspacle.example", RECEIPT), "looks like greenspade.example"),
        (mail("a@greensqade.example", NOTE), "looks like greenspade.example"),
        (mail("a@gr33nspade.example", NOTE), "looks like greenspade.example"),
        (mail("a@greenspade-billing.example", NOTE), "looks like greenspade.example"),
        (mail("a@greenspade.example.far.example", NOTE), "looks like greenspade.example"),
        (mail("Ines Varga <ines.varga1@gmail.com>", NOTE), "You know the name Ines Varga"),
        (mail("Greenspade Billing <a@far.example>", NOTE), "You know the name Greenspade"),
        (
            mail("a@far.example", LINK, fields="Content-Type: text/html\n"),
            "reads www.bank.com leads to evil.example",
        ),
        (
            mail(FRIEND, "MZ", fields="Content-Type: application/x; name=bill.pdf.exe\n"),
            "bill.pdf.exe is a program",
        ),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)  # fmt: skip
def test_impersonations_and_lures_are_not_ham(trained, message, sentence):
    explanation = trained.explain(message)
    assert explanation.verdict != "ham"
    assert sentence in " ".join(explanation.summary)


@pytest.mark.parametrize(
    "message",
    [
        mail(FRIEND, NOTE),
        mail(FRIEND, NOTE, "temperror"),
        mail(FRIEND, NOTE, fields="Authentication-Results: mx.home.example; dmarc=fail\n"),
        mail("Greenspade <news@mail.greenspade.example>", RECEIPT),
    ],
)
def test_known_senders_ordinary_mail_stays_ham(trained, message):
    assert verdict(trained, message) == "ham"


@pytest.mark.parametrize(
    ("sender", "result", "fields", "expected"),
    [
        ("news@evil.example", "pass", "List-Unsubscribe: <https://evil.example/u>\n", []),
        ("news@evil.example", "none", "List-Unsubscribe: <https://evil.example/u>\n", [DECEPTIVE]),
        ("news@far.example", "pass", "List-Unsubscribe: <https://far.example/u>\n", [DECEPTIVE]),
        ("news@evil.example", "pass", "", [DECEPTIVE]),
    ],
)
def test_a_newsletter_may_count_clicks_on_its_own_domain(trained, sender, result, fields, expected):
    message = mail(sender, LINK, result, fields=f"{fields}Content-Type: text/html\n")
    assert reasons(trained, message) == expected


def test_a_pass_from_an_unknown_server_gains_nothing(trained):
    sender = "Greenspade <new@greenspade.example>"
    forged, bare = (mail(sender, PRIZE, result, "mx.far.example") for result in ("pass", None))
    assert trained.classify_one(forged).scores == trained.classify_one(bare).scores


@pytest.fixture(scope="module")
def shopper(labelled):
    domains = "python.org", "amazon.com", "shop.de", "stack.com", f"{LONG_NAME}.example"
    known = [mail(f"a@{domain}", RECEIPT.format(n=n)) for domain in domains for n in range(3)]
    return Classifier.train(labelled + known, [d.label for d in labelled] + ["ham"] * len(known))


@pytest.mark.parametrize(
    "domain", ["pythonanywhere.com", "amazonses.com", "bike-shop.de", "slack.com"]
)
def test_a_popular_domain_or_a_shared_word_is_no_likeness(shopper, domain):
    assert reasons(shopper, mail(f"a@{domain}", NOTE)) == []


def test_a_long_domain_misspelt_is_found_and_named_whole(shopper):
    explanation = shopper.explain(mail(f"a@{LONG_NAME[:-1]}x.example", NOTE))
    assert f"looks like {LONG_NAME}.example" in " ".join(explanation.summary)


@pytest.mark.parametrize("result", [None, "pass"])
def test_a_correspondent_must_come_through_the_sites_check(trained, result):
    assert reasons(trained, mail(FRIEND, NOTE, result, "mx.far.example")) == ["forged"]


def test_so_must_one_whose_provider_signs_for_them(labelled):
    field = b"Authentication-Results: mx.home.example; dkim=pass header.d=provider.example\n"
    signed, unsigned = "Bo <bo@signed.example>", "Cy <cy@unsigned.example>"
    kept = [field + mail(signed, f"{NOTE} {n}", None) for n in range(12)]
    kept += [mail(unsigned, f"{NOTE} {n}", None) for n in range(6)]
    model = Classifier.train(labelled + kept, [d.label for d in labelled] + ["ham"] * len(kept))
    asked = field + mail(signed, NOTE, None), mail(signed, NOTE, None), mail(unsigned, NOTE, None)
    assert [row.reasons for row in model.classify(asked)] == [[], ["forged"], []]


def test_microsofts_own_verdict_counts(trained):
    field = b"Authentication-Results: spf=none smtp.mailfrom=x.example; compauth=fail reason=001\n"
    assert "forged" in reasons(trained, field + mail("a@far.example", NOTE, None))


@pytest.mark.parametrize(
    "service", ["simplelogin.co", "privaterelay.appleid.com", "mozmail.com", "duck.com"]
)
def test_an_alias_service_is_not_one_sender(model, service):
    model.learn([mail(f"shop{n}@{service}", RECEIPT.format(n=n)) for n in range(8)], "ham")
    lure = mail(f"new@{service}", LINK, fields="Content-Type: text/html\n")
    assert reasons(model, lure) == ["deceptive-link"]


def test_a_friend_may_come_through_the_usual_forwarder_but_no_other(labelled):
    def forwarded(sender, text, way="alumni.example"):
        domain = sender.rpartition("@")[2].strip(">")
        results = f"dkim=fail header.d={domain}; arc=pass; spf=pass smtp.mailfrom={way}"
        head = f"Authentication-Results: mx.home.example; {results}; dmarc=fail\n"
        return f"{head}ARC-Seal: i=1; d={way}\n".encode() + mail(sender, text, None)

    kept = [mail(FRIEND, f"{NOTE} {n}") for n in range(9)]
    kept += [forwarded(f"old{n}@far.example", f"{NOTE} {n}") for n in range(4)]
    model = Classifier.train(labelled + kept, [d.label for d in labelled] + ["ham"] * len(kept))
    assert verdict(model, forwarded(FRIEND, NOTE)) == "ham"
    assert reasons(model, forwarded(FRIEND, NOTE, "other.example")) == ["forged"]
