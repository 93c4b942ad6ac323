"""Bytes to text, for mail and tables alike. chardet finds the charset where none is declared."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache

SAMPLE_BYTES = 600  # Of a part of a message. It tells charsets apart, and detection is slow.
_FEWEST_LETTERS = 3

_NO_ANSWER = ("replacement", "x-user-defined")  # "replacement" would blank the whole text.
# Escape starts ISO-2022-JP. No character of several bytes holds one below "0", so none is cut.
_SAMPLE = re.compile(rb"(?s)[\0\x1b\x80-\xff].{,%d}[0-\xff]{,9999}" % SAMPLE_BYTES)
# The usual reason why a Western text is not ASCII. Telling it here spares most of chardet's work.
_ASCII_AND_SIGNS = bytes(range(128)) + "€…‘’“”•–—™\xa0£©«®°·»".encode("windows-1252")
# What Windows, a Mac and DOS save files in. cp850 has the letters of cp437 in the same places.
_SAVED_AS = (
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874 cp932 cp949 gb18030 "
    "big5hkscs euc_jis_2004 koi8-r koi8-u mac-roman mac-cyrillic cp850 cp852 cp857 cp737 cp866"
)
_META = re.compile(rb"(?i)<meta[^<>]+charset\W{,9}([\w-]+)")


def to_text(data: bytes, label: str = "") -> str:
    r"""Decode by the byte-order mark, or else the charset's label, or else the detected charset.

    A byte that the charset does not allow becomes U+FFFD.

    >>> to_text(b"caf\xe9", "latin1"), to_text("café".encode()), to_text("é".encode("utf-16"))
    ('café', 'café', 'é')
    """
    if data.isascii() and 0x1B not in data and 0 not in data:  # It spares loading a library.
        return data.decode()
    codec = None if data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)) else _declared(label)
    return data.decode(codec or detect(data), "replace").removeprefix("\ufeff")


def detect(data: bytes) -> str:
    """Return the codec of a message's part or a page: UTF-8, its <meta>'s, or chardet's guess."""
    may_be_other = data.isascii() or 0 in data  # ISO-2022-JP or UTF-16.
    if data.startswith(BOM_UTF8) or (not may_be_other and _is_utf8(data)):
        return "utf-8"
    meta = None if may_be_other else _META.search(data, 0, 1024)
    if meta and b"utf" not in meta[1].lower() and (codec := _declared(meta[1].decode())):
        return codec
    # A letter or two are too few to go by, and most often Western.
    if not may_be_other and len(data.translate(None, _ASCII_AND_SIGNS)) < _FEWEST_LETTERS:
        return "windows-1252"
    start, end = found.span() if (found := _SAMPLE.search(data)) else (0, 0)
    return _cached_guess(data[max(start - 20, 0) : end])


def detect_saved(data: bytes) -> str:
    """Return the codec of a table or a text file. chardet gets only the lines that are not ASCII.

    >>> detect_saved("text\\nGrüße aus München".encode("cp850"))
    'cp850'
    """
    if data.startswith(BOM_UTF8) or _is_utf8(data):
        return "utf-8"
    if not data.translate(None, _ASCII_AND_SIGNS):
        return "windows-1252"
    lines = (line for line in data.splitlines() if not line.isascii())
    return _guess(b"\n".join(lines), _SAVED_AS.split())


def _is_utf8(data: bytes) -> bool:
    r"""A few damaged characters do not make UTF-8 something else.

    >>> _is_utf8("für, Grüße".encode() + b" caf\xe9"), _is_utf8(b"caf\xe9")
    (True, False)
    """
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd") and text.count("\ufffd") - data.count("\ufffd".encode())
    return not damaged or len(text) - len(text.encode("ascii", "ignore")) >= 2 * damaged


def _guess(data: bytes, among: list[str] | None = None) -> str:
    import chardet

    era = chardet.EncodingEra.ALL if among else chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(
        data, encoding_era=era, include_encodings=among, max_bytes=len(data), prefer_superset=True
    )
    return (found["encoding"] or "utf-8").lower()


_cached_guess = lru_cache(maxsize=256)(_guess)


@lru_cache(maxsize=256)
def _declared(label: str) -> str | None:
    """Look a label up as browsers do. "ASCII" says nothing about the bytes that are not."""
    if not label or "ascii" in label.lower():
        return None
    import turbohtml.detect  # It registers the codecs of the WHATWG Encoding Standard.

    try:
        name = turbohtml.parse(b"", encoding=label).encoding
    except (LookupError, ValueError):
        return None
    if name == "UTF-8":  # Python's decoder follows the same rules, and is quicker.
        return name
    return None if name in _NO_ANSWER else f"whatwg-{name}"
