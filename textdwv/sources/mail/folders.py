"""What a mail folder is for, and which label its mail gets. Names are paths joined by ``/``."""

import os
import re
from collections.abc import Iterable
from enum import Enum
from functools import cache, lru_cache

from textdwv.labels import HAM, SPAM, key
from textdwv.sources.options import ReadOptions


class Role(Enum):
    """Each value is the word that the user sees."""

    INBOX = "inbox"
    JUNK = "junk"
    TRASH = "trash"
    DRAFTS = "drafts"
    SENT = "sent"
    ARCHIVE = "archive"
    ALL_MAIL = "all mail"  # Gmail's archive, which also lists the mail of every other folder.
    VIRTUAL = "listed elsewhere"  # "Starred", "Important": views of mail in other folders.
    NOT_MAIL = "not mail"
    DOUBTFUL = "in a subfolder named like junk"  # "Research/Spam" may hold either kind.
    OWN = "own"


# Our flag for a folder such as "Mail/Junk", where "Mail/" is a namespace.
NAMED_JUNK = "named junk"
_SPECIAL_USE = {  # RFC 6154 and RFC 8457
    NAMED_JUNK: Role.JUNK,
    "\\junk": Role.JUNK,
    "\\trash": Role.TRASH,
    "\\drafts": Role.DRAFTS,
    "\\sent": Role.SENT,
    "\\archive": Role.ARCHIVE,
    "\\all": Role.ALL_MAIL,
    "\\flagged": Role.VIRTUAL,
    "\\important": Role.VIRTUAL,
}
_GMAIL = re.compile(r"(?i)\[(?:gmail|google mail)\][/.]")
_PREFIX = re.compile(r"(?i)^(?:inbox[/.]|\[(?:gmail|google mail)\][/.])")
_NOT_HAM = (Role.JUNK, Role.TRASH, Role.DRAFTS, Role.SENT)
# Gmail writes its own categories among a message's labels, in the account's language.
_CATEGORY = r"(?i)(?:[ck]at[eé]g[oó]r(?:y|ie|[iíj]a|i)|категор[иі]я|カテゴリ|类别)\b|IMAP_"
# Of a message's labels, the one with the first role in this order is its folder.
_GMAIL_ORDER = (*_NOT_HAM, Role.NOT_MAIL, Role.DOUBTFUL, Role.OWN, Role.INBOX, Role.ARCHIVE)


def name_key(name: str) -> str:
    """Return the form in which names are compared, so that "Junk E-mail" is "junk_email"."""
    return re.sub(r"[\s_.'’\u0307-]", "", key(name)).replace("ı", "i")  # Turkish has two I's.


@cache
def known_names() -> dict[str, str]:
    """Return the section of folder_names.txt under which each name's key stands."""
    path = os.path.join(os.path.dirname(__file__), "folder_names.txt")
    with open(path, encoding="utf-8") as file:
        sections = re.findall(r"(?m)^\[(\w+)\]$([^[]*)", file.read())
    return {name: section for section, names in sections for name in name_key(names).split(",")}


def _role_of_part(part: str) -> Role:
    # Thunderbird adds "-1" to the file of a folder that it has had to create again.
    section = known_names().get(name_key(re.sub(r"-\d$", "", part)), "")
    return Role.__members__.get(section.upper(), Role.OWN)


def role_of(name: str, flags: Iterable[str] = (), junk_folder: str | None = None) -> Role:
    r"""Return a folder's role from the user's choice, its SPECIAL-USE flags or its name.

    >>> [role_of(name).name for name in ("INBOX/Spamverdacht", "Trash/2023", "Work")]
    ['JUNK', 'TRASH', 'OWN']
    >>> role_of("Quarantine", ["\\HasNoChildren", "\\Junk"]).name
    'JUNK'
    """
    if junk_folder and is_named(name, junk_folder):
        return Role.JUNK
    for flag in flags:
        if flag.lower() in _SPECIAL_USE:
            return _SPECIAL_USE[flag.lower()]
    parts = _PREFIX.sub("", name).split("/")
    dotted = parts[0].split(".")  # Some tools keep a server's dots, as in "Trash.2023".
    if _role_of_part(parts[0]) is Role.OWN and _role_of_part(dotted[0]) in _NOT_HAM:
        parts[:1] = dotted
    top, *lower = map(_role_of_part, parts)
    if top in (Role.JUNK, Role.TRASH):
        return Role.DOUBTFUL if top is Role.JUNK and lower else top
    for role in (top, *lower):
        if role in _NOT_HAM:
            return Role.DOUBTFUL if role is Role.JUNK else role
    if top is Role.OWN and _GMAIL.match(name):  # Only Gmail's own folders lie there.
        is_all = known_names().get(name_key(parts[0])) == "gmail_all_mail"
        return Role.ALL_MAIL if is_all else Role.VIRTUAL
    return Role.OWN if lower and top is Role.INBOX else top


def label_of(name: str, role: Role, options: ReadOptions) -> str | None:
    """Return the label for a folder of a mail account, or None if its mail is left out."""
    if role is Role.OWN and options.folder_labels:
        return _PREFIX.sub("", name)
    if role in (Role.INBOX, Role.ARCHIVE, Role.ALL_MAIL, Role.OWN):
        return HAM
    return SPAM if role is Role.JUNK else None


def is_named(name: str, wanted: str) -> bool:
    """Whether the user means this folder, or one above it, by ``wanted``.

    >>> is_named("INBOX/Lists/Python", "lists"), is_named("Lists/Python", ".Lists.Python")
    (True, True)
    """
    key = name_key(_PREFIX.sub("", wanted).replace("/", ""))
    parts = _PREFIX.sub("", name).split("/")
    return any(name_key("".join(parts[: n + 1])) == key for n in range(len(parts)))


def decode_name(name: str) -> str:
    """Decode IMAP's modified UTF-7 (RFC 3501), which servers also use for names on disk.

    >>> decode_name("Entw&APw-rfe"), decode_name("R&-D"), decode_name("R&D-Team")
    ('Entwürfe', 'R&D', 'R&D-Team')
    """

    def decode(match: re.Match[str]) -> str:
        try:
            return f"+{match[1].replace(',', '/')}-".encode().decode("utf-7") if match[1] else "&"
        except UnicodeDecodeError:
            return match[0]

    return re.sub("&([A-Za-z0-9+,]*)-", decode, name)


@lru_cache(maxsize=4096)
def gmail_folder(header: bytes, junk_folder: str | None = None) -> tuple[str, Role, bool]:
    """Read ``X-Gmail-Labels``: the folder, its role, and whether it is unread inbox mail.

    >>> gmail_folder(b"Inbox,Unread,Category Updates,Receipts")
    ('Receipts', <Role.OWN: 'own'>, True)
    """
    sections = {label: known_names().get(name_key(label)) for label in _gmail_labels(header)}
    folders: dict[Role, str] = {}
    for label in sections:
        if sections[label] not in ("unread", "state") and not re.match(_CATEGORY, label):
            folders.setdefault(role_of(label, junk_folder=junk_folder), label)
    role = next((role for role in _GMAIL_ORDER if role in folders), Role.ARCHIVE)
    unread = Role.INBOX in folders and "unread" in sections.values()
    return folders.get(role, "Archived"), role, unread and role is not Role.JUNK


def _gmail_labels(header: bytes) -> list[str]:
    from email.errors import HeaderParseError
    from email.header import decode_header, make_header

    text = " ".join(header[:4096].decode(errors="replace").split())
    try:
        text = str(make_header(decode_header(text)))
    except (HeaderParseError, LookupError, ValueError):
        return []
    return [label.strip('" ') for label in re.findall(r'\s*"[^"]*"|[^,]+', text)]
