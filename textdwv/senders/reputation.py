"""What is known of a domain without a network: whether it is popular, and open to anyone."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from zlib import crc32

if TYPE_CHECKING:
    from textdwv.arrays import Ints

POPULAR_PATH = os.path.join(os.path.dirname(__file__), "popular.bin")
FREE_MAIL_PATH = os.path.join(os.path.dirname(__file__), "free_mail.txt")
COMMON = 10  # A word is common if so many popular domains join it to others with a hyphen.
BRANCHES = 2  # A name is a brand if it is popular under so many endings, ".com" among them.


@lru_cache(maxsize=8192)
def is_popular(domain: str) -> bool:
    """Tell whether a registrable domain is among the world's most visited.

    One other domain in 5,000 has the hash of a popular one.

    >>> is_popular("wikipedia.org"), is_popular("wikipedia.example")
    (True, False)
    """
    hashes, key = _popular(), crc32(domain.encode(errors="replace"))
    return hashes[bisect_left(hashes, key) % len(hashes)] == key


def is_common_word(word: str) -> bool:
    """Tell whether many domains have this word in their names, so that it stands for none of them.

    >>> is_common_word("shop"), is_common_word("wikipedia")
    (True, False)
    """
    return is_popular(f"-{word}")


def is_brand(name: str) -> bool:
    """Tell whether this is the name of a popular site with branches in several countries.

    >>> is_brand("paypal"), is_brand("shop")
    (True, False)
    """
    return is_popular(f"{name}.*")


def popular_hashes(domains: Iterable[str]) -> "Ints":
    """Return the contents of the bundled list: the domains, their common words and their brands."""
    from collections import Counter

    import numpy as np

    domains = set(domains)
    names = [domain.partition(".")[0] for domain in domains]
    words = Counter(word for name in names if "-" in name for word in set(name.split("-")))
    entries = [*domains, *(f"-{word}" for word, count in words.items() if count >= COMMON)]
    entries += [
        f"{name}.*"
        for name, count in Counter(names).items()
        if count >= BRANCHES and f"{name}.com" in domains and words[name] < max(COMMON, count)
    ]
    return np.unique([crc32(entry.encode()) for entry in entries]).astype("<u4")


@cache
def _popular() -> Sequence[int]:
    import numpy as np

    return np.memmap(POPULAR_PATH, "<u4", "r").astype(np.uint32, copy=False).data


@lru_cache(maxsize=4096)
def is_free_mail(domain: str) -> bool:
    """Tell whether anyone can have an address at this registrable domain.

    >>> is_free_mail("gmail.com"), is_free_mail("yahoo.co.jp"), is_free_mail("shop.example")
    (True, True, False)
    """
    return domain in _providers() or f"{domain.partition('.')[0]}.*" in _providers()


@cache
def _providers() -> frozenset[str]:
    with open(FREE_MAIL_PATH, encoding="utf-8") as lines:
        return frozenset(name for line in lines for name in line.partition("#")[0].split())
