"""A model of each released format opens whole. Never regenerate the files in tests/formats."""

import json
import lzma
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from textdwv import Classifier
from textdwv.model.storage.database import FORMAT_VERSION
from textdwv.model.storage.store import open_store


@pytest.fixture
def unpack(pytestconfig, tmp_path):
    def unpack(name):
        path = tmp_path / f"{name}.dwv"
        packed = pytestconfig.rootpath / f"tests/formats/{name}.dwv.xz"
        path.write_bytes(lzma.decompress(packed.read_bytes()))
        return path

    return unpack


@pytest.fixture(params=["1", "2"])
def old(request, unpack):
    """Trained on corpora/labelled, then taught the sample's last message as "taught"."""
    return unpack(request.param)


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT id, label, taught, record FROM examples ORDER BY id").fetchall()


def reasons(model, head):
    return model.classify_one(f"{head}\nSubject: Hello\n\nAre we still on?".encode()).reasons


def test_the_first_use_refits_it_on_disk_and_keeps_its_labels(old, sample, pytestconfig):
    lines = (pytestconfig.rootpath / "tests/formats/1.jsonl").read_text().splitlines()
    before, rows = contents(old), list(Classifier.load(old).classify(sample))
    for row, then in zip(rows, map(json.loads, lines), strict=True):
        assert row.id == then["id"]
        assert row.verdict in (max(then["scores"], key=then["scores"].get), "unsure")
    assert (open_store(old).version(), contents(old)) == (FORMAT_VERSION, before)


def test_format_2_keeps_its_settings_rules_and_correspondents(unpack):
    model = Classifier.load(unpack("2"))
    assert reasons(model, "From: bo@far.example") == ["correspondent"]
    reply = "From: al@far.example\nIn-Reply-To: <mine@home.example>"
    assert reasons(model, reply) == ["correspondent"]
    assert model.senders.list() == [("cy@far.example", "allow"), ("pest.example", "block")]
    assert (model.settings.seed, model.settings.members) == (7, 5)


def test_a_users_file_of_format_2_keeps_its_lessons_and_senders(unpack, sample):
    user = Classifier.load(unpack("2-user"), over=Classifier.load(unpack("2")))
    assert user.classify_one(sample[0]).verdict == "spam"
    senders = "di@far.example", "ed@far.example", "x@bore.example"
    found = [reasons(user, f"From: {sender}") for sender in senders]
    assert found == [["correspondent"], ["allowed"], ["blocked"]]
    user.learn(sample[2], "spam")
    assert len(user.examples()) == 2


def test_eight_filters_at_once_deliver_or_defer_and_refit_it_once(unpack, sample):
    path = unpack("2")
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "CREATE TABLE fits (json); CREATE TRIGGER count AFTER INSERT ON facts "
            "WHEN new.name = 'fit' BEGIN INSERT INTO fits VALUES (new.json); END"
        )
    command = [sys.executable, "-m", "textdwv", "filter", "--model", path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    filters = [subprocess.Popen(command, **pipes) for _ in range(8)]
    for process in filters:
        process.stdin.write(sample[1].raw)
        process.stdin.close()
    for process in filters:
        with process:
            output = process.stdout.read()
        assert process.returncode == 75 or output.endswith(sample[1].raw)
    assert 0 in [process.returncode for process in filters]
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM fits").fetchone() == (1,)


def test_it_filters_on_a_read_only_disk(old, sample, read_only):
    before = old.read_bytes()
    old.chmod(0o400)
    with read_only(old.parent) as run:
        stamped = run("filter", "--model", old, input=sample[1].raw.decode())
    assert stamped.stdout.startswith("X-Spam-Flag: YES")
    assert old.read_bytes() == before


def test_the_refit_is_that_of_a_new_model(unpack, labelled, sample):
    model, fresh = Classifier.load(unpack("2")), Classifier.train(labelled, seed=7, members=5)
    fresh.learn(sample[-1], "taught")
    fresh.refit()
    for ours, theirs in zip(model.classify(sample), fresh.classify(sample), strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-6)


def test_it_can_be_listed_explained_and_copied(old, sample, tmp_path):
    Classifier.load(old).save(tmp_path / "copy.dwv")
    model = Classifier.load(tmp_path / "copy.dwv")
    assert [example.id for example in model.examples() if example.taught] == [sample[-1].id]
    assert model.explain(sample[0]).neighbours[0].subject


def test_a_model_that_was_pickled_in_memory_in_format_2(pytestconfig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    packed = pytestconfig.rootpath / "tests/formats/2-tickets.pickle.xz"
    model = pickle.loads(lzma.decompress(packed.read_bytes()))
    assert model.classify_one("My parcel has not arrived").label == "shipping"
    assert len(model.examples()) == 48 and not list(tmp_path.iterdir())
