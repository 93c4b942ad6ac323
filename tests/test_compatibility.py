"""What the docs of 0.1.0 showed still works. Add to this file, but change nothing without cause.

The IMAP commands and the mail servers' recipes need Dovecot, and run with the tests of their areas.
"""

import csv
import io
import json
import mailbox
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from email import message_from_bytes
from pathlib import Path

import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import textdwv
from textdwv import Classifier, evaluate, read, read_labelled
from textdwv.sklearn import DWVClassifier, DWVTextClassifier, TextVectorizer

SETTINGS = "preset resampler combiner members sample-size drop-weak seed"
LABELLING = (
    "text-column label-column spam-label rename exclude folder-labels junk-folder include-unread"
)
OPTIONS = {
    "train": f"model replace jobs {SETTINGS} {LABELLING}",
    "classify": "model format combiner threshold text-column keep-columns jobs scheduler",
    "learn": "model text-column",
    "forget": "model text-column",
    "explain": "model index top format combiner threshold text-column",
    "show": f"format labels keep-columns {LABELLING}",
    "info": "model format",
    "filter": "model threshold",
    "serve": "model threshold socket socket-mode port host allow-tell timeout",
    "sort": "model threshold apply undo watch rescan junk-folder rename exclude password-command"
    " format",
    "evaluate": "test folds by-time online compare report format threshold jobs"
    f" {SETTINGS} {LABELLING}",
}
ROW = {"source", "index", "id", "sender", "subject", "label", "verdict", "confidence", "scores"}
PARCEL = "My parcel has not arrived"


@pytest.fixture(autouse=True)
def home(pytestconfig, tmp_path, monkeypatch):
    """A home folder, and the current one, with the files that the docs name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(pytestconfig.rootpath / "corpora", "corpora")
    for name, copy in {
        "sample.mbox": "mailbox.mbox",
        "labelled/ham.mbox": "inbox.mbox",
        "labelled/spam.mbox": "junk.mbox",
        "tickets.csv": "tickets.csv",
    }.items():
        shutil.copy(f"corpora/{name}", copy)
    Path("missed.eml").write_bytes(messages("mailbox.mbox")[1])
    Path("receipt.eml").write_text("From: shop@example.org\nSubject: Receipt\n\nYou paid.\n")
    maildir = mailbox.Maildir("Maildir")
    for folder, source in (("Archive", "inbox.mbox"), ("Junk", "junk.mbox")):
        for data in messages(source):
            message = mailbox.MaildirMessage(data)
            message.set_subdir("cur")
            message.set_flags("S")
            maildir.add_folder(folder).add(message)


def messages(path):
    return re.split(rb"(?m)^From .*\n", Path(path).read_bytes())[1:]


@pytest.fixture
def cli(in_process):
    return in_process


@pytest.fixture
def shell(cli):
    """Run a command line, and return its JSON rows."""

    def run(line, **options):
        words = (word.replace("~", str(Path.home())) for word in shlex.split(line)[1:])
        return list(map(json.loads, cli(*words, **options).stdout.splitlines()))

    return run


@pytest.mark.parametrize("command", OPTIONS)
def test_every_option_remains(cli, command):
    shown = set(re.findall(r"--([a-z-]+)", cli(command, "--help").stdout))
    assert shown >= set(OPTIONS[command].split())


@pytest.mark.slow
def test_the_commands_for_mail(shell, cli):
    def verdict(path):
        return shell(f"textdwv classify {path}")[0]["verdict"]

    assert len(shell("textdwv classify corpora/sample.mbox")) == 12  # With the starter.
    shell("textdwv train ~/Maildir")
    shell("textdwv train ham=inbox.mbox spam=junk.mbox")
    rows = shell("textdwv classify mailbox.mbox")
    assert all(row.keys() >= ROW for row in rows)
    assert [row["label"] for row in rows[:2]] == ["ham", "spam"]

    missed = Path("missed.eml").read_text()
    shell("textdwv learn ham - ", input=missed)
    assert verdict("missed.eml") == "ham"
    shell("textdwv learn spam missed.eml")
    stamped = message_from_bytes(cli("filter", input=missed.encode()).stdout)
    assert (stamped["X-Spam-Flag"], stamped["X-Textdwv-Verdict"]) == ("YES", "spam")
    assert re.match(r"Yes, score=\S+ required=5.0 tests=TEXTDWV_SPAM", stamped["X-Spam-Status"])
    assert stamped["X-Spam-Level"].startswith("*****")
    shell("textdwv forget missed.eml")
    assert shell("textdwv classify mailbox.mbox") == rows

    assert "spam" in cli("explain", "missed.eml").stdout
    (row,) = shell("textdwv explain inbox.mbox --index 12 --top 2 --format jsonl")
    assert row.keys() >= ROW | {"reason", "votes", "terms", "trust", "runner_up", "words"}
    assert (row["index"], len(row["neighbours"])) == (12, 2)

    shell("textdwv learn receipts receipt.eml")
    shell("textdwv train")
    assert verdict("receipt.eml") == "receipts"
    Classifier.load().save("backup.dwv")
    assert shell("textdwv info --model backup.dwv --format jsonl")[0]["path"].endswith("backup.dwv")


@pytest.mark.slow
def test_sort(shell):
    shell("textdwv train ~/Maildir")
    shell("textdwv learn spam missed.eml")
    maildir = mailbox.Maildir("Maildir")
    maildir.add(Path("missed.eml").read_bytes())
    for options, left in (("", 1), ("--apply", 0), ("--undo", 1)):
        assert shell(f"textdwv sort ~/Maildir {options}")
        assert (len(maildir), len(maildir.get_folder("Junk"))) == (left, 31 - left)


@pytest.mark.slow
def test_serve(shell, program):
    shell("textdwv train ham=inbox.mbox spam=junk.mbox --model model.dwv")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        socket = Path(folder, "spamd.sock")
        serve = f"serve --model model.dwv --socket {socket} --socket-mode 660 --allow-tell"

        def spamc(*options):
            command = [program("spamc"), "-x", "-s", "67108864", "-U", socket, *options]
            with open("receipt.eml", "rb") as message:
                return subprocess.check_output(command, stdin=message)

        with subprocess.Popen([sys.executable, "-m", "textdwv", *serve.split()]) as server:
            try:
                while not socket.exists() and server.poll() is None:
                    time.sleep(0.05)
                spamc("-L", "spam")
                assert b"X-Spam-Flag: YES" in spamc()
                spamc("-L", "forget")
                assert b"X-Spam-Flag: YES" not in spamc()
            finally:
                server.terminate()


@pytest.mark.slow
def test_the_commands_for_tables(shell, cli):
    Path("new.csv").write_text(f"ticket,text\n7,{PARCEL}\n")
    shell("textdwv train tickets.csv --model tickets.dwv")
    classify = "classify new.csv --model tickets.dwv --keep-columns --format csv"
    (row,) = csv.DictReader(io.StringIO(cli(*classify.split()).stdout))
    assert (row["ticket"], row["label"]) == ("7", "shipping")

    Path("teams.csv").write_text("summary,details,team\nLate,No parcel,post\nOdd,A bug,code\n")
    Path("no-header.tsv").write_text("post\t1\tNo parcel yet\ncode\t2\tA bug again\n")
    for line in (
        "textdwv show --labels teams.csv --text-column summary,details --label-column team",
        "textdwv show --labels no-header.tsv --text-column 3 --label-column 1",
    ):
        assert [row["label"] for row in shell(line)] == ["post", "code"]


@pytest.mark.slow
def test_other_methods(shell):
    shell(
        "textdwv train corpora/labelled --model mail.dwv --resampler adaboost --members 9"
        " --sample-size 0.2"
    )
    rows = shell("textdwv classify corpora/sample.mbox --model mail.dwv --combiner dudani")
    assert [row["label"] for row in rows[:2]] == ["ham", "spam"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "~/Maildir --report report.html",
        "corpora/tickets.csv --compare",
        "corpora/tickets.csv --test tickets.csv --format jsonl",
        "ham=inbox.mbox spam=junk.mbox --online",
    ],
)
def test_evaluate(shell, arguments):
    rows = shell(f"textdwv evaluate {arguments}")
    assert (rows[0]["configuration"], rows[0]["accuracy"] > 0.5) == ("chosen", True)
    assert Path("report.html").exists() == ("--report" in arguments)
    assert any(row["configuration"] == "1-NN" for row in rows) == ("--compare" in arguments)


def test_evaluate_in_python():
    found = evaluate("corpora/tickets.csv", folds=3, compare=True)
    assert found.accuracy == pytest.approx(found.rows()[0]["accuracy"], abs=1e-3)
    assert len(found.figures.labels) == 4
    assert all(isinstance(note, str) for note in found.notes)
    assert found.mistakes() and found.learning_curve()
    found.write_report("report.html")
    assert "shipping" in Path("report.html").read_text()
    texts, labels = ["red apple", "green apple", "fast car", "slow car"], list("aabb")
    assert evaluate(texts, labels, test=["an apple"], test_labels=["a"]).accuracy == 1


def test_reading_in_python():
    assert len([document.subject for document in read("inbox.mbox", "~/Maildir")]) == 90
    examples = list(read_labelled("~/Maildir", folder_labels=True, exclude=["Archive"]))
    assert {example.label for example in examples} == {"spam"}


def test_the_classifier_on_mail():
    model = Classifier.train(read_labelled("corpora/labelled"))
    assert model.labels == ("ham", "spam")
    first, second, *_ = model.classify(read("corpora/sample.mbox"))
    assert (first.verdict, first.subject) == ("ham", "Re: Agenda for Monday's meeting")
    assert second.verdict == "spam"
    assert all(hasattr(first, field) for field in (*ROW, "error"))
    wanted = model.filter(read("corpora/sample.mbox"), keep="ham", unsure="drop", threshold=0.5)
    assert next(wanted).sender == "Maya Okafor <maya@example.org>"
    raw = Path("missed.eml").read_bytes()
    for document in (raw, message_from_bytes(raw)):
        copy = pickle.loads(pickle.dumps(model))
        assert copy.classify_one(document, combiner="inverse", threshold=0.5).label == "spam"
    assert Classifier.load("starter").labels == ("ham", "spam")


def test_the_classifier_on_text():
    Classifier.train(read_labelled("corpora/tickets.csv")).save("tickets.dwv")
    tickets, wish = Classifier.load("tickets.dwv"), "Could you add a dark theme?"
    assert tickets.classify_one(PARCEL).label == "shipping"
    assert tickets.explain(PARCEL, top=1).neighbours[0].excerpt.startswith(PARCEL)
    assert tickets.learn(wish, "wish") is True
    assert Classifier.load("tickets.dwv").classify_one(wish).verdict == "wish"
    assert tickets.forget(document=wish) is True
    assert tickets.forget(wish) is False

    model = Classifier.train(
        ["a b", "c d"], [1, 2], jobs=1, preset="classic", resampler="bagging", combiner="inverse",
        members=3, sample_size=1, drop_weak=False, seed=1,
    )  # fmt: skip
    assert model.labels == ("1", "2")
    for empty in (Classifier(), Classifier.load("new.dwv", create=True, auto_refit=False)):
        assert empty.learn(document=wish, label="wish") and empty.learn(PARCEL, "shipping")
        empty.refit()
        assert empty.classify_one(PARCEL).verdict == "shipping"
    with pytest.raises(textdwv.ModelError):
        Classifier.load("absent.dwv")
    with pytest.raises(textdwv.InputError):
        Classifier.train(["a b"], ["unsure"])


def test_the_estimators():
    table = pd.read_csv("corpora/tickets.csv")
    text = DWVTextClassifier().fit(table.text, table.label)
    assert text.predict(["I forgot my password"]).tolist() == ["login"]
    assert isinstance(text.model_, Classifier)
    pipeline = make_pipeline(TextVectorizer(), DWVClassifier(metric="cosine"))
    search = GridSearchCV(pipeline, {"dwvclassifier__combiner": ["inverse", "owa"]}, cv=3)
    search.fit(table.text, table.label)
    assert search.predict(["Please refund my payment"]).tolist() == ["billing"]

    shared = {"resampler", "combiner", "n_members", "sample_size", "drop_weak", "random_state"}
    assert text.get_params().keys() >= shared | {"preset"}
    assert DWVClassifier().get_params().keys() >= shared | {"metric", "owa_weights"}
    views = ("words", "grams", "headers", "stems")
    vectorizer = TextVectorizer(views=views, max_features=1000, class_ratios=True)
    assert vectorizer.fit_transform(table.text, table.label).shape[0] == 48
