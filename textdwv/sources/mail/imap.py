"""An IMAP account's folders and messages. Reading never changes a flag."""

import ssl
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from textdwv.errors import InputError
from textdwv.sources.batch import Found
from textdwv.sources.mail.address import Address
from textdwv.sources.mail.folders import is_named
from textdwv.sources.mail.state import State
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import EDGE_BYTES, MAX_MESSAGE_BYTES, TOO_LARGE, join_edges
from textdwv.sources.tree import INBOX, Folder

TIMEOUT_SECONDS = 60
UIDS_PER_COMMAND = 500  # RFC 7162 advises command lines of at most 8,192 bytes.
UIDS_PER_SEARCH = 50_000  # imaplib refuses a reply line of more than a megabyte.
FETCH_BYTES = 8 << 20

_LOG_IN = "log in"

Fetched = dict[bytes, Any]


class Unavailable(InputError):
    """The server cannot be used just now, so it makes sense to try again."""


class Account:
    """One connection. Folders go by their names with "/" between the parts."""

    def __init__(self, address: Address, password: str) -> None:
        self.address, self._password = address, password
        self._server_names: dict[str, str] = {}
        self.connect()

    def connect(self) -> None:
        user, host, port, _ = self.address
        context = ssl.create_default_context()
        with self.talking(_LOG_IN):
            client = IMAPClient(host, port, ssl_context=context, timeout=TIMEOUT_SECONDS)
            weakref.finalize(client, client.socket().close)
            client.normalise_times = False
            # LOGIN carries only ASCII.
            plain = client.has_capability("AUTH=PLAIN")
            (client.plain_login if plain else client.login)(user, self._password)
        self.client = client

    @contextmanager
    def talking(self, action: str) -> Iterator[None]:
        """Turn every failure of the server or the network into one line."""
        host = self.address.host
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise Unavailable(
                f"The certificate of {host} is not trusted: {error.verify_message}. "
                "If your own authority signed it, name that one's file in $SSL_CERT_FILE."
            ) from error
        except (IMAPClientError, OSError, UnicodeError) as error:
            said = str(error).replace(self._password or "\0", "…").rstrip(".")
            if isinstance(error, OSError | IMAPClientAbortError):
                raise Unavailable(
                    f"No connection to {self.address}: {said}. Check the address and the network."
                ) from None
            if isinstance(error, LoginError | UnicodeError) and action == _LOG_IN:
                # RFC 5530 marks the refusals that are not about the password.
                kind = Unavailable if "[UNAVAILABLE]" in said or "[INUSE]" in said else InputError
                raise kind(
                    f"{host} refused the login of {self.address.user}: {said}. "
                    "Check the password; many providers need an app password."
                ) from None
            raise Unavailable(f"{host} failed to {action}: {said}. Check the account.") from None

    def folders(self) -> list[Folder]:
        """List the user's own folders that can hold mail, or those that the address names."""
        with self.talking("list its folders"):
            spaces = self.client.namespace() if self.client.has_capability("NAMESPACE") else ()
            listed = self.client.list_folders()
        foreign = tuple(prefix for space in spaces[1:] for prefix, _ in space or () if prefix)
        folders, wanted = [], self.address.folder
        for raw_flags, separator, server_name in listed:
            flags = tuple(flag.decode(errors="replace").lower() for flag in raw_flags)
            name = server_name.replace((separator or b"/").decode(), "/")
            name = INBOX if name.upper() == INBOX else name
            chosen = is_named(name, wanted) if wanted else not server_name.startswith(foreign)
            if chosen and not {"\\noselect", "\\nonexistent"} & set(flags):
                self._server_names[name] = server_name
                path = str(self.address._replace(folder=name))
                folders.append(Folder(path, name, [], flags=flags, read=partial(self.read, name)))
        if not folders:
            raise InputError(f"There is no folder at {self.address}. Check its name.")
        return sorted(folders, key=lambda folder: (folder.name != INBOX, folder.name))

    def server_name(self, folder: str) -> str:
        return self._server_names[folder]

    def select(self, folder: str, writable: bool = False) -> int:
        """Open a folder for the calls below, and return its UIDVALIDITY."""
        with self.talking(f"open {folder}"):
            status = self.client.select_folder(self.server_name(folder), readonly=not writable)
        self._count = status.get(b"EXISTS", 0)
        return status.get(b"UIDVALIDITY", 0)

    def search(self, criterion: str) -> set[int]:
        """Search from the end, since an expunge meanwhile moves messages towards the start."""
        found = set()
        with self.talking("search"):
            for last in range(self._count, 0, -UIDS_PER_SEARCH):
                first = max(last - UIDS_PER_SEARCH + 1, 1)
                end = "*" if last == self._count else last
                found.update(self.client.search(f"{first}:{end} {criterion}"))
        return found

    def fetch(self, uids: Sequence[int], *items: str) -> Iterator[tuple[int, Fetched]]:
        """Yield these items of each message that is still there. Any body's key is b"BODY"."""
        for some in in_commands(uids):
            with self.talking("send mail"):
                replies = self.client.fetch(some, list(items))
            for uid, reply in replies.items():
                fetched = {name.partition(b"[")[0]: value for name, value in reply.items()}
                names = (item.partition("[")[0].removesuffix(".PEEK").encode() for item in items)
                if all(fetched.get(name) is not None for name in names):
                    yield uid, fetched

    def messages(self, uids: Sequence[int]) -> Iterator[tuple[int, Found]]:
        """Download messages a few megabytes at a time, and only the ends of an oversized one."""
        waiting: list[int] = []
        total = 0
        for uid, fetched in self.fetch(uids, "RFC822.SIZE"):
            size = fetched[b"RFC822.SIZE"]
            if waiting and total + size > FETCH_BYTES:
                yield from self._whole(waiting)
                waiting, total = [], 0
            if size > MAX_MESSAGE_BYTES:
                yield uid, self._ends(uid, size)
            else:
                waiting.append(uid)
                total += size
        yield from self._whole(waiting)

    def read(self, folder: str, is_wanted: Callable[[State], bool]) -> Iterator[Found]:
        """Yield a folder's messages. Those not wanted come first, empty, only to be counted."""
        self.select(folder)
        everything, deleted, unread = map(self.search, ("ALL", "DELETED", "UNSEEN"))
        states = {uid: State(uid in deleted, uid in unread) for uid in sorted(everything)}
        yield from (Found(b"", state) for state in states.values() if not is_wanted(state))
        for uid, found in self.messages([uid for uid in states if is_wanted(states[uid])]):
            yield found._replace(state=states[uid])

    def _whole(self, uids: Sequence[int]) -> Iterable[tuple[int, Found]]:
        return ((uid, Found(fetched[b"BODY"])) for uid, fetched in self.fetch(uids, "BODY.PEEK[]"))

    def _ends(self, uid: int, size: int) -> Found:
        start, end = (
            b"".join(f[b"BODY"] for _, f in self.fetch([uid], f"BODY.PEEK[]<{at}.{EDGE_BYTES}>"))
            for at in (0, size - EDGE_BYTES)
        )
        return Found(join_edges(start, end), error=TOO_LARGE)


def folders_at(url: str, options: ReadOptions) -> list[Folder]:
    address = Address.parse(url)
    return Account(address, address.password()).folders()


def in_commands(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (uids[at : at + UIDS_PER_COMMAND] for at in range(0, len(uids), UIDS_PER_COMMAND))
