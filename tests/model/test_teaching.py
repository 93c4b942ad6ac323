import pickle
import random
import re
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from textdwv import Classifier
from textdwv.ensemble.names import COMBINERS
from textdwv.model import refit
from textdwv.model.settings import ENOUGH_EXAMPLES
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import open_store
from textdwv.text.records import pack


def rows(model, documents):
    return [list(model.classify(documents, combiner=combiner)) for combiner in COMBINERS]


def near_copy(document):
    raw = re.sub(rb"(?m)^Message-ID: <", b"Message-ID: <2.", document.raw)
    raw = re.sub(rb"(?m)^Date: .*", b"Date: Mon, 02 Jun 2025 10:00:00 +0000", raw)
    return re.sub(rb"(?m)^To: .*", b"To: kim@example.net", raw) + b"One more line.\n"


@pytest.mark.parametrize("label", ["ham", "prizes"])
def test_a_lesson_and_its_near_copies_get_the_label_at_once(model, sample, label):
    assert model.classify_one(sample[1]).verdict == "spam"
    assert model.learn(sample[1], label)
    for fitted in (False, True):
        if fitted:
            model.refit()
        assert {same.verdict for [same] in rows(model, [sample[1]])} == {label}
        near = model.classify_one(near_copy(sample[1]))
        assert near.id != sample[1].id
        assert near.label == label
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


def test_a_first_lesson_or_rule_for_mail_stands_on_the_starter(sample):
    taught, ruled = Classifier(), Classifier()
    assert taught.classify_one(sample[1]).verdict == "unsure"
    taught.learn(sample[4], "ham")
    ruled.senders.block("pest.example")
    for model in (taught, ruled):
        assert [result.verdict for result in model.classify(sample[:2])] == ["ham", "spam"]
    assert taught.classify_one(sample[4]).verdict == "ham"
    assert ruled.classify_one(b"From: a@pest.example\n" + sample[0].raw).verdict == "spam"


def test_teaching_text_from_no_model(tickets):
    model, asked = Classifier(), "My parcel has not arrived"
    first, second = ([d for d in tickets if d.label == label] for label in ("shipping", "login"))
    for document in [*first, *second[: ENOUGH_EXAMPLES - 1]]:
        model.learn(document)
        assert model.classify_one(document).verdict == document.label
        assert model.classify_one(asked).verdict == "unsure"
    model.learn(second)
    assert model.classify_one(asked).verdict == "shipping"


def test_forgetting_everything_leaves_an_empty_model(tickets):
    model = Classifier.train(tickets[:8])
    assert all(map(model.forget, tickets[:8]))
    assert (model.labels, model.classify_one(tickets[0]).verdict) == ((), "unsure")


def test_lessons_add_up_to_a_refit_in_the_background(tickets, tmp_path):
    path = tmp_path / "tickets.dwv"
    Classifier.train(tickets).save(path)
    model, store = Classifier.load(path), open_store(path)
    texts = [f"Question {n} about invoice {n * 37}" for n in range(refit.MIN_CHANGES)]
    for text in texts:
        model.learn(text, "billing")
    assert any(thread.name == "textdwv-refit" for thread in threading.enumerate())
    deadline = time.monotonic() + 120
    while store.summary()[2] and time.monotonic() < deadline:
        assert model.classify_one(texts[0]).verdict == "billing"
        time.sleep(0.1)
    assert store.summary()[0]["fitted"]["billing"] == 12 + len(texts)


def test_changes_during_a_fit_survive_it(model, path, labelled, sample):
    from textdwv.model.training import train

    def meanwhile(stage, count):
        model.learn(sample[0], "spam")
        model.forget(labelled[0])

    train(open_store(path), None, {}, progress=meanwhile)
    assert model.classify_one(sample[0]).verdict == "spam"
    assert labelled[0].id not in [near.id for near in model.explain(labelled[0]).neighbours]


def test_many_lessons_at_once_are_fitted(path, sample):
    model, many = (
        Classifier.load(path),
        [b"Subject: Report %d\n\nAll is well." % n for n in range(501)],
    )
    assert model.learn(many, "reports") == 501 > refit.BULK
    assert open_store(path).summary()[1:] == ({"ham": 30, "reports": 501, "spam": 30}, 0)
    assert model.learn(many, "reports") == 0


def test_a_batch_teaches_what_its_lessons_do_one_by_one(path, trained, sample):
    labels = ["spam", "ham", "lists", "ham", "spam"]
    singly, together = Classifier.load(path, auto_refit=False), pickle.loads(pickle.dumps(trained))
    for pair in zip(sample, labels, strict=False):
        singly.learn(*pair)
        singly.classify_one(sample[0])
    assert together.learn(sample[:5], labels) == 5
    assert rows(singly, sample) == rows(together, sample)


def test_withdrawing_an_early_lesson_leaves_the_later_as_if_alone(model, sample):
    model.learn(sample[2], "spam")
    alone = rows(model, sample)
    model.forget(sample[2])
    model.learn([near_copy(sample[2]), sample[2]], "spam")
    assert rows(model, sample) != alone
    assert model.forget(id=model.examples()[-2].id)
    assert rows(model, sample) == alone


def test_a_fresh_process_does_not_parse_the_lessons_again(model, path, sample, monkeypatch):
    model.learn(sample[:3], "spam")
    expected = rows(model, sample)
    monkeypatch.delattr(Example, "document")
    assert rows(Classifier.load(path), sample) == expected


def test_a_lesson_moves_its_kind_but_does_not_capture_it(tickets):
    model = Classifier.train(tickets)
    like, other = "Please top up my account with ten pounds", "I forgot the password to my account"
    before = model.classify_one(like).scores["shipping"]
    model.learn("I would like to top up my account", "shipping")
    assert model.classify_one(like).scores["shipping"] > 2 * before
    assert model.classify_one(other).label == "login"


def test_an_example_can_be_put_back_as_it_was(model, labelled):
    before = model.example(labelled[0].id)
    model.learn(labelled[0], "lists")
    model.restore(before)
    assert model.example(labelled[0].id) == before
    assert (before.label, before.taught, before.subject) == ("ham", False, labelled[0].subject)


def test_a_refit_on_a_thread_is_finished_before_the_program_ends(tickets, tmp_path):
    path = tmp_path / "tickets.dwv"
    Classifier.train(tickets).save(path)
    code = (
        "import sys, textdwv\n"
        "textdwv.Classifier.load(sys.argv[1]).learn([f'Invoice {n}' for n in range(30)], 'billing')"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
    facts, _, changes = open_store(path).summary()
    assert (changes, refit.trouble(facts)) == (0, None)


def test_a_pickle_changes_with_the_model(model, sample):
    seen = [pickle.dumps(model)]
    assert pickle.dumps(model) == seen[0]
    for change in (
        lambda: model.learn(sample[0], "spam"),
        lambda: model.senders.block("a.example"),
    ):
        change()
        assert pickle.dumps(model) not in seen
        seen.append(pickle.dumps(model))
