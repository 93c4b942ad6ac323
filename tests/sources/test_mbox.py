import bz2
import gzip
import lzma
import mailbox
import pickle
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textdwv.reading import read
from textdwv.sources import stream
from textdwv.sources.discover import shards
from textdwv.sources.raw import EDGE_BYTES, MAX_MESSAGE_BYTES

ENVELOPE = b"From ana@example.org Mon Mar  4 09:00:00 2024\n"
ONE, TWO = b"Subject: One\n\nFirst.\n", b"Subject: Two\n\nSecond.\n"


def mboxrd(*messages, envelope=ENVELOPE):
    return b"".join(envelope + re.sub(rb"(?m)^(>*From )", rb">\1", m) + b"\n" for m in messages)


def data(raws):
    return [raw.data for raw in raws]


def contents(path):
    return [raw.data for shard in shards([path]) for raw in shard.read()]


LINES = st.sampled_from([b"", b"From me", b">From you", b">>From ", ENVELOPE[:-1], b"To: b"])
BODIES = st.lists(LINES | st.binary(max_size=30), max_size=8).map(lambda x: b"\n".join(x) + b"\n")


@given(st.lists(BODIES, min_size=1, max_size=6), st.integers(1, 200), st.booleans())
def test_writing_then_reading_keeps_every_message(tmp_path_factory, bodies, chunk, compress):
    messages = [b"Subject: x\n\n" + body for body in bodies]
    path = tmp_path_factory.getbasetemp() / "round-trip"
    path.write_bytes((gzip.compress if compress else bytes)(mboxrd(*messages)))
    with pytest.MonkeyPatch.context() as patch:  # Put the seams between reads everywhere.
        patch.setattr(stream, "HEAD_BYTES", 64)
        patch.setattr(stream, "CHUNK_BYTES", chunk)
        assert contents(path) == messages


SEEDS = [
    mboxrd(ONE, b"Content-Length: 8\nX-Mozilla-Status: 0001\nX-Gmail-Labels: Spam\n" + TWO),
    gzip.compress(mboxrd(ONE, TWO), mtime=0),
    bz2.compress(mboxrd(ONE, TWO)),
    lzma.compress(mboxrd(ONE, TWO)),
    b"21\n" + ONE + b"<?xml?><plist><key>flags</key><integer>1</integer></plist>",
    b"",
]


@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(0, 220), st.integers(0, 9), st.binary(max_size=40))),
    st.sampled_from(["m.mbox", "m.eml", "m.emlx"]),
)
def test_mutated_bytes_never_raise(tmp_path_factory, seed, edits, name):
    for position, length, insert in edits:
        seed = seed[:position] + insert + seed[position + length :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(seed)
    documents = list(read(path))
    assert [document.index for document in documents] == list(range(len(documents)))
    assert documents or not seed.strip() or any(seed[:3] == other[:3] for other in SEEDS)


def test_reads_what_the_standard_library_writes(tmp_path):
    messages = [ONE, b"Subject: Q\n\nFrom the start\n", TWO]
    box = mailbox.mbox(tmp_path / "box")
    for message in messages:
        box.add(message)
    box.close()
    assert contents(tmp_path / "box") == messages


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_known_by_content(write, raws, compress):
    assert data(raws(write({"box": compress(mboxrd(ONE, TWO))}))) == [ONE, TWO]


def test_truncated_compression_keeps_the_start_and_says_so(write, raws):
    *read, last = raws(write({"box.gz": gzip.compress(mboxrd(*[ONE] * 50, TWO))[:-9]}))
    assert data(read[:50]) == [ONE] * 50
    assert "damaged" in last.error


@pytest.mark.parametrize(
    "envelope",
    [
        b"From - \n",
        b"From 1844347792267117879@xxx\n",
        b"From zo\xc3\xab@example.org Mon Mar 04 09:00:00 +0000 2024\r\n",
        b'From "Ana B"@example.org 2024-03-04 09:00\n',
    ],
)
def test_envelopes_of_other_writers(write, raws, envelope):
    assert data(raws(write({"box": b"\n" + mboxrd(ONE, TWO, envelope=envelope)}))) == [ONE, TWO]


def test_the_first_envelope_may_be_missing(write, raws):
    assert data(raws(write({"a.mbox": ONE + b"\n" + mboxrd(TWO)}))) == [ONE, TWO]


def test_crlf(write, raws):
    found = raws(write({"box": mboxrd(ONE, TWO).replace(b"\n", b"\r\n")}))
    assert data(found) == [message.replace(b"\n", b"\r\n") for message in (ONE, TWO)]


def test_classic_mac_line_ends(write, raws):
    assert data(raws(write({"a.mbox": mboxrd(ONE, TWO).replace(b"\n", b"\r")}))) == [ONE, TWO]


def test_unquoted_prose_is_no_separator(write, raws):
    message = ONE + b"\nFrom here on\nNote: stay\n\nFrom Ana\nhttp://example.org\n"
    assert data(raws(write({"box": ENVELOPE + message + b"\n" + mboxrd(TWO)}))) == [message, TWO]


def test_content_length_covers_an_unquoted_envelope(write, raws):
    body = b">From me\n" + mboxrd(ONE)
    message = b"Content-Length: %d\n\n%b" % (len(body), body)
    assert data(raws(write({"box": (ENVELOPE + message + b"\n") * 2}))) == [message] * 2


@pytest.mark.parametrize("length", [b"2", b"30", b"9999", b"9" * 5000, b"-1"])
def test_a_wrong_content_length_loses_nothing(write, raws, length):
    message = b"Content-Length: " + length + b"\n" + ONE
    assert data(raws(write({"box": mboxrd(message, TWO, TWO)}))) == [message, TWO, TWO]


def test_deleted_mail_is_skipped_and_counted(write, raws, tally):
    kept = b"X-Mozilla-Status: 0001\n" + TWO + b"X-Status: D\n"
    box = mboxrd(
        b"X-IMAP: 1 2\n" + ONE,
        b"X-Status: AD\n" + ONE,
        b"X-Mozilla-Status: 0009\n" + ONE,
        b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n" + ONE,
        kept,
    )
    assert [(raw.position, raw.data) for raw in raws(write({"box": box}))] == [(0, kept)]
    assert tally.lines() == ["box: skipped 3 deleted"]


def test_shards_are_small_and_readable_from_elsewhere(write, monkeypatch):
    message = ONE + b"x" * 1000 + b"\n"
    pickled = list(map(pickle.dumps, shards([write({"box": mboxrd(*[message] * 600)})])))
    monkeypatch.chdir("/")
    found = list(map(pickle.loads, pickled))
    assert [shard.count for shard in found] == [250, 250, 100]
    assert max(map(len, pickled)) < 250 * 100
    assert [(r.position, r.data) for s in found for r in s.read()] == list(
        enumerate([message] * 600)
    )


@pytest.mark.parametrize("name", ["box", "box.gz", "one.eml", "one.eml.gz"])
def test_an_oversized_message_gives_both_ends(write, raws, name):
    message = b"Subject: Big\n\nfirst\n" + b"padding\n" * (MAX_MESSAGE_BYTES // 7) + b"last\n"
    is_mbox = name.startswith("box")
    content = ENVELOPE + message + b"\n" + mboxrd(TWO, ONE) if is_mbox else message
    big, *rest = raws(write({name: gzip.compress(content, 1) if ".gz" in name else content}))
    assert big.data.startswith(b"Subject: Big\n\nfirst\n") and big.data.endswith(b"\nlast\n")
    assert len(big.data) <= 2 * EDGE_BYTES and "64 MB" in big.error
    assert [(raw.data, raw.error) for raw in rest] == [(TWO, None), (ONE, None)] * is_mbox


def test_memory_does_not_grow_with_the_mailbox(write):
    path = write({"box": mboxrd(ONE + b"line\n" * 2000) * 4000})
    tracemalloc.start()
    count = sum(len(shard.read()) for shard in shards([path]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000 and peak < 8 << 20
