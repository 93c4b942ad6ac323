import pytest

from textdwv.senders.authentication import authentication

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
        (FAIL, ("dkim", "none", ""), ("dmarc", "fail", "a.example")),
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
    assert authentication(f"Authentication-Results: {value}\n".encode()) == FIELDS[value]


def test_only_the_topmost_field_counts():
    arc = b"ARC-Authentication-Results: i=1; other; dkim=pass\n"
    assert authentication(arc) is None
    both = b"authentication-results: mx; none\nAuthentication-Results: mx; dkim=pass\n"
    assert authentication(arc + both) == ("mx", ())
