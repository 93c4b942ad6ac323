import pickle
import random
import re
import sqlite3
import time
from contextlib import closing

import pytest

from textdwv import Classifier
from textdwv.ensemble.names import COMBINERS
from textdwv.model.storage.examples import Example
from textdwv.model.storage.location import open_store
from textdwv.model.teaching import lessons as teaching
from textdwv.text.records import pack


def rows(model, documents):
    return [list(model.classify(documents, combiner=combiner)) for combiner in COMBINERS]


def near_copy(document):
    raw = re.sub(rb"(?m)^Message-ID: <", b"Message-ID: <2.", document.raw)
    raw = re.sub(rb"(?m)^Date: .*", b"Date: Mon, 02 Jun 2025 10:00:00 +0000", raw)
    return re.sub(rb"(?m)^To: .*", b"To: kim@example.net", raw) + b"One more line.\n"


@pytest.mark.parametrize("label", ["ham", "prizes"])
def test_a_lesson_and_its_near_copies_take_the_label_at_once(model, sample, label):
    assert model.classify_one(sample[1]).verdict == "spam"
    assert model.learn(sample[1], label)
    for refit in (False, True):
        if refit:
            model.refit()
        for same, near in rows(model, [sample[1], near_copy(sample[1])]):
            assert same.id != near.id
            assert same.verdict == near.verdict == label
        assert model.classify_one(sample[6]).label == "spam"


def test_teaching_twice_changes_nothing(model, sample):
    model.learn(sample[0], "spam")
    once = rows(model, sample)
    delivered = b"Received: by relay.example.org\n" + sample[0].raw
    assert not model.learn(delivered.replace(b"\n", b"\r\n"), "Junk")
    assert rows(model, sample) == once


def test_another_label_replaces_the_first(model, path, sample):
    model.learn(sample[0], "ham")
    direct = rows(model, sample)
    assert model.learn(sample[0], "spam")
    assert model.learn(sample[0], "ham")
    assert rows(model, sample) == direct
    assert open_store(path).summary()[1] == {"ham": 31, "spam": 30}


def test_a_label_in_another_letter_case_is_the_same_label(model, sample):
    model.learn(sample[3], "Receipts")
    model.learn(sample[7], "receipts")
    assert model.labels == ("ham", "spam", "Receipts")


def test_the_library_teaches_either_kind_of_document(model, tickets, sample):
    for some, document in ((model, "Win a prize"), (Classifier.train(tickets), sample[1])):
        assert some.learn(document, "prizes")
        some.refit()
        assert some.classify_one(document).verdict == "prizes"


def test_forgetting_restores_every_score(model, sample):
    before = rows(model, sample)
    for document, label in zip(sample, ["spam", "ham", "lists"], strict=False):
        model.learn(document, label)
    assert rows(model, sample) != before
    assert [model.forget(document) for document in sample[:4]] == [True, True, True, False]
    assert rows(model, sample) == before


def test_a_forgotten_example_is_no_neighbour_and_a_refit_removes_all_trace(model, labelled, sample):
    assert model.explain(labelled[0]).neighbours[0].id == labelled[0].id
    assert model.forget(labelled[0])
    assert labelled[0].id not in [near.id for near in model.explain(labelled[0]).neighbours]
    model.refit()
    assert rows(model, sample) == rows(Classifier.train(labelled[1:]), sample)


def traces(records, data):
    """Count the records of which some 24 bytes are in the data."""
    pieces = {data[start : start + 12] for start in range(0, len(data), 12)}
    return sum(any(r[at : at + 12] in pieces for at in range(len(r) - 12)) for r in records)


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


def test_forget_erases_the_text_from_the_file_and_its_journal(model, path, sample):
    record = pack(sample[8])[-200:]
    with closing(sqlite3.connect(path)) as other:  # An open connection keeps the journal.
        other.execute("SELECT count(*) FROM examples").fetchall()
        model.learn(sample[8], "spam")
        assert record in path.with_name("mail.dwv-wal").read_bytes()
        model.learn(sample[8], "ham")
        model.forget(sample[8])
        assert not traces([record], on_disk(path))


def test_forget_erases_the_copies_that_moving_rows_leaves_behind(tmp_path):
    rng, path = random.Random(0), tmp_path / "model.dwv"
    Classifier.load(path, create=True)
    store = open_store(path)
    records = [rng.randbytes(int(rng.lognormvariate(7, 1.2)) + 40) for _ in range(2000)]
    examples = [Example(str(n), "a", True, False, record) for n, record in enumerate(records)]
    store.add(examples)
    rng.shuffle(examples)
    store.remove([example.id for example in examples[:1200]])
    assert not traces([example.record for example in examples[:1200]], on_disk(path))
    assert traces([example.record for example in examples[1200:]], on_disk(path)) == 800


def test_forget_erases_the_text_from_a_model_in_memory(trained, sample):
    model, record = pickle.loads(pickle.dumps(trained)), pack(sample[8])[-200:]
    model.learn(sample[8], "spam")
    assert record in pickle.dumps(model)
    model.forget(sample[8])
    assert not traces([record], pickle.dumps(model))


def test_teaching_from_no_model(labelled, sample):
    model, ham, spam = Classifier(), labelled[:30], labelled[30:]
    assert model.classify_one(sample[0]).verdict == "unsure"
    for document in [*spam, *ham[: teaching.ENOUGH_EXAMPLES - 1]]:
        model.learn(document, document.label)
        assert model.classify_one(document).verdict == document.label
        assert {result.verdict for result in model.classify(sample)} == {"unsure"}
    for document in ham:
        model.learn(document, "ham")
    assert [result.verdict for result in model.classify(sample[:2])] == ["ham", "spam"]


def test_forgetting_everything_leaves_an_empty_model(tickets):
    model = Classifier.train(tickets[:8])
    assert all(map(model.forget, tickets[:8]))
    assert (model.labels, model.classify_one(tickets[0]).verdict) == ((), "unsure")


def test_lessons_add_up_to_a_refit_in_the_background(tickets, tmp_path):
    path = tmp_path / "tickets.dwv"
    Classifier.train(tickets).save(path)
    model, store = Classifier.load(path), open_store(path)
    texts = [f"Question {n} about invoice {n * 37}" for n in range(teaching.MIN_CHANGES)]
    for text in texts:
        model.learn(text, "billing")
    assert store.summary()[2] == len(texts)  # The last lesson did not wait for it.
    deadline = time.monotonic() + 120
    while store.summary()[2] and time.monotonic() < deadline:
        assert model.classify_one(texts[0]).verdict == "billing"
        time.sleep(0.1)
    assert store.summary()[0]["fitted"]["billing"] == 12 + len(texts)


def test_changes_during_a_fit_survive_it(model, path, labelled, sample):
    from textdwv.model.fitting.training import train

    def meanwhile(stage, count):
        model.learn(sample[0], "spam")
        model.forget(labelled[0])

    train(open_store(path), None, {}, progress=meanwhile)
    assert model.classify_one(sample[0]).verdict == "spam"
    assert labelled[0].id not in [near.id for near in model.explain(labelled[0]).neighbours]


def test_many_lessons_at_once_are_fitted(path, sample):
    from textdwv.text.parse import parse

    many = [parse(b"Subject: Report %d\n\nAll is well." % n) for n in range(501)]
    assert teaching.learn(open_store(path), many, "reports") == 501 > teaching.BULK
    assert open_store(path).summary()[1:] == ({"ham": 30, "reports": 501, "spam": 30}, 0)
    assert teaching.learn(open_store(path), many, "reports") == 0
