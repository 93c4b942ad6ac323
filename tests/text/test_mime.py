"""Which parts are read, and each kind of damage that is salvaged."""

import base64
import shutil
import subprocess

import pytest

from textdwv.text.document import HIDDEN
from textdwv.text.parse import parse

PLAIN = b"Content-Type: text/plain\n\n"
HTML = b"Content-Type: text/html\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
PDF = b'Content-Type: application/pdf; name="bill.pdf"\n' + BASE64 + b"!not base64!"
NOTES = b"Content-Type: text/plain\nContent-Disposition: attachment; filename=notes.txt\n\nnotes"


def multipart(subtype, *parts, boundary=b"edge"):
    head = b'Content-Type: multipart/%b; boundary="%b"\n\n' % (subtype, boundary)
    return head + b"".join(b"--%b\n%b\n" % (boundary, p) for p in parts) + b"--%b--\n" % boundary


def enclosed(message):
    return b"Content-Type: message/rfc822\n\n" + message


def attached(name, content):
    head = b"Content-Type: application/octet-stream; name=%b\n" % name
    return head + BASE64 + base64.b64encode(content)


CASES = {
    "HTML beats its twin": (multipart(b"alternative", PLAIN + b"ham", HTML + b"<p>spam"), "spam"),
    "in either order": (multipart(b"alternative", HTML + b"<p>spam", PLAIN + b"ham"), "spam"),
    "HTML with no text": (multipart(b"alternative", PLAIN + b"ham", HTML + b"<img>"), "ham"),
    "related HTML": (
        multipart(
            b"alternative", PLAIN + b"ham", multipart(b"related", HTML + b"spam", boundary=b"in")
        ),
        "spam",
    ),
    "every inline part": (multipart(b"mixed", PLAIN + b"one", PDF, HTML + b"two"), "one two"),
    "attached text beside a body": (multipart(b"mixed", NOTES, PLAIN + b"body"), "body"),
    "attached text alone": (multipart(b"mixed", PLAIN, NOTES), "notes"),
    "enclosed message": (
        multipart(b"mixed", enclosed(b"Subject: old\n" + BASE64 + b"bmV3cw=="), PLAIN + b"see"),
        "see old news",
    ),
    "twice enclosed": (multipart(b"mixed", enclosed(enclosed(HTML + b"<b>deep"))), "deep"),
    "enclosed in base64": (
        multipart(
            b"mixed", b"Content-Type: message/rfc822\n" + BASE64 + base64.b64encode(HTML + b"in")
        ),
        "in",
    ),
    "digest": (multipart(b"digest", b"\nSubject: a\n\none", b"\n" + BASE64 + b"dHdv"), "a one two"),
    "no closing boundary": (multipart(b"mixed", PLAIN + b"cut").removesuffix(b"--edge--\n"), "cut"),
    "no boundary in the body": (b"Content-Type: multipart/mixed; boundary=x\n\nbare", "bare"),
    "another boundary": (multipart(b"mixed", BASE64 + b"aGk=").replace(b'"edge"', b"other"), "hi"),
    "one boundary starts another": (
        multipart(
            b"mixed", multipart(b"alternative", PLAIN + b"ham", HTML + b"spam", boundary=b"edge2")
        ),
        "spam",
    ),
    "a part that starts with a space": (multipart(b"mixed", BASE64 + b"aGk=", b" you"), "hi you"),
    "a part with no blank line": (multipart(b"mixed", b"just text"), "just text"),
    "any subtype": (multipart(b"*", BASE64 + b"aGk="), "hi"),
    "an attached page": (
        multipart(b"mixed", attached(b"a.HTM", b"<p>sign in"), PLAIN + b"see"),
        "see sign in",
    ),
    "an attached message": (
        multipart(b"mixed", PLAIN + b"see", attached(b"a.eml", b"Subject: old\n\nnews")),
        "see old news",
    ),
    "an invitation": (
        multipart(
            b"alternative", PLAIN + b"hi", b"Content-Type: text/calendar\n\nUID:1\nSUMMARY:sale"
        ),
        "hi sale",
    ),
    "an image with no type": (
        multipart(b"mixed", PLAIN + b"hi", b"Content-Disposition: inline; filename=a.jpg\n\nJFIF"),
        "hi",
    ),
    "flowed": (b"Content-Type: text/plain; format=flowed; DelSp=Yes\n\nwat \nch  \nit", "watch it"),
    "a boundary in a quoted string": (
        multipart(b"mixed", b"\nhi").replace(b"mixed;", b'mixed; x="; boundary=a";'),
        "hi",
    ),
    "a footer straight after base64": (BASE64 + b"aGk=\n____\nThe list", "hi ____ The list"),
    "GB18030 called GB2312": (b"Content-Type: text/plain; charset=gb2312\n\n\xa2\xe3", "€"),
    "a charset that browsers blank": (
        b"Content-Type: text/plain; charset=iso-2022-kr\n\ncaf\xc3\xa9",
        "café",
    ),
    "no subtype": (b"Content-Type: text\n\nhello", "hello"),
    "no semicolon": (b"Content-Type: TEXT/HTML charset=koi8-r\n\n<b>\xc4\xc1", "да"),
    "misspelt encoding": (b"Content-Transfer-Encoding: Quoted Printable \n\nwat=\nch", "watch"),
    "unknown encoding": (b"Content-Transfer-Encoding: text/html\n\na=41", "a=41"),
    "padded soft break": (b"Content-Transfer-Encoding: quoted-printable\n\nwat= \t\nch", "watch"),
    "8-bit quoted-printable": (
        multipart(b"mixed", b"Content-Transfer-Encoding: quoted-printable\n\ncaf\xc3\xa9=21"),
        "café!",
    ),
    "base64 without padding": (BASE64 + b"aG*k", "hi"),
    "base64 padded midway": (BASE64 + b"aGk=\nIHlvdQ==\n", "hi you"),
    "base64 with a footer": (BASE64 + b"aGV5\n\n-- \nThe list", "hey -- The list"),
    "quoted fields stay": (
        multipart(b"mixed", PLAIN + BASE64),
        "Content-Transfer-Encoding: base64",
    ),
    "a web charset": (b"Content-Type: text/plain; charset=windows-874\n\n\xa1", "ก"),
    "an unknown charset": (b"Content-Type: text/plain; charset=x-what\n\ncaf\xc3\xa9", "café"),
    "a false ASCII label": (b"Content-Type: text/plain; charset=us-ascii\n\ncaf\xc3\xa9", "café"),
    "no charset": (PLAIN + "привет, как ваши дела".encode("cp1251"), "привет, как ваши дела"),
    "a meta charset": (HTML + '<meta charset="koi8-r">ДА'.encode("koi8-r"), "ДА"),
    "ISO-2022-JP": (PLAIN + "こんにちは".encode("iso2022_jp"), "こんにちは"),
    "UTF-16": (
        b"Content-Type: text/plain; charset=utf-16\n"
        + BASE64
        + base64.b64encode("hi".encode("utf-16")),
        "hi",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_text(case):
    message, text = CASES[case]
    document = parse(message)
    assert (" ".join(document.text.split()), document.error) == (text, None)
    crlf = parse(message.replace(b"\n", b"\r\n"))
    assert (crlf.id, crlf.text, crlf.parts) == (document.id, document.text, document.parts)


def test_attachments_are_named():
    named = b"Content-Type: image/png\nContent-Disposition: inline; filename*=utf-8''%C3%A9.png\n\n"
    document = parse(multipart(b"mixed", PLAIN + b"hi", PDF, named))
    assert document.attachments == ("application/pdf bill.pdf", "image/png é.png")
    pieces = b"Content-Type: a/b; name*1=.exe; name*0*=koi8-r'ru'%C4%C1\n\n"
    assert parse(pieces).attachments == ("a/b да.exe",)
    assert parse(PDF).attachments == ("application/pdf bill.pdf",)


PADDED = {
    "attachment": lambda: multipart(b"mixed", PDF + b"AAAA\n" * 10**6, PLAIN + b"spam"),
    "attached text": lambda: multipart(b"mixed", NOTES + b" ham" * 10**5, PLAIN + b"spam"),
    "empty parts": lambda: multipart(b"mixed", *[PLAIN] * 9000, PLAIN + b"spam"),
    "white space": lambda: PLAIN + b"." + b" \n" * 10**6 + b"spam",
    "comments": lambda: HTML + b"<!-- ham -->" * 10**5 + b"spam",
    "blank entities": lambda: HTML + b"." + b"&nbsp;&zwnj;" * 10**5 + b"spam",
    "dashes": lambda: multipart(b"mixed", PDF + b"\n--" * 60_000, *[b""] * 60_000, PLAIN + b"spam"),
    "selectors": lambda: PLAIN + b"." + "\ufe0f \U000e0100\x01".encode() * 10**5 + b"spam",
    "line ends": lambda: PLAIN + b"." + b"\r\r\n" * 10**6 + b"spam",
    "hidden text": lambda: HTML + b"<p style='font-size:0'>" + b"ham " * 10**6 + b"</p>spam",
    "signatures": lambda: b"DKIM-Signature: a\n b\n" * 50_000 + BASE64 + b"c3BhbQ==",
}


@pytest.mark.parametrize("padding", PADDED)
def test_padding_hides_nothing(padding):
    document = parse(PADDED[padding]())
    text = document.text.partition(HIDDEN)[0]
    assert text.lstrip(". \n") == "spam" and len(text) < 10
    assert document.error is None


def nested(depth):
    level = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
    return b"".join(level % (n, n) for n in range(depth)) + PLAIN + b"deep"


EXCESSIVE = {
    "nested more": [lambda: nested(60), lambda: nested(1000), lambda: enclosed(b"") * 1000 + b"x"],
    "Larger than 64 MB, so only its start and end were read.": [lambda: PLAIN + b"x" * 100_000_000],
    "MB of text and HTML": [lambda: HTML + b"x" * 50_000_000],
    "HTML tags": [lambda: HTML + b"<div>" * 400_000],
    "MIME parts": [lambda: multipart(b"mixed", *[b"x"] * 60_000)],
    "MB of headers": [lambda: b"X: y\n" * 10**6 + b"\nhello"],
    "enclosed messages": [lambda: enclosed(b"") * 40 + b"\n" + b"x" * 10**7],
}


@pytest.mark.parametrize("reason", EXCESSIVE)
def test_a_limit_is_named(reason):
    for build in EXCESSIVE[reason]:
        document = parse(b"Subject: Big\n" + build())
        assert reason in document.error and document.subject == "Big"


def test_deep_nesting_within_the_limit_is_read():
    document = parse(nested(40))
    assert (document.text, document.error) == ("deep", None)


TRIPS = {
    "depth": lambda: nested(60).replace(b"deep", b""),
    "enclosures": lambda: enclosed(b"") * 60 + b"\n",
    "tags": lambda: HTML + b"<!--" + b"<" * 300_001 + b"-->",
    "parts": lambda: multipart(b"mixed", *[b"\n."] * 20_000, boundary=b"in"),
    "markup": lambda: HTML + b"<!--" + b"x" * 17_000_000 + b"-->",
}


@pytest.mark.parametrize("trip", TRIPS)
def test_text_on_both_sides_of_a_limit_is_read(trip):
    document = parse(multipart(b"mixed", PLAIN + b"one", TRIPS[trip](), HTML + b"<p>two"))
    assert document.error and {"one", "two"} <= set(document.text.split())


@pytest.mark.parametrize("trip", ["depth", "enclosures", "tags", "markup"])
def test_text_beyond_a_limit_is_read(trip):
    document = parse(TRIPS[trip]() + b"spam")
    assert document.error and document.text.endswith("spam")


def test_a_part_with_no_fields_is_read_at_any_depth():
    assert parse(nested(1000).replace(PLAIN, b"\n")).text.endswith("deep")


def test_padded_headers_keep_the_receivers_and_the_authors():
    padding = b"X-Pad: %b\n" % (b"x" * 900) * 5000
    top = b"Authentication-Results: mx; none\n"
    document = parse(top + padding + b"From: ann\n" + BASE64 + b"aGk=")
    assert document.headers.startswith(top) and (document.sender, document.text) == ("ann", "hi")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("options", [[], ["-stream"]])
def test_a_signed_message_is_read(tmp_path, options):
    def openssl(*arguments):
        run = subprocess.run(
            ["openssl", *arguments],
            input=HTML + b"<p>lease",
            cwd=tmp_path,
            capture_output=True,
            check=True,
        )
        return run.stdout

    openssl(*"req -x509 -newkey rsa:2048 -nodes -subj /CN=ann -keyout key -out cert".split())  # noqa: SIM905
    signed = openssl("smime", "-sign", "-nodetach", "-signer", "cert", "-inkey", "key", *options)
    assert parse(signed).text == "lease"
    encrypted = parse(openssl("smime", "-encrypt", "-aes128", "cert"))
    assert (encrypted.text, encrypted.error) == ("", None)


def test_a_damaged_byte_does_not_make_utf8_something_else():
    body = "width=device " + "word " * 200 + "Gr=C3=BC=C3=9Fe"
    message = f"Content-Transfer-Encoding: quoted-printable\n\n{body}\n"
    assert parse(message.encode()).text.endswith("Grüße")
