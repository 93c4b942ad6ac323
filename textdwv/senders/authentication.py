"""What the receiving site found out about the sender: Authentication-Results (RFC 8601)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from textdwv.senders.addresses import registrable
from textdwv.text.limits import MAX_FIELD_CHARS

MAX_FIELDS = 12  # No site writes more.

# The authres package is too slow for every message, and refuses Microsoft's field.
_TEXT = r"[^()\\]++|\\."
_COMMENT = rf"\((?:{_TEXT}|\((?:{_TEXT}|\((?:{_TEXT})*+\))*+\))*+\)"
# A comment that is left open, or nests deeper than that, takes the rest of the field.
_OPAQUE = re.compile(rf'"(?:[^"\\]++|\\.)*+"?|{_COMMENT}|\(.*+', re.DOTALL)
_SYNTAX = re.compile(r'[\s;="]')
_SERVER = re.compile(r"\s*+([^\s;=/]++)(?!\s*+[=/])")
_RESULT = re.compile(r";\s*+(spf|dkim|dmarc|arc|compauth)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)([^;]*+)")
_VALUE = r"\s*+=\s*+(?!(?:smtp|header)\.\w++=)(\S++)"  # Some servers leave one empty.
_DOMAIN_IN = {  # Where each method names the domain that it checked, best first.
    method: [re.compile(rf"\s{name}{_VALUE}") for name in names]
    for method, names in {
        "spf": (r"smtp\.mailfrom", r"smtp\.helo"),
        "dkim": (r"header\.d", r"header\.i"),
        "dmarc": (r"header\.from",),
    }.items()
}


class Check(NamedTuple):
    method: str  # "spf", "dkim", "dmarc", "arc" or Microsoft's "compauth".
    result: str  # "pass", "fail", "none" and so on.
    domain: str  # The registrable one. Empty if the server gave none.


class Authentication(NamedTuple):
    """A sender can write these fields too. So a pass counts only from the user's own site, while
    a failure counts from anyone: nobody gains by forging one.
    """

    site: str = ""  # The registrable domain of the servers that checked. Microsoft gives none.
    checks: tuple[Check, ...] = ()
    passes: tuple[str, ...] = ()  # The methods by which the domain in From vouches for it.
    failed: bool = False
    refused: bool = False  # By DMARC or Microsoft's compauth. SPF also fails honest mail.
    postponed: bool = False  # The site could not look the domain up.

    @property
    def is_inbound(self) -> bool:
        """Microsoft also writes a field on the mail that it sends, but checks no SPF there."""
        return bool(self.site) or any(check.method == "spf" for check in self.checks)


UNCHECKED = Authentication()


def authentication(values: Sequence[bytes], domain: str) -> Authentication:
    """Apply DMARC's rule, also where the site did not: a pass must be for the sender's domain.

    ``values`` are the message's fields, from the top.

    >>> found = authentication([b"mx.a.example; dkim=pass header.d=x.b.example"], "b.example")
    >>> found.site, found.passes
    ('a.example', ('dkim',))
    """
    site, checks = _sites_checks(values)
    passes, failed, refused, postponed = [], False, False, False
    for method, result, checked in checks:
        if method in ("dmarc", "compauth") and result == "fail":
            refused = True
        elif checked == domain or (not checked and method == "dmarc"):
            if result == "pass":
                passes.append(method)
            # A broken signature is no worse than none (RFC 6376, section 6.1).
            failed |= method == "spf" and result in ("fail", "softfail")
            postponed |= result == "temperror"
    passes = [] if refused else passes
    failed = refused or (failed and not passes)
    return Authentication(site, tuple(checks), tuple(passes), failed, refused, postponed)


def _sites_checks(values: Sequence[bytes]) -> tuple[str, list[Check]]:
    """Read the fields of the topmost site, which may write one for each method and host.

    The sender's own fields follow straight after. So each method counts from its first field alone,
    and a DMARC pass does not count below the results from which it is worked out.
    """
    site, checks = read_field(values[0])
    for value in values[1:MAX_FIELDS]:
        other, more = read_field(value)
        if other != site or not site:
            break
        seen = {check.method for check in checks}
        late = not seen.isdisjoint(("spf", "dkim"))
        checks += [
            check
            for check in more
            if check.method not in seen and not (late and check[:2] == ("dmarc", "pass"))
        ]
    return site, checks


def read_field(value: bytes) -> tuple[str, list[Check]]:
    """Return the registrable domain of the server that wrote one field, and its results."""
    text = _OPAQUE.sub(_defused, value[:MAX_FIELD_CHARS].decode(errors="replace").lower())
    checks = [
        Check(method, result, _domain(method, properties))
        for method, result, properties in _RESULT.findall(";" + text)
    ]
    server = _SERVER.match(text)
    return registrable(server[1]) if server else "", checks


def _defused(found: re.Match[str]) -> str:
    """Drop a comment, and make a quoted string one word that can start nothing."""
    return " " if found[0][0] == "(" else _SYNTAX.sub("", found[0])


def _domain(method: str, properties: str) -> str:
    for pattern in _DOMAIN_IN.get(method, ()):
        if found := pattern.search(properties):
            host = found[1].rpartition("@")[2].strip("<>.")
            return "" if host == "none" else registrable(host)
    return ""
