"""The names and addresses in a From, Reply-To, To or Cc field, and the domains behind them."""

import re
from functools import lru_cache
from typing import NamedTuple

from pslr import privatesuffix

from textdwv.text.limits import MAX_FIELD_CHARS
from textdwv.text.mime import field_text

# What RFC 5322, section 3.4, gives a meaning to. An encoded word is one token, so that whatever
# it holds stays part of a name. The standard library's parser takes twenty times as long.
_TOKEN = re.compile(
    rb"""("(?:[^"\\]++|\\.)*+")|<([^<>]*+)>|([(),;:])"""
    rb"""|((?:=\?[^?\s]++\?[bqBQ]\?[^?\s]*+\?=|[^"<(),;:\\=]++|\\.?|=)++|["<])""",
    re.DOTALL,
)
_BARE = re.compile(rb'(?<![^\s])(?!=\?)(?:"[^"]*+"|[^\s@"]++)@[\w.\x80-\xff-]++(?!\S)')
_QUOTING = re.compile(rb'\\(.)|"', re.DOTALL)
_COMMENT = re.compile(rb"\([^()]*+\)|\s++")


class Address(NamedTuple):
    name: str  # As a mail client shows it. It proves nothing, and may itself look like an address.
    address: str  # In lower case. Empty if the field has none.

    @property
    def domain(self) -> str:
        """The registrable domain of the address."""
        return registrable(self.address.rpartition("@")[2]) if "@" in self.address else ""


def first_address(value: bytes) -> Address:
    """Return who a From or Reply-To field names. Pass the value as received, not decoded.

    >>> first_address(b'"a@bank.example" <X@other.example>')
    Address(name='a@bank.example', address='x@other.example')
    """
    return _first_address(value.lstrip()[:MAX_FIELD_CHARS])


@lru_cache(maxsize=1024)
def _first_address(value: bytes) -> Address:
    found = addresses(value)
    return found[0] if found else Address(field_text(value), "")


def addresses(value: bytes) -> list[Address]:
    """Return everyone in a field's value who has an address, members of groups included.

    >>> [tuple(a) for a in addresses(b"Lee, Ann <ann@a.example>, Us: bo@b.example (Bo);")]
    [('Lee, Ann', 'ann@a.example'), ('Bo', 'bo@b.example')]
    """
    found = []
    words = comment = bracketed = b""
    depth = 0
    tokens = _TOKEN.findall(value.lstrip()[:MAX_FIELD_CHARS])
    for quoted, angled, sign, plain in [*tokens, (b"", b"", b"end", b"")]:
        if sign == b"(":
            depth += 1
        elif sign == b")":
            depth = max(depth - 1, 0)
        elif depth and sign != b"end":
            comment += quoted + angled + sign + plain
        elif not sign:
            words += quoted + plain
            if b"@" in angled and not bracketed:
                bracketed = angled
        elif bracketed:
            found.append(_address(words.strip() or comment, bracketed.rpartition(b":")[2]))
            words = comment = bracketed = b""
        elif b"@" in words and (bare := _BARE.search(words)):
            found.append(_address(words.replace(bare[0], b"").strip() or comment, bare[0]))
            words = comment = b""
        else:  # A group's name is nobody's. A comma with no address before it is part of a name.
            words = words + sign if sign == b"," and words.strip() else b""
    return found


def _address(name: bytes, address: bytes) -> Address:
    name = _QUOTING.sub(rb"\1", name) if b"\\" in name else name.replace(b'"', b"")
    address = _COMMENT.sub(b"", address).rstrip(b".")
    return Address(field_text(name), address.decode(errors="replace").lower())


@lru_cache(maxsize=4096)
def registrable(host: str) -> str:
    """Return the part of a host's name that someone registered, by the Public Suffix List.

    An IP address, or a name that has no such part, is returned whole.

    >>> registrable("News.GMX.de"), registrable("a.b.co.uk"), registrable("192.0.2.1")
    ('gmx.de', 'b.co.uk', '192.0.2.1')
    """
    host = host.lower().strip(".")
    if host[-1:] == "]" or host.rpartition(".")[2].isdigit():
        return host
    return privatesuffix(host) or host
