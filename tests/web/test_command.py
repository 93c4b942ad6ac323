"""The review command: its printed queue, its faults and its server."""

import csv
import io
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.web.topics import TOPICS, held, texts, write
from textdwv import Classifier
from textdwv.cli import remembered
from textdwv.labels import of_tags
from textdwv.text.parse import parse

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"


def filled_in(output, format, label):
    """Give the first row a label, as a person would."""
    if format == "jsonl":
        first, *rest = output.splitlines()
        return "\n".join([json.dumps(json.loads(first) | {"label": label}), *rest])
    rows, text = list(csv.reader(io.StringIO(output))), io.StringIO()
    rows[1][0] = label
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_printed_queue_of_texts_trains(cli, topics, tmp_path, format):
    close = 'apple,\n"hammer"'
    rows = write(tmp_path / "rows.jsonl", ["pear plum lime", close, "", "drill awl saw"])
    printed = cli("review", rows, "--model", topics.path, "--format", format, "--limit", 2)
    assert "Queued 2 of 3 documents; 1 empty" in printed.stderr
    (tmp_path / f"next.{format}").write_text(filled_in(printed.stdout, format, "tools"))
    cli("train", tmp_path / f"next.{format}", "--model", topics.path)
    assert held(topics, close) == ("tools", False)
    assert len(list(topics.examples())) == 61


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_printed_queue_of_mail_trains(cli, mail, model, maildir_user, tmp_path, padding):
    message = mail("ham") + random.Random(0).randbytes(padding).hex(" ", 4).encode()
    maildir_user.add("INBOX", message)
    printed = cli("review", maildir_user.name, "--format", "csv").stdout
    assert max(map(len, printed.split(","))) < 32_767
    (tmp_path / "next.csv").write_text(filled_in(printed, "csv", "spam"))
    cli("train", tmp_path / "next.csv")
    assert held(Classifier.load(model), message) == ("spam", False)


def test_printed_suspects_of_a_mail_model_train(cli, tmp_path):
    labels = [topic for topic in TOPICS for _ in range(30)]
    messages = [f"Subject: {t}\n\n{t}\n".encode() for topic in TOPICS for t in texts(topic, 30)]
    labels[3], model = "tools", tmp_path / "mail.dwv"
    Classifier.train(messages, labels).save(model)
    printed = cli("review", "--suspect", "--model", model, "--format", "csv").stdout
    (tmp_path / "next.csv").write_text(filled_in(printed, "csv", "fruit"))
    assert (
        "Added 0 examples, relabelled 1"
        in cli("train", tmp_path / "next.csv", "--model", model).stderr
    )
    assert held(Classifier.load(model), messages[3]) == ("fruit", False)


def test_a_table_s_wrong_labels_are_found_without_a_model(cli, tmp_path):
    rows = [{"text": text, "label": topic} for topic in TOPICS for text in texts(topic, 40)]
    rows[3]["label"], rows[50]["label"] = "tools", "fruit"
    rows.append({"text": "the only zebra", "label": "animals"})
    printed = cli("review", write(tmp_path / "rows.jsonl", rows), "--suspect", "--format", "jsonl")
    found = {
        (r["index"], r["label"], r["suggested"])
        for r in map(json.loads, printed.stdout.splitlines())
    }
    assert found == {(3, "tools", "fruit"), (50, "fruit", "tools")}


def test_tags_are_disputed_and_printed_to_train(cli, tmp_path):
    rows = [{"text": text, "labels": [topic]} for topic in TOPICS for text in texts(topic, 40)]
    both = zip(texts("fruit", 30, seed=1), texts("tools", 30, seed=2), strict=True)
    rows += [{"text": " ".join(pair), "labels": list(TOPICS)} for pair in both]
    rows[-1]["labels"], model = ["fruit"], tmp_path / "tags.dwv"
    cli("train", write(tmp_path / "rows.jsonl", rows), "--model", model)
    printed = cli("review", "--suspect", "--model", model, "--format", "jsonl", "--limit", 1)
    row = json.loads(printed.stdout)
    assert (row["text"], row["labels"]) == (rows[-1]["text"], ["fruit"])
    assert row["suggested"] == ["fruit", "tools"]

    new = write(tmp_path / "new.jsonl", ["apple saw", "pear plum lime fig kiwi"])
    printed = cli("review", new, "--model", model, "--format", "csv")
    (tmp_path / "next.csv").write_text(filled_in(printed.stdout, "csv", "fruit, tools"))
    cli("train", tmp_path / "next.csv", "--model", model)
    assert held(Classifier.load(model), "apple saw") == (of_tags(TOPICS), False)
    assert held(Classifier.load(model), "pear plum lime fig kiwi") is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give a SOURCE"),
        (["missing.csv"], "missing.csv"),
        ([TICKETS], "This model holds mail"),
        ([TICKETS, "--model", "starter"], "starter"),
        ([TICKETS, "--model", "missing.dwv", "--format", "csv"], "No model"),
    ],
)
def test_a_fault_is_one_line_and_no_address(cli, model, arguments, cause):
    result = cli("review", *arguments, check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


def test_the_remembered_mailbox_needs_no_argument(cli, mail, model, maildir_user):
    maildir_user.create("Junk")
    maildir_user.add("INBOX", mail("ham", "letter"))
    remembered.save({"mailbox": maildir_user.name})
    assert json.loads(cli("review", "--format", "jsonl").stdout)["subject"] == "letter"


def test_only_the_page_needs_the_web_extra(topics):
    hidden = "sys.modules.update(starlette=None, uvicorn=None, jinja2=None)"
    script = f"import sys; {hidden}; from textdwv.cli import main; main()"
    command = [sys.executable, "-c", script, "review", TICKETS, "--model", topics.path]
    assert subprocess.run([*command, "--format", "csv"], capture_output=True).returncode == 0
    assert b"textdwv[web]" in subprocess.run(command, capture_output=True, timeout=120).stderr


def test_only_a_sound_request_from_the_page_teaches(review, topics, tmp_path):
    address = review(write(tmp_path / "rows.jsonl", ["apple hammer"]), "--model", topics.path)
    teach, form = address.replace("?", "teach?"), f"id={parse('apple hammer').id}&label="

    def ask(address, body=None, **headers):
        try:
            response = urlopen(Request(address, body and body.encode(), headers), timeout=60)
        except HTTPError as error:
            response = error
        with response:
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            return response.status, response.read().decode()

    while "apple hammer" not in ask(address)[1]:
        time.sleep(0.1)
    assert ask(teach.partition("?")[0], form + "tools")[0] == 401
    assert ask(teach, form + "tools", Origin="https://other.example")[0] == 403
    assert ask(address, Host="other.example")[0] == 403
    assert ask(teach, form + "x" * 70_000)[0] == 413
    assert ask(teach)[0] == 405
    assert ask(address.replace("?", "lessons?page=x&"))[0] == 200
    for label, cause in [
        ("", "empty"),
        ("unsure", "reserved"),
        ("a%00", "control"),
        ("x" * 101, "100"),
    ]:
        assert cause in ask(teach, form + label)[1].partition("notice error")[2][:200]
    assert held(topics, "apple hammer") is None
    assert "All done" in ask(teach, form + "TOOLS")[1]
    assert held(topics, "apple hammer") == ("tools", True)
