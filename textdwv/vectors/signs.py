"""The view of what today's mail carries: links, attachments, bulk-mail fields and failed checks.

No sign names the recipient or the receiving site, so a model of them holds for any mailbox. A pass
of authentication is no sign, since only the user's own mail says which server to believe.
"""

import re
from functools import lru_cache

from textdwv.senders.addresses import registrable
from textdwv.senders.deception import disguise
from textdwv.text.document import Document, Link
from textdwv.senders.identity import Identity, identity
from textdwv.senders.reputation import is_free_mail
from textdwv.vectors import hashing
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import Passages, View

MAX_NAMED = 6  # Of the links' domains, and of the attachments. A newsletter has dozens.

_BULK_FIELDS = (
    "List-Id", "List-Unsubscribe", "List-Unsubscribe-Post", "Feedback-ID", "Precedence",
    "Auto-Submitted",
)  # fmt: skip
_HAS = {name.lower().encode(): f"has {name}" for name in _BULK_FIELDS}
_ORIGINS = {b"return-path": "bounces go to", b"message-id": "Message-ID from"}
_WORD = re.compile(r"[a-z]{4,}")
_DIGIT = re.compile(r"\d")
_STYLED = re.compile("[\u0250-\u02af\u1d00-\u1d7f\u24b6-\u24e9\U0001d400-\U0001d7ff]")


def signs(document: Document) -> list[str]:
    """Return phrases that an explanation can show."""
    if not document.headers:
        return []
    who = identity(document)
    found = _of_sender(who.name, who.address, who.domain) + _of_fields(who)
    found += _of_links(document.links, who.domain)
    if not (shown := document.subject + who.name).isascii() and _STYLED.search(shown):
        found.append("styled letters")
    for attachment in document.attachments[:MAX_NAMED]:
        found.append(f"attached {disguise(attachment) or attachment.partition(' ')[0]}")
    kind = "HTML" if True in [part.is_html for part in document.parts] else "text"
    return [*found, f"{kind} under {2 << (len(document.text).bit_length() | 1)} characters"]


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


def _of_fields(who: Identity) -> list[str]:
    fields, domain = who.fields, who.domain.encode(errors="replace")
    found = [_HAS[name] for name in fields if name in _HAS]
    for name, title in _ORIGINS.items():
        if name in fields:
            _, at, host = fields[name].lower().rstrip(b"> \t").rpartition(b"@")
            own = host == domain or host.endswith(b"." + domain)
            found.append(f"{title} {'the sender' if own else 'another domain' if at else 'nobody'}")
    if who.reply_to:
        free = is_free_mail(registrable(who.reply_to.rpartition("@")[2]))
        found.append("replies go to free mail" if free else "replies go elsewhere")
    if b"@" not in fields.get(b"to", b""):
        found.append("no recipient named")
    if who.authentication.failed:
        found.append("fails authentication")
    return found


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


def _phrases(document: Document) -> dict[bytes, float]:
    return dict.fromkeys("\n".join(signs(document)).encode(errors="replace").splitlines(), 1.0)


def _frequencies(batch: Passages) -> Rows:
    phrases = hashing.phrases(list(map(_phrases, batch.documents)))
    return hashing.count(len(batch.documents), phrases)


SIGNS = View(
    _frequencies, (0.3, 0.3, 1.0, 0.3), mail_only=True, vouches=None, min_examples=2,
    feature_names=lambda document: hashing.phrase_names(_phrases(document)),
)  # fmt: skip
