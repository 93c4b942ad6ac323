import doctest
import email
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from textdwv import Classifier, InputError, ModelError
from textdwv.ensemble.names import COMBINERS, RESAMPLERS


def scores(model, documents, **options):
    return [result.scores for result in model.classify(documents, **options)]


@pytest.mark.parametrize("resampler", RESAMPLERS)
@pytest.mark.parametrize("preset", ["default", "classic"])
def test_every_resampler_with_every_combiner(labelled, sample, resampler, preset):
    model = Classifier.train(labelled, preset=preset, resampler=resampler)
    for combiner in COMBINERS:
        results = list(model.classify(sample, combiner=combiner))
        assert [sum(result.scores.values()) for result in results] == pytest.approx([1] * 12)
        truth = [".example>" in document.sender for document in sample]
        right = [(row.label == "spam") == spam for row, spam in zip(results, truth, strict=True)]
        assert sum(right) >= 10, combiner


def test_the_seed_decides_and_the_order_of_examples_does_not(trained, labelled, sample):
    assert scores(Classifier.train(labelled[::-1]), sample) == scores(trained, sample)
    assert scores(Classifier.train(labelled, seed=1), sample) != scores(trained, sample)


def test_saving_pickling_and_refitting_keep_the_scores(trained, model, sample):
    expected = scores(trained, sample)
    assert scores(model, sample) == expected
    assert scores(pickle.loads(pickle.dumps(trained)), sample) == expected
    assert scores(pickle.loads(pickle.dumps(model)), sample) == expected
    model.refit()
    assert scores(model, sample) == expected


def test_a_score_does_not_depend_on_its_batch_or_thread(model, sample):
    with ThreadPoolExecutor(4) as pool:
        alone = [result.scores for result in pool.map(model.classify_one, sample)]
    assert scores(model, sample * 7) == [pytest.approx(row, abs=1e-6) for row in alone] * 7


def test_bytes_messages_and_documents_agree(trained, sample):
    forms = sample[0], sample[0].raw, email.message_from_bytes(sample[0].raw)
    first, *others = scores(trained, forms)
    assert others == [pytest.approx(first)] * 2


def test_classify_and_filter_are_lazy(trained, sample):
    assert next(trained.classify(itertools.cycle(sample))).id == sample[0].id
    assert next(trained.filter(itertools.cycle(sample), keep="Junk", unsure="drop")) is sample[1]


def test_filter_keeps_the_unsure_unless_told(trained, sample):
    documents = [sample[0], sample[1], ""]
    assert list(trained.filter(documents, keep="ham")) == [sample[0], ""]
    assert list(trained.filter(documents, keep="ham", unsure="drop")) == [sample[0]]
    assert list(trained.filter(documents, keep=["ham", "spam"])) == documents


def test_labels_that_are_numbers(tickets):
    model = Classifier.train(tickets, [int(ticket.label == "login") for ticket in tickets])
    assert model.labels == ("0", "1")
    texts = ["I forgot my password", "Where is my parcel?"]
    assert list(model.filter(texts, keep=1, threshold=0)) == texts[:1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: Classifier.train([], []), "no labelled examples"),
        (lambda _: Classifier.train(["a", "b"], ["x", "x"]), "second label"),
        (lambda _: Classifier.train(["a", "b"], ["x"]), "2 examples and 1 labels"),
        (lambda model: model.classify(email.message_from_string("To: a\n\nHi")), "in a list"),
        (lambda _: Classifier.train(["a", "b"], ["x", None]), "no label"),
        (lambda _: Classifier.train(["a", "b"], ["x", "Unsure"]), "reserved"),
        (lambda _: Classifier.train(["a", "b"], ["x", "y"], member=3), "no setting 'member'"),
        (lambda model: model.classify("one text"), "in a list"),
        (lambda model: model.classify([], combiner="best"), "no combiner"),
        (lambda model: model.classify([], threshold=90), "from 0 to 1"),
        (lambda model: model.filter([], keep="hamm"), "no label 'hamm'"),
        (lambda model: model.learn(" ", "ham"), "nothing to learn"),
    ],
)
def test_bad_arguments(model, call, cause):
    with pytest.raises(InputError, match=cause):
        call(model)


def test_save_replaces_a_model_and_no_other_file(trained, tickets, model, path):
    Classifier.train(tickets).save(path)
    assert model.labels == ("billing", "bug", "login", "shipping")
    notes, neighbour = path.with_name("notes"), path.with_name("next-new")
    for file in (notes, neighbour):
        file.write_text("my notes")
    with pytest.raises(ModelError, match="not a textdwv model"):
        trained.save(notes)
    trained.save(path.with_name("next"))
    assert notes.read_text() == neighbour.read_text() == "my notes"


def test_the_starter_cannot_be_changed(sample):
    starter = Classifier.load("starter")
    for change in (lambda: starter.learn(sample[0], "ham"), starter.refit):
        with pytest.raises(ModelError, match="cannot be changed"):
            change()


def test_the_librarys_manual_runs(pytestconfig, monkeypatch):
    monkeypatch.chdir(pytestconfig.rootpath)
    failed, tried = doctest.testfile("docs/library.md", False, optionflags=doctest.ELLIPSIS)
    assert tried and not failed
