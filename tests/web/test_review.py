"""The queue, the decisions and the printed table, without a browser."""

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

from textdwv import Classifier
from textdwv.cli import remembered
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

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"
TOPICS = {
    "fruit": "apple pear plum cherry lemon mango melon grape peach lime fig date kiwi quince",
    "tools": "hammer saw drill wrench chisel pliers file clamp rasp awl lathe vice plane axe",
}
NOTICE = "Your parcel number {} has left our depot and should reach you before noon on the next day"


def texts(topic, count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.sample(TOPICS[topic].split(), 5)) for _ in range(count)]


def write(path, rows):
    rows = [row if isinstance(row, dict) else {"text": row} for row in rows]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def topics(tmp_path):
    examples = texts("fruit", 30) + texts("tools", 30)
    Classifier.train(examples, ["fruit"] * 30 + ["tools"] * 30).save(tmp_path / "topics.dwv")
    return Classifier.load(tmp_path / "topics.dwv", auto_refit=False)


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


def held(model, text):
    return (example := model.example(parse(text).id)) and (example.label, example.taught)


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
