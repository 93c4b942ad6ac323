"""What the receiving server found out about the sender: Authentication-Results (RFC 8601)."""

import re
from typing import NamedTuple

from textdwv.fields import Named
from textdwv.text.limits import MAX_FIELD_CHARS

_FIELD = Named("authentication-results")
# The authres package is ten times too slow for every message, and refuses Microsoft's field.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|\\.|[();]|[^\s"\\();]++|\s++', re.DOTALL)
_IN_COMMENT = re.compile(r"[()]|(?:[^()\\]++|\\.)++", re.DOTALL)  # Quotes mean nothing there.
# Where each method names the domain that it checked, best first.
_DOMAIN_IN = {
    "spf": ("smtp.mailfrom", "smtp.helo"),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
    "arc": ("header.d",),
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
    if value is None:
        return None
    clauses = _clauses(value[:MAX_FIELD_CHARS].decode(errors="replace").lower())
    server = clauses[0][0].strip('"') if clauses[0] and "=" not in clauses[0][0] else ""
    checks = []
    for words in filter(None, clauses):
        method, _, result = words[0].partition("=")
        method = method.partition("/")[0]  # It may have a version.
        if method in _DOMAIN_IN and result:
            properties = dict(word.partition("=")[::2] for word in reversed(words))
            named = next(filter(None, map(properties.get, _DOMAIN_IN[method])), "")
            domain = named.rpartition("@")[2].strip('"<>.')
            checks.append(Check(method, result, "" if domain == "none" else domain))
    return Authentication(server, tuple(checks))


def _clauses(value: str) -> list[list[str]]:
    """Split at semicolons and then into words, minding quoted strings and nested comments."""
    clauses: list[list[str]] = [[]]
    depth, apart = 0, True
    rest = 0
    while token := (_IN_COMMENT if depth else _TOKEN).match(value, rest):
        text, rest, words = token[0], token.end(), clauses[-1]
        if text in "()":
            depth, apart = max(depth + (1 if text == "(" else -1), 0), True
        elif depth or text.isspace():
            apart = True
        elif text == ";":
            clauses.append([])
        elif words and (not apart or text[0] == "=" or _awaits_value(words[-1], text)):
            words[-1] += text
            apart = False
        else:
            words.append(text)
            apart = False
    return clauses


def _awaits_value(word: str, following: str) -> bool:
    """Blanks may follow "=". Some servers also leave a value empty, before the next property."""
    return word.find("=") == len(word) - 1 and "=" not in following
