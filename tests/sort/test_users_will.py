"""What the user has read, marked or written decides what moves and what is learned."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest

from tests.mail_fixtures import WORDS
from textdwv import Classifier, read_labelled
from textdwv.delivery.sort.filer import Filer
from textdwv.sources.mail.filed import journal_path
from textdwv.sources.options import ReadOptions

SEEN = "\\Seen"
MARKS = [SEEN, "\\Flagged", "\\Answered", "$Forwarded", "todo"]


def strange(name):
    """Spam's wording from a correspondent is always unsure."""
    return f"From: bo@friend.example\nSubject: {name}\n\n{WORDS['spam']} {name}\n".encode()


@pytest.fixture
def correspondent(model):
    Classifier.load().note_sent([b"From: ann@example.org\nTo: bo@friend.example\n\nHello\n"])


def labelled(*sources, **options):
    return {document.subject: document.label for document in read_labelled(*sources, **options)}


def test_only_unread_and_unmarked_mail_is_junked(user, sort, cli, mail):
    for mark in (*MARKS, "$HasAttachment"):
        user.add("INBOX", mail("spam", mark), [mark])
    user.add("INBOX", mail("Receipts", "receipt"), [SEEN])
    assert "leave 5 spam that you have read or marked" in cli("sort", user.name).stderr
    moved = [("move", "$HasAttachment", "Junk"), ("move", "receipt", "Receipts")]
    assert sort(user, "--apply") == moved
    assert sort(user, "--apply", "--include-read") == [("move", m, "Junk") for m in sorted(MARKS)]


def test_not_junk_holds_even_where_nothing_is_learned(user, sort, mail, model):
    user.add("INBOX", mail("spam"), ["$NotJunk"])
    user.add("INBOX", mail("spam"), ["$NotJunk", "$Junk"])
    assert [row for row in sort(user, "--include-read") if row[0] == "move"] == []


def test_mail_that_was_read_stays_when_judged_again(user, sort, cli, mail):
    user.add("INBOX", read_later := mail("ham", "read later"))
    user.add("INBOX", unread_again := mail("ham", "unread again"), [SEEN])
    assert sort(user, "--apply") == []
    user.flag("read later", "INBOX", SEEN)
    user.flag("unread again", "INBOX")
    Classifier.load().learn([read_later, unread_again], "spam")
    assert sort(user, "--apply") == []


def test_junk_keywords_teach_once(user, sort, mail, taught, cli):
    cases = {  # Kind, folder, keywords at first, keywords later, the lesson.
        "reported": ("ham", "INBOX", [SEEN], [SEEN, "$Junk"], "spam"),
        "reported early": ("ham", "INBOX", [SEEN, "$Junk"], None, "spam"),
        "cleared": ("spam", "INBOX", [SEEN], [SEEN, "NonJunk"], "ham"),
        "cleared in junk": ("spam", "Junk", [], ["$NotJunk"], "ham"),
        "passed by a client": ("ham", "INBOX", ["$NotJunk"], None, None),
        "a receipt too": ("Receipts", "Receipts", [], ["$NotJunk"], None),
        "old junk": ("spam", "Junk", ["$Junk"], None, None),
        "kept in spite of it": ("ham", "Family", ["$Junk"], None, None),
        "both": ("ham", "INBOX", [], ["$Junk", "$NotJunk"], None),
    }
    messages = {name: mail(case[0], name) for name, case in cases.items()}
    for name, (_, folder, first, _, _) in cases.items():
        user.add(folder, messages[name], first)
    assert sort(user, "--apply") == [("learn", "reported early", "INBOX")]
    Classifier.load().forget(messages.pop("reported early"))
    for name, (_, folder, _, later, _) in cases.items():
        if later:
            user.flag(name, folder, *later)
    assert len(sort(user, "--apply")) == 3
    assert {name: taught(messages[name]) for name in messages} == {n: cases[n][4] for n in messages}
    assert sort(user, "--apply") == []


def test_another_filters_work_teaches_nothing(imap_user, sort, mail, taught):
    cases = {  # Kind, the flags that it gets, where it is moved, the lesson.
        "a client's filter junks it": ("ham", ["Junk"], "Junk", None),
        "with the standard keyword": ("ham", ["$Junk"], "Junk", None),
        "only marks it": ("ham", ["Junk"], None, None),
        "lets it pass": ("spam", ["NonJunk"], None, None),
        "sort elsewhere junks it": ("spam", [], "Junk", None),
        "or files it": ("Receipts", [SEEN], "Receipts", None),
        "the user's junk button": ("ham", ["Junk", SEEN], "Junk", "spam"),
        "the user drags it": ("ham", [], "Junk", "spam"),
    }
    user, messages = imap_user(), {name: mail(case[0], name) for name, case in cases.items()}
    user.create("Junk", "Receipts")
    for message in messages.values():
        user.add("INBOX", message)
    filer = Filer(user.name, ReadOptions())  # It notes where the mail is, and files none.
    with closing(filer.mailbox), filer.locked():
        filer.map_folders(["Receipts"], None)
        filer.scan()
    user.add("INBOX", passed := mail("spam"), ["NonJunk", SEEN])
    for name, (_, flags, folder, _) in cases.items():
        user.flag(name, "INBOX", *flags)
        if folder:
            user.move(name, "INBOX", folder)
    sort(user, "--apply")
    assert {name: taught(messages[name]) for name in cases} == {n: c[3] for n, c in cases.items()}
    assert taught(passed) is None


def test_renaming_the_junk_folder_confirms_nothing(imap_user, sort, mail):
    user = imap_user()
    user.add("INBOX", mail("spam", "filed"))
    sort(user, "--apply")
    user.client.rename_folder("Junk", "Spam")
    assert sort(user, "--apply") == [] and labelled(user.name) == {}
    assert sort(user, "--undo") == [("move", "filed", "INBOX")]


def test_the_model_takes_what_sort_did_to_another_machine(
    maildir_user, sort, cli, mail, model, tmp_path, monkeypatch
):
    user = maildir_user
    user.create("Junk")
    user.add("Junk", mail("spam", "filtered"))
    for name in ("filed", "returned"):
        user.add("INBOX", mail("spam", name))
        sort(user, "--apply")
    sort(user, "--undo")
    Classifier.load().save(tmp_path / "backup.dwv")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "new machine"))
    monkeypatch.setenv("TEXTDWV_MODEL", str(tmp_path / "backup.dwv"))
    user.root = user.root.rename(tmp_path / "Moved")
    user.name = str(user.root)
    report = cli("train", user.name).stderr
    assert "1 filed or warned of by sort" in report and "Added 1 example." in report
    assert sort(user, "--apply") == []
    user.flag("filed", "Junk", "$NotJunk")
    assert ("move", "filed", "INBOX") in sort(user, "--apply")


def test_train_says_why_it_found_nothing(maildir_user, sort, cli, mail):
    maildir_user.add("INBOX", mail("spam"))
    sort(maildir_user, "--apply")
    assert "1 filed or warned of by sort" in cli("train", maildir_user.name, check=False).stderr


def test_junked_mail_that_is_marked_not_junk_comes_back(user, sort, mail, taught):
    user.add("INBOX", message := mail("spam", "wanted"))
    sort(user, "--apply")
    user.flag("wanted", "Junk", "$NotJunk")
    assert sort(user, "--apply") == [("learn", "wanted", "Junk"), ("move", "wanted", "INBOX")]
    assert taught(message) == "ham" and sort(user, "--apply", "--rescan") == []


def test_a_rescue_outranks_the_keyword_that_it_leaves_behind(user, sort, mail, taught):
    user.add("Junk", message := mail("spam", "wanted"), ["$Junk"])
    user.add("INBOX", mail("ham"), ["$HasAttachment"])
    sort(user, "--apply")
    user.move("wanted", "Junk", "INBOX")
    assert sort(user, "--apply") == [("learn", "wanted", "INBOX")]
    assert sort(user, "--apply") == [] and taught(message) == "ham"


def test_mail_from_someone_the_user_wrote_to_is_not_junked(user, sort, mail, model):
    def from_friend(name):
        return mail("spam", name).replace(b"From: spam@example.org", b"From: bob@friend.example")

    user.create("Sent")
    sort(user, "--apply")
    user.add("Sent", b"From: ann@example.org\nTo: Bob <bob@friend.example>\n\nxyzzy plugh\n")
    user.add("INBOX", from_friend("friend"))
    user.add("INBOX", mail("spam", "stranger"))
    assert sort(user, "--apply") == [("move", "stranger", "Junk")]
    assert b"plugh" not in model.read_bytes()


def test_train_skips_what_sort_filed_and_the_user_has_not_confirmed(user, sort, mail):
    user.add("Junk", mail("spam", "filtered"))
    for name in ("filed", "confirmed", "rescued", "rescued since"):
        user.add("INBOX", mail("spam", name))
    user.add("INBOX", mail("Receipts", "receipt"))
    sort(user, "--apply")
    assert labelled(user.name) == {"filtered": "spam"}
    user.flag("confirmed", "Junk", "$Junk")
    user.move("rescued", "Junk", "Family")
    sort(user, "--apply")
    user.move("rescued since", "Junk", "Family")
    expected = {"filtered": "spam", "confirmed": "spam", "rescued": "ham", "rescued since": "ham"}
    assert labelled(user.name) == expected
    assert len(sort(user, "--undo")) == 2
    assert labelled(user.name, include_unread=True) == expected | {"filed": "ham", "receipt": "ham"}


def test_train_knows_filed_mail_by_another_way_to_the_account(imap_user, sort, mail):
    user = imap_user()
    user.add("INBOX", mail("spam", "filed"))
    sort(user, "--apply")
    user.add("Junk", mail("spam", "filtered"))
    assert labelled(user.server.maildir) == {"filtered": "spam"}
    assert labelled(f"spam={user.server.maildir}/.Junk") == {"filtered": "spam"}


@pytest.mark.usefixtures("correspondent")
def test_unsure_mail_is_filed_and_teaches_when_it_leaves(user, sort, mail, taught):
    for name in ("good", "bad", "waiting"):
        user.add("INBOX", strange(name))
    user.add("INBOX", strange("read"), [SEEN])
    options = "--apply", "--unsure-folder", "Unsure"
    assert sort(user, *options) == [("move", name, "Unsure") for name in ("bad", "good", "waiting")]
    assert labelled(user.name) == {"read": "ham"}
    user.create("Archive")
    user.move("good", "Unsure", "Archive")
    user.move("bad", "Unsure", "Junk")
    sort(user, *options)
    assert (taught(strange("good")), taught(strange("bad"))) == ("ham", "spam")
    assert sort(user, "--undo") == [("move", "waiting", "INBOX")]


@pytest.mark.parametrize(("given", "flag"), [("star", "\\Flagged"), ("Unsure", "Unsure")])
@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.usefixtures("correspondent")
def test_unsure_mail_is_marked_once(imap_user, cli, model, mail, given, flag, on_disk):
    user = imap_user()
    user.add("INBOX", strange("odd"))
    user.add("INBOX", ham := mail("ham"))
    command = "sort", user.server.maildir if on_disk else user.name, "--mark-unsure", given
    assert "marked 1 unsure" in cli(*command, "--apply").stderr
    user.client = user.server.connect()
    assert user.contents()["INBOX"] == [(strange("odd"), {flag}), (ham, set())]
    user.flag("odd", "INBOX")
    assert "marked" not in cli(*command, "--apply", "--rescan").stderr


def test_rows_have_the_date_and_the_score(maildir_user, cli, model, mail):
    maildir_user.add("INBOX", b"Date: Tue, 4 Mar 2025 10:00:00 +0100\n" + mail("spam"))
    maildir_user.add("INBOX", b"Date: 31 Feb 99999999999\n" + mail("spam"))
    header, row, _ = cli("sort", maildir_user.name, "--format", "table").stdout.splitlines()
    assert "CONFIDENCE" in header and "2025-03-04" in row and "1.000" in row
    rows = csv.DictReader(cli("sort", maildir_user.name, "--format", "csv").stdout.splitlines())
    assert [len(row["date"]) for row in rows] == [10, 10]


@pytest.mark.parametrize("trains", [False, True])
def test_a_journal_of_the_first_release_goes_on(maildir_user, sort, taught, tmp_path, cli, trains):
    """The rows are as that release wrote them after it had junked two messages."""
    messages = {
        name: f"Received: from a\n by b\nFrom: a@example.org\nSubject: {name}\n\nHello\n".encode()
        for name in ("filed", "rescued")
    }
    maildir_user.create("Junk")
    maildir_user.add("Junk", messages["filed"])
    maildir_user.add("INBOX", messages["rescued"])
    rows = [
        {"settings": ["model", None, {}], "model": ["fit", 0], "run": 1, "junk_folder": None},
        ["Junk", None, "468ba4104951eced63c30759c9412bb5", 5, False, False, None, None, 1, None],
        ["Junk", None, "19c20c2d7e9f9c6be3ab1aca278ab615", 5, False, False, None, None, 1, None],
    ]
    (tmp_path / "data/textdwv/sort").mkdir(parents=True)
    with closing(sqlite3.connect(journal_path(maildir_user.name))) as db, db:
        db.execute("CREATE TABLE rows (number INTEGER PRIMARY KEY, json TEXT NOT NULL)")
        db.executemany("INSERT INTO rows VALUES (?, ?)", enumerate(map(json.dumps, rows)))
    if trains:
        cli("train", f"spam={maildir_user.root}/.Junk", check=False)
        assert labelled(maildir_user.name) == {}
    assert sort(maildir_user) == sort(maildir_user, "--apply") == [("learn", "rescued", "INBOX")]
    assert taught(messages["rescued"]) == "ham" and labelled(maildir_user.name) == {}
    assert sort(maildir_user, "--undo") == [("move", "filed", "INBOX")]
