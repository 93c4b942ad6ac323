"""The queue and the decisions, without a browser."""

import io
import json

import pytest

from tests.web.topics import held, texts, write
from textdwv import Classifier
from textdwv.errors import InputError
from textdwv.labels import of_tags
from textdwv.review import decisions, queue
from textdwv.review.mailbox import open_source
from textdwv.review.session import Review
from textdwv.review.suspects import suspects
from textdwv.review.tables import write_labelled
from textdwv.sources.options import ReadOptions
from textdwv.text.parse import parse
from textdwv.writing.tables import table_writer

NOTICE = "Your parcel number {} has left our depot and should reach you before noon on the next day"


@pytest.fixture
def reviewing(topics, tmp_path):
    def begin(rows, suspect=False, **options):
        source = open_source(str(write(tmp_path / "rows.jsonl", rows)), ReadOptions(), ())
        review = Review(source, topics, topics.path, suspects=suspect, **options)
        for batch in [suspects(topics, None, lambda *_: None)] if suspect else source.batches():
            review.add(batch)
        review.reading = False
        return review

    return begin


def shown(review):
    return (item := review.current()) and item.document.text


def undo(review):
    review.undo(review.last_decision().number)


def margin(model, text):
    low, high = sorted(model.classify_one(text).scores.values())
    return high - low


def test_each_lesson_reorders_the_queue(reviewing, topics):
    left = {
        "apple hammer",
        "zebra yak",
        "zebra",
        "yak saw",
        "pear plum",
        "drill awl",
        "fig axe gnu",
    }
    review = reviewing(sorted(left))
    while text := shown(review):
        assert margin(topics, text) == pytest.approx(min(margin(topics, other) for other in left))
        review.teach([parse(text).id], "fruit")
        left.remove(text)
    assert not left


def test_the_rest_of_a_long_queue_catches_up(reviewing, topics, monkeypatch):
    monkeypatch.setattr(queue, "STEP_DOCUMENTS", 2)
    rows = ["zebra yak", "apple hammer", "yak saw", *texts("fruit", 6, seed=1)]
    review = reviewing(rows)
    topics.learn("yak apple gnu", "tools")
    review.current()
    while review.queue.catch_up():
        pass
    margins = [margin(topics, item.document.text) for item, _ in review.queue.in_order()]
    assert margins == sorted(margins)


def test_a_printed_queue_has_one_of_several_near_copies(reviewing):
    review = reviewing([*map(NOTICE.format, ("one", "two", "three")), "pear plum lime"])
    assert sorted(copies for _, copies in review.queue.in_order()) == [0, 2]


def test_a_forgery_is_no_copy_of_the_real_thing(mail, model, maildir_user):
    failed = b"Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"
    body = mail("ham").partition(b"\n\n")[2]
    real = [mail("ham").partition(b"\n\n")[0] + b"\n\n" + body + b"%d" % n for n in range(4)]
    messages = [*real[:2], *(failed + message for message in real[2:])]
    for message in messages:
        maildir_user.add("INBOX", message)
    classifier = Classifier.load(model)
    review = Review(open_source(maildir_user.name, ReadOptions(), ()), classifier, classifier.path)
    review.add(next(review.source.batches()))
    ids = [parse(message).id for message in messages]
    assert [[ids.index(x.id) for x in review.queue.copies(id)] for id in ids] == [
        [1],
        [0],
        [3],
        [2],
    ]
    assert sorted(copies for _, copies in review.queue.in_order()) == [0, 0, 1]


def test_a_skip_is_undone_before_there_is_a_model(mail, tmp_path):
    (path := tmp_path / "one.eml").write_bytes(message := mail("ham"))
    source = open_source(str(path), ReadOptions(), ())
    review = Review(source, Classifier.load("starter"), str(tmp_path / "new.dwv"))
    review.add(next(source.batches()))
    review.skip([parse(message).id])
    undo(review)
    assert review.queue.is_open(parse(message).id) and not (tmp_path / "new.dwv").exists()


def test_an_empty_cell_of_tags_is_yet_to_be_labelled(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        'text,tags\nsaw it,"[""tools"", ""verbs""]"\nhello you,[]\npear it,\nawl it,"[""tools""]"\n'
    )
    source = open_source(str(path), ReadOptions(), ())
    labels = {document.text: item.label for item, document in next(source.batches())}
    assert (labels["hello you"], labels["pear it"]) == (of_tags([]), None)
    assert "pear it" not in [document.text for _, document in source.labelled(())]


def test_undo_restores_every_score(reviewing, topics):
    review, before = reviewing(["apple hammer"]), topics.classify_one("apple saw").scores
    review.teach([review.current().id], "tools")
    assert topics.classify_one("apple saw").scores != before
    undo(review)
    assert topics.classify_one("apple saw").scores == before


@pytest.mark.parametrize("way", ["undo", "withdraw"])
def test_a_trained_example_gets_its_label_back(reviewing, topics, way):
    [text] = texts("fruit", 1)
    review = reviewing([text, "pear plum lime"])
    assert shown(review) != text, "documents without a label come first"
    review.teach([parse(text).id], "tools")
    assert held(topics, text) == ("tools", True)
    undo(reviewing([text])) if way == "undo" else reviewing([text]).withdraw(parse(text).id)
    assert held(topics, text) == ("fruit", False)


def test_a_wrong_lesson_is_a_suspect_until_it_is_checked(reviewing, topics):
    text = "apple pear plum cherry lemon mango"
    topics.learn(text, "tools")
    review = reviewing([], suspect=True)
    assert shown(review) == text
    review.teach([parse(text).id], "fruit")
    undo(review)
    assert (shown(review), held(topics, text)) == (text, ("tools", True))
    review.teach([parse(text).id], "tools")
    assert shown(reviewing([], suspect=True)) != text


def test_a_stale_page_changes_nothing(reviewing, topics):
    review = reviewing(["apple hammer", "zebra yak", "fig axe"], limit=2)
    first, second = parse("apple hammer").id, parse("zebra yak").id
    review.teach([first], "tools")
    number = review.last_decision().number
    with pytest.raises(InputError, match="no longer in the queue"):
        review.teach([first], "fruit")
    review.teach([second], "fruit")
    with pytest.raises(InputError, match="no longer the last"):
        review.undo(number)
    assert review.current() is None, "the limit is reached"
    topics.learn("zebra yak", "tools")
    assert review.last_decision().number == number, "undo leaves a later lesson alone"


@pytest.mark.parametrize("quick_seconds", [0, 1000])
def test_filing_keeps_its_order_and_reports_failure(
    mail, model, maildir_user, monkeypatch, quick_seconds
):
    monkeypatch.setattr(decisions, "QUICK_SECONDS", quick_seconds)
    maildir_user.create("Junk", "Trash")
    messages = [mail("ham", name) for name in ("first", "gone", "undone")]
    for message in messages:
        maildir_user.add("INBOX", message)
    classifier = Classifier.load(model, auto_refit=False)
    source = open_source(maildir_user.name, ReadOptions(), classifier.labels)
    review = Review(source, classifier, classifier.path)
    for batch in source.batches():
        review.add(batch)
    maildir_user.move("gone", "INBOX", "Trash")
    for message in messages:
        review.teach([parse(message).id], "spam")
    undo(review)
    places = list(map(maildir_user.where, ("first", "gone", "undone")))
    assert places == [["Junk"], ["Trash"], ["INBOX"]]
    assert "no longer where it was" in source.notes[0]


@pytest.mark.parametrize("trained", [True, False])
def test_a_decision_on_a_suspect_files_it(mail, maildir_user, tmp_path, cli, trained):
    maildir_user.create("Junk")
    for folder, kind in (("INBOX", "ham"), ("Junk", "spam")) * 20:
        maildir_user.add(folder, mail(kind), ["\\Seen"])
    maildir_user.add("Junk", wanted := mail("ham", "kiwi"))
    path = str(tmp_path / "mail.dwv")
    if trained:
        cli("train", maildir_user.name, "--model", path)
    classifier = Classifier.load(path, create=True, auto_refit=False)
    source = open_source(maildir_user.name, ReadOptions(), classifier.labels)
    review = Review(source, classifier, classifier.path, suspects=True)
    review.add(suspects(classifier, source, lambda *_: None))
    review.teach([parse(wanted).id], "ham")
    assert maildir_user.where("kiwi") == ["INBOX"] and held(classifier, wanted) == ("ham", True)
    undo(review)
    assert maildir_user.where("kiwi") == ["Junk"]


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_a_download_keeps_the_table_s_own_labels(topics, tmp_path, format):
    own = [{"text": "apple saw", "label": None}, {"text": "pear plum", "label": "tools"}]
    with (path := tmp_path / f"t.{format}").open("wb") as file, table_writer(file, format) as table:
        table.write(own)
    review = Review(open_source(str(path), ReadOptions(), ()), topics, topics.path)
    review.add(next(review.source.batches()))
    review.teach([parse("apple saw").id], "fruit")
    write_labelled(review, file := io.BytesIO(), "jsonl")
    found = list(map(json.loads, file.getvalue().splitlines()))
    assert [{name: row[name] for name in own[0]} for row in found] == own
    added = [(row["reviewed_label"], row["labelled_by"]) for row in found]
    assert added == [("fruit", "user"), ("tools", "table")]
