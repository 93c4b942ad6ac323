"""Compressed files and archives."""

import gzip
import io
import os
import sys
import tarfile
import tempfile
from types import SimpleNamespace

import lz4.block
import lz4.frame
import pytest

from tests.sources.files import zipped
from textdwv import read, read_labelled
from textdwv.errors import InputError
from textdwv.sources import tree
from textdwv.sources.stream import Stream, library, line_pages

MESSAGE = b"From: ana@example.org\nSubject: Ferry\n\n" + b"It leaves at nine.\n" * 50


def dovecot_lz4(data):
    line_pages = (lz4.block.compress(data[at : at + 400], store_size=False) for at in (0, 400, 800))
    head = b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + (400).to_bytes(4)
    return head + b"".join(len(block).to_bytes(4) + block for block in line_pages)


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize("compress", [library("zstd").compress, lz4.frame.compress, dovecot_lz4])
def test_compressed_maildirs(write, raws, compress):
    write({"M/cur/1:2,S": compress(MESSAGE), "M/cur/2:2,S": compress(MESSAGE)[:-9]})
    whole, cut = raws("M")
    assert (whole.data, whole.error) == (MESSAGE, None)
    assert "damaged" in cut.error


def test_an_encrypted_maildir_teaches_nothing(write, labelled, tally):
    write({"M/cur/1:2,S": b"CRYPTED\3\7" + bytes(range(200)), "M/cur/2:2,S": MESSAGE})
    assert labelled("ham=M") == {"Ferry": "ham"}
    assert "1 unreadable" in tally.lines()[0]


def test_a_missing_extra_is_one_line(write, raws, monkeypatch):
    monkeypatch.setitem(sys.modules, "lz4.frame", None)
    with pytest.raises(InputError, match=r"pip install 'textdwv\[formats\]'"):
        raws(write({"a.eml": lz4.frame.compress(MESSAGE)}))


@pytest.mark.parametrize(("name", "pack"), [("c.zip", zipped), ("c.tar.gz", tarred), ("c", tarred)])
def test_an_archive_reads_as_its_directory(write, name, pack, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    write(
        {
            name: pack(
                {"top/bills/1.eml": MESSAGE, "top/trips/2.eml": MESSAGE, "__MACOSX/._top": b"x"}
            )
        }
    )
    found = [(d.source, d.label, d.raw) for d in read_labelled(name)]
    assert found == [
        (f"{name}/top/bills/1.eml", "bills", MESSAGE),
        (f"{name}/top/trips/2.eml", "trips", MESSAGE),
    ]
    assert not os.listdir(tempfile.tempdir)


def test_an_error_names_the_archive(write, labelled):
    with pytest.raises(InputError, match=r"^a.zip/t.csv: It has no column of labels"):
        labelled(write({"a.zip": zipped({"t.csv": "text\nHello there\n"})}))


def test_an_archive_stays_within_its_directory_and_its_limit(write, tmp_path, monkeypatch):
    (document,) = read(write({"a.tgz": tarred({f"../../..{tmp_path}/out": b"Hi"})}))
    assert document.text == "Hi" and not (tmp_path / "out").exists()
    monkeypatch.setattr(tree, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    for pack in (zipped, tarred):
        (document,) = read(write({"b": pack({"a.txt": b"Hi", "zeros": bytes(2 << 20)})}))
        assert "limit of 1 MB" in document.error


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", [zipped, tarred])
def test_members_of_one_name_are_all_read(write, labelled, pack):
    pairs = [("c/spam.csv", b"text\nOne"), ("c/spam.csv", b"text\nTwo"), ("c/ham/a.txt", b"Three")]
    pairs += [("c/ham/a.txt", b"Four"), ("c/ham/a.txt", b"Five")]
    found = labelled(write({"c": pack(SimpleNamespace(items=lambda: pairs))}))
    assert found == {"One": "spam", "Two": "spam", "Three": "ham", "Four": "ham", "Five": "ham"}


def test_a_damaged_member_costs_no_other(write, raws, labelled, tally):
    data = bytearray(zipped({"a.eml": MESSAGE, "b.txt": "Hi"}))
    data[50] ^= 0xFF
    assert [raw.data for raw in raws(write({"c.zip": bytes(data)}))] == ["Hi"]
    assert tally.failures[0].startswith("c.zip/a.eml: Cannot unpack")
    with pytest.raises(InputError, match="Cannot unpack"):
        labelled("spam=c.zip")


def test_a_line_has_a_limit(write):
    path = write({"t.csv.gz": gzip.compress(b"a\n" + b"x" * (3 << 20))})
    with Stream(path) as stream, pytest.raises(InputError, match="limit of 1 MB"):
        list(line_pages(stream, 1 << 20))
