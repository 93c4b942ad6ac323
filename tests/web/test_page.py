"""The review page in Chromium, served by the real command."""

import csv
import io
import json
import re
from pathlib import Path
from urllib.request import urlopen

import pytest
from selenium.webdriver import ActionChains, Keys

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


@pytest.fixture(scope="session")
def trained_tickets():
    rows = list(csv.DictReader(TICKETS.read_text().splitlines()))
    return Classifier.train([row["text"] for row in rows], [row["label"] for row in rows])


@pytest.fixture
def tickets(trained_tickets, tmp_path):
    trained_tickets.save(tmp_path / "tickets.dwv")
    return tmp_path / "tickets.dwv"


def small_model(path, *labels):
    Classifier.train([f"About {label} matters" for label in labels], labels).save(path)
    return path


def keys(page):
    return dict(zip(page.texts(".choice:has(kbd) .name"), page.texts(".choice kbd"), strict=True))


def downloaded(page):
    with urlopen(page.find("a[download]").get_attribute("href")) as response:
        return list(csv.reader(io.StringIO(response.read().decode())))


def test_a_table_through_a_reload_and_a_restart(page, review, table, tickets):
    page.open(review(table, "--model", model := tickets))
    assert "0 of 3 labelled" in page.text(".progress") and "column 'text'" in page.text(".progress")
    first = page.text(".text")
    assert page.text(".status") == "The closest call comes first."
    assert page.texts(".choice .name") == ["billing", "bug", "login", "shipping"]
    page.press("2")
    second = page.text(".text")
    assert lessons(model) == {first: "bug"}
    page.reload()
    assert page.text(".text") == second != first

    review.stop()
    page.press("1")
    assert "run textdwv review again" in page.text("#offline")
    address = review(table, "--model", model)
    page.open(address.partition("?")[0])
    assert page.texts("h1") == ["This page needs its token"]
    page.open(address)
    assert page.text("[aria-current]") == "Queue 2"
    page.press(SKIP, UNDO)
    assert (page.text(".text"), lessons(model)) == (second, {first: "bug"})
    assert first[:20] in page.text(".status button"), "it names what it would undo"
    page.press(UNDO)
    assert (page.text(".text"), lessons(model)) == (first, {})
    assert "Undid" in page.text(".status .notice") and first[:20] in page.text(".status .notice")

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


@pytest.mark.parametrize("gap", [0.2, None])
def test_a_double_click_is_one_decision(page, review, table, tickets, gap):
    def click_twice(selector):
        if gap:
            ActionChains(page.driver, 0).click(page.find(selector)).pause(gap).click().perform()
        else:  # The second click comes as soon as the page has changed.
            again = "() => document.querySelector(arguments[0]).click()"
            page.script(
                f"const once = new MutationObserver(() => {{ once.disconnect(); ({again})() }});"
                f"once.observe(document.body, {{childList: true}}); ({again})()",
                selector,
            )
        page.settle()

    page.open(review(table, "--model", tickets), is_timed=True)
    click_twice(".choice")
    assert len(lessons(tickets)) == 1
    page.click(".choice")
    page.click("nav a:last-of-type")
    click_twice(".examples button")
    assert len(lessons(tickets)) == 1


def test_typing_teaches_what_was_typed(page, review, tmp_path):
    model = small_model(tmp_path / "m.dwv", "not urgent", "urgent soon", "work")
    (table := tmp_path / "t.txt").write_text("one\ntwo\nthree\nfour\nfive\nsix\nseven\n")
    page.open(review(table, "--lines", "--model", model), is_timed=True)
    before = keys(page)
    page.press("?", "1", Keys.ENTER, Keys.ESCAPE)
    assert lessons(model) == {}, "the help takes the keys"
    for label in ("urgent", "2fa", "alpha", "12"):
        text = page.text(".text")
        page.press(label + Keys.ENTER * 2)
        assert lessons(model)[text] == label
        assert before.items() <= keys(page).items(), "keys stay"
    text = page.text(".text")
    page.press("2", "f", Keys.ENTER)
    assert lessons(model)[text] == "2fa", "a digit that starts a label waits for the rest"
    page.press("work" + Keys.ENTER + "not urg")
    assert page.find("#find").get_attribute("value") == "not urg"
    assert page.texts(".chosen .name") == ["not urgent"] and len(lessons(model)) == 6


def test_a_number_among_numbers(page, review, table, tmp_path):
    model = small_model(tmp_path / "m.dwv", *map(str, range(1, 14)))
    page.open(review(table, "--model", model))
    page.press("1", "2", Keys.ENTER, "1", Keys.ENTER)
    assert list(lessons(model).values()) == ["12", "1"]


def test_a_lesson_is_found_read_and_changed(page, review, table, tickets):
    long = "Dear all. " * 2500 + "The zebra ends it."
    Classifier.load(tickets).learn([long, "Another zebra"], ["bug", "login"])
    page.open(review(table, "--model", tickets))
    page.click("nav a:last-of-type")
    page.press("ZEBRA bug" + Keys.ENTER)
    assert len(page.texts(".examples li")) == 1
    page.click(".examples a")
    assert page.text(".text") == long
    page.press("1")
    assert sorted(lessons(tickets).values()) == ["billing", "login"]
    page.press(UNDO)
    assert sorted(lessons(tickets).values()) == ["bug", "login"]


def test_undo_after_a_refit_restores_the_scores(page, review, table, tickets):
    model, probe = Classifier.load(tickets), "Where is the invoice for my parcel today?"
    before = model.classify_one(probe).scores
    page.open(review(table, "--model", tickets))
    page.press("2", "2", "2")
    model.refit()
    assert model.classify_one(probe).scores != pytest.approx(before)
    page.press(UNDO, UNDO, UNDO)
    assert model.classify_one(probe).scores == pytest.approx(before)


def test_a_partly_labelled_table_without_a_model(page, review, tmp_path):
    given = list(csv.reader(TICKETS.read_text().splitlines()))
    rows = [[f"00{n}", text, "" if n % 5 == 1 else label] for n, (text, label) in enumerate(given)]
    with open(table := tmp_path / "part.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows := [["ref", *given[0]], *rows[1:]])
    page.open(review(table))
    labelled = sum(bool(row[2]) for row in rows[1:])
    assert f"{labelled} of {len(rows) - 1} labelled" in page.text(".progress")
    assert "of the rest right" in page.text(".progress")
    assert list(keys(page)) == ["billing", "bug", "login", "shipping"]
    text = page.text(".text")
    page.press("3")
    assert lessons(tmp_path / "part.dwv") == {text: "login"}
    assert len(Classifier.load(tmp_path / "part.dwv").examples()) == labelled + 1
    assert not (tmp_path / "data/textdwv/model.dwv").exists(), "that is the model for mail"
    header, *found = downloaded(page)
    assert [row[:3] for row in [header, *found]] == rows
    assert header[3:5] == ["reviewed_label", "labelled_by"]
    for _, cell, own, label, giver, _ in found:
        expected = (
            ("login", "user") if cell == text else (own, "table") if own else (label, "model")
        )
        assert (label, giver) == expected and label


def test_a_suspect_keeps_its_old_label_through_withdrawals(page, review, tmp_path):
    rows = list(csv.reader(TICKETS.read_text().splitlines()))
    text = "I cannot sign in: the login page rejects my password"
    with open(table := tmp_path / "all.csv", "w", newline="") as file:
        csv.writer(file).writerows([*rows, [text, "shipping"]])
    page.open(review(table, "--suspect"))
    assert page.text(".text") == text
    page.press("3")
    assert downloaded(page)[-1][:4] == [text, "shipping", "login", "user"]
    model = Classifier.load(tmp_path / "all.dwv")
    page.press("]")
    page.click(".examples button")
    page.press("[", UNDO)
    assert lessons(model.path) == {text: "login"}
    page.press("]")
    page.click(".examples button")
    assert [(x.label, x.taught) for x in model.examples() if x.excerpt == text] == [
        ("shipping", False)
    ]


def test_a_new_model_remembers_its_columns(page, review, tmp_path):
    rows = [f"{plan},Ticket about matter {n}\n" for n, plan in enumerate(["pro", "free"] * 9)]
    (table := tmp_path / "t.csv").write_text("plan,body\n" + "".join(rows))
    page.open(review(table, "--text-column", "plan,body"))
    page.press("late" + Keys.ENTER * 2)
    page.open(review(table))
    assert "1 of 18 labelled" in page.text(".progress") and "'plan'" in page.text(".progress")


def test_an_empty_page_says_what_to_do(page, review, tmp_path):
    (table := tmp_path / "t.csv").write_text("text,label\n")
    page.open(review(table))
    assert "Nothing to review" in page.text(".empty") and "--text-column" in page.text(".empty")
    table.write_text(
        "text,label\n" + "".join(f"{x} {x}s {n},{x}\n" for x in ("pear", "saw") for n in range(20))
    )
    page.open(review(table, "--suspect"))
    assert "No suspects" in page.text(".empty") and "textdwv review" in page.text(".empty")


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
    page.press("loan, limits", Keys.ENTER, Keys.ENTER, "fees")
    page.click("[name=tags]")
    assert "as fees, limits, loan" in page.text(".status")


@pytest.fixture
def user(request):
    """A mailbox to review at ``user.source``. ``user.sync()`` carries changes to and from it."""
    if request.param == "mbsync":
        user = request.getfixturevalue("synced")
        user.source = user.near
    else:
        user = request.getfixturevalue(f"{request.param}_user")
        user = user() if callable(user) else user
        user.source, user.sync = user.name, lambda: 0
    user.create("Junk", "Receipts")
    return user


def contents(user):
    """mbsync gives each message that it uploads a field of its own."""
    assert user.sync() == 0
    return {
        folder: sorted((re.sub(rb"X-TUID: .*\n", b"", data), flags) for data, flags in messages)
        for folder, messages in user.contents().items()
    }


def places(user, *names):
    assert not hasattr(user, "sync") or user.sync() == 0
    return [folder for name in names for folder in user.where(name)]


@pytest.mark.parametrize("user", ["imap", "mbsync"], indirect=True)
def test_a_mailbox_is_filed_and_restored(page, review, cli, mail, model, taught, user):
    messages = {"wanted": mail("spam", "wanted"), "pest": mail("ham", "pest")}
    for message in [*messages.values(), mail("spam", "junk").replace(b"spam@", b"other@")]:
        user.add("INBOX", message)
    user.sync()
    cli("sort", user.source, "--apply")
    assert places(user, "wanted", "pest") == ["Junk", "INBOX"]
    before = contents(user)

    page.open(review(user.source))
    assert page.texts("h1") == ["No unsure mail is left"]
    page.click("nav a[href^='/junked']")
    assert len(page.texts(".examples li")) == 2
    page.press("wanted" + Keys.ENTER)
    assert page.texts(".examples a") == ["wanted"]
    page.click(".examples button")
    page.press("[", Keys.ENTER)
    page.reload()
    assert page.texts("article h1") == ["pest"]
    page.press("3")
    review.stop()  # Which waits for any filing that is still under way.
    assert places(user, "wanted", "pest") == ["INBOX", "Junk"]
    assert list(map(taught, messages.values())) == ["ham", "spam"]
    user.sync()
    assert cli("sort", user.source, "--apply").stdout == "", "sort leaves the decisions alone"

    page.open(review(user.source))
    page.press(UNDO)
    assert page.texts("article h1") == ["pest"]
    page.press(UNDO)
    assert "“wanted” as ham. Moved it back to Junk." in page.text(".status")
    assert contents(user) == before
    assert list(map(taught, messages.values())) == [None, None]
    page.press("rec", Keys.ENTER)
    review.stop()
    assert places(user, "wanted") == ["Receipts"]


@pytest.mark.parametrize("user", ["imap", "mbsync"], indirect=True)
def test_a_withdrawn_spam_lesson_returns_its_letter(page, review, cli, mail, model, taught, user):
    user.add("INBOX", letter := mail("ham", "letter"))
    user.add("Junk", other := mail("ham", "other"))
    Classifier.load(model).learn(other, "spam")
    user.sync()
    page.open(review(user.source))
    page.press(Keys.ENTER, "3", "]")
    page.click(".examples button")
    page.click(".examples button")
    review.stop()
    assert places(user, "letter", "other") == ["INBOX", "INBOX"]
    cli("sort", user.source, "--apply")
    assert (taught(letter), taught(other)) == (None, None)


@pytest.mark.parametrize("user", ["maildir"], indirect=True)
def test_the_next_start_finishes_a_filing(page, review, mail, model, taught, user):
    user.add("INBOX", pest := mail("ham", "pest"))
    user.sync()
    kill = "import textdwv.review.mailbox as m; m.Mailbox.file = lambda *_: os.kill(os.getpid(), 9)"
    page.open(review(user.source, patch=kill))
    page.press(Keys.ENTER, "3")
    review.stop()
    assert (taught(pest), places(user, "pest")) == ("spam", ["INBOX"])
    page.open(review(user.source))
    assert places(user, "pest") == ["Junk"]


def test_near_copies_are_seen_and_decided_together(page, review, mail, model, maildir_user):
    maildir_user.create("Junk")
    words = " ".join(f"strange{n}" for n in range(60))
    for name in "abcd":
        maildir_user.add("INBOX", f"From: {name}@x.example\nSubject: {name}\n\n{words}\n".encode())
    page.open(review(maildir_user.name))
    page.press(*[Keys.ENTER] * bool(page.texts(".empty")))
    first, copies = page.text("article h1"), [x.split()[0] for x in page.texts("#copies summary")]
    assert sorted([first, *copies]) == list("abcd")
    page.press("+")
    page.click("#copies li:last-child input")
    page.press("3")
    review.stop()
    assert places(maildir_user, first, *copies) == ["Junk", "Junk", "Junk", "INBOX"]
    page.open(review(maildir_user.name))
    left = page.text(".empty")
    assert page.texts("article h1") == copies[2:] or "1 message still in the inbox" in left
    page.press(UNDO)
    assert places(maildir_user, *"abcd") == ["INBOX"] * 4


def test_an_impersonation_warns_first_and_preselects_nothing(page, review, mail, model, tmp_path):
    failed = b"Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"
    (tmp_path / "forged.eml").write_bytes(failed + mail("ham"))
    page.open(review(tmp_path / "forged.eml"))
    page.driver.set_window_size(390, 700)
    try:
        assert page.find(".warning").rect["y"] < page.find("article h1").rect["y"] < 400
    finally:
        page.driver.set_window_size(1200, 800)
    page.press(Keys.ENTER)
    assert not page.texts(".chosen, [name=rule]") and lessons(model) == {}


def test_why_it_was_junked_outlasts_later_lessons(page, review, cli, mail, model, maildir_user):
    header, body = mail("spam").split(b"\n\n")[0], mail("spam").split(b"\n\n")[1]
    letter = header + b"\n\nthe example.org " + body
    maildir_user.add("INBOX", letter)
    cli("sort", maildir_user.name, "--apply")
    classifier = Classifier.load(model)
    deciding = next(x for x in classifier.explain(letter).summary if "spam" in x and "@" not in x)
    classifier.learn([mail("spam") for _ in range(9)], "ham")
    classifier.senders.allow("spam@example.org")
    page.open(review(maildir_user.name))
    page.click("nav a[href^='/junked']")
    page.click(".examples a")
    then, now, *_ = page.texts(".evidence section")
    assert deciding in then and "@" not in then and "spam@example.org" in now
    assert not {"the", "org", "example"} & set(page.texts(".words bdi"))


def test_a_sender_is_blocked_or_trusted_from_the_card(page, review, mail, model, maildir_user):
    maildir_user.create("Junk")
    maildir_user.add("INBOX", mail("ham", "pest"))
    page.open(review(maildir_user.name))
    page.press(Keys.ENTER)
    rules = Classifier.load(model).senders
    page.click("[name=rule][value=block]")
    assert rules.list() == [("ham@example.org", "block")] and maildir_user.where("pest") == ["Junk"]
    page.press(UNDO)
    assert (rules.list(), lessons(model), maildir_user.where("pest")) == ([], {}, ["INBOX"])
    page.click("[name=rule][value=allow]")
    assert rules.list() == [("ham@example.org", "allow")]


def test_mail_stays_text_and_sender_rules_can_be_withdrawn(page, review, model, tmp_path):
    Classifier.load(model).senders.block("pests.example")
    (tmp_path / "odd.eml").write_text(
        'From: "<b>Bank</b>" <a@bank.example>\nSubject: <img src=/x> \u202egnp.exe\n'
        "Content-Type: text/html; charset=utf-8\n\n<script>document.title = 'ran'</script>"
        '<img src="/pixel"><a href="/link">Pay</a> &lt;script&gt;alert(1)&lt;/script&gt;'
    )
    page.open(review(tmp_path / "odd.eml"))
    page.press(*[Keys.ENTER] * bool(page.texts(".empty")))
    assert page.text("article h1").startswith("<img src=/x>")
    assert "<b>Bank</b>" in page.text(".from")
    assert "<script>alert(1)</script>" in page.text(".text")
    assert "\u202e" not in page.driver.page_source
    live = "return document.querySelectorAll('main :is(img, a, script, b):not(.warning b)').length"
    assert page.driver.execute_script(live) == 0

    page.click("nav a:last-of-type")
    page.press(Keys.ARROW_DOWN, Keys.ENTER)
    assert "pests.example" in page.text(".status")
    assert not Classifier.load(model).senders.list()
    page.press(UNDO)
    assert len(Classifier.load(model).senders.list()) == 1
