"""A model of each released format opens whole. Never regenerate the files in tests/formats."""

import json
import lzma
import sqlite3
from contextlib import closing

import pytest

from textdwv import Classifier
from textdwv.model import refit
from textdwv.model.storage.store import open_store


@pytest.fixture
def old(pytestconfig, tmp_path):
    """Format 1, trained on corpora/labelled, then taught the sample's last message as "taught"."""
    path = tmp_path / "old.dwv"
    path.write_bytes(
        lzma.decompress((pytestconfig.rootpath / "tests/formats/1.dwv.xz").read_bytes())
    )
    return path


@pytest.fixture(scope="module")
def recorded(pytestconfig):
    lines = (pytestconfig.rootpath / "tests/formats/1.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT id, label, taught, record FROM examples ORDER BY id").fetchall()


def test_it_answers_as_it_did_and_is_left_unchanged(old, recorded, sample):
    before = old.read_bytes()
    for row, then in zip(Classifier.load(old).classify(sample), recorded, strict=True):
        assert row.id == then["id"]
        assert row.scores == pytest.approx(then["scores"], abs=0.05)
    assert old.read_bytes() == before


def test_it_filters_on_a_read_only_disk(old, sample, read_only):
    with read_only(old.parent) as run:
        stamped = run("filter", "--model", old, input=sample[1].raw.decode())
    assert stamped.stdout.startswith("X-Spam-Flag: YES")


def test_the_first_lesson_upgrades_it_and_makes_a_refit_due(old, sample):
    before, model = contents(old), Classifier.load(old, auto_refit=False)
    assert open_store(old).version() == 1
    model.learn(sample[0], "ham")
    assert open_store(old).version() == 2
    assert set(before) < set(contents(old))
    assert model.classify_one(sample[-1]).verdict == "taught"
    assert refit.is_due(open_store(old))


def test_a_refit_keeps_examples_lessons_and_settings(old, labelled, sample):
    with closing(sqlite3.connect(old)) as db, db:
        db.execute("UPDATE facts SET json = json_set(json, '$.seed', 7) WHERE name = 'settings'")
    before, model = contents(old), Classifier.load(old)
    model.refit()
    assert (contents(old), model.settings.seed) == (before, 7)
    fresh = Classifier.train(labelled, seed=7)
    fresh.learn(sample[-1], "taught")
    fresh.refit()
    for ours, theirs in zip(model.classify(sample), fresh.classify(sample), strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-6)


def test_it_can_be_listed_explained_and_copied(old, sample, tmp_path):
    Classifier.load(old).save(tmp_path / "copy.dwv")
    model = Classifier.load(tmp_path / "copy.dwv")
    assert [example.id for example in model.examples() if example.taught] == [sample[-1].id]
    assert model.explain(sample[0]).neighbours[0].subject
    assert model.senders.list() == []
