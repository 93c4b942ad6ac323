import os
import re
from pathlib import Path

import pytest

from tests.mail_fixtures import revision

SEEN, FLAGGED = "\\Seen", "\\Flagged"
STRANGE = "From: ö@ö.example.org\nSubject: strange\n\nЗдравствуйте, как дела\n".encode()


def journals():
    return list(Path(os.environ["XDG_DATA_HOME"]).glob("textdwv/sort/*"))


def test_an_excluded_junk_folder_is_not_created(maildir_user, cli, model, mail):
    maildir_user.add("INBOX", mail("spam", "unread"))
    result = cli("sort", maildir_user.name, "--apply", "--exclude", "junk", check=False)
    assert "Junk is excluded" in result.stderr
    assert not list(Path(maildir_user.name).glob(".Junk"))


def test_plan_apply_and_undo(user, sort, mail, model):
    user.add("INBOX", mail("spam", "unread"))
    user.add("INBOX", mail("spam", "other"))
    user.add("INBOX", mail("spam", "deleted"), ["\\Deleted"])
    user.add("INBOX", mail("Receipts", "receipt"))
    user.add("INBOX", mail("ham", "ham"))
    user.add("INBOX", STRANGE)
    user.add("Family", mail("spam", "elsewhere"))
    before, model_before = user.contents(), revision(model)
    plan = [("move", "other", "Junk"), ("move", "receipt", "Receipts"), ("move", "unread", "Junk")]

    assert sort(user) == plan
    assert user.contents() == before and not journals()
    assert sort(user, "--apply") == plan
    after = user.contents()
    assert [len(after[name]) for name in ("INBOX", "Junk", "Receipts")] == [3, 2, 1]
    assert sorted(after["INBOX"] + after["Junk"] + after["Receipts"]) == before["INBOX"]
    assert sort(user, "--apply") == []
    assert len(sort(user, "--undo")) == 3
    assert user.contents() == before
    assert sort(user, "--undo") == []
    assert sort(user, "--apply", "--rescan") == []
    assert revision(model) == model_before
    for journal in journals():
        assert journal.stat().st_mode & 0o777 == 0o600
        assert not re.search(b"unread|example.org|prize", journal.read_bytes())


def test_undo_takes_the_last_run_less_what_the_user_has_moved(user, sort, mail):
    user.add("INBOX", mail("spam", "earlier"))
    sort(user, "--apply")
    user.add("INBOX", mail("spam", "later"))
    user.add("INBOX", mail("spam", "kept"))
    sort(user, "--apply")
    user.move("kept", "Junk", "Family")
    assert sort(user, "--undo") == [("move", "later", "INBOX")]
    assert ("learn", "kept", "Family") in sort(user, "--apply")


def test_undo_finds_spam_that_was_filed_in_the_trash(user, sort, mail):
    user.add("INBOX", mail("spam", "binned"))
    assert sort(user, "--apply", "--junk-folder", "Trash") == [("move", "binned", "Trash")]
    assert sort(user, "--undo") == [("move", "binned", "INBOX")]


def test_the_inbox_is_no_junk_folder(user, cli, model):
    refused = cli("sort", user.name, "--apply", "--junk-folder", "inbox", check=False)
    assert "inbox cannot be the junk folder" in refused.stderr


def test_learns_from_the_users_moves_alone(user, sort, mail, taught, model):
    cases = {  # Kind, where it is delivered, the user's move, the lesson.
        "rescued": ("spam", "INBOX", "Junk", "INBOX", "ham"),
        "kept": ("spam", "Junk", "Junk", "Family", "ham"),
        "refiled": ("spam", "INBOX", "Junk", "Receipts", "Receipts"),
        "binned": ("spam", "INBOX", "Junk", "Trash", None),
        "missed": ("ham", "INBOX", "INBOX", "Junk", "spam"),
        "old": ("ham", "Family", "Family", "Junk", "spam"),
        "tidied": ("ham", "INBOX", "INBOX", "Family", None),
        "no receipt": ("Receipts", "INBOX", "Receipts", "INBOX", "ham"),
        "old receipt": ("Receipts", "INBOX", "Receipts", "Family", None),
    }
    messages = {name: mail(case[0], name) for name, case in cases.items()}
    for name, case in cases.items():
        user.add(case[1], messages[name])
    sort(user, "--apply")
    for name, (_, _, source, target, _) in cases.items():
        user.move(name, source, target)
    user.add("Junk", filtered := mail("spam"))
    contents, model_before = user.contents(), revision(model)

    plan = sort(user)
    assert revision(model) == model_before
    assert sort(user, "--apply") == plan and len(plan) == 6
    assert {name: taught(messages[name]) for name in cases} == {n: c[4] for n, c in cases.items()}
    assert taught(filtered) is None
    assert sort(user, "--apply", "--rescan") == []
    assert user.contents() == contents


def test_a_rescue_by_copy_and_delete(user, sort, mail, taught, cli):
    user.add("INBOX", message := mail("spam", "rescued"))
    sort(user, "--apply")
    user.copy("rescued", "Junk", "INBOX")
    assert sort(user, "--apply") == []
    user.mark_deleted("rescued", "Junk")
    assert sort(user, "--apply") == [("learn", "rescued", "INBOX")]
    assert taught(message) == "ham"
    cli("forget", "-", input=message)
    assert sort(user, "--apply", "--rescan") == []


def test_a_second_delivery_is_no_rescue(user, sort, mail):
    user.add("INBOX", message := mail("spam", "twice"))
    sort(user, "--apply")
    user.move("twice", "Junk", "Trash")
    user.add("INBOX", b"Received: from a second try\n" + message)
    assert sort(user, "--apply") == [("move", "twice", "Junk")]


def test_a_lesson_reaches_mail_that_was_left(maildir_user, sort, mail, cli):
    maildir_user.add("INBOX", message := mail("ham", "missed"))
    assert sort(maildir_user, "--apply") == []
    cli("learn", "spam", "-", input=message)
    assert sort(maildir_user, "--apply") == [("move", "missed", "Junk")]


def test_a_new_uidvalidity_changes_nothing(imap_user, sort, status, mail):
    user = imap_user()
    user.add("INBOX", mail("spam", "filed"))
    user.add("INBOX", mail("ham", "left"))
    assert sort(user, "--apply") == [("move", "filed", "Junk")]
    for folder in ("INBOX", "Junk"):
        user.server.doveadm("mailbox", "update", "-u", "ann", "--uid-validity", "7", folder)
    user.client = user.server.connect()
    assert user.client.select_folder("Junk")[b"UIDVALIDITY"] == 7
    assert [row["subject"] for row in status(user.name)] == ["filed"]
    assert sort(user, "--apply") == []
    assert sort(user, "--undo") == [("move", "filed", "INBOX")]


def test_a_rerun_downloads_nothing(imap_user, sort, mail, until):
    user = imap_user()
    user.create("Family")
    for folder in ("INBOX", "Family") * 3:
        user.add(folder, mail("ham"))

    def downloads():
        return re.findall(r"hdr_count=(\d+).*body_count=(\d+)", user.server.log)

    sort(user, "--apply")
    until(lambda: downloads() == [("6", "3")])
    sort(user, "--apply")
    until(lambda: downloads()[1:] == [("0", "0")])


@pytest.mark.parametrize("prefix", ["INBOX", "Mail"])
def test_folders_under_a_prefix(imap_user, sort, mail, prefix):
    user = imap_user(f"namespace inbox {{\n prefix = {prefix}.\n}}\n")
    user.create(f"{prefix}.receipts", f"{prefix}.Unsure")
    user.add("INBOX", mail("spam", "spam"))
    user.add("INBOX", mail("Receipts", "receipt"))
    options = ["--rename", "Mail/receipts=Receipts"] * (prefix == "Mail")
    assert sort(user, "--apply", *options)[1] == ("move", "spam", f"{prefix}/Junk")
    assert user.where("spam") + user.where("receipt") == [f"{prefix}.Junk", f"{prefix}.receipts"]


def test_the_choice_of_folders(imap_user, sort, mail):
    user = imap_user("namespace inbox {\n mailbox Müll {\n special_use = \\Junk\n}\n}\n")
    user.create("Junk", "Müll", "Bills")
    user.add("INBOX", mail("spam", "a"))
    user.add("INBOX", mail("Receipts", "b"))
    assert sort(user) == [("move", "a", "Müll")]
    named = sort(user, "--apply", "--junk-folder", "Pörf", "--rename", "Bills=Receipts")
    assert named == [("move", "a", "Pörf"), ("move", "b", "Bills")]


def test_keywords_survive_a_move_in_dovecots_maildir(imap_user, cli, model, mail):
    user = imap_user()
    user.create("Receipts")
    user.add("Receipts", mail("Receipts"), ["other", "todo"])
    user.add("INBOX", receipt := mail("Receipts"), ["todo", "new", SEEN])
    user.add("INBOX", spam := mail("spam"), ["$new"])
    user.contents()
    cli("sort", user.server.maildir, "--apply")
    user.client = user.server.connect()
    assert (receipt, {"todo", "new", SEEN}) in user.contents()["Receipts"]
    assert user.contents()["Junk"] == [(spam, {"$new"})]


def test_mbsync_layout_and_a_name_that_is_taken(tmp_path, cli, model, mail):
    files = {"Inbox/cur/1.host,U=7:2,": mail("spam"), "Spam/cur/1.host:2,S": mail("spam")}
    for name, message in files.items():
        (tmp_path / "Mail" / name).parent.mkdir(parents=True)
        (tmp_path / "Mail" / name).write_bytes(message)
    cli("sort", tmp_path / "Mail", "--apply")
    moved = list((tmp_path / "Mail/Spam/cur").glob("*1.host:2,*"))
    assert sorted(file.read_bytes() for file in moved) == sorted(files.values())


def test_the_starter_must_be_named(maildir_user, cli, mail):
    maildir_user.add("INBOX", mail("spam"))
    assert "No model at" in cli("sort", maildir_user.name, "--apply", check=False).stderr
    assert "Moved" in cli("sort", maildir_user.name, "--apply", "--model", "starter").stderr


def test_refusals_are_one_line(maildir_user, cli, model, tmp_path):
    maildir_user.create("Family")
    (tmp_path / "empty").mkdir()
    cli("sort", maildir_user.name, "--apply")
    min(journals()).write_bytes(b"rubbish" * 99)
    for reason, *arguments in [
        ("no Maildir", tmp_path / "missing"),
        ("no inbox", tmp_path / "empty"),
        ("whole Maildir", maildir_user.path("Family")),
        ("with --apply", maildir_user.name, "--watch"),
        ("remove the file", maildir_user.name),
    ]:
        result = cli("sort", *arguments, check=False)
        assert result.returncode and reason in result.stderr and result.stderr.count("\n") == 1
