"""What a model's examples say about each address, domain, name, mailing list and forwarder."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.senders.authentication import Authentication
from textdwv.senders.contacts import ADDRESS, hashed
from textdwv.senders.deception import Lookalikes
from textdwv.senders.identity import Identity, identity
from textdwv.text.document import Document
from textdwv.text.normalise import fold

AUTHOR, DOMAIN, NAME, LIST, FORWARDER = range(1, 6)  # The kinds of key, after ADDRESS.
FAILED, UNCHECKED, UNPROVEN, PASSED = CHECKS = range(4)  # What authentication made of a message.
KEPT, RESCUED, JUNK, REPORTED = range(4)  # The user taught the second and the fourth.
SLOTS = 16  # For each key, to count the examples by those two.

METHODS = ("spf", "dkim", "dmarc")
MAX_DOMAIN_BYTES = 80
KNOWN_EXAMPLES = 2  # Of wanted mail, before a domain or a name is worth imitating.
USUAL_SITE = 0.1  # The least share of the examples, or of the newest, that the user's site checked.
NEWEST = 100


class SenderTable(NamedTuple):
    """A row for each example."""

    keys: Ints  # A hash of each kind, or 0.
    checks: Ints
    domains: np.ndarray
    sites: Ints  # A hash of the checking site with each of `METHODS` that it reported, or 0.

    @classmethod
    def blank(cls, n: int) -> Self:
        """Return the table of plain texts, which takes no memory."""
        hashes, sites = np.zeros(6, np.int64), np.zeros(len(METHODS), np.int64)
        rows: tuple[Any, ...] = hashes, np.int8(0), np.bytes_(), sites
        return cls(*(np.broadcast_to(row, (n, *row.shape)) for row in rows))

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        if not any(document.headers for document in documents):
            return cls.blank(len(documents))
        people = list(map(identity, documents))
        domains = [who.domain.encode(errors="replace")[:MAX_DOMAIN_BYTES] for who in people]
        return cls(
            np.array([keys(who) for who in people], np.int64),
            np.array([_check(who) for who in people], np.int8),
            np.array(domains, "S"),
            np.array([_sites(who.authentication) for who in people], np.int64),
        )


def keys(who: Identity) -> tuple[int, ...]:
    """A free-mail domain is no identity, and nor is a relay's own address. Anyone can name a list,
    so it is known together with the domain that handed the message over.
    """
    return (
        0 if who.is_relay else hashed(ADDRESS, who.address),
        hashed(AUTHOR, who.author),
        0 if who.is_free_mail or who.is_relay else hashed(DOMAIN, who.domain),
        hashed(NAME, plain_name(who.name)),
        hashed(LIST, who.mailing_list and f"{who.mailing_list} {who.bounce_domain}"),
        hashed(FORWARDER, who.forwarder),
    )


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return "".join(filter(str.isalnum, fold(name[:100])))


def _check(who: Identity) -> int:
    checked = who.authentication
    return check_of(checked, bool(checked.passes), checked.failed and not who.forwarder)


def check_of(checked: Authentication, passed: bool, failed: bool) -> int:
    return PASSED if passed else FAILED if failed else UNPROVEN if checked.checks else UNCHECKED


def site_key(site: str, method: str) -> int:
    return hashed(0, f"{site} {method}")


def _sites(checked: Authentication) -> list[int]:
    reported = {check.method for check in checked.checks} if checked.is_inbound else ()
    return [site_key(checked.site, method) if method in reported else 0 for method in METHODS]


def own_sites(sites: Ints) -> tuple[int, ...]:
    """Return the sites and methods that check the user's mail. The rows are in order of arrival.

    Where the user's site writes no results, the topmost are those of a sender or a list. They are
    on some of the mail, where a site's are on most of it for as long as the user is there.
    """
    checked, found = sites.max(axis=1) > 0, []
    often = [np.unique(rows, return_counts=True) for rows in (sites, sites[-NEWEST:])]
    for (some, counts), total in zip(often, (len(sites), min(len(sites), NEWEST)), strict=True):
        for key in some[(counts >= USUAL_SITE * total) & (some > 0)].tolist():
            rows = np.flatnonzero((sites == key).any(axis=1))
            if checked[rows[0] : rows[-1] + 1].mean() >= 0.5:
                found.append(key)
    return tuple(sorted(set(found)))


class Record(NamedTuple):
    """The examples that share one key with a message."""

    wanted: int = 0
    passed: int = 0  # This and the next three are among the wanted ones.
    failed: int = 0
    unchecked: int = 0
    rescued: int = 0
    junk: int = 0
    reported: int = 0  # Among the junk.


UNKNOWN = Record()


class History:
    """Counts are taken from the examples as they are now, so forgetting one leaves no trace."""

    def __init__(self, table: SenderTable, is_wanted: Bools, is_spam: Bools, taught: Bools) -> None:
        self._table, self._is_wanted = table, is_wanted
        slots = len(CHECKS) * (np.where(is_spam, JUNK, KEPT) + taught) + table.checks
        entries = (2 * table.keys + slots[:, None])[is_spam | is_wanted]
        self._entries = array("q", np.sort(entries[entries >= SLOTS]).tobytes())

    def counts(self, key: int) -> list[int] | None:
        """Count the examples with a key, by kind and then by check. None if there is none."""
        entries, first = self._entries, 2 * key
        start = bisect_left(entries, first)
        if start == len(entries) or entries[start] >= first + SLOTS:
            return None
        counts = [0] * SLOTS
        while start < len(entries) and (slot := entries[start] - first) < SLOTS:
            stop = bisect_left(entries, first + slot + 1, start)
            counts[slot], start = stop - start, stop
        return counts

    @cached_property
    def lookalikes(self) -> Lookalikes:
        rows = self._is_wanted & (self._table.keys[:, DOMAIN] > 0)
        domains, counts = np.unique(self._table.domains[rows], return_counts=True)
        known = domains[counts >= KNOWN_EXAMPLES].tolist()
        return Lookalikes(domain.decode(errors="ignore") for domain in known)


def record(histories: Sequence[History], key: int, check: int = FAILED) -> Record:
    """Spam counts only against mail that is no better authenticated: it may have been forged."""
    found = [counts for history in histories if key and (counts := history.counts(key))]
    if not found:
        return UNKNOWN
    n = found[0] if len(found) == 1 else list(map(sum, zip(*found, strict=True)))
    kept, rescued, junk, reported = n[:4], n[4:8], n[8:12], n[12:]
    wanted = list(map(add, kept, rescued))
    return Record(
        sum(wanted), wanted[PASSED], wanted[FAILED], wanted[UNCHECKED], sum(rescued),
        sum(junk[check:] + reported[check:]), sum(reported[check:]),
    )  # fmt: skip
