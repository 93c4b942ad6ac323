import base64
import csv
import gzip
import json
import mailbox
import resource

import pytest

from textdwv.reading import read

ENVELOPE = b"From ana@example.org Mon Mar  4 09:00:00 2024\n"
MESSAGE = b"From: ana@example.org\nSubject: Ferry\n\nFrom nine on.\n>From Ben\n"


@pytest.fixture
def show(cli):
    def rows(*arguments, **options):
        return list(map(json.loads, cli("show", *arguments, **options).stdout.splitlines()))

    return rows


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_awkward_files(show, shared, tmp_path, line_end):
    with open(shared / "mail-cases" / "expected.tsv", encoding="utf-8") as file:
        cases = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for case in cases:
        data = (shared / "mail-cases" / case["file"]).read_bytes()
        (tmp_path / case["file"]).write_bytes(data.replace(b"\r\n", b"\n").replace(b"\n", line_end))
    rows = show(*(case["file"] for case in cases), cwd=tmp_path)
    for case in cases:
        first, *rest = (row for row in rows if row["source"] == case["file"])
        assert (1 + len(rest), first["subject"]) == (int(case["messages"]), case["subject"]), case
        assert case["word"] in first["text"], case


def test_every_format_gives_the_same_document(show, tmp_path):
    box = mailbox.mbox(tmp_path / "a.mbox")
    box.add(MESSAGE)
    box.close()
    mailbox.Maildir(tmp_path / "b").add(MESSAGE)
    (tmp_path / "c.mbox.gz").write_bytes(gzip.compress((tmp_path / "a.mbox").read_bytes()))
    (tmp_path / "d.eml").write_bytes(MESSAGE.replace(b"\n", b"\r\n"))
    (tmp_path / "e.emlx").write_bytes(b"%d\n%b<?xml?><plist/>" % (len(MESSAGE), MESSAGE))
    rows = show(*sorted(tmp_path.iterdir()), "-", input=ENVELOPE + MESSAGE)
    assert len(rows) == 6 and len({row["id"] for row in rows}) == 1
    assert all(row["text"].startswith("From nine on.") for row in rows)


@pytest.mark.parametrize("name", ["spamassassin", "modern"])
def test_real_mail_has_no_errors(corpus, name):
    assert {document.error for document in read(corpus(name))} == {None}


def nested():
    level = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    return b"".join(level % (n, n) for n in range(1000)) + b"\nprize\n"


def padded():
    attachment = base64.encodebytes(bytes(57)) * 1_400_000
    return (
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: image/png\n"
        b"Content-Transfer-Encoding: base64\n\n%b--b\n\nprize\n--b--\n" % attachment
    )


def html():
    return b"Content-Type: text/html\n\nprize" + b"<div><b>word</b>\n" * 3_000_000


@pytest.mark.parametrize("build", [nested, padded, html])
def test_a_monster_gets_its_row_and_spares_the_next(show, tmp_path, build):
    (tmp_path / "box").write_bytes(ENVELOPE + build() + b"\n" + ENVELOPE + MESSAGE)
    monster, following = show(
        tmp_path / "box", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2)
    )
    assert monster["error"] and "prize" in monster["text"]
    assert following["subject"] == "Ferry" and "error" not in following


def test_labels_and_what_was_found(cli):
    table = "n;Text;Label\n1;hi;ham\n2;win;Offer\n3;maybe;\n"
    arguments = ["--labels", "--keep-columns", "--rename", "offer=spam", "--format", "csv"]
    result = cli("show", "-", *arguments, input=table)
    rows = csv.DictReader(result.stdout.splitlines())
    assert [(row["n"], row["label"]) for row in rows] == [("1", "ham"), ("2", "spam")]
    assert "1 ham, 1 spam; skipped 1 without a label; text from column 'Text'" in result.stderr


def test_the_table_has_room_for_labels(cli):
    table = "text,label\nhi,billing-refund\nyo,billing-invoice\n"
    output = cli("show", "-", "--labels", "--format", "table", input=table).stdout
    assert "billing-refund" in output and "billing-invoice" in output


def test_a_subject_cannot_drive_the_terminal(cli):
    output = cli("show", "-", "--format", "table", input="Subject: a\x1b]0;x\x07b\n\nHi").stdout
    assert "SUBJECT" in output and output.replace("\n", "").isprintable()


def test_a_missing_path_is_one_line(cli):
    result = cli("show", "-", "gone", input="hello", check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
