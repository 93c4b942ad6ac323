"""What teaching takes of wrappers, forwards and tables, and where it stops."""

import base64

import pytest

from textdwv import read, read_labelled
from textdwv.errors import InputError
from textdwv.reading import read_lessons, teachable
from textdwv.sources.options import ReadOptions

SPAM = b"From: x@bad.example\nSubject: Prize  for\n you\n\nCaf\xe9 --b\nClaim it\n"
ENCLOSED = b"Content-Type: message/rfc822\n\n" + SPAM
AS_FILE = (
    b"Content-Type: application/octet-stream; name=a.EML\nContent-Transfer-Encoding: base64\n\n"
    + base64.encodebytes(SPAM)
)
IMAGE = b"Content-Type: image/png\n\n" + base64.encodebytes(bytes(200_000))


def multipart(*parts, boundary=b"b"):
    head = b"From: ana@example.org\nSubject: Look\nContent-Type: multipart/mixed; boundary=%b\n"
    body = b"".join(b"\n--%b\n%b" % (boundary, part) for part in (b"\nA note", *parts))
    return head % boundary + body + b"\n--%b--\n" % boundary


def wrapped(kind=b"message/rfc822"):
    return multipart(b"Content-Type: %b; x-spam-type=original\n\n%b" % (kind, SPAM))


def taught(*sources, **options):
    return [document.raw for document in read_labelled(*sources, **options)]


@pytest.mark.parametrize("kind", [b"message/rfc822", b"text/plain"])
def test_teaching_takes_the_original_and_classifying_the_wrapper(write, kind):
    write(
        {"a.eml": wrapped(kind), "crlf.eml": wrapped(kind).replace(b"\n", b"\r\n"), "o.eml": SPAM}
    )
    assert taught("spam=a.eml") == [SPAM]
    assert "A note" in next(read("a.eml")).text
    assert len({d.id for d in teachable(read("a.eml", "crlf.eml", "o.eml"))}) == 1


@pytest.mark.parametrize(
    ("forward", "count"),
    [
        (multipart(ENCLOSED), 1),
        (multipart(AS_FILE, ENCLOSED), 2),
        (multipart(IMAGE, ENCLOSED), 1),
        (multipart(AS_FILE.replace(b"a.EML", b'"=?utf-8?b?YS5lbWw=?="')), 1),
        (multipart(IMAGE, ENCLOSED).replace(b"boundary=b", b"boundary=wrong"), 1),
        (multipart(multipart(ENCLOSED), boundary=b"signed"), 1),
        (multipart(b"Content-Type: message/rfc822\n\n" + wrapped(), boundary=b"outer"), 1),
    ],
    ids=range(7),
)
def test_forwarded_spam(write, forward, count):
    write({"a.eml": forward})
    assert taught("spam=a.eml", attached=True) == [SPAM] * count
    assert taught("spam=a.eml", attached=False) == taught("ham=a.eml") == [forward]
    assert len(read_lessons("spam", ["a.eml"], ReadOptions(attached=True))) == count
    with pytest.raises(InputError, match="Add --attached"):
        taught("spam=a.eml")
    with pytest.raises(InputError, match="Add --attached"):
        read_lessons("Junk", ["a.eml"], ReadOptions())


def test_a_few_forwards_and_any_bounces_stop_nothing(write):
    bounce = multipart(b"Content-Type: message/delivery-status\n\nAction: failed", ENCLOSED)
    write({"j/1.eml": multipart(ENCLOSED), "j/2.eml": SPAM, "j/3.eml": bounce})
    assert len(taught("spam=j")) == 3
    assert taught("spam=j/3.eml", attached=True) == [bounce]


def test_spam_forwarded_inline(write):
    inline = b"From: ana@example.org\nSubject: Fwd: Prize\n\n--- Forwarded message ---\n" + SPAM
    write({f"j/{n}.eml": inline for n in range(5)})
    with pytest.raises(InputError, match="as attachments"):
        taught("spam=j")
    with pytest.raises(InputError, match="as attachments"):
        read_lessons("spam", ["j/1.eml"], ReadOptions(attached=True))
    write({"a.eml": multipart(b"Content-Type: message/rfc822\n\n" + inline)})
    assert taught("spam=a.eml", attached=True) == [inline]


@pytest.mark.parametrize("rows", ["a,Work\nb,Home", "a,ham\nb,ham"])
def test_one_label_for_a_table_that_has_its_own(write, rows):
    write({"t.csv": f"text,label\n{rows}\n"})
    with pytest.raises(InputError, match=r"column 'label'.*--label-column none"):
        read_lessons("spam", ["t.csv"], ReadOptions())
    with pytest.raises(InputError, match="labels of its own"):
        taught("spam=t.csv")
    assert len(read_lessons("spam", ["t.csv"], ReadOptions(label_column="none"))) == 2


def test_a_table_whose_labels_agree_is_taught(write):
    write({"t.csv": "text,label\na,Junk\nb,spam\n"})
    assert len(read_lessons("spam", ["t.csv"], ReadOptions())) == 2
