"""The user's own word on senders: rules, and whom they have written to. This needs no NumPy."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from textdwv.errors import InputError
from textdwv.fields import Named
from textdwv.senders.addresses import addresses
from textdwv.senders.identity import identity
from textdwv.text.document import Document

# The kinds of hash. Models hold these of sent mail, which they cannot work out again.
ADDRESS, MESSAGE_ID, OWN_ADDRESS = 0, 9, 10

_RECIPIENTS = Named("to", "cc", "bcc")
_NAME = re.compile(r"(?:[^\s@<>]+@)?[\w-]+(?:\.[\w-]+)+")


class Contacts(NamedTuple):
    rules: Mapping[str, bool] = {}  # Whether an address or a domain is allowed, or else blocked.
    written: array = array("q")  # The sorted hashes of `written_to`.

    def rule(self, address: str) -> str | None:
        """Return the most specific name among the rules that covers an address."""
        local, _, host = address.rpartition("@")
        with suppress(UnicodeError):
            host = host if host.isascii() else host.encode("idna").decode()
        labels = host.split(".")
        names = f"{local}@{host}", *(".".join(labels[at:]) for at in range(len(labels)))
        return next(filter(self.rules.__contains__, names), None)

    def has_used(self, kind: int, text: str) -> bool:
        """Tell whether the user's own mail had this address or Message-ID."""
        key = hashed(kind, text)
        at = bisect_left(self.written, key)
        return bool(key) and at < len(self.written) and self.written[at] == key


@lru_cache(maxsize=8192)
def hashed(kind: int, text: str) -> int:
    """Return 59 bits, or 0 for no text. A sender must not be able to match another's hash."""
    digest = blake2b(text.encode(errors="replace"), digest_size=7, salt=b"%d" % kind).digest()
    return int.from_bytes(digest) << 3 if text else 0


def written_to(documents: Iterable[Document]) -> set[int]:
    """Return hashes of the recipients, Message-IDs and sender of the user's own messages."""
    found = set()
    for document in documents:
        who = identity(document)
        if who.fields.get(b"auto-submitted", b"no").strip().lower() != b"no":
            continue  # A holiday notice answers spam too.
        for _, value in _RECIPIENTS.all(document.headers):
            found |= {hashed(ADDRESS, a) for _, a in addresses(value) if a != who.address}
        found |= {hashed(MESSAGE_ID, id) for id in who.message_ids(b"message-id")}
        found.add(hashed(OWN_ADDRESS, who.address))
    return found


def sender_name(typed: str) -> str:
    """Return an address or a domain in the form that mail has it.

    >>> [sender_name(s) for s in ("Ann <Ann@Example.org>", "*@example.org", "bücher.example")]
    ['ann@example.org', 'example.org', 'xn--bcher-kva.example']
    """
    name = typed.rpartition("<")[2].strip("> ").lower().removeprefix("mailto:").lstrip("*@.")
    local, at, host = name.rpartition("@")
    with suppress(UnicodeError):
        if _NAME.fullmatch(name):
            return local + at + host.encode("idna").decode()
    raise InputError(
        f"'{typed}' is no address or domain. Give one like ann@example.org or example.org."
    )
