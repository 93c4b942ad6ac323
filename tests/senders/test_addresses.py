import pytest

from textdwv.senders.addresses import addresses, first_address, registrable

SENDERS = {
    b" Ann Lee <Ann@Example.org>\r": ("Ann Lee", "ann@example.org"),
    b"ann@example.org": ("", "ann@example.org"),
    b"ann@example.org (Ann (at home))": ("Ann at home", "ann@example.org"),
    b"Lee, Ann <ann@example.org>": ("Lee, Ann", "ann@example.org"),
    b'"Ann \\"A\\" Lee"\n <ann@example.org>': ('Ann "A" Lee', "ann@example.org"),
    b'"Ann <ann@example.org>': ("Ann", "ann@example.org"),
    b"<@relay.example:ann@example.org>": ("", "ann@example.org"),
    b"bounce+a=b.example@example.org": ("", "bounce+a=b.example@example.org"),
    b'"a@bank.example" <x@other.example>': ("a@bank.example", "x@other.example"),
    b"a@bank.example <x@other.example>": ("a@bank.example", "x@other.example"),
    b'"<a@bank.example>" <x@other.example>': ("<a@bank.example>", "x@other.example"),
    b'"a@bank.example" x@other.example': ("a@bank.example", "x@other.example"),
    b"(<a@bank.example>) x@other.example": ("a@bank.example", "x@other.example"),
    b'"a@bank.example"@other.example': ("", '"a@bank.example"@other.example'),
    b"=?utf-8?q?<a@bank.example>,?= <x@other.example>": ("<a@bank.example>,", "x@other.example"),
    b"=?utf-8?b?PGFAYmFuay5leGFtcGxlPg==?=": ("<a@bank.example>", ""),
    b"=?utf-8?q?a@bank.example?=": ("a@bank.example", ""),
    b"Mail Delivery System <>": ("Mail Delivery System <>", ""),
    b"": ("", ""),
}


@pytest.mark.parametrize("value", SENDERS)
def test_first_address(value):
    assert first_address(value) == SENDERS[value]


def test_every_recipient():
    value = b'a@x.example, "Lee, B" <B@x.example>,\n Team: c@x.example, d@x.example; Nobody:;'
    assert [found.address for found in addresses(value)] == [f"{c}@x.example" for c in "abcd"]


@pytest.mark.parametrize(
    "host, domain",
    [
        ("mout.gmx.de", "gmx.de"),
        ("www.shop.co.uk.", "shop.co.uk"),
        ("a.ann.github.io", "ann.github.io"),
        ("mail.bank.example", "bank.example"),
        ("localhost", "localhost"),
        ("[192.0.2.1]", "[192.0.2.1]"),
        ("", ""),
    ],
)
def test_registrable(host, domain):
    assert registrable(host) == domain
