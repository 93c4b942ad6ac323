"""Who a message says that it is from, and by which way it came."""

import re
from functools import lru_cache
from typing import NamedTuple

from textdwv.fields import Named
from textdwv.senders.addresses import first_address
from textdwv.senders.authentication import MAX_FIELDS, UNCHECKED, Authentication, authentication
from textdwv.senders.reputation import is_free_mail
from textdwv.text.document import Document
from textdwv.text.limits import START_BYTES

_FIELDS = Named(
    "from", "to", "reply-to", "return-path", "message-id", "in-reply-to", "references",
    "list-(?:id|post|unsubscribe(?:-post)?)", "mailing-list", "x-beenthere", "feedback-id",
    "precedence", "auto-submitted", "authentication-results",
)  # fmt: skip
_ALL_RESULTS = Named("authentication-results", "arc-authentication-results")
_MESSAGE_ID = re.compile(rb"<([^<>\s]{1,250})>")
# Programs that pass on what others wrote: contact forms, ticket systems and mail servers.
_ROBOT = re.compile(
    r"[^@]*not?[-_.]?reply|(?:wordpress|www|web(?:master|site|forms?)?|forms?|submissions?"
    r"|notif(?:y|ications?)|mailer|postmaster|apache|nobody)(?![a-z])"
)
_BOUNCER = re.compile(r"(?i)mailer-daemon|postmaster")
_QUOTED_ID = re.compile(rb"(?i)\n[> ]*+message-id:\s*+" + _MESSAGE_ID.pattern)
_VIA = re.compile(r"\bvia\b")
_REWRITTEN = re.compile(rb"(?i)srs[01]?[=+-]|\+caf_=")  # By the Sender Rewriting Scheme, or Gmail.


class Identity(NamedTuple):
    name: str = ""
    address: str = ""
    domain: str = ""  # The registrable one.
    author: str = ""  # The address, and whatever tells apart the people who write through it.
    reply_to: str = ""  # Only where replies go to someone else.
    mailing_list: str = ""  # Only one that its readers can post to.
    is_robot: bool = False  # The address is a program's.
    is_relay: bool = False  # A list or a service has put its own address in the author's place.
    is_free_mail: bool = False
    authentication: Authentication = UNCHECKED
    forwarder: str = ""  # The domain that passed on a message which fails, if one vouches for that.
    fields: dict[bytes, bytes] = {}  # noqa: RUF012

    @property
    def bounce_domain(self) -> str:
        return first_address(self.fields.get(b"return-path", b"")).domain

    def message_ids(self, *names: bytes) -> list[str]:
        values = b"".join([self.fields.get(name, b"")[-4000:] for name in names])
        return [found.decode("latin-1") for found in _MESSAGE_ID.findall(values)]


_NOBODY = Identity()


def identity(document: Document) -> Identity:
    """Read a message's identity. A plain text has none.

    >>> who = _read(b"From: Ann <ann@mail.shop.example>\\nReply-To: bo@other.example\\n")
    >>> who.name, who.domain, who.reply_to
    ('Ann', 'shop.example', 'bo@other.example')
    """
    return _read(document.headers) if document.headers else _NOBODY


def answered(document: Document) -> list[str]:
    """Return the ids of the messages that this one replies to or, as a bounce, quotes."""
    found = identity(document).message_ids(b"in-reply-to", b"references")
    if document.raw and _BOUNCER.search(document.sender):
        found += [id.decode("latin-1") for id in _QUOTED_ID.findall(document.raw, 0, START_BYTES)]
    return found


@lru_cache(maxsize=512)  # Several stages ask about each message of a batch.
def _read(headers: bytes) -> Identity:
    found = [(name.lower(), value) for name, value in _FIELDS.all(headers)]
    fields = dict(reversed(found))  # The topmost of each name.
    name, address = sender = first_address(fields.get(b"from", b""))
    domain, reply_to, mailing_list = sender.domain, "", ""
    is_free, is_relay = is_free_mail(domain), "via" in name and bool(_VIA.search(name))
    posting = fields.get(b"list-post") or fields.get(b"mailing-list") or fields.get(b"x-beenthere")
    if posting and posting.strip()[:2].upper() != b"NO":
        list_id = fields.get(b"list-id", posting).rpartition(b"<")[2]
        mailing_list = list_id.strip(b"> \t\n").lower().decode("latin-1")
        is_relay = is_relay or address.encode() in posting.lower()
    elif b"reply-to" in fields:
        other = first_address(fields[b"reply-to"])
        if other.address != address and (other.domain != domain or is_free):
            reply_to = other.address
    is_robot = not is_free and bool(_ROBOT.match(address))
    author = address and f"{address} {name if is_robot or is_relay else ''} {reply_to}"
    checked, forwarder = UNCHECKED, ""
    if b"authentication-results" in fields:
        results = [value for key, value in found if key == b"authentication-results"]
        checked = authentication(results, domain)
        if not checked.passes:
            forwarder = _forwarder(headers, fields, checked, domain, bool(mailing_list))
    return Identity(
        name, address, domain, author, reply_to, mailing_list, is_robot, is_relay, is_free,
        checked, forwarder, fields,
    )  # fmt: skip


def _forwarder(
    headers: bytes, fields: dict[bytes, bytes], checked: Authentication, domain: str, is_post: bool
) -> str:
    """Return the domain of a list or a forwarder, unless the message had failed when it got there.

    A mailing service also passes for a domain of its own, but sends for anyone.
    """
    passed = {check.method: check.domain for check in checked.checks if check.result == "pass"}
    if not (is_post or "arc" in passed or _REWRITTEN.search(fields.get(b"return-path", b""))):
        return ""
    for _, value in _ALL_RESULTS.all(headers)[:MAX_FIELDS]:
        earlier = authentication([re.sub(rb"^\s*i=\d+;", b"", value)], domain)
        if earlier.refused and earlier.site != checked.site:
            return ""
    return passed.get("spf") or passed.get("dkim", "")
