import email
import email.policy
import re
from itertools import dropwhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textdwv import Result, read
from textdwv.delivery.stamp import Stamp

HAM = Stamp("ham", -1.5)
OURS = (
    b"X-Spam-Status: No, score=-1.5 required=5.0 tests=TEXTDWV_HAM\n"
    b"X-Spam-Level: \nX-Textdwv-Verdict: ham\n"
)
NAMES = (b"x-spam-flag", b"x-spam-status", b"x-spam-level", b"x-textdwv-verdict")


def renamed(message):
    """The obvious loop."""
    lines, in_header = [], True
    for line in re.findall(rb"[^\n]*\n|[^\n]+", message):
        in_header = in_header and bool(line.strip(b"\r\n"))
        name, colon, _ = line.partition(b":")
        is_verdict = in_header and colon and name.rstrip(b" \t").lower() in NAMES
        lines.append(b"X-Original-" + line[2:] if is_verdict else line)
    return b"".join(lines)


def unstamped(message):
    return re.sub(OURS.replace(b"\n", b"\r?\n"), b"", message, count=1)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (b"To: a\n\nHi", OURS + b"To: a\n\nHi"),
        (b"", OURS),
        (b"\nX-Spam-Flag: YES\n", OURS + b"\nX-Spam-Flag: YES\n"),
        (b"From a\nTo: a\r\n", b"From a\n" + OURS.replace(b"\n", b"\r\n") + b"To: a\r\n"),
        (b"From : a\n\n", OURS + b"From : a\n\n"),
        (b" stray\nTo: a\n", b" stray\n" + OURS + b"To: a\n"),
        (
            b"x-SPAM-flag :\n\tYES\nTo: a\nX-Textdwv-Verdict: ham",
            OURS + b"X-Original-SPAM-flag :\n\tYES\nTo: a\nX-Original-Textdwv-Verdict: ham",
        ),
        (b"X-Spam-Flagged: a\nTo: a\n X-Spam-Flag: YES\n", None),
        (
            b"X-Spam-Flag: YES\rTo: a\r\rHi",
            OURS.replace(b"\n", b"\r") + b"X-Original-Spam-Flag: YES\rTo: a\r\rHi",
        ),
    ],
)
def test_splicing(message, expected):
    assert HAM.onto(message) == (expected or OURS + message)


PIECES = [
    b"\n",
    b"\r\n",
    b" ",
    b"From a",
    b"To: \xff",
    b"X-Spam-Flag",
    b"x-spam-level:",
    b":",
    b"\0",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_only_verdict_headers_change(pieces):
    message = b"".join([*pieces, b"\n"])
    assert unstamped(HAM.onto(message)) == renamed(message)


def test_real_mail_keeps_every_other_byte(shared, corpus):
    messages = [document.raw for document in read(corpus("spamassassin"))]
    messages += [path.read_bytes() for path in (shared / "mail-cases").iterdir()]
    assert len(messages) > 6000
    for message in messages:
        stamped = HAM.onto(message)
        assert unstamped(stamped) == renamed(message) or b"\n" not in message
        lines = dropwhile(lambda line: line.startswith(b"From "), stamped.split(b"\n", 2))
        assert next(lines).startswith(b"X-Spam-Status: No")


@pytest.mark.parametrize(
    "label", ["Reçus", "領収書" * 30, "a\r\nBcc: b", "=?utf-8?q?spam?=", "x" * 5000, "\udcff\0"]
)
def test_any_label_is_one_safe_line(label):
    stamped = Stamp(label, 0.0).onto(b"To: a\n\n")
    assert all(re.fullmatch(rb"[ -~]{0,998}", line) for line in stamped.split(b"\n"))
    assert stamped.count(b"\n") == 5
    if label.isprintable():
        parsed = email.message_from_bytes(stamped, policy=email.policy.default)
        assert parsed["X-Textdwv-Verdict"] == label[:100]


@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from(["spam", "ham", "unsure"]))
def test_points_agree_with_the_verdict(probability, threshold, verdict):
    result = Result("", 0, "", "", "", "spam", verdict, probability, {"spam": probability})
    headers = "\n".join(Stamp.of(result, threshold).headers())
    score = re.search(r"score=(-?\d+\.\d) required=5\.0", headers)[1]
    assert (float(score) >= 5) == (verdict == "spam") == ("X-Spam-Flag: YES" in headers)
    assert score != "-0.0"
