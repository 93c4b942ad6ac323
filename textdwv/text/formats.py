"""The text inside the formats that mail clients show in place of a plain body."""

import re

from textdwv.fields import Named

_EVENT_FIELDS = Named(
    *(rf"{name}(?:;[^:\n]*+)?" for name in ("summary", "description", "location"))
)
_FOLD = re.compile(rb"\n[ \t]")
_ESCAPE = re.compile(rb"\\([\\;,nN])")
_SOFT_BREAK = re.compile(r" \n(?<!^-- \n)>*+ ?", re.MULTILINE)


def event_text(calendar: bytes) -> bytes:
    r"""Return what an invitation says (RFC 5545).

    >>> event_text(b"UID:1\nSUMMARY;LANGUAGE=en:Tea\\, ca\n ke\nLOCATION:Hall")
    b'Tea, cake\nHall'
    """
    text = b"\n".join([value for _, value in _EVENT_FIELDS.all(_FOLD.sub(b"", calendar))])
    return _ESCAPE.sub(lambda found: b"\n" if found[1] in b"nN" else found[1], text)


def unflowed(text: str) -> str:
    r"""Join the lines of a text whose writer broke them inside words (RFC 3676, DelSp).

    >>> unflowed("> insur \n> ance\n-- \nAnn")
    '> insurance\n-- \nAnn'
    """
    return _SOFT_BREAK.sub("", text)


def signed_content(data: bytes) -> bytes:
    """Return the entity in an S/MIME signature (RFC 8551). An encrypted one gives nothing."""
    from asn1crypto.cms import ContentInfo

    try:
        content = ContentInfo.load(data)["content"]["encap_content_info"]["content"].native
    except (KeyError, TypeError, ValueError, RecursionError):
        return b""
    return content if isinstance(content, bytes) else b""
