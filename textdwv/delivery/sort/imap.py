"""An IMAP account as a mailbox to sort. A key is UIDVALIDITY and UID."""

import time
from collections.abc import Iterator, Sequence
from typing import cast

from textdwv.delivery.sort.mailbox import PASS_SECONDS, Sighting, fingerprint
from textdwv.errors import InputError
from textdwv.sources.mail.address import Address
from textdwv.sources.mail.imap import Account, in_commands
from textdwv.sources.raw import Raw
from textdwv.sources.tree import Folder

IDLE_SECONDS = 30  # Renewing this often finds a dead connection, and news that came just before.

_FIELDS = "BODY.PEEK[HEADER.FIELDS (FROM TO CC SUBJECT DATE MESSAGE-ID RECEIVED)]"


class ImapMailbox:
    def __init__(self, address: Address, password_command: str | None) -> None:
        if address.folder:
            raise InputError(f"sort takes a whole account. Give {address._replace(folder='')}")
        self.name = str(address)
        self._account = account = Account(address, address.password(password_command))
        self._listed: dict[str, list[str]] = {}
        with account.talking("list its capabilities"):
            if not account.client.has_capability("MOVE"):
                raise InputError(
                    f"{address.host} lacks IMAP's MOVE, without which a crash could leave "
                    "duplicates. Sort a synchronised Maildir instead."
                )

    def folders(self) -> list[Folder]:
        return self._account.folders()

    def keys(self, folder: str) -> list[str]:
        validity = self._account.select(folder)
        uids = sorted(self._account.search("UNDELETED"))
        self._listed[folder] = [f"{validity}:{uid}" for uid in uids]
        return self._listed[folder]

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Sighting]:
        uids = self._select(folder, keys)
        for uid, fetched in self._account.fetch([*uids], "RFC822.SIZE", "INTERNALDATE", _FIELDS):
            mark = fingerprint(fetched[b"BODY"], fetched[b"RFC822.SIZE"])
            yield Sighting(uids[uid], mark, int(fetched[b"INTERNALDATE"].timestamp()))

    def read(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        uids = self._select(folder, keys)
        for uid, found in self._account.messages([*uids]):
            yield uids[uid], Raw(cast(bytes, found.content), error=found.error)

    def create(self, folder: str) -> None:
        client = self._account.client
        with self._account.talking(f"create {folder}"):
            personal = client.namespace().personal if client.has_capability("NAMESPACE") else None
            prefix, separator = personal[0] if personal else ("", "/")
            name = prefix + folder.replace("/", separator or "/").removeprefix(prefix)
            client.create_folder(name)
            client.subscribe_folder(name)

    def move(self, folder: str, keys: Sequence[str], target: str) -> Iterator[str]:
        account = self._account
        uids = self._select(folder, keys, writable=True)
        for some in in_commands([*uids]):
            if present := [uid for uid, _ in account.fetch(some, "FLAGS")]:
                with account.talking(f"move mail to {target}"):
                    account.client.move(present, account.server_name(target))
                yield from (uids[uid] for uid in present)

    def wait(self, inbox: str) -> None:
        client, known = self._account.client, self._listed[inbox]
        end = time.monotonic() + PASS_SECONDS
        while self.keys(inbox) == known and time.monotonic() < end:
            with self._account.talking("wait for mail"):
                if client.has_capability("IDLE"):
                    client.idle()
                    client.idle_check(IDLE_SECONDS)
                    client.idle_done()
                else:
                    time.sleep(IDLE_SECONDS)

    def reconnect(self) -> None:
        self._account.connect()

    def _select(self, folder: str, keys: Sequence[str], writable: bool = False) -> dict[int, str]:
        """Open a folder, and return by UID the keys that it has not voided by renumbering."""
        prefix = f"{self._account.select(folder, writable)}:"
        return {int(key.removeprefix(prefix)): key for key in keys if key.startswith(prefix)}
