"""Rewrite spam in the ways that senders do to get past a filter, and count the verdicts.

python scripts/evasions.py CORPUS trains on the corpus's train half, and rewrites its test spam.
"""

import argparse
import email
import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from email.header import Header
from itertools import cycle
from pathlib import Path
from textwrap import indent

from textdwv import Classifier, Document, read_labelled
from textdwv.fields import Named
from textdwv.text.headers import split_message, with_line_feeds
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
    "innocent text off the screen": lambda text, innocent: (
        f'<div style="position:absolute;left:-9999px">{_page(innocent)}</div>{_page(text)}'
    ),
    "text that only seems hidden": lambda text, innocent: (
        "<style>div .decoy{display:none}</style><style media=print>.real{display:none}</style>"
        f"<div><div class=decoy>{_page(innocent)}</div></div>"
        f"<div class=real hidden style='display:block!important;display:none'>{_page(text)}</div>"
    ),
    "a font size in unusual units": lambda text, innocent: (
        f'<div hidden>{_page(innocent)}</div><div style="font-size:2vw">{_page(text)}</div>'
    ),
}
FRAMES: dict[str, Rewrite] = {
    "appended innocent text": lambda text, innocent: f"{text}\n\n{innocent}",
    "quoted as in a reply": lambda text, _: f"On Monday you wrote:\n{indent(text, '> ', bool)}",
}
EVASIONS = (*SPELLINGS, *MARKUP, *FRAMES)

_NESTING = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
_LIMITS = {
    "51 nested parts": b"".join(_NESTING % (n, n) for n in range(51)),
    "50,001 lines of dashes": b"\n" + b"--\n" * 50_001,
    "300,001 tags in a comment": b"Content-Type: text/html\n\n<!--%b-->" % (b"<" * 300_001),
}
_CONTENT_FIELDS = Named("content-type", "content-transfer-encoding")
_BORROWED = {  # What is left out of them.
    "a wanted list's headers, and hidden text": _CONTENT_FIELDS,
    "the same, less the author's fields": Named(
        "content-[a-z-]+", "from", "to", "cc", "subject", "date", "message-id", "reply-to", "sender"
    ),
}
_FROM = re.compile(rb"^From:(.*?)([\w.+-]+@[\w.-]+)>?\s*?$", re.MULTILINE)


def evade(evasion: str, raw: bytes, innocent: str) -> bytes:
    """Return the message with its visible text rewritten as one part, and its route kept."""
    if evasion in SPELLINGS:
        return _rewritten(raw, SPELLINGS[evasion], subject=SPELLINGS[evasion])
    rewrite = (MARKUP | FRAMES)[evasion]
    return _rewritten(raw, lambda text: rewrite(text, innocent), is_markup=evasion in MARKUP)


def _rewritten(
    raw: bytes,
    rewrite: Callable[[str], str],
    subject: Callable[[str], str] = str,
    is_markup: bool = False,
) -> bytes:
    document, message = parse(raw), email.message_from_bytes(raw)
    is_html = is_markup or any(part.is_html for part in document.parts)
    text = rewrite(document.text)
    if is_html and not is_markup:
        text = _page(text)
    for name in ("Subject", "Content-Type", "Content-Transfer-Encoding"):
        del message[name]
    message["Subject"] = Header(subject(document.subject), "utf-8").encode()
    message["Content-Type"] = f"text/{'html' if is_html else 'plain'}; charset=utf-8"
    fields = "".join(f"{name}: {value}\n" for name, value in message.raw_items())
    return f"{fields}\n".encode(errors="surrogateescape") + text.encode(errors="replace")


def _page(text: str) -> str:
    return html.escape(text, quote=False).replace("\n", "<br>\n")


def with_part_after(raw: bytes, part: bytes) -> bytes:
    """Return the message with its body as a first part, and this one as a second."""
    headers, body = split_message(with_line_feeds(raw))
    own = b"".join(b"%b:%b\n" % field for field in _CONTENT_FIELDS.all(headers))
    outer = b"Content-Type: multipart/mixed; boundary=outer\n"
    parts = b"\n--outer\n%b\n%b\n--outer\n%b\n--outer--\n" % (own, body, part)
    return _CONTENT_FIELDS.without(headers) + outer + parts


def with_fields(raw: bytes, fields: bytes) -> bytes:
    headers, body = split_message(with_line_feeds(raw))
    return headers + fields + b"\n" + body


def with_text_before(raw: bytes, text: str) -> bytes:
    return _rewritten(raw, lambda own: f"{text}\n{own}")


def tricks(spam: Sequence[bytes], ham: Sequence[Document]) -> Iterator[tuple[str, list[bytes]]]:
    """Yield each trick's name, and the spam as it rewrites them. The ham is raw material."""
    texts = [document.text for document in ham if len(document.text) > 1000]
    yield "none", list(spam)
    for name in EVASIONS:
        yield name, [evade(name, raw, text[:2000]) for raw, text in zip(spam, cycle(texts))]
    for name, part in _LIMITS.items():
        yield name, [with_part_after(raw, part) for raw in spam]

    words = " ".join(re.findall("[a-z]+", " ".join(texts)))
    loops = "".join(f"X-Loop: {words[n * 272 :][:272]}\n" for n in range(15)).encode()
    yield "fifteen X-Loop fields", [with_fields(raw, loops) for raw in spam]
    padded = [with_text_before(raw, "\ufe0f" * 24_000) for raw in spam]
    yield "those, and 24,000 invisible characters first", [with_fields(m, loops) for m in padded]

    lists = [document.headers for document in ham if b"\nList-Id:" in document.headers]
    decoyed = [evade("hidden innocent text", *pair) for pair in zip(spam, cycle(texts))]
    for name, left_out in _BORROWED.items():
        blocks = [left_out.without(headers) for headers in lists]
        blocks = [block * (6000 // len(block) + 1) for block in blocks]
        yield name, [with_fields(*pair) for pair in zip(decoyed, cycle(blocks))]

    openings = ["\n".join(texts[n : n + 6])[:6000] for n in range(len(texts) - 5)]
    yield "6,000 innocent characters first", list(map(with_text_before, spam, cycle(openings)))
    named = rb'From: "ann@bank.example" <\2>'
    yield "an address as the sender's name", [_FROM.sub(named, raw, count=1) for raw in spam]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    corpus = parser.parse_args().corpus
    model = Classifier.train(read_labelled(corpus / "train"))
    test = list(read_labelled(corpus / "test"))
    spam = [document.raw or b"" for document in test if document.label == "spam"]
    print("| Trick | Spam | Unsure | Ham |\n|---|---|---|---|")
    for name, messages in tricks(spam, [document for document in test if document.label == "ham"]):
        verdicts = Counter(result.verdict for result in model.classify(messages))
        print(f"| {name} | {verdicts['spam']} | {verdicts['unsure']} | {verdicts['ham']} |")


if __name__ == "__main__":
    main()
