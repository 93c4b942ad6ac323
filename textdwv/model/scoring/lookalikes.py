"""Domains and names that pass for those of the senders whom the user knows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

import numpy as np

from textdwv.model.scoring.history import DOMAIN, SPELLING, SPELLING_BYTES, History
from textdwv.senders.identity import Identity
from textdwv.text.normalise import fold

KNOWN_EXAMPLES = 2  # Of wanted mail, before a domain is worth copying.
SHORT, LONG = 3, 6  # A shorter name is found in anything. Only a long one is known when misspelt.

_WORDS = re.compile(r"[^\W_]+")
_SHAPES = str.maketrans("01i35", "olles", "-")


def skeleton(label: str) -> str:
    """Return one spelling for all the labels of a domain that look alike.

    >>> skeleton("examp1e") == skeleton("exarnple") == skeleton("xn--exmple-4nf")
    True
    """
    if label.startswith("xn--"):
        from unicodedata import combining, normalize

        with suppress(UnicodeError):
            label = normalize("NFD", fold(label[4:].encode().decode("punycode")))
            label = "".join(letter for letter in label if not combining(letter))
    return fold(label).translate(_SHAPES).replace("rn", "m").replace("vv", "w")


def _slips(name: str) -> Iterator[str]:
    """Yield a name, and that less each letter. Two names share one if they differ by a slip."""
    yield name
    if len(name) >= LONG:
        yield from (name[:at] + name[at + 1 :] for at in range(len(name)))


class Lookalikes:
    def __init__(self, history: History) -> None:
        self._history = history

    @cached_property
    def _domains(self) -> dict[str, str]:
        """The known domains by the skeleton of their first label."""
        known = self._history.memory.identities[self._history.is_wanted]
        hashes, rows, counts = np.unique(known[:, DOMAIN], return_index=True, return_counts=True)
        rows = rows[(counts >= KNOWN_EXAMPLES) & (hashes > 0)]
        spellings = np.ascontiguousarray(known[rows, SPELLING:]).view(f"S{SPELLING_BYTES}").ravel()
        domains = [spelling.decode(errors="ignore") for spelling in spellings.tolist()]
        named = {skeleton(domain.partition(".")[0]): domain for domain in domains}
        return {name: domain for name, domain in named.items() if len(name) >= SHORT}

    @cached_property
    def _misspelt(self) -> dict[str, str]:
        return {slip: domain for name, domain in self._domains.items() for slip in _slips(name)}

    def of_domain(self, who: Identity) -> str | None:
        """Return the known domain that an unknown sender's domain is made to look like."""
        label, host = who.domain.partition(".")[0], who.address.rpartition("@")[2]
        name = skeleton(label)
        parts = [name, *map(skeleton, label.split("-"))]
        parts += [part for at in range(LONG, len(name)) for part in (name[:at], name[-at:])]
        for part in host.removesuffix(who.domain).split("."):  # As in bank.com.other.example.
            if f".{self._domains.get(skeleton(part))}." in f".{host}":
                parts.append(skeleton(part))
        found = next(filter(None, map(self._domains.get, parts)), None)
        if not found and len(name) >= LONG - 1:
            found = next(filter(None, map(self._misspelt.get, _slips(name))), None)
        return found

    def in_name(self, who: Identity) -> list[str]:
        """Return the known domains that the words of a sender's name stand for."""
        words = [skeleton(word) for word in _WORDS.findall(who.name[:100])]
        pairs = map("".join, pairwise(words))
        return list(filter(None, map(self._domains.get, [*words, *pairs])))
