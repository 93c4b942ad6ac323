"""The view of what today's mail carries: its sender's form, its links and its attachments.

No sign names the recipient or the receiving site, and none depends on a field that a server may
drop. So a model of them holds for any mailbox.
"""

import re
from functools import lru_cache

from stringzilla import contains

from textdwv.senders.addresses import first_address, registrable
from textdwv.senders.deception import disguise
from textdwv.senders.identity import identity
from textdwv.senders.reputation import is_free_mail
from textdwv.text.document import Document, Link
from textdwv.vectors import hashing
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import Passages, View

MAX_NAMED = 6  # Of the links' domains, and of the attachments. A newsletter has dozens.

_WORD = re.compile(r"[a-z]{4,}")
_DIGIT = re.compile(r"\d")
_STYLED = re.compile("[\u0250-\u02af\u1d00-\u1d7f\u24b6-\u24e9\U0001d400-\U0001d7ff]")


def signs(document: Document, passage: bytes) -> list[str]:
    """Return phrases that an explanation can show."""
    who = identity(document)
    if not who.address:  # A missing field is no evidence: scripts and scanners leave them out.
        return []
    found = _of_sender(who.name, who.address, who.domain) + _of_links(document.links, who.domain)
    if not who.is_free_mail:
        label = who.domain.partition(".")[0].encode(errors="replace")
        named = (
            not label or contains(passage, label) or contains(passage.translate(None, b" "), label)
        )
        found.append("its text names its domain" if named else "its text never names its domain")
    if who.reply_to:
        free = is_free_mail(registrable(who.reply_to.rpartition("@")[2]))
        found.append("replies go to free mail" if free else "replies go elsewhere")
    if who.authentication.failed:
        found.append("fails authentication")
    shown = f"{who.name} {document.subject}"
    if not shown.isascii() and _STYLED.search(shown):
        found.append("styled letters")
    recipient = first_address(who.fields.get(b"to", b"")).address
    if recipient and recipient.rpartition("@")[2] in shown:
        found.append("names its recipient's domain")
    for attachment in document.attachments[:MAX_NAMED]:
        found.append(f"attached {disguise(attachment) or attachment.partition(' ')[0]}")
    return found


@lru_cache(maxsize=1024)
def _of_sender(name: str, address: str, domain: str) -> list[str]:
    local, _, host = address.rpartition("@")
    label, _, ending = domain.partition(".")
    found = [f"from .{ending}", "from free mail" if is_free_mail(domain) else f"from {domain}"]
    found += [f"mailbox {local[:20]}", _of_name(name.lower(), label, local)]
    if host != domain:
        found.append("from a subdomain")
    if _DIGIT.search(label):
        found.append("digits in the domain")
    if _DIGIT.search(local):
        found.append("digits in the mailbox")
    if len(local) > 24:
        found.append("long mailbox")
    return found


def _of_name(name: str, label: str, local: str) -> str:
    if not name:
        return "no sender's name"
    words = _WORD.findall(name)
    if label in name or any(map(label.__contains__, words)):
        return "name like the domain"
    return (
        "name like the mailbox"
        if any(map(local.__contains__, words))
        else "name unlike the address"
    )


@lru_cache(maxsize=1024)
def _of_links(links: tuple[Link, ...], own: str) -> list[str]:
    domains = list(dict.fromkeys([registrable(host) for host, _ in links]))
    if not domains:
        return ["no links"]
    others = [domain for domain in domains if domain != own]
    reach = (
        "only elsewhere" if others == domains else "also elsewhere" if others else "to the sender"
    )
    found = [f"links {reach}"]
    for domain in others[:MAX_NAMED]:
        ending = "a number" if domain[-1:].isdigit() else f".{domain.partition('.')[2]}"
        found += [f"link to {domain}", f"link to {ending}"]
    if any(named and registrable(named) != registrable(host) for host, named in links):
        found.append("a link names another host")
    return found


def _phrases(batch: Passages) -> list[dict[bytes, float]]:
    lines = ("\n".join(some) for some in map(signs, batch.documents, batch.texts))
    return [dict.fromkeys(text.encode(errors="replace").splitlines(), 1.0) for text in lines]


def _frequencies(batch: Passages) -> Rows:
    return hashing.count(len(batch.documents), hashing.phrases(_phrases(batch)))


# A message has a dozen signs, which ham and spam share. A high SVM cost would overfit them.
SIGNS = View(
    _frequencies, (0.3, 0.3, 1.5, 0.3), mail_only=True, vouches=None, min_examples=2,
    cost=0.1, class_ratios=False,
    feature_names=lambda document: hashing.phrase_names(*_phrases(Passages([document]))),
)  # fmt: skip
