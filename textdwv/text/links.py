"""Where a message's links lead, and where they claim to."""

import re
from functools import lru_cache

from pslr import privatesuffix

from textdwv.text.document import Link
from textdwv.text.limits import MAX_LINKS
from textdwv.text.normalise import fold

# As browsers read an address: any slashes will do, and the host follows the last "@".
_AUTHORITY = re.compile(
    r"[\0- ]*+(?i:(?:https?|ftp):[/\\]*+|[/\\]{2,}+)(?:[^/\\?#@]*+@)*+([^/\\?#]{,2500}+)"
)
_IN_TEXT = re.compile(r"://(?:[^\s/\\?#<>\"@]*+@)*+([^\s/\\?#<>\"]{1,2500}+)")
# Mail gateways send every link through a site of their own, with the real one inside.
_REWRITTEN = re.compile(
    r"(?i)https://(?:[\w-]++\.safelinks\.protection\.outlook\.com/\?url=|urldefense\.com/v3/__"
    r"|linkprotect\.cudasvc\.com/url\?a=|www\.google\.com/url\?q=)https?(?::|%3a)(?:/|%2f)++"
    r"((?:(?!%2f|%3f|%23|%5c)[^/&;?#\\]){1,2500}+)"
)
_HOST = re.compile(r"\[[\da-f:.]++\]|[\w.-]++")
_NAMED = re.compile(r"(https?://|www\.)|[\w-]++(?:\.[\w-]++)++(?:[/?#]|\.?$)")
_MAX_NAME_CHARS = 253  # Of a host, in the DNS.


def text_links(text: str) -> list[Link]:
    """Return the links that a mail client would make of a plain text.

    >>> text_links("See <https://bank.example@Other.example:8/a>.")
    [('other.example', '')]
    """
    return [(_host(authority), "") for authority in dict.fromkeys(_IN_TEXT.findall(text))]


def anchor_link(target: str, text: str) -> Link:
    """Return the host of a link's target, and the one that its text consists of.

    >>> anchor_link("http://a.example/x", " www.Bank.com/login"), anchor_link("#top", "cv.pdf")
    (('a.example', 'www.bank.com'), ('', ''))
    """
    if inner := _REWRITTEN.match(target):
        target = f"//{inner[1].replace('%40', '@')}"
    found = _AUTHORITY.match(target)
    return _host(found[1]) if found else "", _named(text) if "." in text else ""


def distinct(links: list[Link]) -> tuple[Link, ...]:
    """Keep each link that has a host once. Where there are too many, those that name one stay."""
    if not links:
        return ()
    kept = [link for link in dict.fromkeys(links) if link[0]]
    if len(kept) > MAX_LINKS:
        kept.sort(key=lambda link: link[1] in ("", link[0]))
    return tuple(kept[:MAX_LINKS])


@lru_cache(maxsize=4096)
def _host(host: str) -> str:
    if "%" in host:
        from urllib.parse import unquote

        host = unquote(host)
    if not (host.isascii() and host.isprintable()):
        from unicodedata import normalize

        host = "".join(filter(str.isprintable, normalize("NFKC", host))).replace("。", ".")
    found = _HOST.match(host.lower())
    return found[0].strip(".")[-_MAX_NAME_CHARS:] if found else ""


def _named(text: str) -> str:
    text = text.strip()[: 2 * _MAX_NAME_CHARS]
    if " " in text.partition(".")[0]:  # Most links' texts are sentences.
        return ""
    text = fold(text)
    found = _NAMED.match(text)
    if not found:
        return ""
    host, _ = anchor_link(text if "://" in text[:8] else f"//{text}", "")
    return host if found[1] or privatesuffix(host, accept_unknown=False) else ""
