"""Bytes to text, as a browser does it (the WHATWG Encoding Standard). turbohtml does the work."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache

# Labels that give no way to read 8-bit bytes. "replacement" would blank the whole text.
_NO_ANSWER = ("replacement", "x-user-defined")


def to_text(data: bytes, label: str = "") -> str:
    r"""Decode by the byte-order mark, or else the charset's label, or else the detected charset.

    A byte that the charset does not allow becomes U+FFFD.

    >>> to_text(b"caf\xe9", "latin1"), to_text("café".encode()), to_text("é".encode("utf-16"))
    ('café', 'café', 'é')
    """
    if data.isascii() and 0x1B not in data and 0 not in data:  # It spares loading the library.
        return data.decode()
    return data.decode(codec_of(data, label), "replace").removeprefix("\ufeff")


def codec_of(data: bytes, label: str = "") -> str:
    """Return the name that ``bytes.decode`` needs for these bytes. It decodes whole texts only."""
    declared = _declared(label)
    if declared and not data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        return declared
    from turbohtml.detect import detect

    found = detect(data)
    return found.codec if found.codec and found.encoding not in _NO_ANSWER else "utf-8"


@lru_cache(maxsize=256)
def _declared(label: str) -> str | None:
    """Look a label up. "ASCII" says nothing about the bytes that are not."""
    import turbohtml.detect  # It registers the codecs.

    try:
        name = turbohtml.parse(b"", encoding=label).encoding
    except (LookupError, ValueError):
        return None
    return None if "ascii" in label.lower() or name in _NO_ANSWER else f"whatwg-{name}"
