"""Who a message says that it is from, and what the receiving server made of that."""

import os
import re
from functools import cache, lru_cache
from typing import NamedTuple

from textdwv.fields import Named
from textdwv.text.addresses import first_address, registrable
from textdwv.text.authentication import Authentication, read_results
from textdwv.text.document import Document

_FIELDS = Named(
    "from", "to", "reply-to", "return-path", "message-id", "in-reply-to", "references",
    "list-(?:id|post|unsubscribe(?:-post)?)", "mailing-list", "x-beenthere", "feedback-id",
    "precedence", "auto-submitted", "authentication-results",
)  # fmt: skip
_MESSAGE_ID = re.compile(rb"<([^<>\s]{1,250})>")
# Programs that pass on what others wrote: contact forms, ticket systems and mail servers.
_ROBOT = re.compile(
    r"[^@]*not?[-_.]?reply|(?:wordpress|www|web(?:master|site|forms?)?|forms?|submissions?"
    r"|notif(?:y|ications?)|mailer|postmaster|apache|nobody)(?![a-z])"
)
_DESK = re.compile(r"(?:info|contact|kontakt|contacto|hello|office|mail|support|admin|sales)@")
_VIA = re.compile(r"\bvia\b")


class Identity(NamedTuple):
    name: str = ""
    address: str = ""
    domain: str = ""  # The registrable one.
    reply_to: str = ""  # Only where replies go to someone else.
    mailing_list: str = ""  # Only one that its readers can post to.
    server: str | None = None  # Who checked the sender, by its registrable domain.
    passed: bool = False  # The sender's domain vouches for the message, if that server is believed.
    failed: bool = False  # Needs no belief, since a sender gains nothing by forging it.
    checks: Authentication | None = None
    fields: dict[bytes, bytes] = {}  # noqa: RUF012

    @property
    def is_free_mail(self) -> bool:
        return is_free_mail(self.domain)

    @property
    def is_robot(self) -> bool:
        return bool(_ROBOT.match(self.address)) and not self.is_free_mail

    @property
    def is_relay(self) -> bool:
        """Tell whether the address is a program's, with no sign of who wrote this message."""
        return not (self.reply_to or b"list-unsubscribe" in self.fields) and self.is_robot

    @property
    def may_be_form(self) -> bool:
        """Tell whether it is a firm's general address, which its contact form may use too."""
        return not self.reply_to and bool(_DESK.match(self.address))

    @property
    def is_list_address(self) -> bool:
        """Tell whether a mailing list has put its own address in place of the author's."""
        posting = self.fields.get(b"list-post", b"") + self.fields.get(b"x-beenthere", b"")
        return bool(self.mailing_list) and (
            bool(_VIA.search(self.name)) or self.address.encode() in posting.lower()
        )

    @property
    def bounce_domain(self) -> str:
        return first_address(self.fields.get(b"return-path", b"")).domain

    @property
    def author(self) -> str:
        """The address, and whatever tells apart the people who write through it."""
        shared = self.is_robot or self.is_list_address or _VIA.search(self.name)
        through = self.name if shared else ""
        return self.address and f"{self.address} {through} {self.reply_to}"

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


@lru_cache(maxsize=512)  # Several stages ask about each message of a batch.
def _read(headers: bytes) -> Identity:
    fields = _FIELDS.first(headers)
    sender = first_address(fields.get(b"from", b""))
    domain, reply_to, mailing_list = sender.domain, "", ""
    posting = fields.get(b"list-post") or fields.get(b"mailing-list") or fields.get(b"x-beenthere")
    if posting and posting.strip()[:2].upper() != b"NO":
        name = fields.get(b"list-id", posting).rpartition(b"<")[2]
        mailing_list = name.strip(b"> \t\n").lower().decode("latin-1")
    elif b"reply-to" in fields:
        other = first_address(fields[b"reply-to"])
        if other.address != sender.address and (other.domain != domain or is_free_mail(domain)):
            reply_to = other.address
    results = fields.get(b"authentication-results")
    checks = None if results is None else read_results(results)
    server, passed, failed = _outcome(checks, domain) if checks else (None, False, False)
    return Identity(*sender, domain, reply_to, mailing_list, server, passed, failed, checks, fields)


def _outcome(found: Authentication, domain: str) -> tuple[str | None, bool, bool]:
    """Apply DMARC's rule, also where the server did not: a pass must be for the sender's domain."""
    checks = [check for check in found.checks if check.method != "arc"]
    ours = [c for c in checks if registrable(c.domain) == domain or not c.domain]
    passed = any(c.result == "pass" and (c.domain or c.method == "dmarc") for c in ours)
    refused = any(c.method == "dmarc" and c.result == "fail" for c in checks)
    failed = refused or (not passed and any(c.result in ("fail", "softfail") for c in ours))
    if not (passed or failed) and any(c.result == "temperror" for c in ours):
        return None, False, False  # The server could not look the domain up, and so says nothing.
    return registrable(found.server), passed and not refused, failed


@lru_cache(maxsize=4096)
def is_free_mail(domain: str) -> bool:
    """Tell whether anyone can have an address at this registrable domain.

    >>> is_free_mail("gmail.com"), is_free_mail("yahoo.co.jp"), is_free_mail("shop.example")
    (True, True, False)
    """
    return domain in _providers() or f"{domain.partition('.')[0]}.*" in _providers()


@cache
def _providers() -> frozenset[str]:
    with open(os.path.join(os.path.dirname(__file__), "free_mail.txt"), encoding="utf-8") as lines:
        return frozenset(name for line in lines for name in line.partition("#")[0].split())
