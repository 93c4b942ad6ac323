"""Bad input gets one line that names the cause, and changes nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("classify missing.mbox", "missing.mbox"),
        ("classify a.eml --model missing.dwv", "No model at"),
        ("classify a.eml --model a.eml", "not a textdwv model"),
        ("classify a.eml --model other.db", "not a textdwv model"),
        ("classify a.eml --model empty", "not a textdwv model"),
        ("classify a.eml --combiner best", "Choose from majority"),
        ("classify a.eml --threshold 95", "from 0 to 1"),
        ("classify a.eml --jobs 0", "--jobs"),
        ("classify", "Give a path"),
        ("train ham=a.eml --base none --model new.dwv", "second label"),
        ("train ham=empty spam=empty --model new.dwv", "examples"),
        ("train --model new.dwv", "No model at"),
        ("train ham=a.eml spam=missing.mbox --replace", "missing.mbox"),
        ("train ham=a.eml spam=b.eml --model a.eml", "not a textdwv model"),
        ("train ham=a.eml unsure=b.eml", "reserved"),
        ("train work=a.eml home=b.eml", "share no label with the model. Use --model"),
        ("train texts.csv", "are plain text. Use --model"),
        ("train --replace", "would leave the model empty"),
        ("train --sample-size 20", "at most 1"),
        ("train --members 0", "from 1 to"),
        ("train --preset best", "default, classic"),
        ("train --model starter", "cannot be changed"),
        ("learn unsure a.eml", "reserved"),
        ("learn spam empty --model new.dwv", "nothing to learn"),
        ("learn spam texts.csv --label-column none", "are plain text. Use --model"),
        ("learn spam a.eml --model other.db", "not a textdwv model"),
        ("learn spam a.eml --model a.eml/new.dwv", "Cannot write"),
        ("forget a.eml --model new.dwv", "No model at"),
        ("explain a.eml --index 5", "no such document"),
        ("info --model missing.dwv", "No model at"),
    ],
)
def test_bad_input(in_subprocess, own_model, sample, command, cause):
    Path("empty").mkdir()
    Path("a.eml").write_bytes(sample[0])
    Path("b.eml").write_bytes(sample[1])
    Path("texts.csv").write_text("text,label\nLunch at noon?,ham\nWin a prize,spam\n")
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE examples (id)")
    before = {file: file.read_bytes() for file in Path().glob("*.*")}
    result = in_subprocess(*command.split(), check=False)
    assert result.returncode in (1, 2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1), result.stderr
    assert cause in result.stderr
    assert {file: file.read_bytes() for file in Path().glob("*.*")} == before
