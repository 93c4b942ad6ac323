"""Gmail's labels as folders: in a Takeout mbox, and in All Mail."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from textdwv.fields import Named
from textdwv.sources.mail.folders import Role, known_names, name_key, role_of

_FROM, _RECIPIENT = Named("from"), Named("delivered-to", "to")

# Gmail writes states and its own categories among the labels, in the account's language.
_CATEGORY = re.compile(
    r"(?i)(?:[ck]at[eé]g[oó]r(?:y|ie|[iíj]a|i)|категор[иі]я|カテゴリ|类别)\b|IMAP_"
)

# A message has many labels. The first role in this order decides where it belongs.
_ORDER = (
    Role.JUNK, Role.TRASH, Role.DRAFTS, Role.SENT, Role.NOT_MAIL, Role.DOUBTFUL,
    Role.OWN, Role.INBOX, Role.ARCHIVE,
)  # fmt: skip


@lru_cache(maxsize=4096)
def folder_of(header: bytes, junk_folder: str | None = None) -> tuple[str, Role, bool]:
    """Read ``X-Gmail-Labels``: the folder, its role, and whether it is unread inbox mail.

    >>> folder_of(b"Inbox,Unread,Category Updates,Receipts")
    ('Receipts', <Role.OWN: 'own'>, True)
    """
    sections = {label: known_names().get(name_key(label)) for label in _labels(header)}
    folders: dict[Role, str] = {}
    for label in sections:
        if sections[label] not in ("unread", "state") and not _CATEGORY.match(label):
            folders.setdefault(role_of(label, junk_folder=junk_folder), label)
    role = next((role for role in _ORDER if role in folders), Role.ARCHIVE)
    unread = Role.INBOX in folders and "unread" in sections.values()
    return folders.get(role, "Archived"), role, unread and role is not Role.JUNK


def _labels(header: bytes) -> list[str]:
    from email.errors import HeaderParseError
    from email.header import decode_header, make_header

    text = " ".join(header[:4096].decode(errors="replace").split())
    try:
        text = str(make_header(decode_header(text)))
    except (HeaderParseError, LookupError, ValueError):
        return []
    return [label.strip('" ') for label in re.findall(r'\s*"[^"]*"|[^,]+', text)]


def owner_of(headers: Iterable[bytes]) -> str:
    """Return the commonest recipient of these messages, who is taken to own the account."""
    recipients = Counter(_address(_RECIPIENT, header) for header in headers)
    return max(filter(None, recipients), key=recipients.__getitem__, default="")


def sender_of(header: bytes) -> str:
    return _address(_FROM, header)


def _address(field: Named, header: bytes) -> str:
    from email.utils import parseaddr

    value = (field.topmost(header) or b"")[:1000].decode("latin-1")
    return parseaddr(" ".join(value.replace("(", " ").split()))[1].lower()
