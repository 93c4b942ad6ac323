"""An IMAP account as a mailbox to sort. A key is UIDVALIDITY and UID."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from textdwv.delivery.sort.flags import KEYWORDS, keyword_label
from textdwv.delivery.sort.mailbox import PASS_SECONDS, Listing, Sighting, fingerprint
from textdwv.errors import InputError
from textdwv.sources.folder import Folder
from textdwv.sources.mail.address import Address
from textdwv.sources.mail.imap import HEADER, Account, in_commands
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Raw

IDLE_SECONDS = 10  # IDLE tells of one folder only, so the others get a glance this often.
GLANCES = 3  # After so many, the folders are listed, since a glance shows only new mail.

_FIELDS = "BODY.PEEK[HEADER.FIELDS (FROM TO CC SUBJECT DATE MESSAGE-ID RECEIVED)]"


class ImapMailbox:
    def __init__(self, address: Address, options: ReadOptions) -> None:
        if address.folder:
            raise InputError(f"sort takes a whole account. Give {address._replace(folder='')}")
        self.name = str(address)
        self._account = account = Account(address, options)
        self.refusals, self.reconnect, self.close = account.refusals, account.connect, account.close
        self._arrivals: dict[str, int] = {}  # As last counted.
        with account.talking("list its capabilities"):
            self.can_move = account.client.has_capability("MOVE")

    def folders(self) -> list[Folder]:
        return self._account.folders()

    def listing(self, folder: str) -> Listing:
        account = self._account
        validity = account.select(folder)
        keywords = defaultdict(set)
        in_use = {
            flag.decode(errors="replace").lower() for flag in account.status.get(b"FLAGS", ())
        }
        for keyword in in_use & KEYWORDS.keys():
            for uid in account.search(f"KEYWORD {keyword}"):
                keywords[uid].add(keyword)
        return {
            f"{validity}:{uid}": keyword_label(keywords[uid]) if uid in keywords else ""
            for uid in sorted(account.search("UNDELETED"))
        }

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Sighting]:
        uids = self._select(folder, keys)
        for uid, fetched in self._account.fetch([*uids], "RFC822.SIZE", "INTERNALDATE", _FIELDS):
            hashed = fingerprint(fetched[b"BODY"], fetched[b"RFC822.SIZE"])
            yield Sighting(uids[uid], hashed, int(fetched[b"INTERNALDATE"].timestamp()))

    def read(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        uids = self._select(folder, keys)
        for uid, found in self._account.messages([*uids]):
            yield (
                uids[uid],
                Raw(cast(bytes, found.content), f"{self.name}/{folder}", error=found.error),
            )

    def headers(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        uids = self._select(folder, keys)
        for uid, fetched in self._account.fetch([*uids], HEADER):
            yield uids[uid], Raw(fetched[b"BODY"])

    def flags(self, folder: str, keys: Sequence[str]) -> dict[str, set[str]]:
        uids = self._select(folder, keys)
        return {
            uids[uid]: {_text(flag).lower() for flag in fetched[b"FLAGS"]}
            for uid, fetched in self._account.fetch([*uids], "FLAGS")
        }

    def add_flag(self, folder: str, keys: Sequence[str], flag: str) -> None:
        for some in in_commands([*self._select(folder, keys, writable=True)]):
            with self._account.talking(f"set {flag}"):
                self._account.client.add_flags(some, [flag], silent=True)

    def keeps_arrival_times(self, inbox: str) -> bool:
        return True

    def is_safe_target(self, folder: str, inbox: str, keys: Sequence[str]) -> bool:
        return True

    def create(self, folder: str) -> None:
        client = self._account.client
        with self._account.talking(f"create {folder}"):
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
        account = self._account
        uids = self._select(folder, keys, writable=True)
        for some in in_commands([*uids]):
            with account.talking(f"remove moved mail from {folder}"):
                account.client.delete_messages(some, silent=True)
                # A plain EXPUNGE would also take what the user has marked, so the mark must do.
                if account.client.has_capability("UIDPLUS"):
                    account.client.uid_expunge(some)
        left = self.listing(folder)
        return [key for key in keys if key not in left]

    def arrivals(self, folder: str) -> int:
        self._account.select(folder)
        self._arrivals[folder] = self._account.status.get(b"UIDNEXT", 0)
        return self._arrivals[folder]

    def wait(self, listed: Mapping[str, Listing | None]) -> None:
        news = True
        for turn in range(PASS_SECONDS // IDLE_SECONDS):
            for folder in reversed([*listed]):  # This leaves the inbox open.
                if self._arrivals.get(folder) != self.arrivals(folder):
                    return
                if (news or turn % GLANCES == 0) and self.listing(folder) != listed[folder]:
                    return
            news = self._idle()

    def _idle(self) -> bool:
        """Wait a while, and say whether the server told of a change in the open folder."""
        client = self._account.client
        with self._account.talking("wait for mail"):
            if not client.has_capability("IDLE"):
                time.sleep(IDLE_SECONDS)
                return False
            client.idle()
            said = client.idle_check(IDLE_SECONDS) + client.idle_done()[1]
        return any(response[0] != b"OK" for response in said)

    def _transfer(self, verb: str, folder: str, keys: Sequence[str], target: str) -> Iterator[str]:
        account = self._account
        uids = self._select(folder, keys, writable=True)
        for some in in_commands([*uids]):
            if present := [uid for uid, _ in account.fetch(some, "FLAGS")]:
                with account.talking(f"{verb} mail to {target}"):
                    getattr(account.client, verb)(present, account.server_name(target))
                yield from (uids[uid] for uid in present)

    def _select(self, folder: str, keys: Sequence[str], writable: bool = False) -> dict[int, str]:
        """Open a folder, and return by UID the keys that it has not voided by renumbering."""
        prefix = f"{self._account.select(folder, writable)}:" if keys else ""
        return {int(key.removeprefix(prefix)): key for key in keys if key.startswith(prefix)}


def _text(flag: bytes | int) -> str:
    """IMAPClient takes a keyword of digits for a number."""
    return flag.decode(errors="replace") if isinstance(flag, bytes) else str(flag)
