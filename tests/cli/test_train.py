import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def files(own_model, sample):
    for name, raw in zip(("a.eml", "b.eml"), sample, strict=False):
        Path(name).write_bytes(raw)


def test_examples_are_added_once_each(cli, rows, corpora):
    result = cli("train", corpora / "labelled", "ham=a.eml", "ham=a.eml")
    assert "Added 1 example, and skipped 61 seen before." in result.stderr
    assert rows("info")[0]["examples"] == {"ham": 31, "spam": 30}


def test_replace_discards_examples_and_settings(cli, rows, corpora):
    cli("train", "--members", 3)
    cli("train", corpora / "tickets.csv", "--replace")
    [info] = rows("info")
    assert info["examples"] == {"billing": 12, "bug": 12, "login": 12, "shipping": 12}
    assert info["members"] != 3
    assert "are mail. Use --model" in cli("train", "bug=a.eml", check=False).stderr


def test_labels_take_the_models_spelling(cli, rows, corpora):
    cli("train", corpora / "tickets.csv", "--replace")
    Path("more.csv").write_text("text,label\nCharged twice,BILLING\nIt crashes,Bug\n")
    cli("train", "more.csv")
    assert rows("info")[0]["examples"] == {"billing": 13, "bug": 13, "login": 12, "shipping": 12}


def test_settings_stay_until_they_are_changed(cli, rows):
    cli("train", "--preset", "classic", "--seed", 7)
    cli("train", "ham=a.eml", "--resampler", "arcx4")
    expected = {
        "preset": "classic", "resampler": "arcx4", "combiner": "inverse", "members": 15,
        "sample_size": 1.0, "seed": 7, "examples": {"ham": 31, "spam": 30},
    }  # fmt: skip
    assert expected.items() <= rows("info")[0].items()
    [explanation] = rows("explain", "b.eml")
    assert [vote["view"] for vote in explanation["votes"]] == ["stems"] * 15
    assert explanation["label"] == "spam"


def test_conflicts_are_reported(cli, rows):
    report = cli("train", "spam=a.eml", "ham=a.eml").stderr
    assert "Agenda for Monday" in report and "Kept ham" in report
    report = cli("train", "spam=a.eml").stderr
    assert "Kept spam" in report and "relabelled 1." in report
    assert rows("info")[0]["examples"] == {"ham": 30, "spam": 31}


def test_a_users_label_outranks_a_later_train(cli, rows):
    cli("learn", "ham", "b.eml")
    assert "Kept ham, as you taught" in cli("train", "spam=b.eml").stderr
    assert rows("classify", "b.eml")[0]["verdict"] == "ham"


def test_a_killed_train_leaves_the_earlier_model_whole(own_model, big_mbox):
    before = own_model.read_bytes()
    command = [sys.executable, "-m", "textdwv", "train", "--replace", "ham=a.eml", "spam=-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(big_mbox.read_bytes())  # This returns once most of it has been read.
        process.stdin.flush()
        process.kill()
    assert own_model.read_bytes() == before


def test_learn_relabel_and_forget(cli, rows, corpora, sample):
    before = rows("classify", corpora / "sample.mbox")
    assert cli("learn", "junk", "a.eml").stderr == "Learned 1 as spam; 0 unchanged.\n"
    assert b"Learned 0 as spam; 1 unchanged" in cli("learn", "spam", "-", input=sample[0]).stderr
    assert rows("classify", "a.eml")[0]["verdict"] == "spam"
    assert "as Work, a new label" in cli("learn", "Work", "a.eml").stderr
    assert rows("classify", "a.eml")[0]["verdict"] == "Work"
    assert cli("forget", "a.eml", "b.eml").stderr == "Forgot 1; 1 not in the model.\n"
    assert rows("classify", corpora / "sample.mbox") == before


def test_learn_starts_a_model_and_passes_over_an_empty_message(cli, rows, own_model):
    own_model.unlink()
    Path("in.mbox").write_bytes(b"".join(
        b"From a@example.org Mon Mar  3 08:00:00 2025\n%b\n" % raw
        for raw in (Path("b.eml").read_bytes(), b"\n")
    ))  # fmt: skip
    assert "Learned 1 as spam" in cli("learn", "spam", "in.mbox").stderr
    assert [row["verdict"] for row in rows("classify", "a.eml", "b.eml")] == ["ham", "spam"]


def test_learn_says_why_it_cannot_read_a_file(cli):
    Path("a.xlsx").write_bytes(b"PK\3\4" + bytes(40))
    assert "a.xlsx. Cannot read it" in cli("learn", "spam", "a.xlsx", check=False).stderr


@pytest.mark.parametrize("format", ["table", "csv"])
def test_info(cli, own_model, format):
    shown = cli("info", "--format", format).stdout
    assert all(part in shown for part in (str(own_model), "learned", "ham", "30"))


def test_a_forgotten_label_is_noticed(cli, rows):
    assert "Give the label first" in cli("learn", "a.eml", "b.eml", check=False).stderr
    assert rows("info")[0]["examples"] == {"ham": 30, "spam": 30}
