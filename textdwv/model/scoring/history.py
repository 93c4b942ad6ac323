"""What the examples say about each address, domain, name and mailing list."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.model.scoring.memory import Memory
from textdwv.text.document import Document
from textdwv.text.identity import Identity, identity
from textdwv.text.normalise import fold

# The columns of an example's identity. The first six are hashes, and 0 where there is nothing.
ADDRESS, AUTHOR, DOMAIN, NAME, LIST, SERVER, PASSED, ADDED, SPELLING = range(9)
MESSAGE_ID = 9  # One more kind of hash, for the user's own messages.
SPELLING_BYTES = 24  # Of the domain itself, in the last columns, to know its look-alikes by.
WIDTH = SPELLING + SPELLING_BYTES // 8
USUAL_SERVER = 0.1  # A server that checked this share of the wanted mail is the user's own.

# The three low bits of every hash are 0, and left for the kind of example that it is counted in.


_STEPS = np.arange(7)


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
        rows[:, :PASSED] = list(map(keys, people))
        rows[:, PASSED], rows[:, ADDED] = [who.passed for who in people], added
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
        passed = known[:, PASSED] > 0
        # An odd tally counts the messages that passed authentication.
        tallies = np.where(self.is_spam, 2 + 2 * memory.taught, 0) + passed
        entries = (known[:, :SERVER] + tallies[:, None])[self.is_spam | self.is_wanted]
        self._entries = np.sort(entries[entries > 7])

    def tallies(self, some: Ints) -> Ints:
        """Count wanted, junk and reported examples, each without and with a pass, on a new axis."""
        places = self._entries.searchsorted(some[..., None] + _STEPS)
        return places[..., 1:] - places[..., :-1]

    @cached_property
    def taught_at(self) -> dict[tuple[int, str], int]:
        """When the user last rescued each author, or reported an address with or without a pass."""
        rows = np.flatnonzero(self.memory.taught)
        known, spam = self.memory.identities[rows], self.is_spam[rows]
        order = known[:, ADDED].argsort()
        found = np.where(spam, known[:, ADDRESS], known[:, AUTHOR])
        acts = np.where(
            spam, np.where(known[:, PASSED], "reported", "reported unproven"), "rescued"
        )
        names = zip(found[order].tolist(), acts[order].tolist(), strict=True)
        return dict(zip(names, (known[order, ADDED] + 1).tolist(), strict=True))


def record(tallies: Sequence[int], passed: bool) -> Record:
    """Spam that may have been forged does not count against a sender who is shown to be genuine."""
    wanted, wanted_passed, junk, junk_passed, reported, reported_passed = tallies
    if passed:
        junk = reported = 0
    reported += reported_passed
    return Record(wanted + wanted_passed, wanted_passed, junk + junk_passed + reported, reported)
