"""How a message poses as what it is not: by its domain, its sender's name, a link or a file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from unicodedata import combining, normalize

from textdwv.senders.addresses import registrable
from textdwv.senders.identity import Identity
from textdwv.senders.reputation import is_brand, is_common_word, is_popular
from textdwv.text.document import Link
from textdwv.text.normalise import fold

SHORT, LONG = 3, 6  # A shorter name is found in anything. Only a long one is known when misspelt.

_SHAPES = str.maketrans("01i35", "olles", "-")
_DIGITS = str.maketrans("0135", "oles"), str.maketrans("0135", "oies")
_WORDS = re.compile(r"[^\W_]+")
_HOSTS = re.compile(r"(?<![a-z\d.-])[a-z\d-]++(?:\.[a-z\d-]++)++")
_INNER_DOMAIN = re.compile(r"(?<![^.])[^.]++\.(?:com?\.[a-z]{2}|com|net|org|gov)(?=\.)")
_PROGRAM = re.compile(
    r"\.(?:exe|com|scr|pif|bat|cmd|cpl|dll|hta|jar|js|jse|lnk|msi|ps1|reg|vb[es]|ws[fh]|apk|iso|img"
    r"|vhdx?|one|docm|xlsm|xll|url)$"
)
_PAGE = re.compile(r"\.(?:[sx]?html?|mht(?:ml)?|svgz?)$")
_DOUBLE = re.compile(r"\.(?:pdf|docx?|xlsx?|jpe?g|png)[\s_]*\.(?:zip|rar|7z|gz|z|ace|arj|cab)$")


class Lookalikes:
    """The domains that the user keeps mail from, by the spellings that pass for them."""

    def __init__(self, domains: Iterable[str]) -> None:
        named = {skeleton(domain.partition(".")[0]): domain for domain in domains}
        self.by_name = {name: domain for name, domain in named.items() if len(name) >= SHORT}

    @cached_property
    def _by_slip(self) -> dict[str, str]:
        return {slip: domain for name, domain in self.by_name.items() for slip in _slips(name)}

    def imitated(self, host: str) -> str | None:
        """Return the known domain that a host is made to look like.

        >>> known = Lookalikes(["fernwood.example", "shop.example"])
        >>> [known.imitated(f"{name}.top") for name in ("fernw0od", "fernwood-pay", "bike-shop")]
        ['fernwood.example', 'fernwood.example', None]
        """
        domain = registrable(host)
        label = domain.partition(".")[0]
        for word in {label, *label.split("-")}:
            if (found := self.by_name.get(skeleton(word))) and not is_common_word(word):
                return found
        for word in host.removesuffix(domain).split(".")[:-1]:  # As in bank.com.other.example.
            if (found := self.by_name.get(skeleton(word))) and f".{found}." in f".{host}":
                return found
        return next(filter(None, map(self._by_slip.get, _slips(skeleton(label)))), None)


@lru_cache(maxsize=4096)
def skeleton(label: str) -> str:
    """Return one spelling for all the labels of a domain that look alike.

    >>> skeleton("examp1e") == skeleton("exarnple") == skeleton("xn--exmple-4nf")
    True
    """
    shapes = _latin(label).translate(_SHAPES)
    return shapes.replace("rn", "m").replace("vv", "w").replace("cl", "d")


def _latin(label: str) -> str:
    if label.startswith("xn--"):
        with suppress(UnicodeError):
            label = normalize("NFD", fold(label[4:].encode().decode("punycode")))
            label = "".join(letter for letter in label if not combining(letter))
    return fold(label)


def _slips(name: str) -> list[str]:
    """Return a name, and that less each letter. Two names share one if they differ by a slip."""
    shorter = [name[:at] + name[at + 1 :] for at in range(len(name))] if len(name) >= LONG else []
    return [name, *shorter]


@lru_cache(maxsize=4096)
def imitated_site(host: str) -> str | None:
    """Return the popular site that an unlisted host is spelt to pass for.

    >>> [imitated_site(host) for host in ("paypa1.com", "paypal.com.pay.example", "paypal.com")]
    ['paypal.com', 'paypal.com', None]
    """
    domain = registrable(host)
    if is_popular(domain):
        return None
    for inner in _INNER_DOMAIN.findall(host.removesuffix(domain)):
        if is_popular(inner):
            return inner
    label, _, ending = domain.partition(".")
    plain = _latin(label)
    for name in (*(plain.translate(digits) for digits in _DIGITS), plain.replace("rn", "m")):
        if name != label and len(name) >= LONG - 1 and is_brand(name):
            return f"{name}.{ending}" if is_popular(f"{name}.{ending}") else f"{name}.com"
    return None


def domains_in_name(who: Identity) -> list[str]:
    """Return the other domains that a sender's name spells out, as in "pay@bank.example"."""
    if "." not in who.name or who.is_relay:
        return []
    named = map(registrable, _HOSTS.findall(fold(who.name[:200])))
    label = who.domain.partition(".")[0]
    return [domain for domain in named if domain.partition(".")[0] != label]


@lru_cache(maxsize=4096)
def brand_in_name(name: str, host: str) -> str | None:
    """Return the brand that a sender's name opens with, if the host is not that brand's.

    Many brands are also words or surnames, so this is weak evidence.

    >>> brand_in_name("PayPal Support", "pay.example"), brand_in_name("PayPal", "paypal.example")
    ('paypal', None)
    """
    words = _WORDS.findall(fold(name[:100]))
    for brand in ("".join(words[:2]), *words[:1]):
        if len(brand) >= SHORT and is_brand(brand):
            return None if brand in host.split(".") else brand
    return None


def deceptive_link(links: Iterable[Link], who: Identity) -> Link | None:
    """Return a link whose text names another site than it leads to, and not the sender's own.

    A signed newsletter may count its clicks on the domain that signs it.
    """
    is_newsletter = who.authentication.passes and b"list-unsubscribe" in who.fields
    for host, named in links:
        is_counted = is_newsletter and registrable(host) == who.domain
        if named and not is_counted and registrable(named) not in (registrable(host), who.domain):
            return host, named
    return None


def disguise(attachment: str) -> str | None:
    """Say what an attachment really is, given its type and name, if that could do harm.

    >>> [disguise(f"a/b {name}") for name in ("Bill.PDF.exe", "scan.pdf.zip", "log.tar.gz")]
    ['a program', 'an archive named as a document', None]
    """
    kind, _, name = attachment.lower().rstrip(". ").partition(" ")
    if _PROGRAM.search(name) and not kind.startswith("message/"):
        return "a program"
    if _PAGE.search(name):
        return "a web page"
    return "an archive named as a document" if _DOUBLE.search(name) else None
