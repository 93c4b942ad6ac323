import hashlib

import pytest

from textdwv.text.parse import parse

HEAD = b"From: Ann <ann@example.org>\nSubject: Lunch at noon\nMessage-ID: <1@example.org>\n"
BODY = b"Hello\nFrom here on\n"
MESSAGE = HEAD + b"\n" + BODY


def test_ids_never_change():
    """Models store ids, so the hashed bytes are spelt out here."""
    fields = b"from:Ann<ann@example.org>\0message-id:<1@example.org>\0subject:Lunchatnoon"
    hashed = b"mail\n" + fields + b"\n\nHello\nFrom here on"
    assert parse(MESSAGE).id == hashlib.sha256(hashed).hexdigest()[:32]
    assert parse("Hi\r\nyou\n").id == hashlib.sha256(b"text\nHi\nyou").hexdigest()[:32]


@pytest.mark.parametrize(
    "copy",
    [
        MESSAGE.replace(b"\n", b"\r\n"),
        MESSAGE.replace(b"\n", b"\r"),
        MESSAGE.replace(b"\n", b"\r\r\n"),
        MESSAGE + b"\n\n",
        b"\xef\xbb\xbf" + MESSAGE,
        b"From ann@example.org Mon Jan  1 00:00:00 2024\n" + MESSAGE,
        b"Received: by a\n\tfor b\nX-Spam-Flag: YES\n" + HEAD + b"Status: RO\n\n" + BODY,
        MESSAGE.replace(b"From here", b">>From here"),
        MESSAGE.replace(b"Subject: Lunch at", b"SUBJECT:Lunch\n\tat"),
        b"".join(reversed(HEAD.splitlines(keepends=True))) + b"\n" + BODY,
    ],
)
def test_delivery_keeps_the_id(copy):
    document = parse(copy)
    assert (document.id, document.subject) == (parse(MESSAGE).id, "Lunch at noon")
    assert document.raw == copy and b"\r" not in document.headers


def test_distinct_content_has_distinct_ids():
    changes = [(b"Ann", b"Bob"), (b"noon", b"one"), (b"<1", b"<2"), (b"Hello", b"> Hello")]
    items = [MESSAGE.replace(*change) for change in changes]
    items += [MESSAGE, MESSAGE.decode(), BODY, BODY.decode(), b"Note: a", b"Note: b", b"", ""]
    assert len({parse(item).id for item in items}) == len(items)


@pytest.mark.parametrize(
    ("message", "subject", "text"),
    [
        (b"Subject: Hi\nno blank line\n\nmore", "Hi", "no blank line\n\nmore"),
        (b"To: a\nstray line\nSubject: Hi\n\nbody", "Hi", "body"),
        (b"From  : a\nSubject  : Hi\n\nbody", "Hi", "body"),
        (b"Subject: Hi\n \n there\nSubject: again\n\nbody", "Hi there", "body"),
        (b"Subject: Hi", "Hi", ""),
        (b"no headers at all", "", "no headers at all"),
        (b"Urgent: call me", "", "Urgent: call me"),
        (b"Subject: a=?utf-8?Q?_b?= =?UTF-8?b?Yw?= d", "a bc d", ""),
        (b"Subject: =?utf-8?q?=C3?=\n =?utf-8?q?=A9?=", "é", ""),
        (b"Subject: =?none?b?SGk=?= =?latin1*fr?q?=E9?=", "Hié", ""),
        (b"Subject: =?ks_c_5601-1987?b?x9E=?=", "한", ""),
        (b"Subject: caf\xc3\xa9\nContent-Type: text/plain; charset=latin1\n\nx", "café", "x"),
        (b"Subject: \xc4\xc1\nContent-Type: text/plain; charset=koi8-r\n\nx", "да", "x"),
    ],
)
def test_irregular_headers(message, subject, text):
    document = parse(message)
    assert (document.subject, document.text) == (subject, text)


def test_the_header_block_is_kept_without_its_envelope():
    document = parse(b"From ann Mon Jan  1\n" + MESSAGE)
    assert (document.headers, document.sender) == (HEAD, "Ann <ann@example.org>")


def test_real_fields_outlast_prepended_signatures():
    headers = parse(b"ARC-Seal: %b\n" % (b"a" * 900) * 1000 + MESSAGE).headers
    assert headers.startswith(b"ARC-Seal") and headers.endswith(HEAD) and len(headers) < 300_000
