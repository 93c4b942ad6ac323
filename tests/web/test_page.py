"""The review page in Chromium, served by the real command."""

import json
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from textdwv import Classifier

pytestmark = pytest.mark.slow

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"
UNDO, SKIP = Keys.ARROW_LEFT, Keys.ARROW_RIGHT
QUESTIONS = ["Where is my invoice for the parcel?", "The login page shows an error", "Hello again"]


def lessons(path):
    return {x.excerpt: x.label for x in Classifier.load(path).examples() if x.taught}


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "new.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in QUESTIONS))
    return path


def test_a_table_through_a_reload_and_a_restart(page, review, cli, table, tmp_path):
    model = tmp_path / "tickets.dwv"
    cli("train", TICKETS, "--model", model)
    page.open(review(table, "--model", model))
    first = page.text(".text")
    assert page.texts(".choice .name") == ["billing", "bug", "login", "shipping"]
    page.press("2")
    second = page.text(".text")
    assert lessons(model) == {first: "bug"}
    page.reload()
    assert page.text(".text") == second != first

    review.stop()
    page.press("1")
    assert "does not answer" in page.text("#offline")
    address = review(table, "--model", model)
    page.open(address.partition("?")[0])
    assert page.texts("h1") == ["This page needs its token"]
    page.open(address)
    assert page.text("[aria-current]") == "Queue 2"
    page.press(UNDO)
    assert (page.text(".text"), lessons(model)) == (first, {})

    page.press("Legal", Keys.ENTER)
    assert lessons(model) == {}, "a new label takes a second Enter"
    page.press(Keys.ENTER, SKIP, SKIP)
    assert page.texts("h1") == ["Only skipped ones are left"]
    page.press(Keys.ENTER, Keys.ENTER, Keys.ENTER)
    assert page.texts("h1") == ["All done"]
    assert lessons(model).keys() == set(QUESTIONS) and lessons(model)[first] == "Legal"

    page.click("nav a:last-of-type")
    page.press("legal", Keys.ENTER)
    assert first in page.texts(".examples p")
    page.click(".examples li:last-child button")
    assert first not in lessons(model)
    page.press(UNDO)
    assert lessons(model)[first] == "Legal"


def test_typing_finds_one_of_150_labels(page, review, table, tmp_path):
    things = "card cash cheque loan rate fee pin app bank bill tax wage gift debt fund"
    states = "lost late wrong new old blocked stolen missing twice pending"
    labels = [f"{thing}_{state}" for thing in things.split() for state in states.split()]
    model = tmp_path / "many.dwv"
    Classifier.train([label.replace("_", " is ") for label in labels], labels).save(model)
    page.open(review(table, "--model", model))
    text = page.text(".text")
    assert len(page.texts(".choice")) == 5
    page.press("wa st")
    assert page.texts(".chosen .name") == ["wage_stolen"]
    page.press(Keys.ENTER)
    assert lessons(model) == {text: "wage_stolen"}


def test_tags_from_an_empty_model(page, review, table, tmp_path):
    model = tmp_path / "tags.dwv"
    page.open(review(table, "--model", model, "--multi-label"))
    assert not model.exists()
    for tag in ("money", "parcel"):
        page.press(tag, Keys.ENTER, Keys.ENTER)
    page.press(Keys.ENTER)
    assert "as money, parcel." in page.text(".status")
    assert Classifier.load(model).classify_one(QUESTIONS[0]).labels == ["money", "parcel"]
    ticked = "return [...document.querySelectorAll(':checked')].map(box => box.value)"
    before = set(page.driver.execute_script(ticked))
    page.press("2")
    assert set(page.driver.execute_script(ticked)) == before ^ {"parcel"}


@pytest.mark.parametrize("kind", ["maildir", "dovecot"])
def test_a_mailbox_is_filed_and_restored(page, review, cli, mail, model, taught, kind, request):
    user = request.getfixturevalue("maildir_user" if kind == "maildir" else "imap_user")
    user = user if kind == "maildir" else user()
    user.create("Junk", "Receipts")
    messages = {"wanted": mail("spam", "wanted"), "pest": mail("ham", "pest")}
    for message in messages.values():
        user.add("INBOX", message)
    cli("sort", user.name, "--apply")
    before = user.contents()
    assert user.where("wanted") == ["Junk"]

    page.open(review(user.name))
    page.click("nav a[href^='/junked']")
    assert page.texts("article h1") == ["wanted"]
    page.press("ham", Keys.ENTER)
    assert page.texts("h1") == ["No junked mail to check"]
    page.press(Keys.ENTER)
    page.reload()
    assert page.texts("article h1") == ["pest"]
    page.press("3")
    review.stop()  # Which waits for any filing that is still under way.
    assert (user.where("wanted"), user.where("pest")) == (["INBOX"], ["Junk"])
    assert list(map(taught, messages.values())) == ["ham", "spam"]
    assert cli("sort", user.name, "--apply").stdout == "", "sort leaves the decisions alone"

    page.open(review(user.name))
    page.press(UNDO)
    assert page.texts("article h1") == ["pest"]
    page.press(UNDO)
    assert user.contents() == before
    assert list(map(taught, messages.values())) == [None, None]
    page.press("rec", Keys.ENTER)
    assert "as Receipts, and moved it to Receipts." in page.text(".status")
    assert user.where("wanted") == ["Receipts"]


def test_mail_stays_text_and_sender_rules_can_be_withdrawn(page, review, model, tmp_path):
    Classifier.load(model).senders.block("pests.example")
    (tmp_path / "odd.eml").write_text(
        'From: "<b>Bank</b>" <a@bank.example>\nSubject: <img src=/x> \u202egnp.exe\n'
        "Content-Type: text/html; charset=utf-8\n\n<script>document.title = 'ran'</script>"
        '<img src="/pixel"><a href="/link">Pay</a> &lt;script&gt;alert(1)&lt;/script&gt;'
    )
    page.open(review(tmp_path / "odd.eml"))
    assert page.text("article h1").startswith("<img src=/x>")
    assert "<b>Bank</b>" in page.text(".from")
    assert "<script>alert(1)</script>" in page.text(".text")
    assert "\u202e" not in page.driver.page_source
    live = "return document.querySelectorAll('main :is(img, a, script, b)').length"
    assert page.driver.execute_script(live) == 0

    page.click("nav a:last-of-type")
    page.press(Keys.ARROW_DOWN, Keys.ENTER)
    assert "pests.example" in page.text(".status")
    assert not Classifier.load(model).senders.list()
    page.press(UNDO)
    assert len(Classifier.load(model).senders.list()) == 1
