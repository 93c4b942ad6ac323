"""What the examples say about each address, domain, name and mailing list."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.model.scoring.memory import Memory
from textdwv.text.document import Document
from textdwv.senders.identity import Identity, identity
from textdwv.text.normalise import fold

# The columns of an example's identity. The first six are hashes, and 0 where there is nothing.
ADDRESS, AUTHOR, DOMAIN, NAME, LIST, SERVER, CHECK, ADDED, SPELLING = range(9)
MESSAGE_ID, OWN_ADDRESS = 9, 10  # More kinds of hash, for the user's own messages.
FAILED, UNPROVEN, PASSED = range(3)  # What authentication made of a message.
RESCUED = -1
SPELLING_BYTES = 24  # Of the domain itself, in the last columns, to know its look-alikes by.
WIDTH = SPELLING + SPELLING_BYTES // 8
USUAL_SERVER = 0.1  # A server that checked this share of the wanted mail is the user's own.

# The three low bits of every hash are 0, and left for the kind of example that it is counted in.


_STEPS = np.arange(9)


class Record(NamedTuple):
    """The examples that share one key with a message."""

    wanted: int
    passed: int  # Of the wanted ones.
    junk: int
    reported: int  # Of the junk.


UNKNOWN = Record(0, 0, 0, 0)


@lru_cache(maxsize=8192)
def hashed(kind: int, text: str) -> int:
    """A sender must not be able to make up a text with the hash of another."""
    digest = blake2b(text.encode(errors="replace"), digest_size=7, salt=b"%d" % kind).digest()
    return int.from_bytes(digest) << 3 if text else 0


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return "".join(filter(str.isalnum, fold(name[:100])))


def keys(who: Identity) -> list[int]:
    """A free-mail domain is no identity, and nor is a list's own address. Anyone can name a list,
    so it is known together with the domain that handed the message over.
    """
    return [
        0 if who.is_list_address else hashed(ADDRESS, who.address),
        hashed(AUTHOR, who.author),
        0 if who.is_free_mail or who.is_list_address else hashed(DOMAIN, who.domain),
        hashed(NAME, plain_name(who.name)),
        hashed(LIST, who.mailing_list and f"{who.mailing_list} {who.bounce_domain}"),
        0 if who.server is None else hashed(SERVER, f"@{who.server}"),
    ]


def identities(documents: Sequence[Document], added: Sequence[int]) -> Ints:
    rows = np.zeros((len(documents), WIDTH), np.int64)
    if any(document.headers for document in documents):
        people = list(map(identity, documents))
        rows[:, :CHECK] = list(map(keys, people))
        rows[:, CHECK] = [UNPROVEN + who.passed - who.failed for who in people]
        rows[:, ADDED] = added
        spellings = [who.domain.encode(errors="replace") for who in people]
        spelt = np.array(spellings, f"S{SPELLING_BYTES}").view(np.int64)
        rows[:, SPELLING:] = spelt.reshape(len(people), -1)
    return rows


class History:
    """Counts are taken from the examples as they are now, so forgetting one leaves no trace."""

    def __init__(self, memory: Memory, spam: int) -> None:
        self.memory, known = memory, memory.identities
        self.is_spam = memory.of_class(spam)
        self.is_wanted = ~self.is_spam & (memory.labels >= 0 if memory.labels.ndim == 1 else True)
        servers, counts = np.unique(known[self.is_wanted, SERVER], return_counts=True)
        self.servers = set(servers[counts >= USUAL_SERVER * counts.sum()].tolist()) - {0}
        checks = known[:, CHECK]
        tallies = np.where(self.is_spam, 2 + 3 * memory.taught + checks, checks == PASSED)
        entries = (known[:, :SERVER] + tallies[:, None])[self.is_spam | self.is_wanted]
        self._entries = np.sort(entries[entries > 7])

    def tallies(self, some: Ints) -> Ints:
        """Count on a new axis: wanted without and with a pass, then junk and reports by check."""
        places = self._entries.searchsorted(some[..., None] + _STEPS)
        return places[..., 1:] - places[..., :-1]

    @cached_property
    def taught_at(self) -> dict[tuple[int, int], int]:
        """When the user last taught mail of each address and author, by its check or `RESCUED`."""
        known = self.memory.identities[self.memory.taught]
        acts = np.where(self.is_spam[self.memory.taught], known[:, CHECK], RESCUED)
        order = known[:, ADDED].argsort()
        known, acts = known[order], acts[order].tolist()
        times = (known[:, ADDED] + 1).tolist()
        found: dict[tuple[int, int], int] = {}
        for column in (ADDRESS, AUTHOR):
            found.update(zip(zip(known[:, column].tolist(), acts, strict=True), times, strict=True))
        return found


def record(tallies: Sequence[int], check: int) -> Record:
    """Spam counts only against mail that is no better authenticated: it may have been forged."""
    junk, reported = sum(tallies[2 + check : 5]), sum(tallies[5 + check :])
    return Record(tallies[0] + tallies[1], tallies[1], junk + reported, reported)
