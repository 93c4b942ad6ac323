import csv
import dataclasses
import email
import mailbox
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textdwv.errors import InputError, ModelError
from textdwv.sources.raw import Raw
from textdwv.text.document import Document, Part
from textdwv.text.parse import parse, parse_all
from textdwv.text.records import pack, unpack

MESSAGE = b"""From: =?utf-8?q?Zo=C3=AB?= <zoe@example.org>
Subject: Offer \xe9
Date: Mon, 1 Jan 2024 10:00:00 +0000
Content-Type: multipart/mixed; boundary="out"

--out
Content-Type: multipart/alternative; boundary=in

--in
Content-Transfer-Encoding: base64

aGVsbG8=
--in
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<style>@media screen{p.a,#b,td{color:rgb(9,9,9);font:1px a}}</style><body bgcolor=3Dred>
<table><td><p class=3Da style=3D"opacity:.5;left:-1em">caf=C3=A9<a href=3Dx>link</a></table>seen
--in--
--out
Content-Type: message/rfc822

Subject: Inner

text
--out
Content-Type: image/png; name=a.png

--out--
"""


def assert_survives_storage(document):
    """A record holds no error, so this also checks that the reader met no fault."""
    assert unpack(document.id, pack(document)) == dataclasses.replace(document, raw=None)


def test_a_message_carries_its_origin():
    document = parse(Raw(MESSAGE, "inbox", 3, "ham", error="cut short"))
    assert (document.source, document.index, document.label) == ("inbox", 3, "ham")
    assert (document.error, document.is_mail) == ("cut short", True)
    assert (document.sender, document.date[:3]) == ("Zoë <zoe@example.org>", "Mon")
    assert document.text == "seen\n\nInner\n\ntext\n\n⟦hidden text⟧\ncafé link"


def test_a_string_is_plain_text():
    document = parse(Raw("Subject: <b>no</b>", "notes", 2, "ham"))
    assert (document.text, document.is_mail, document.index) == ("Subject: <b>no</b>", False, 2)


def test_a_batch_keeps_its_order():
    items = [MESSAGE, "A text", b"Subject: Hi\n\nthere", b"Content-Type: text/html\n\n<p>Hi"]
    assert parse_all(items) == list(map(parse, items))


def test_parse_takes_any_form_of_a_document():
    document = parse(b"Subject: Hi\n\nthere\n")
    assert parse(document) is document
    assert parse(email.message_from_bytes(document.raw)).id == document.id
    assert parse(email.message_from_string("Subject: Hi\n\nZoë")).text == "Zoë"
    with pytest.raises(InputError, match="float"):
        parse(float("nan"))


@pytest.mark.parametrize(
    "item",
    [MESSAGE, b"", "", "lone \ud800", b"Content-Type: text/html\n\n<!--" + b"x" * 10**6 + b"-->hi"],
    ids=["message", "empty message", "empty text", "surrogate", "large HTML"],
)
def test_records_keep_everything(item):
    assert_survives_storage(parse(item))


@pytest.mark.parametrize("is_mail", [False, True])
@pytest.mark.parametrize("parts", [(), (Part("other"),), (Part("<p>other", True),)])
def test_records_keep_a_hand_built_document(is_mail, parts):
    assert_survives_storage(
        Document(
            "né", " Text ", "Subject", "ann", "today", is_mail, parts=parts, links=(("a", ""),)
        )
    )


def test_a_damaged_record_is_a_model_error():
    with pytest.raises(ModelError, match="damaged"):
        unpack("1", pack(parse(MESSAGE))[:-9])


@given(st.binary())
def test_arbitrary_bytes_never_raise(data):
    for start in (b"", b"Subject: ", b"Content-Type: text/html\n\n"):
        assert_survives_storage(parse(start + data))


@pytest.mark.parametrize("seed", range(4))
def test_mutated_messages_never_raise(seed):
    rng = random.Random(seed)
    for _ in range(500):
        data = bytearray(MESSAGE)
        for _ in range(rng.randint(1, 8)):
            at, source = rng.randrange(len(data)), rng.randrange(len(MESSAGE))
            copied = MESSAGE[source : source + rng.randrange(40)]
            data[at : at + rng.randrange(8)] = rng.choice([copied, rng.randbytes(2), b""])
        assert_survives_storage(parse(data))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_awkward_real_messages(shared, line_end):
    folder = shared / "mail-cases"
    lines = (folder / "expected.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    cases = [row for row in rows if row["file"].endswith(".eml")]
    assert cases
    for case in cases:
        data = (folder / case["file"]).read_bytes().replace(b"\r\n", b"\n")
        document = parse(data.replace(b"\n", line_end))
        assert (document.subject, document.error) == (case["subject"], None), case["file"]
        assert case["word"] in document.text, case["file"]


def test_a_real_corpus_has_no_errors(corpus):
    box = mailbox.mbox(corpus("spamassassin") / "test" / "spam.mbox")
    errors = {parse(box.get_bytes(key)).error for key in box.iterkeys()}
    box.close()
    assert errors == {None}
