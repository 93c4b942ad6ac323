import json
import pickle
import sqlite3
from contextlib import closing

import pytest

from textdwv import Classifier, InputError, ModelError


def answers(model, documents):
    return [
        [result.as_dict() for result in model.classify(documents, combiner=combiner)]
        for combiner in ("learned", "dudani", "static")
    ]


@pytest.fixture(params=["mail", "text", "tags", "never fitted"])
def used(request, labelled, tickets, sample, tmp_path):
    """A model with lessons, a withdrawn example and rules, and documents that meet them all."""
    examples = labelled if request.param in ("mail", "never fitted") else tickets
    if request.param != "never fitted":
        Classifier.train(examples[2:], multi_label=request.param == "tags").save(tmp_path / "m")
    model = Classifier.load(tmp_path / "m", create=True, auto_refit=False)
    model.learn(examples[0], examples[-1].label)
    model.learn(examples[1], "new")
    model.forget(examples[5])
    if examples is labelled:
        model.senders.block(sample[0].sender)
        model.note_sent([b"From: me@example.org\nTo: %s\n\nHi" % sample[1].sender.encode()])
    return model, [*examples, *sample]


def test_an_export_classifies_exactly_alike_and_has_no_examples(used, tmp_path):
    model, documents = used
    model.export(path := tmp_path / "shipped.dwv")
    shipped = Classifier.load(path)
    assert answers(shipped, documents) == answers(model, documents)
    assert pickle.loads(pickle.dumps(shipped)).read_only and not model.read_only
    assert shipped.explain(documents[3]).neighbours[0].excerpt == ""
    assert "export" in shipped.explain(documents[3]).summary[-1]
    assert path.stat().st_size < (tmp_path / "m").stat().st_size
    data = path.read_bytes()
    assert not any(example.record[:24] in data for example in model.store.contents()[2])
    assert not any(document.text[:24].encode() in data for document in documents if document.text)
    with closing(sqlite3.connect(path)) as db:
        assert not db.execute("SELECT * FROM examples").fetchall()
    shipped.export(tmp_path / "again.dwv")
    assert answers(Classifier.load(tmp_path / "again.dwv"), documents) == answers(model, documents)


def test_nothing_changes_an_export(trained, sample, tmp_path, cli):
    trained.export(path := tmp_path / "shipped.dwv")
    shipped, before = Classifier.load(path), path.read_bytes()
    for change in (
        lambda: shipped.learn(sample[0], "spam"),
        lambda: shipped.forget(sample[0]),
        lambda: shipped.senders.block("example.org"),
        shipped.refit,
    ):
        with pytest.raises(ModelError, match="cannot be changed"):
            change()
    shown = cli("info", "--model", path, "--format", "jsonl")
    assert json.loads(shown.stdout)["examples"] == trained.store.summary()[1]
    assert not shown.stderr and path.read_bytes() == before


def test_it_replaces_only_an_export_and_readers_follow(path, model, sample, tmp_path, cli):
    cli("export", target := tmp_path / "shipped.dwv", "--model", path)
    serving = Classifier.load(target)
    model.learn(sample[0], "Receipts")
    model.export(target)
    assert serving.classify_one(sample[0]).verdict == "Receipts"
    model.save(tmp_path / "other.dwv")
    (tmp_path / "notes.txt").write_text("Mine")
    for taken in (path, tmp_path / "other.dwv", tmp_path / "notes.txt", tmp_path):
        with pytest.raises(InputError):
            model.export(taken)
    assert target.stat().st_mode == path.stat().st_mode
