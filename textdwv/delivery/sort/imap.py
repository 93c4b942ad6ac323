"""An IMAP account as a mailbox to sort. A key is UIDVALIDITY and UID."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from textdwv.delivery.sort.mailbox import (
    DELETED,
    KEYWORDS,
    PASS_SECONDS,
    Identity,
    Listing,
    Mailbox,
    fingerprint,
    keyword_label,
)
from textdwv.errors import InputError
from textdwv.sources.mail.address import Address
from textdwv.sources.mail.imap import HEADER, Account, in_commands
from textdwv.sources.options import Budget, ReadOptions
from textdwv.sources.raw import Raw

IDLE_SECONDS = 10  # IDLE reports on one folder only, so the others are opened this often.
NEWEST = 100  # Messages that are listed again while the older ones have not changed.
RELIST_SECONDS = 3600  # Without CONDSTORE, only listing them shows a change to older ones' flags.

_FIELDS = "BODY.PEEK[HEADER.FIELDS (FROM TO CC SUBJECT DATE MESSAGE-ID RECEIVED)]"


class _Listed(NamedTuple):
    """A folder as it was last listed."""

    status: tuple[int, int, int, int]  # UIDVALIDITY, UIDNEXT, EXISTS, and HIGHESTMODSEQ or 0.
    uids: list[int]
    listing: Listing
    whole_at: float  # When the older messages were listed.


class ImapMailbox(Account, Mailbox):
    def __init__(self, address: Address, options: ReadOptions) -> None:
        if address.folder:
            raise InputError(f"sort takes a whole account. Give {address._replace(folder='')}")
        self.name, self.paths = str(address), {}
        super().__init__(address, options)
        self._arrivals: dict[str, int] = {}  # As last counted.
        self._listed: dict[str, _Listed] = {}
        with self.talking("list its capabilities"):
            self.can_move = self.client.has_capability("MOVE")

    def listing(self, folder: str) -> Listing:
        old = self._listed.get(folder)
        self.select(folder)
        status = self._status()
        if old and old.status == status and status[3]:
            return old.listing
        older = old.uids[:-NEWEST] if old and self._has_same_flags(old) else []
        uids = sorted(self.uids("ALL", len(older) or 1))
        if older and uids[:1] != older[-1:]:  # One of the older messages has been expunged.
            older, uids = [], sorted(self.uids("ALL"))
        deleted = self.uids("DELETED", len(older) or 1)
        keywords = defaultdict(set)
        for keyword in KEYWORDS.keys() & map(_flag_name, self.status.get(b"FLAGS", ())):
            for uid in self.uids(f"KEYWORD {keyword}", len(older) or 1):
                keywords[uid].add(keyword)
        listing, whole_at = {}, time.monotonic()
        if old and older:
            listing, whole_at = dict(old.listing), old.whole_at
            for uid in old.uids[len(older) - 1 :]:
                listing.pop(f"{status[0]}:{uid}", None)
        for uid in (uid for uid in uids if uid not in deleted):
            listing[f"{status[0]}:{uid}"] = keyword_label(keywords[uid]) if uid in keywords else ""
        self._listed[folder] = _Listed(status, older[:-1] + uids, listing, whole_at)
        return listing

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Identity]:
        uids = self._open(folder, keys)
        fetched = self.fetch([*uids], "RFC822.SIZE", "INTERNALDATE", _FIELDS)
        for uid, (size, arrived, header) in fetched:
            yield Identity(uids[uid], fingerprint(header, size), int(arrived.timestamp()))

    def read(
        self, folder: str, keys: Sequence[str], budget: Budget | None = None
    ) -> Iterator[tuple[str, Raw]]:
        uids = self._open(folder, keys)
        for uid, found in self.excerpts([*uids], budget) if budget else self.messages([*uids]):
            data = cast(bytes, found.content)
            yield uids[uid], Raw(data, f"{self.name}/{folder}", error=found.error)

    def headers(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        uids = self._open(folder, keys)
        return ((uids[uid], Raw(header)) for uid, (header,) in self.fetch([*uids], HEADER))

    def flags(self, folder: str, keys: Sequence[str]) -> dict[str, set[str]]:
        uids = self._open(folder, keys)
        fetched = self.fetch([*uids], "FLAGS")
        return {uids[uid]: set(map(_flag_name, flags)) for uid, (flags,) in fetched}

    def set_flag(self, folder: str, keys: Sequence[str], flag: str, wanted: bool) -> None:
        for some in in_commands([*self._open(folder, keys, writable=True)]):
            change = self.client.add_flags if wanted else self.client.remove_flags
            with self.talking(f"set {flag}"):
                change(some, [flag], silent=True)

    def search(self, folder: str, field: str, words: Sequence[str]) -> list[str]:
        validity = self.select(folder)
        # IMAPClient does not quote all of IMAP's special characters.
        pieces = re.findall(r'[^\0- (){}%*"\\\]\ud800-\udfff]+', " ".join(words))
        criteria = [part for piece in pieces for part in ("HEADER", field, piece)]
        with self.talking("search"):
            charset = None if "".join(words).isascii() else "UTF-8"
            uids = self.client.search(["UNDELETED", *criteria], charset)
        return [f"{validity}:{uid}" for uid in uids]

    def create(self, folder: str) -> None:
        client = self.client
        with self.talking(f"create {folder}", stores=True):
            personal = client.namespace().personal if client.has_capability("NAMESPACE") else None
            prefix, separator = personal[0] if personal else ("", "/")
            name = prefix + folder.replace("/", separator or "/").removeprefix(prefix)
            client.create_folder(name)
            client.subscribe_folder(name)

    def move(self, folder: str, keys: Sequence[str], target: str) -> dict[str, str | None]:
        return dict.fromkeys(self._transfer("move", folder, keys, target))

    def copy(self, folder: str, keys: Sequence[str], target: str) -> list[str]:
        return list(self._transfer("copy", folder, keys, target))

    def remove(self, folder: str, keys: Sequence[str]) -> list[str]:
        uids = self._open(folder, keys, writable=True)
        for some in in_commands([*uids]):
            with self.talking(f"remove moved mail from {folder}"):
                self.client.delete_messages(some, silent=True)
                # A plain EXPUNGE would also take what the user has marked, so the mark must do.
                if self.client.has_capability("UIDPLUS"):
                    self.client.uid_expunge(some)
        left = self.flags(folder, keys)
        return [key for key in keys if key not in left or DELETED in left[key]]

    def arrivals(self, folder: str) -> int:
        self.select(folder)
        self._arrivals[folder] = self.status.get(b"UIDNEXT", 0)
        return self._arrivals[folder]

    def wait(self, listed: Mapping[str, Listing | None]) -> None:
        changed = 0
        for _ in range(round(PASS_SECONDS / IDLE_SECONDS)):
            for folder in reversed([*listed]):  # This leaves the inbox open.
                if self._arrivals.get(folder) != self.arrivals(folder):
                    return
                old = self._listed[folder]
                is_current = old.status == self._status() and not changed
                if (old.listing if is_current else self.listing(folder)) != listed[folder]:
                    return
            changed = self._idle()
            if 0 < changed <= len(old.uids) - NEWEST:
                self._listed[folder] = old._replace(whole_at=-RELIST_SECONDS)

    def _status(self) -> tuple[int, int, int, int]:
        value = self.status.get
        counts = value(b"UIDVALIDITY", 0), value(b"UIDNEXT", 0), value(b"EXISTS", 0)
        return *counts, value(b"HIGHESTMODSEQ", 0)

    def _has_same_flags(self, old: _Listed) -> bool:
        """Whether the flags of the open folder's older messages are as they were listed."""
        older, (validity, _, _, modseq) = len(old.uids) - NEWEST, self._status()
        if validity != old.status[0] or older <= 0:
            return False
        if modseq and old.status[3]:
            since = f"UID 1:{old.uids[older - 1]} MODSEQ {old.status[3] + 1}"
            return not self.uids(since)
        return time.monotonic() < old.whole_at + RELIST_SECONDS

    def _idle(self) -> int:
        """Wait a while. Return the lowest number of a message whose flags have changed, or 0."""
        client = self.client
        with self.talking("wait for mail"):
            if not client.has_capability("IDLE"):
                time.sleep(IDLE_SECONDS)
                return 0
            client.idle()
            said = client.idle_check(IDLE_SECONDS) + client.idle_done()[1]
        return min((line[0] for line in said if line[1:2] == (b"FETCH",)), default=0)

    def _transfer(self, verb: str, folder: str, keys: Sequence[str], target: str) -> Iterator[str]:
        uids = self._open(folder, keys, writable=True)
        for some in in_commands([*uids]):
            if present := [uid for uid, _ in self.fetch(some, "FLAGS")]:
                with self.talking(f"{verb} mail to {target}", stores=True):
                    getattr(self.client, verb)(present, self.server_names[target])
                yield from (uids[uid] for uid in present)

    def _open(self, folder: str, keys: Sequence[str], writable: bool = False) -> dict[int, str]:
        """Open a folder, and return the keys by UID. Those of an older UIDVALIDITY are left out."""
        prefix = f"{self.select(folder, writable)}:" if keys else ""
        return {int(key.removeprefix(prefix)): key for key in keys if key.startswith(prefix)}


def _flag_name(flag: bytes | int) -> str:
    """IMAPClient takes a keyword of digits for a number."""
    return (flag.decode(errors="replace") if isinstance(flag, bytes) else str(flag)).lower()
