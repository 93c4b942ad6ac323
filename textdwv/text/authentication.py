"""What the receiving server found out about the sender: Authentication-Results (RFC 8601)."""

import re
from typing import NamedTuple

from textdwv.fields import Named
from textdwv.text.limits import MAX_FIELD_CHARS

_FIELD = Named("authentication-results")
# The authres package is too slow for every message, and refuses Microsoft's field.
_TEXT = r"[^()\\]++|\\."
_COMMENT = rf"\((?:{_TEXT}|\((?:{_TEXT}|\((?:{_TEXT})*+\))*+\))*+\)"
# A comment that is left open, or nests deeper than that, takes the rest of the field.
_OPAQUE = re.compile(rf'"(?:[^"\\]++|\\.)*+"?|{_COMMENT}|\(.*+', re.DOTALL)
_SYNTAX = re.compile(r'[\s;="]')
_SERVER = re.compile(r"\s*+([^\s;=/]++)(?!\s*+[=/])")
_RESULT = re.compile(r";\s*+(spf|dkim|dmarc|arc)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)([^;]*+)")
_VALUE = r"\s*+=\s*+(?!(?:smtp|header)\.\w++=)(\S++)"  # Some servers leave one empty.
_DOMAIN_IN = {  # Where each method names the domain that it checked, best first.
    method: [re.compile(rf"\s{name}{_VALUE}") for name in names]
    for method, names in {
        "spf": (r"smtp\.mailfrom", r"smtp\.helo"),
        "dkim": (r"header\.d", r"header\.i"),
        "dmarc": (r"header\.from",),
        "arc": (r"header\.d",),
    }.items()
}


class Check(NamedTuple):
    method: str  # "spf", "dkim", "dmarc" or "arc".
    result: str  # "pass", "fail", "none" and so on.
    domain: str  # The whole host name, in lower case. Empty if the server gave none.


class Authentication(NamedTuple):
    server: str  # Empty in Microsoft's field.
    checks: tuple[Check, ...]

    def of(self, method: str) -> list[Check]:
        return [check for check in self.checks if check.method == method]


def authentication(headers: bytes) -> Authentication | None:
    """Read the topmost field of a header block. Any lower one may be the sender's own work.

    >>> found = authentication(b"Authentication-Results: mx.example; dkim=pass header.d=a.example")
    >>> found.server, found.of("dkim")
    ('mx.example', [Check(method='dkim', result='pass', domain='a.example')])
    """
    value = _FIELD.topmost(headers)
    return None if value is None else read_results(value)


def read_results(value: bytes) -> Authentication:
    """Read the value of one field."""
    text = _OPAQUE.sub(_defused, value[:MAX_FIELD_CHARS].decode(errors="replace").lower())
    checks = [
        Check(method, result, _domain(method, properties))
        for method, result, properties in _RESULT.findall(";" + text)
    ]
    server = _SERVER.match(text)
    return Authentication(server[1] if server else "", tuple(checks))


def _defused(found: re.Match[str]) -> str:
    """Drop a comment, and make a quoted string one word that can start nothing."""
    return " " if found[0][0] == "(" else _SYNTAX.sub("", found[0])


def _domain(method: str, properties: str) -> str:
    for pattern in _DOMAIN_IN[method]:
        if found := pattern.search(properties):
            domain = found[1].rpartition("@")[2].strip("<>.")
            return "" if domain == "none" else domain
    return ""
