"""What a user sees, through a real pseudo-terminal."""

import os
import pty
import re
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("own_model")


def screen(*arguments, **streams):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    environment = os.environ | {"TERM": "xterm", "COLUMNS": ""}
    command = [sys.executable, "-m", "textdwv", *arguments]
    streams = {"stdout": theirs, "stderr": theirs} | streams
    shown = b""
    with subprocess.Popen(command, env=environment, **streams) as process:
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode().replace("\r\n", "\n")


def test_classify_prints_a_table_and_then_the_counts(corpora):
    header, *table, counts = screen("classify", corpora / "sample.mbox").splitlines()
    assert header.split() == ["VERDICT", "CONFIDENCE", "REASONS", "SENDER", "SUBJECT"]
    assert re.fullmatch(r"ham +[01]\.\d{3} +Maya Okafor.* Re: Agenda for Monday's .*", table[0])
    assert max(map(len, table)) <= 80
    assert len(table) == sum(map(int, re.findall(r"(\d+) (?:ham|spam|unsure)", counts))) == 12


def test_train_shows_progress_and_gives_the_cursor_back():
    shown = screen("train")
    assert "Fitting…" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
    assert "on 30 ham, 30 spam.\n" in shown.rpartition("\x1b[?25h")[2]


def test_a_long_classify_shows_progress_apart_from_its_rows(big_mbox):
    source, sink = os.pipe()

    def feed():
        with open(sink, "wb") as pipe:
            pipe.write(big_mbox.read_bytes())
            time.sleep(0.7)

    threading.Thread(target=feed).start()
    with open("rows.jsonl", "wb") as rows:
        shown = screen("classify", "-", stdin=source, stdout=rows)
    os.close(source)
    assert "Classifying… 1,200 documents" in shown
    assert [line[0] for line in Path("rows.jsonl").read_text().splitlines()] == ["{"] * 1200


@pytest.mark.parametrize("command", ["explain", "explain --combiner owa", "classify"])
def test_hostile_text_stays_text(cli, command):
    attack = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"
    fields = "".join(f"{name}: Hi{attack}\n" for name in ("From", "Date", "Subject"))
    Path("a.eml").write_text(f"{fields}Content-Type: text/plain; charset=utf-8\n\nHi {attack}\n")
    assert "\x1b" not in cli("learn", f"odd{attack}", "a.eml").stderr
    shown = screen(*command.split(), "a.eml")
    assert "odd" in shown and "Hi" in shown
    assert shown.replace("\n", "").isprintable()


def test_explain_shows_every_part(corpora):
    shown = screen("explain", corpora / "sample.mbox", "--index", "4", "--details")
    for part in (
        "Verdict: spam",
        "Nearest examples",
        "Members' votes",
        "Log odds",
        "Telling words",
    ):
        assert part in shown
    assert re.search(r"0\.\d{3}  spam  .*2025.*Account Security.*Urgent", shown)
    assert max(map(len, shown.splitlines())) <= 80


def test_selected_documents_cannot_drive_a_terminal():
    Path("t.csv").write_text("text\nHello \x1b[2J there\n")
    shown = screen("select", "t.csv", "--keep", "ham", "--keep", "spam")
    assert "text\nHello \ufffd[2J there\n" in shown
