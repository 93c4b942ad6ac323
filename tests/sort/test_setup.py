"""What setup asks, trains and remembers."""

import os
import pty

import pytest

from tests.mail_users import SEEN, fill
from textdwv import Classifier
from textdwv.cli import remembered
from textdwv.errors import InputError


def test_options_override_the_file_and_a_named_mailbox_ignores_it(
    maildir_user, cli, mail, tmp_path
):
    user = maildir_user
    user.create("Bulk")
    fill(user, mail, [("INBOX", "ham"), ("Bulk", "spam")])
    cli("setup", user.name, "--junk-folder", "Bulk", "--model", tmp_path / "own.dwv")
    cli("setup", "--include-read")
    user.add("INBOX", message := mail("spam", "read"), SEEN)
    assert "1 to Bulk" in cli("sort").stderr
    assert "Would move nothing" in cli("sort", "--no-include-read").stderr
    assert "No model at" in cli("sort", user.name, check=False).stderr
    cli("learn", "ham", "-", input=message)
    assert Classifier.load(tmp_path / "own.dwv").classify_one(message).verdict == "ham"


@pytest.mark.parametrize(
    ("text", "fault"),
    [("mailbox = ", "Cannot read"), ("mailbox = 1", "wrong kind"), ("apply = true", "is unknown")],
)
def test_a_fault_in_the_file_is_one_line(cli, text, fault):
    remembered.write(remembered.path(), text)
    error = cli("sort", check=False).stderr
    assert fault in error and error.count("\n") == 1


def test_explain_uses_the_remembered_threshold(cli, model, mail):
    remembered.save({"threshold": 0.9991})
    assert "needs 1.000" in cli("explain", "-", input=mail("spam")).stdout
    with pytest.raises(InputError, match="UTF-8"):
        remembered.save({"mailbox": "M\udce9"})
    assert remembered.load() == {"threshold": 0.9991}


def test_setup_needs_no_junk_folder_and_no_mail(maildir_user, cli, mail):
    user = maildir_user
    assert "no read mail" in cli("setup", user.name).stderr
    assert "spam" in Classifier.load().labels
    user.create("Odd")
    user.add("Odd", mail("ham"))
    assert "no junk folder among Odd" in cli("setup", check=False).stderr
    cli("setup", "--junk-folder", "Spam")
    assert [example.label for example in Classifier.load().examples()] == ["ham"]
    assert set(user.contents()) == {"INBOX", "Odd"}


def test_setup_asks_on_a_terminal(imap_user, start, mail, monkeypatch, tmp_path):
    user = imap_user()
    user.create("Receipts")
    user.add("Receipts", mail("Receipts"))
    user.add("INBOX", mail("ham"), SEEN)
    (tmp_path / "secret").write_text(os.environ["TEXTDWV_IMAP_PASSWORD"])
    monkeypatch.delenv("TEXTDWV_IMAP_PASSWORD")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"cat {tmp_path}/secret\n\ny\n".encode())
    setup = start("setup", user.name, stdin=terminal)
    assert setup.wait(30) == 0, setup.stderr.read()
    os.close(keyboard), os.close(terminal)
    chosen = remembered.load()
    assert (chosen["junk_folder"], chosen["folder_labels"]) == ("Junk", True)
    assert chosen["password_command"] == f"cat {tmp_path}/secret"


def test_setup_keeps_the_labels_of_an_earlier_model(maildir_user, cli, mail):
    user = maildir_user
    user.create("Junk", "Receipts", "a=b")
    for folder, kind in ("INBOX", "ham"), ("Junk", "spam"), ("Receipts", "Receipts"):
        user.add(folder, mail(kind), SEEN)
    cli("train", user.name, "--folder-labels")
    user.add("a=b", mail("ham"))
    cli("setup", user.name)
    assert set(Classifier.load().labels) == {"ham", "spam", "Receipts"}
    assert "Conflict" not in cli("setup", "--no-folder-labels").stderr
    assert set(Classifier.load().labels) == {"ham", "spam"}
