"""Reading an IMAP account, against Dovecot."""

import json
import os
import pty
import re

import pytest

from textdwv import InputError, read, read_labelled
from textdwv.sources.mail import imap

SEEN = ["\\Seen"]


@pytest.fixture
def account(imap_user, mail):
    user = imap_user("namespace inbox {\n mailbox Held {\n special_use = \\Junk\n}\n}\n")
    user.create("Held", "Trash", "Reçus.A=1")
    user.add("INBOX", mail("ham", "read"), SEEN)
    user.add("INBOX", mail("ham", "unread"))
    user.add("INBOX", mail("ham", "deleted"), [*SEEN, "\\Deleted"])
    user.add("Held", mail("spam", "junk"))
    user.add("Trash", mail("ham", "trash"))
    user.add("Reçus.A=1", mail("Receipts", "receipt"))
    return user


def labels(*sources, **options):
    return {document.subject: document.label for document in read_labelled(*sources, **options)}


def test_folders_are_labelled_as_on_disk(account, monkeypatch):
    monkeypatch.setattr(imap, "UIDS_PER_SEARCH", 2)
    monkeypatch.setattr(imap, "UIDS_PER_COMMAND", 1)
    url, before = account.name, account.contents()
    assert labels(url) == {"read": "ham", "junk": "spam", "receipt": "ham"}
    assert labels(url, folder_labels=True, include_unread=True) == {
        "read": "ham", "unread": "ham", "junk": "spam", "receipt": "Reçus/A=1",
    }  # fmt: skip
    assert labels(f"bills={url}/Re%C3%A7us", f"{url}/Held") == {"receipt": "bills", "junk": "spam"}
    assert labels(f"ham={url}") == {"read": "ham", "unread": "ham", "receipt": "ham"}
    assert [document.subject for document in read(f"{url}/Reçus/A=1")] == ["receipt"]
    assert account.contents() == before


def test_train_downloads_only_its_examples(account, cli, until):
    assert "Added 3 examples" in cli("train", account.name).stderr
    until(lambda: re.search(r"body_count=3 ", account.server.log))
    rows = map(json.loads, cli("classify", f"{account.name}/inbox").stdout.splitlines())
    source = f"{account.name}/INBOX"
    assert [(row["source"], row["subject"]) for row in rows] == [
        (source, "read"),
        (source, "unread"),
    ]


def test_only_the_ends_of_an_oversized_message_are_read(imap_user, mail, monkeypatch):
    monkeypatch.setattr(imap, "MAX_MESSAGE_BYTES", 5000)
    monkeypatch.setattr(imap, "EDGE_BYTES", 1000)
    user = imap_user()
    user.add("INBOX", mail("ham", "large") + b"padding\n" * 999 + b"The end\n")
    (document,) = read(user.name)
    assert document.error and document.text.endswith("The end") and len(document.raw) <= 2000


def test_an_account_without_junk_is_refused(imap_user):
    url = imap_user().name
    with pytest.raises(InputError, match="no junk folder"):
        labels(url)
    with pytest.raises(InputError, match="no folder at"):
        read(f"{url}/Missing")


def test_certificates_are_verified(dovecot, monkeypatch):
    dovecot.start()
    with pytest.raises(InputError, match=r"certificate.*mismatch"):
        read(dovecot.url.replace("127.0.0.1", "localhost"))
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(InputError, match="--certificate"):
        read(dovecot.url)
    assert "Login:" not in dovecot.log


def test_the_password_never_shows(dovecot, cli, monkeypatch):
    url = dovecot.start().url
    monkeypatch.setenv("TEXTDWV_IMAP_PASSWORD", "hunter2")
    for reason, source in [
        ("refused the login", url),
        ("Other users can see", url.replace("ann", "ann:hunter2")),
        ("Other users can see", "spam=" + url.replace("ann", "ann:hunter2/#@")),
        ("Other users can see", url.replace("imaps://ann", "imap://ann:hunter2")),
        ("malformed", "imaps://ann:hunter2"),
    ]:
        error = cli("train", source, check=False).stderr
        assert reason in error and "hunter2" not in error and error.count("\n") == 1
    dovecot.stop()
    assert "No connection" in cli("train", url, check=False).stderr


def test_password_from_a_command_or_a_prompt(dovecot, cli, start, model, monkeypatch):
    url = dovecot.start().url
    monkeypatch.delenv("TEXTDWV_IMAP_PASSWORD")
    assert "needs a password" in cli("show", url, check=False).stderr
    cli("sort", url, "--password-command", f"printf '%s\\nnotes\\n' '{dovecot.password}'")
    assert "command failed" in cli("sort", url, "--password-command", "false", check=False).stderr
    keyboard, terminal = pty.openpty()
    process = start("show", url, stdin=terminal)
    assert process.stderr.read(16) == "Password for ann"
    os.write(keyboard, f"{dovecot.password}\n".encode())
    assert process.wait(30) == 0
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("failure", ["disconnect-immediately", "no-after"])
def test_a_message_that_the_server_will_not_send_is_named(imap_user, cli, sort, mail, failure):
    user = imap_user(f"imap_fetch_failure = {failure}\n")
    user.create("Junk")
    user.add("Junk", mail("spam", "junk"))
    for number in range(1, 6):
        user.add("INBOX", mail("spam", f"m{number}"))
    files = [path for path in user.server.maildir.glob("[cn]*/*") if b": m2\n" in path.read_bytes()]
    files[0].chmod(0)
    trained = cli("train", user.name, "--include-unread", "--model", user.server.root / "new.dwv")
    assert "4 ham" in trained.stderr and "will not send UID 2 of INBOX" in trained.stderr
    report = cli("sort", user.name, "--apply").stderr
    assert "Moved 4 to Junk" in report and "will not send UID 2 of INBOX" in report
    next(user.server.maildir.glob(f"*/{files[0].name.partition(':')[0]}*")).chmod(0o600)
    assert sort(user, "--apply") == [("move", "m2", "Junk")]
