"""An IMAP account's folders and messages. Reading never changes a flag."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from textdwv.errors import InputError
from textdwv.sources.batch import Found, State
from textdwv.sources.folder import INBOX, Folder
from textdwv.sources.mail.address import Address, Unavailable
from textdwv.sources.mail.folders import is_named
from textdwv.sources.mail.login import Login
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import EDGE_BYTES, MAX_MESSAGE_BYTES, TOO_LARGE, join_edges

UIDS_PER_COMMAND = 500  # RFC 7162 advises command lines of at most 8,192 bytes.
UIDS_PER_SEARCH = 50_000  # imaplib refuses a reply line of more than a megabyte.
FETCH_BYTES = 8 << 20
MAX_REFUSALS = 100  # So many in a row are the server's fault, not the messages'.
HEADER = (
    "BODY.PEEK[HEADER.FIELDS "
    "(MESSAGE-ID FROM TO CC BCC DELIVERED-TO DATE SUBJECT IN-REPLY-TO REFERENCES)]"
)

Fetched = dict[bytes, Any]


def folders_at(url: str, options: ReadOptions) -> list[Folder]:
    return Account(Address.parse(url), options).folders()


class Account:
    """One connection. Folders go by their names with "/" between the parts."""

    def __init__(self, address: Address, options: ReadOptions) -> None:
        self.address, self._login = address, Login(address, options)
        self.talking = self._login.talking
        self.refusals: list[str] = []  # A sentence for each message that the server has kept back.
        self._refusals_in_a_row = 0
        self._server_names: dict[str, str] = {}
        self.connect()

    def connect(self) -> None:
        self.client = self._login.connect()

    def close(self) -> None:
        with suppress(IMAPClientError, OSError):
            self.client.logout()

    def folders(self) -> list[Folder]:
        """List the user's own folders that can hold mail, or those that the address names."""
        with self.talking("list its folders"):
            spaces = self.client.namespace() if self.client.has_capability("NAMESPACE") else ()
            listed = self.client.list_folders()
        own: list[Folder] = []
        shared: list[Folder] = []
        for raw_flags, raw_separator, server_name in listed:
            flags = tuple(flag.decode(errors="replace").lower() for flag in raw_flags)
            separator = (raw_separator or b"/").decode()
            name = server_name.replace(separator, "/")
            name = INBOX if name.upper() == INBOX else name
            chosen = not self.address.folder or is_named(name, self.address.folder)
            if chosen and not {"\\noselect", "\\nonexistent"} & set(flags):
                self._server_names[name] = server_name
                path = str(self.address._replace(folder=name))
                folder = Folder(path, name, [], flags=flags, read=partial(self.read, name))
                is_own = name == INBOX or is_personal(server_name + separator, spaces)
                (own if is_own else shared).append(folder)
        if not (folders := own or (shared if self.address.folder else [])):
            raise InputError(f"There is no folder at {self.address}. Check its name.")
        return sorted(folders, key=lambda folder: (folder.name != INBOX, folder.name))

    def server_name(self, folder: str) -> str:
        return self._server_names[folder]

    def select(self, folder: str, writable: bool = False) -> int:
        """Open a folder for the calls below, and return its UIDVALIDITY."""
        with self.talking(f"open {folder}"):
            self.status = self.client.select_folder(self.server_name(folder), readonly=not writable)
        self._selected = folder, writable
        return self.status.get(b"UIDVALIDITY", 0)

    def search(self, criterion: str) -> set[int]:
        """Search from the end, since an expunge meanwhile moves messages towards the start."""
        found, count = set(), self.status.get(b"EXISTS", 0)
        with self.talking("search"):
            for last in range(count, 0, -UIDS_PER_SEARCH):
                first = max(last - UIDS_PER_SEARCH + 1, 1)
                end = "*" if last == count else last
                found.update(self.client.search(f"{first}:{end} {criterion}"))
        return found

    def fetch(self, uids: Sequence[int], *items: str) -> Iterator[tuple[int, Fetched]]:
        """Yield these items of each message that the server sends. Any body's key is b"BODY"."""
        for some in in_commands(uids):
            yield from self._fetch(some, items)

    def messages(self, uids: Sequence[int]) -> Iterator[tuple[int, Found]]:
        """Download messages a few megabytes at a time, and only the ends of an oversized one."""
        waiting: list[int] = []
        total = 0
        for uid, fetched in self.fetch(uids, "RFC822.SIZE"):
            size = fetched[b"RFC822.SIZE"]
            if total + size > FETCH_BYTES:
                yield from self._whole(waiting)
                waiting, total = [], 0
            if size > MAX_MESSAGE_BYTES:
                yield from self._ends(uid, size)
            else:
                waiting.append(uid)
                total += size
        yield from self._whole(waiting)

    def read(
        self, folder: str, is_wanted: Callable[[State], bool], headers: bool = False
    ) -> Iterator[Found]:
        """Yield a folder's messages. Those not wanted come first, empty, only to be counted.

        With ``headers``, each state has the fields that say which message it is.
        """
        self.select(folder)
        everything, deleted, unread = map(self.search, ("ALL", "DELETED", "UNSEEN"))
        states = {uid: State(uid in deleted, uid in unread) for uid in sorted(everything)}
        for uid, fetched in self.fetch([*states] if headers else [], HEADER):
            states[uid] = states[uid]._replace(header=fetched[b"BODY"])
        self.refusals.clear()
        wanted = {uid: state for uid, state in states.items() if is_wanted(state)}
        yield from (Found(b"", state) for uid, state in states.items() if uid not in wanted)
        for uid, found in self.messages([*wanted]):
            yield found._replace(state=wanted[uid])
        yield from (Found(b"", error=refusal) for refusal in self.refusals)

    def _fetch(self, uids: Sequence[int], items: Sequence[str]) -> Iterator[tuple[int, Fetched]]:
        """One bad message can fail a whole command, so halve the rest until it stands alone."""
        with self.talking("send mail"):
            try:
                replies, said = self.client.fetch(uids, list(items)), "it sent nothing"
            except (IMAPClientError, ConnectionError) as error:
                replies, said = {}, self._login.said(error)
                self._reopen(isinstance(error, IMAPClientAbortError | ConnectionError))
        names = [item.partition("[")[0].removesuffix(".PEEK").encode() for item in items]
        sent = {}
        for uid, reply in replies.items():
            fetched = {name.partition(b"[")[0]: value for name, value in reply.items()}
            if all(fetched.get(name) is not None for name in names):
                sent[uid] = fetched
                self._refusals_in_a_row = 0
        missing = [uid for uid in uids if uid not in sent]
        if missing:  # Those that have been expunged are not missed.
            with self.talking("search"):
                there = set(self.client.search(f"UID {','.join(map(str, missing))}"))
            missing = [uid for uid in missing if uid in there]
        yield from sent.items()
        if missing and len(uids) == 1:
            self._refused(uids[0], said)
        elif missing:
            middle = len(missing) // 2
            for half in filter(None, (missing[:middle], missing[middle:])):
                yield from self._fetch(half, items)

    def _reopen(self, dropped: bool) -> None:
        """Start afresh after a failed command, to which Dovecot's answer is to hang up."""
        validity = self.status.get(b"UIDVALIDITY", 0)
        if dropped:
            self.connect()
        if self.select(*self._selected) != validity:
            raise Unavailable(f"{self.address.host} has renumbered {self._selected[0]}. Try again.")

    def _refused(self, uid: int, said: str) -> None:
        refusal = f"{self.address.host} will not send UID {uid} of {self._selected[0]}: {said}."
        self._refusals_in_a_row += 1
        if self._refusals_in_a_row > MAX_REFUSALS:
            self._refusals_in_a_row = 0
            raise Unavailable(f"{refusal} Nor the {MAX_REFUSALS} before it. Try again later.")
        self.refusals.append(refusal)

    def _whole(self, uids: Sequence[int]) -> Iterator[tuple[int, Found]]:
        return ((uid, Found(fetched[b"BODY"])) for uid, fetched in self.fetch(uids, "BODY.PEEK[]"))

    def _ends(self, uid: int, size: int) -> Iterator[tuple[int, Found]]:
        for _, start in self.fetch([uid], f"BODY.PEEK[]<0.{EDGE_BYTES}>"):
            for _, end in self.fetch([uid], f"BODY.PEEK[]<{size - EDGE_BYTES}.{EDGE_BYTES}>"):
                yield uid, Found(join_edges(start[b"BODY"], end[b"BODY"]), error=TOO_LARGE)


def is_personal(name: str, spaces: Sequence[Sequence[tuple[str, str]] | None]) -> bool:
    """Whether the longest prefix that fits is a personal one, which is listed first (RFC 2342).

    >>> cyrus = [("INBOX.", ".")], [("user.", ".")], [("", ".")]
    >>> [is_personal(name, cyrus) for name in ("INBOX.Spam.", "Spam.", "user.bob.")]
    [True, False, False]
    """
    if not any(spaces):
        return not name.startswith(("#", "~"))  # How RFC 3501 marks other namespaces.
    fitting = [
        (len(prefix), kind == 0)
        for kind, space in enumerate(spaces)
        for prefix, _ in space or ()
        if _upper_inbox(name).startswith(_upper_inbox(prefix))
    ]
    return max(fitting, default=(0, False))[1]


def _upper_inbox(name: str) -> str:
    return INBOX + name[5:] if name[:5].upper() == INBOX else name


def in_commands(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (uids[at : at + UIDS_PER_COMMAND] for at in range(0, len(uids), UIDS_PER_COMMAND))
