import csv
import gzip
import io
import mailbox
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from textdwv import Classifier, read

pytestmark = pytest.mark.usefixtures("own_model")


def test_a_newcomer_gets_the_starter_and_one_line_about_it(cli, corpora, monkeypatch):
    monkeypatch.delenv("TEXTDWV_MODEL")
    result = cli("classify", corpora / "sample.mbox", "--format", "csv")
    table = list(csv.DictReader(io.StringIO(result.stdout)))
    assert len(table) == 12
    spam = [row["sender"] for row in table if row["verdict"] == "spam"]
    assert spam and all(sender.endswith(".example>") for sender in spam)
    note, _counts = result.stderr.splitlines()
    assert "starter" in note and "textdwv train" in note
    cli("train", corpora / "labelled")
    assert "starter" not in cli("classify", corpora / "sample.mbox").stderr


def test_forgetting_the_only_lesson_restores_the_starter(
    cli, corpora, sample, tmp_path, monkeypatch
):
    monkeypatch.delenv("TEXTDWV_MODEL")
    (lesson := tmp_path / "lesson.eml").write_bytes(sample[0])
    before = cli("classify", corpora / "sample.mbox").stdout
    cli("learn", "spam", lesson)
    assert cli("classify", corpora / "sample.mbox").stdout != before
    cli("forget", lesson)
    assert cli("classify", corpora / "sample.mbox").stdout == before


def test_rows_are_the_librarys(rows, corpora, own_model):
    path = corpora / "sample.mbox"
    found = rows("classify", path, "--combiner", "dudani", "--threshold", 0.99)
    expected = Classifier.load(own_model).classify(read(path), combiner="dudani", threshold=0.99)
    assert [row | {"error": None} for row in found] == [result.as_dict() for result in expected]
    assert [row["index"] for row in found] == list(range(12))


def test_rows_of_mail_have_reasons(cli, rows, own_model):
    Path("m").mkdir()
    for name in "ab":
        Path(f"m/{name}.eml").write_text(f"From: {name}@{name}.example\nSubject: Hi\n\nLunch?\n")
    Classifier.load(own_model).senders.block("a@a.example")
    assert [row["reasons"] for row in rows("classify", "m")] == [["blocked"], []]
    assert "blocked" in cli("classify", "m", "--format", "table").stdout
    table = csv.DictReader(io.StringIO(cli("classify", "m", "--format", "csv").stdout))
    assert [row["reasons"] for row in table] == ['["blocked"]', "[]"]
    cli("classify", "m/b.eml", "-o", "out.parquet")
    assert parquet.read_schema("out.parquet").field("reasons").type.value_type == "string"
    assert "reasons" not in rows("classify", "--text", "Lunch?")[0]


def test_rows_are_the_same_for_any_jobs(cli, big_mbox):
    one, *more = (cli("classify", big_mbox, "--jobs", jobs).stdout for jobs in (1, 2, 3))
    assert one.count("\n") == 1200
    assert more == [one, one]


def test_every_container_gives_the_same_scores(rows, corpora, sample):
    Path("in.mbox.gz").write_bytes(gzip.compress((corpora / "sample.mbox").read_bytes()))
    maildir = mailbox.Maildir("Maildir")
    for folder in ("eml", "apple"):
        Path(folder).mkdir()
    for n, raw in enumerate(sample):
        maildir.add(raw)
        Path(f"eml/{n}.eml").write_bytes(raw.replace(b"\n", b"\r\n"))
        Path(f"apple/{n}.emlx").write_bytes(b"%d\n%b<?xml?><plist></plist>\n" % (len(raw), raw))
    expected = {row["id"]: row["scores"] for row in rows("classify", corpora / "sample.mbox")}
    found = rows("classify", "in.mbox.gz", "Maildir", "eml", "apple")
    found += rows("classify", "-", input=(corpora / "sample.mbox").read_bytes())
    assert sorted(row["id"] for row in found) == sorted([*expected] * 5)
    for row in found:
        assert row["scores"] == pytest.approx(expected[row["id"]], abs=1e-6)


def test_an_unreadable_message_keeps_its_row(rows, sample):
    broken = b"Subject: Notes\n" + b"X-Padding: notes\n" * 600_000 + b"\nThe notes\n"
    box = mailbox.mbox("in.mbox")
    for raw in (sample[0], broken, sample[1]):
        box.add(raw)
    box.close()
    found = [(row["verdict"] == "ham", "error" in row) for row in rows("classify", "in.mbox")]
    assert found == [(True, False), (False, True), (False, False)]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_it_ends_quietly_under_head(big_mbox, jobs):
    command = [sys.executable, "-m", "textdwv", "classify", big_mbox, "--jobs", jobs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b'"verdict"' in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_a_real_download(cli, rows, shared):
    table = shared / "mail-cases/kaggle-sms.csv"
    cli("train", table, "--replace")
    found = rows("classify", table, "--keep-columns")
    assert len(found) == 206
    assert sum(row["label"] == row["v1"] for row in found) > 200
