import pytest

from textdwv.text.parse import parse
from textdwv.vectors.headers import header_fields, traits
from textdwv.vectors.views import VIEWS, count_views

MESSAGE = """\
Received: from out.shop.example.co.uk (out.shop.example.co.uk
\t[192.0.2.7]) by mx.example.org
\tfor <Alias3@example.org>; Mon, 9 Apr 2007 08:05:09 -0400
From: "The Shop" <news@mail.example.co.uk>
To: Ann <ann@example.org>,
 bob@example.org
Date: Mon, 9 Apr 2007 08:05:00 -0400 (EDT)
Subject: Spring

Seeds are in.
"""


def traits_of(message):
    document = parse(message.encode())
    [found] = traits([document], [header_fields(document)])
    return {phrase.decode() for phrase in found}


def test_the_traits_of_a_message():
    assert traits_of(MESSAGE) == {
        "sent to alias3@example.org",
        "sent to ann@example.org",
        "sent to bob@example.org",
        "sender's domain named 3 times",
        "relayed by sender's domain",
        'From like "a a" <a@a.a.a.a>',
        "Date like a, 0 a 0 0:0:0 -0 (a)",
        "under 16 characters",
    }


@pytest.mark.parametrize("host", ["other.co.uk", "notexample.co.uk", "example.co.uk.other.net"])
def test_a_host_that_only_claims_the_senders_domain(host):
    forged = MESSAGE.replace("(out.shop.example.co.uk", f"({host}")
    assert "relayed by others" in traits_of(forged)


def test_another_day_changes_no_trait():
    later = MESSAGE.replace("Mon, 9 Apr 2007 08:05:00 -0400", "Sat, 12 Dec 2026 23:41:17 -0500")
    assert traits_of(later) == traits_of(MESSAGE)


def test_a_document_has_the_same_features_in_any_batch():
    odd = [b"From: \0\0@\xff\nDate: \0\n\n", "plain text", b"To:\n\n", MESSAGE.encode()]
    documents = list(map(parse, odd))
    together = count_views(documents, ["headers"])["headers"]
    assert together.lengths[1] == 0
    for row, document in enumerate(documents):
        alone, among = (
            count_views([document], ["headers"])["headers"],
            together.between(row, row + 1),
        )
        assert alone.features.tolist() == among.features.tolist()
        assert alone.values.tolist() == among.values.tolist()


def test_every_trait_can_be_named():
    document = parse(MESSAGE.encode())
    counts, names = (
        count_views([document], ["headers"])["headers"],
        VIEWS["headers"].feature_names(document),
    )
    assert {names[feature] for feature in counts.features[counts.values > 1]} == traits_of(MESSAGE)


def test_the_domain_is_the_registrable_one_of_the_address():
    gmx = MESSAGE.replace("out.shop.example.co.uk", "mout.gmx.de")
    assert "relayed by sender's domain" in traits_of(
        gmx.replace("mail.example.co.uk", "news.gmx.de")
    )
    assert "relayed by others" in traits_of(gmx.replace("The Shop", "ann@gmx.de"))


@pytest.mark.parametrize("name", ["X-Loop", "Received", "To", "List-Id"])
def test_no_field_crowds_out_another(name):
    def read(count):
        extra = f"{name}: {'word ' * 56}\n" * count
        return header_fields(parse(MESSAGE.replace("Subject:", extra + "Subject:").encode()))

    assert read(500) == read(1) and read(1).startswith(read(0))
