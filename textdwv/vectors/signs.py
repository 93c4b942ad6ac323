"""The view of what today's mail carries: links, attachments, bulk-mail fields and failed checks.

No sign names the recipient or the receiving site, so a model of them holds for any mailbox. A pass
of authentication is no sign, since only the user's own mail says which server to believe.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from textdwv.text.addresses import registrable
from textdwv.text.attachments import disguise
from textdwv.text.document import Document
from textdwv.text.identity import Identity, identity, is_free_mail
from textdwv.text.lists import listed
from textdwv.text.normalise import fold
from textdwv.vectors import hashing
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import Passages, View

MAX_DOMAINS = 6  # Of the links. A newsletter has dozens.

_FIELDS = {
    name.lower().encode(): f"has {name}"
    for name in (
        "List-Id", "List-Unsubscribe", "List-Unsubscribe-Post", "Feedback-ID", "Precedence",
        "Auto-Submitted",
    )
}  # fmt: skip
_HOST = re.compile(rb"@([\w.-]+)")
_WORD = re.compile(r"[a-z]{4,}")
_TOKEN = re.compile(r"[a-z]+")
_RANDOM = re.compile(r"[b-df-hj-np-tv-xz]{5}|\d[a-z]+\d+[a-z]")
_CODE = re.compile(r"(?<![A-Za-z])[A-Za-z]*?[a-z][A-Z]{2,}[a-z]|[a-z][A-Z][a-z]?[A-Z][a-z]?[A-Z]")
_STYLED = re.compile("[ɐ-ʯᴀ-ᵿⒶ-ⓩ\U0001d400-\U0001d7ff]")


def signs(document: Document) -> Iterator[str]:
    """Yield phrases that an explanation can show."""
    if not document.headers:
        return
    who = identity(document)
    yield from _of_sender(who.name, who.address, who.domain)
    yield from (sign for name, sign in _FIELDS.items() if name in who.fields)
    for name, title in ((b"return-path", "bounces go to"), (b"message-id", "Message-ID from")):
        if name in who.fields:
            found = _HOST.search(who.fields[name])
            own = found and registrable(found[1].decode()) == who.domain
            yield f"{title} {'the sender' if own else 'another domain' if found else 'nobody'}"
    if who.reply_to:
        free = is_free_mail(registrable(who.reply_to.rpartition("@")[2]))
        yield "replies go to free mail" if free else "replies go elsewhere"
    if b"@" not in who.fields.get(b"to", b""):
        yield "no recipient named"
    if who.server is not None and not who.passed:
        yield "fails authentication" if who.failed else "not vouched for by its domain"
    if _CODE.search(f"{document.subject[:200]} {who.name[:100]}"):
        yield "random letters in the subject or name"
    if not document.subject.isascii() and _STYLED.search(document.subject + who.name):
        yield "styled letters"
    yield from _of_links(document, who)
    for attachment in document.attachments[:MAX_DOMAINS]:
        yield f"attached {disguise(attachment) or attachment.partition(' ')[0]}"
    html = any(part.is_html for part in document.parts)
    size = 2 << (len(document.text).bit_length() | 1)
    yield f"{'HTML' if html else 'text'} under {size} characters"


@lru_cache(maxsize=1024)
def _of_sender(name: str, address: str, domain: str) -> list[str]:
    local, _, host = address.rpartition("@")
    label, _, ending = domain.partition(".")
    found = [f"from .{ending}", "from free mail" if is_free_mail(domain) else f"from {domain}"]
    if ending in listed("cheap_endings"):
        found.append("from a cheap ending")
    tokens = _TOKEN.findall(fold(name[:100]))
    brands = listed("brands").intersection([*tokens, *map("".join, pairwise(tokens))])
    if brands:
        own = any(brand in label for brand in brands) and ending not in listed("cheap_endings")
        found.append("a brand's name and domain" if own else "a brand's name, and another domain")
    if _RANDOM.search(local) or _RANDOM.search(label):
        found.append("random letters in the address")
    if host != domain:
        found.append("from a subdomain")
    words = _WORD.findall(name.lower())
    in_domain = any(word in label for word in words) or label in name.lower()
    in_local = any(word in local for word in words)
    found.append(
        "no sender's name" if not name else
        "name like the domain" if in_domain else
        "name like the mailbox" if in_local else "name unlike the address"
    )  # fmt: skip
    found += ["digits in the domain"] if not label.replace("-", "").isalpha() else []
    found += ["digits in the mailbox"] if any(map(str.isdigit, local)) else []
    found += ["long mailbox"] if len(local) > 24 else []
    return [*found, f"mailbox {local[:20]}"]


def _of_links(document: Document, who: Identity) -> Iterator[str]:
    domains = list(dict.fromkeys([registrable(host) for host, _ in document.links]))
    if not domains:
        yield "no links"
        return
    others = [domain for domain in domains if domain != who.domain]
    yield (
        "links only to the sender"
        if not others
        else "links only elsewhere"
        if others == domains
        else "links to the sender and elsewhere"
    )
    for domain in others[:MAX_DOMAINS]:
        ending = domain.partition(".")[2]
        yield f"link to {domain}"
        yield "link to a number" if domain[-1:].isdigit() else f"link to .{ending}"
        if ending in listed("cheap_endings"):
            yield "link to a cheap ending"
        if (
            domain in listed("open_hosts")
            or ending in listed("open_hosts")
            or ending.partition(".")[2] in listed("open_hosts")
        ):
            yield "link to a shortener or free host"
    yield f"links to under {1 << len(domains).bit_length()} domains"
    if any(named and registrable(named) != registrable(host) for host, named in document.links):
        yield "a link names another host"


def _phrases(document: Document) -> dict[bytes, float]:
    return dict.fromkeys([sign.encode(errors="replace") for sign in signs(document)], 1.0)


def _frequencies(batch: Passages) -> Rows:
    return hashing.count(
        len(batch.documents), hashing.phrases(list(map(_phrases, batch.documents)))
    )


SIGNS = View(
    _frequencies, (0.3, 0.3, 1.0, 0.3), mail_only=True, vouches=None, min_examples=2,
    feature_names=lambda document: hashing.phrase_names(_phrases(document)),
)  # fmt: skip
