"""Rewrite a message in the ways that spammers do to get past a filter."""

import email
import html
import re
from collections.abc import Callable
from email.header import Header
from textwrap import indent

from textdwv.text.parse import parse

Rewrite = Callable[[str, str], str]  # From a message's text and an innocent text.

_LOOKALIKES = str.maketrans("aeopcxiAEOPCX", "аеорсхіАЕОРСХ")
_SMALL_CAPITALS = str.maketrans("abcdefghijklmnoprstuvwyz", "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ")
_INSIDE_WORD = re.compile(r"(?<![&\w])(\w\w)(?=\w)")

SPELLINGS: dict[str, Callable[[str], str]] = {
    "zero-width characters": lambda text: _INSIDE_WORD.sub("\\1\u200b", text),
    "look-alike letters": lambda text: text.translate(_LOOKALIKES),
    "small capitals": lambda text: text.translate(_SMALL_CAPITALS),
}
MARKUP: dict[str, Rewrite] = {
    "words split by tags": lambda text, _: _INSIDE_WORD.sub(r"\1<b></b>", _page(text)),
    "hidden innocent text": lambda text, innocent: (
        f'<div style="display:none">{_page(innocent)}</div>{_page(text)}'
        f'<font color="white">{_page(innocent)}</font>'
    ),
}
FRAMES: dict[str, Rewrite] = {
    "appended innocent text": lambda text, innocent: f"{text}\n\n{innocent}",
    "quoted as in a reply": lambda text, _: f"On Monday you wrote:\n{indent(text, '> ', bool)}",
}
EVASIONS = (*SPELLINGS, *MARKUP, *FRAMES)


def evade(evasion: str, raw: bytes, innocent: str) -> bytes:
    """Return the message with its visible text rewritten as one part, and its route kept."""
    document, message = parse(raw), email.message_from_bytes(raw)
    subject, text = document.subject, document.text
    is_html = evasion in MARKUP or any(part.is_html for part in document.parts)
    if evasion in MARKUP:
        text = MARKUP[evasion](text, innocent)
    else:
        if evasion in SPELLINGS:
            subject, text = map(SPELLINGS[evasion], (subject, text))
        else:
            text = FRAMES[evasion](text, innocent)
        text = _page(text) if is_html else text
    for name in ("Subject", "Content-Type", "Content-Transfer-Encoding"):
        del message[name]
    message["Subject"] = Header(subject, "utf-8").encode()
    message["Content-Type"] = f"text/{'html' if is_html else 'plain'}; charset=utf-8"
    fields = "".join(f"{name}: {value}\n" for name, value in message.raw_items())
    return f"{fields}\n".encode(errors="surrogateescape") + text.encode(errors="replace")


def _page(text: str) -> str:
    return html.escape(text, quote=False).replace("\n", "<br>\n")
