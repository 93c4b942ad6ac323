import pytest

from textdwv.senders.authentication import authentication, read_field

FAIL = ("spf", "fail", "x.example")
FIELDS = {
    "mx.example;\n\tdkim=pass (2048-bit key; unprotected) header.i=@A.example header.b=a=;\n"
    " dkim=fail header.d=b.example; spf=pass smtp.mailfrom=a=b@c.example;\r\n"
    " dmarc=pass (p=NONE) header.from=a.example; arc=none; iprev=pass": (
        "mx.example",
        (
            ("dkim", "pass", "a.example"),
            ("dkim", "fail", "b.example"),
            ("spf", "pass", "c.example"),
            ("dmarc", "pass", "a.example"),
            ("arc", "none", ""),
        ),
    ),
    "spf=fail (sender IP is 192.0.2.1) smtp.mailfrom=x.example; dkim=none (message not signed)"
    " header.d=none;dmarc=fail action=none header.from=a.example;compauth=fail reason=000": (
        "",
        (FAIL, ("dkim", "none", ""), ("dmarc", "fail", "a.example"), ("compauth", "fail", "")),
    ),
    "mx 1; none": ("mx", ()),
    "": ("", ()),
    "(c) mx; spf/1 = fail smtp.mailfrom = x.example": ("mx", (FAIL,)),
    "mx; spf=fail smtp.mailfrom= smtp.helo=x.example": ("mx", (FAIL,)),
    'mx; spf=fail (a (b) \\) "; dkim=pass) smtp.mailfrom=x.example': ("mx", (FAIL,)),
    'mx; spf=fail smtp.mailfrom="\\"; dkim=pass header.d=a@b ("@x.example': ("mx", (FAIL,)),
    'mx; spf=fail reason="a smtp.mailfrom=b" smtp.mailfrom=x.example': ("mx", (FAIL,)),
    "mx; spf=fail smtp.mailfrom=x.example (open; dkim=pass": ("mx", (FAIL,)),
}


@pytest.mark.parametrize("value", FIELDS)
def test_field(value):
    site, checks = read_field(value.encode())
    assert (site, tuple(checks)) == FIELDS[value]


def found(*fields):
    return authentication([field.encode() for field in fields], "a.example")


def test_a_sites_whole_block_is_read_under_all_its_host_names():
    block = "bimi.site.example; bimi=none", "dmarc.site.example; dmarc={} header.from=a.example"
    assert found(block[0], block[1].format("pass")).passes == ("dmarc",)
    assert found(block[0], block[1].format("fail")).refused


@pytest.mark.parametrize("server", ["mx.site.example", "other.example"])
def test_a_field_that_the_sender_wrote_below_the_sites_gains_nothing(server):
    real = "mx.site.example; spf=none smtp.mailfrom=a.example; dkim=none"
    forged = f"{server}; dkim=pass header.d=a.example; dmarc=pass header.from=a.example"
    assert not found(real, forged).passes


def test_a_pass_counts_only_for_the_senders_domain():
    assert not found("mx.site.example; dkim=pass header.d=b.example").passes
