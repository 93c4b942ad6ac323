"""An IMAP account's folders and messages. Reading never changes a flag."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from textdwv.errors import InputError
from textdwv.sources.folder import INBOX, Folder
from textdwv.sources.mail.address import Address, Unavailable
from textdwv.sources.mail.folders import NAMED_JUNK, Role, is_named, label_of, role_of
from textdwv.sources.mail.login import Login
from textdwv.sources.options import Budget, ReadOptions
from textdwv.sources.raw import (
    EDGE_BYTES,
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    Excerpt,
    Found,
    State,
    join_edges,
)

UIDS_PER_COMMAND = 500  # RFC 7162 advises command lines of at most 8,192 bytes.
UIDS_PER_SEARCH = 50_000  # imaplib refuses a reply line of more than a megabyte.
FETCH_BYTES = 8 << 20
MAX_REFUSALS = 100  # So many in a row are the server's fault, not the messages'.
MAX_RECONNECTIONS = 15  # In a row. Finding one bad message among 500 takes ten.
WHOLE_BYTES = 256 << 10  # A message up to this size is downloaded whole.
TEXT_BYTES = 1 << 20  # Of a larger one: the start of each part that holds text,
OTHER_BYTES = 4 << 10  # and of each other part.
MAX_PIECES = 200  # Of an excerpt, whose sections must fit one command.
HEADER = (
    "BODY.PEEK[HEADER.FIELDS "
    "(MESSAGE-ID FROM TO CC BCC DELIVERED-TO DATE SUBJECT IN-REPLY-TO REFERENCES)]"
)


def folders_at(url: str, options: ReadOptions) -> list[Folder]:
    account = Account(Address.parse(url), options)
    folders = account.folders()
    if account.budget:
        for folder in folders:
            role = role_of(folder.name, folder.flags, options.junk_folder)
            is_excluded = any(is_named(folder.name, name) for name in options.exclude)
            if label_of(folder.name, role, options) and not is_excluded:
                account.budget.waiting[folder.path] = account.excerpt_bytes(folder.name)
    return folders


class Account:
    """One connection. Folders go by their names with "/" between the parts."""

    def __init__(self, address: Address, options: ReadOptions) -> None:
        self.address, self._login = address, Login(address, options)
        self.talking = self._login.talking
        self.refusals: list[str] = []  # A sentence for each message that the server has kept back.
        self.budget = options.budget
        self._renamed = options.rename
        self._refusals_in_a_row = self._reconnections = 0
        self.server_names: dict[str, str] = {}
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
        prefix = spaces[0][0][0] if spaces and spaces[0] else ""  # Of the personal namespace.
        own: list[Folder] = []
        shared: list[Folder] = []
        for raw_flags, raw_separator, server_name in listed:
            flags = tuple(flag.decode(errors="replace").lower() for flag in raw_flags)
            separator = (raw_separator or b"/").decode()
            name = server_name.replace(separator, "/")
            name = INBOX if name.upper() == INBOX else name
            unprefixed = server_name.removeprefix(prefix).replace(separator, "/")
            if prefix and role_of(unprefixed) is Role.JUNK:
                flags += (NAMED_JUNK,)
            chosen = not self.address.folder or is_named(name, self.address.folder)
            if chosen and not {"\\noselect", "\\nonexistent"} & set(flags):
                self.server_names[name] = server_name
                folder = Folder(str(self.address._replace(folder=name)), name, [], flags=flags)
                folder = folder._replace(read=partial(self._read_folder, folder))
                is_own = name == INBOX or is_personal(server_name + separator, spaces)
                (own if is_own else shared).append(folder)
        if not (folders := own or (shared if self.address.folder else [])):
            raise InputError(f"There is no folder at {self.address}. Check its name.")
        return sorted(folders, key=lambda folder: (folder.name != INBOX, folder.name))

    def select(self, folder: str, writable: bool = False) -> int:
        """Open a folder for the calls below, and return its UIDVALIDITY."""
        with self.talking(f"open {folder}"):
            name = self.server_names[folder]
            self.status = self.client.select_folder(name, readonly=not writable)
        self._selected = folder, writable
        return self.status.get(b"UIDVALIDITY", 0)

    def uids(self, criterion: str, first: int = 1) -> set[int]:
        """Return the UIDs that match, from the ``first`` message of the folder on.

        The search starts at the end, since an expunge meanwhile moves messages towards the start.
        """
        found, count = set(), self.status.get(b"EXISTS", 0)
        with self.talking("search"):
            for last in range(count, first - 1, -UIDS_PER_SEARCH):
                start = max(last - UIDS_PER_SEARCH + 1, first)
                end = "*" if last == count else last
                found.update(self.client.search(f"{start}:{end} {criterion}"))
        return found

    def fetch(self, uids: Sequence[int], *items: str) -> Iterator[tuple[int, list[Any]]]:
        """Yield the values of these items for each message that the server sends."""
        for some in in_commands(uids):
            yield from self._fetch(some, items)

    def excerpt_bytes(self, folder: str) -> int:
        """Estimate what excerpts of all a folder's mail would take."""
        self.select(folder)
        sizes = self.fetch(sorted(self.uids("UNDELETED")), "RFC822.SIZE")
        return sum(min(size, WHOLE_BYTES) for _, (size,) in sizes)

    def messages(self, uids: Sequence[int]) -> Iterator[tuple[int, Found]]:
        """Download whole messages, but only the two ends of an oversized one."""
        return self._download({uid: size for uid, (size,) in self.fetch(uids, "RFC822.SIZE")})

    def excerpts(self, uids: Sequence[int], budget: Budget) -> Iterator[tuple[int, Found]]:
        """Download what a model reads of the messages, newest first, while the budget lasts."""
        listed = dict(self.fetch(uids, "INTERNALDATE", "RFC822.SIZE"))
        newest = sorted(listed, key=lambda uid: (listed[uid][0], uid), reverse=True)
        reserve = budget.reserve()
        budget.skipped += len(newest)
        for some in in_commands(newest):
            large = [uid for uid in some if listed[uid][1] > WHOLE_BYTES]
            structures = dict(self.fetch(large if budget.left > reserve else [], "BODYSTRUCTURE"))
            whole = {}
            for uid in some:
                if budget.left <= reserve:
                    break
                budget.skipped -= 1
                if excerpt := uid in structures and self._excerpt(uid, *structures[uid]):
                    budget.left -= len(excerpt)
                    yield uid, Found(excerpt)
                else:
                    whole[uid] = listed[uid][1]
                    budget.left -= whole[uid]
            yield from self._download(whole)
        budget.left = max(budget.left, reserve)  # The last message may have been too large.

    def _read_folder(
        self, folder: Folder, is_wanted: Callable[[State], bool], headers: bool = False
    ) -> Iterator[Found]:
        """Yield a folder's messages. Those not wanted come first, empty, only to be counted.

        With ``headers``, each state has the fields that say which message it is.
        """
        self.select(folder.name)
        everything, deleted, unread = map(self.uids, ("ALL", "DELETED", "UNSEEN"))
        states = {uid: State(uid in deleted, uid in unread) for uid in sorted(everything)}
        for uid, (header,) in self.fetch([*states] if headers else [], HEADER):
            states[uid] = states[uid]._replace(header=header)
        self.refusals.clear()
        wanted = {uid: state for uid, state in states.items() if is_wanted(state)}
        yield from (Found(b"", state) for uid, state in states.items() if uid not in wanted)
        for uid, found in self._contents(folder, [*wanted]) if wanted else ():
            yield found._replace(state=wanted[uid])
        yield from (Found(b"", error=refusal) for refusal in self.refusals)

    def _contents(self, folder: Folder, uids: list[int]) -> Iterator[tuple[int, Found]]:
        if not self.budget:
            return self.messages(uids)
        self.budget.waiting.pop(folder.path, None)
        is_renamed = any(is_named(folder.name, old) for old in self._renamed)
        if role_of(folder.name, folder.flags) is Role.SENT and not is_renamed:
            return ((uid, Found(header)) for uid, (header,) in self.fetch(uids, HEADER))
        return self.excerpts(uids, self.budget)

    def _download(self, sizes: dict[int, int]) -> Iterator[tuple[int, Found]]:
        """Fetch a few megabytes at a time."""
        waiting: list[int] = []
        total = 0
        for uid, size in sizes.items():
            if total + size > FETCH_BYTES:
                yield from self._whole(waiting)
                waiting, total = [], 0
            if size > MAX_MESSAGE_BYTES:
                yield from self._ends(uid, size)
            else:
                waiting.append(uid)
                total += size
        yield from self._whole(waiting)

    def _whole(self, uids: Sequence[int]) -> Iterator[tuple[int, Found]]:
        return ((uid, Found(data)) for uid, (data,) in self.fetch(uids, "BODY.PEEK[]"))

    def _ends(self, uid: int, size: int) -> Iterator[tuple[int, Found]]:
        for _, (start,) in self.fetch([uid], f"BODY.PEEK[]<0.{EDGE_BYTES}>"):
            for _, (end,) in self.fetch([uid], f"BODY.PEEK[]<{size - EDGE_BYTES}.{EDGE_BYTES}>"):
                yield uid, Found(join_edges(start, end), error=TOO_LARGE)

    def _excerpt(self, uid: int, structure: Any) -> Excerpt | None:
        """Return None for a message that has too many parts, or malformed ones."""
        try:
            pieces = ["BODY.PEEK[HEADER]", *_outline(structure)]
        except (TypeError, ValueError, IndexError):
            return None
        items = [piece for piece in pieces if isinstance(piece, str)]
        for _, values in self.fetch([uid] if len(pieces) <= MAX_PIECES else [], *items):
            sent = iter(values)
            return Excerpt(b"".join(next(sent) if isinstance(p, str) else p for p in pieces))
        return None

    def _fetch(
        self, uids: Sequence[int], items: Sequence[str], is_retry: bool = False
    ) -> Iterator[tuple[int, list[Any]]]:
        """One bad message can fail a whole command, so halve the rest until it stands alone."""
        with self.talking("send mail"):
            try:
                replies, said = self.client.fetch(uids, list(items)), "it sent nothing"
            except (IMAPClientError, ConnectionError) as error:
                self._login.check_throttling(error)
                replies, said = {}, self._login.said(error)
                self._reopen(said, isinstance(error, IMAPClientAbortError | ConnectionError))
        names, sent = [_item_name(item.encode()) for item in items], {}
        for uid, reply in replies.items():
            values = list(map({_item_name(name): reply[name] for name in reply}.get, names))
            if None not in values:
                sent[uid] = values
                self._refusals_in_a_row = self._reconnections = 0
        missing = [uid for uid in uids if uid not in sent]
        if missing:  # Those that have been expunged meanwhile are no fault.
            with self.talking("search"):
                there = set(self.client.search(f"UID {','.join(map(str, missing))}"))
            missing = [uid for uid in missing if uid in there]
        yield from ((uid, sent[uid]) for uid in uids if uid in sent)
        if missing and len(uids) == 1 and is_retry:
            self._refused(uids[0], said)
        elif missing:
            middle = len(missing) // 2
            for half in filter(None, (missing[:middle], missing[middle:])):
                yield from self._fetch(half, items, is_retry=True)

    def _reopen(self, said: str, dropped: bool) -> None:
        """Start afresh after a failed command, to which Dovecot's answer is to hang up."""
        validity = self.status.get(b"UIDVALIDITY", 0)
        if dropped:
            self._reconnections += 1
            if self._reconnections > MAX_RECONNECTIONS:
                self._reconnections = 0
                raise Unavailable(f"{self.address.host} keeps hanging up: {said}. Try again later.")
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


def _outline(structure: Any, number: str = "") -> list[str | bytes]:
    """Turn a BODYSTRUCTURE (RFC 9051) into an excerpt: items to fetch, and the bytes between."""
    if not structure.is_multipart:
        kind = b"/".join(structure[:2]).lower()
        has_text = kind.startswith((b"text/", b"message/")) or kind.endswith(b"pkcs7-mime")
        size = TEXT_BYTES if has_text else OTHER_BYTES
        return [f"BODY.PEEK[{number or 'TEXT'}]<0.{size}>"] if structure[6] else []
    parts, _, parameters, *_ = structure
    boundary = b"\r\n--" + parameters[[*map(bytes.lower, parameters)].index(b"boundary") + 1]
    pieces: list[str | bytes] = []
    for count, part in enumerate(parts, 1):
        inner = f"{number}.{count}".lstrip(".")
        pieces += [boundary + b"\r\n", f"BODY.PEEK[{inner}.MIME]", *_outline(part, inner)]
    return [*pieces, boundary + b"--\r\n"]


@lru_cache
def _item_name(item: bytes) -> bytes:
    """Return what an item's names in a request and in the reply have in common.

    >>> _item_name(b"BODY.PEEK[1.2]<0.99>"), _item_name(b'BODY[HEADER.FIELDS ("To")]')
    (b'BODY[1.2', b'BODY[HEADER.FIELDS')
    """
    return re.split(rb"[] ]", item)[0].replace(b".PEEK", b"")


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
