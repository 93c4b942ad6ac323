"""setup and status, and the commands of docs/mail.md as it prints them."""

import json
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from textdwv import Classifier
from textdwv.cli import remembered
from textdwv.delivery.sort.journal import Journal
from textdwv.errors import InputError
from textdwv.fields import Named

PAGE = (Path(__file__).parents[2] / "docs" / "mail.md").read_text()
SEEN = ["\\Seen"]
FAILED = b"Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"
TRAVEL = b"boarding pass flight gate seat luggage departure airport terminal passenger check-in\n"


def block(containing):
    return next(text for text in re.findall(r"(?s)```\w+\n(.*?)```", PAGE) if containing in text)


def sent_by(sender, message):
    return re.sub(b"From: .*", b"From: " + sender.encode(), message)


def fill(user, mail, kinds=(("INBOX", "ham"), ("Junk", "spam"))):
    for folder, kind in kinds:
        for _ in range(60):
            user.add(folder, mail(kind), SEEN)


@pytest.fixture
def status(cli):
    def rows(*arguments):
        lines = cli("status", "--format", "jsonl", *arguments).stdout.splitlines()
        return list(map(json.loads, lines))

    return rows


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home directory with the usual places, and textdwv on the PATH."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/textdwv").write_text(f'#!/bin/sh\nexec {sys.executable} -m textdwv "$@"\n')
    (tmp_path / "bin/textdwv").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name)
    return tmp_path


def test_a_new_users_week(imap_user, home, cli, start, status, mail, until, program, monkeypatch):
    user = imap_user()
    user.create("Junk", "Receipts")
    fill(user, mail, [("INBOX", "ham"), ("Junk", "spam"), ("Receipts", "Receipts")])
    user.add("INBOX", mail("spam", "waiting"))
    (home / "bin/pass").write_text(f"#!/bin/sh\necho '{user.server.password}'\n")
    (home / "bin/pass").chmod(0o755)
    monkeypatch.delenv("TEXTDWV_IMAP_PASSWORD")
    commands = block("setup").replace("imaps://ann@mail.example.org", user.name).splitlines()
    setup, watch = (shlex.split(command)[1:] for command in commands)
    before, done = user.contents(), cli(*setup, "--folder-labels")
    assert '"waiting"' in done.stdout and user.contents() == before
    config = Path(remembered.path())
    assert tomllib.loads(config.read_text()) == {
        "mailbox": user.name, "password-command": "pass show mail", "folder-labels": True,
    }  # fmt: skip
    assert config.stat().st_mode & 0o077 == 0 and "is not running" in cli("status").stdout
    unit = re.search("enable --now (.*)", done.stderr)[1]
    checked = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True)
    assert checked.returncode == 0 and b"textdwv" not in checked.stderr
    assert shlex.split(re.search("ExecStart=(.*)", Path(unit).read_text())[1])[-3:] == watch

    watcher, expected = start(*watch), Counter([("junked", "waiting")])

    def expect(*events):
        expected.update(events)
        until(lambda: len(Journal(user.name, False).history(0)) >= expected.total())
        assert Counter((row["action"], row["subject"]) for row in status()) == expected

    expect()
    for day in range(7):
        user.add("INBOX", mail("ham", f"ham {day}"))
        user.add("INBOX", mail("Receipts", f"Receipts {day}"))
        user.add("INBOX", sent_by(f"spam@day{day}.example", mail("spam", f"spam {day}")))
        expect(("junked", f"spam {day}"), ("filed", f"Receipts {day}"))
        if day == 2:
            user.move("ham 2", "INBOX", "Junk")
            expect(("learned", "ham 2"))
        if day == 4:
            user.add("INBOX", sent_by("spam@day4.example", mail("spam", "more")))
            expect(("junked", "more"))
            user.move("spam 4", "Junk", "INBOX")
            expect(("learned", "spam 4"), ("returned", "more"))
    user.add("INBOX", FAILED + mail("ham", "forgery"))
    expect(("unsure", "forgery"))
    places = {row["subject"]: row["folder"] for row in status()}
    assert all(user.where(subject) == [folder] for subject, folder in places.items())
    digest = cli("status").stdout
    for line in ("is running", "Junked: 9", "7 in Receipts", "Unsure: 1 (1 forged)", "Learned: 2"):
        assert line in digest
    assert "Overruled by you: 3 (2 from spam to ham, 1 from ham to spam)" in digest
    assert "spam 5" in digest and "spam 4" not in digest and status("--since", "2999-01-01") == []
    watcher.terminate()
    watcher.wait()
    journals = b"".join(map(Path.read_bytes, home.glob(".local/share/textdwv/sort/*")))
    assert journals and b"forgery" not in journals and b".example" not in journals

    user.add("INBOX", mail("spam", "Your parcel is waiting"))
    pest = re.sub(b"Message-ID: .*", b"Message-ID: <81@pest.example>", mail("ham", "pest"))
    user.add("INBOX", sent_by("pest@pest.example", pest), SEEN)
    subprocess.run(["sh", "-ec", re.search(r"\*/5 \* \* \* \* (.*)", done.stderr)[1]], check=True)
    assert user.where("Your parcel is waiting") == ["Junk"]
    said = [cli(*shlex.split(line, comments=True)[1:]) for line in block("--undo").splitlines()]
    assert "Verdict: spam" in said[1].stdout and "Learned 1 as ham" in said[2].stderr
    assert "Blocked pest@pest.example" in said[3].stderr
    assert user.where("Your parcel is waiting") == ["INBOX"]
    assert [row["action"] for row in status() if "parcel" in row["subject"]].count("learned") == 1

    examples, model = cli("examples").stdout, home / ".local/share/textdwv/model.dwv"
    shutil.copy(model, home / "copy")
    subprocess.run(["sh", "-ec", block("rm -r")], check=True)
    assert not list(home.glob(".*/**/textdwv")) and cli("status", check=False).returncode
    model.parent.mkdir()
    shutil.copy(home / "copy", model)
    cli(*setup, "--folder-labels")
    assert "spam 5" not in cli("examples").stdout and "ham 2" in examples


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


def test_a_message_is_named_by_its_subject_or_id(user, cli, model, mail, taught):
    remembered.save({"mailbox": user.name})
    user.add("Family", first := mail("ham", "=?utf-8?q?Caf=C3=A9?= on Friday"))
    user.add("Junk", second := mail("spam", "Friday prize"))
    user.add("INBOX", FAILED + mail("ham", "forgery"))
    assert "2 messages match" in cli("learn", "spam", "friday", check=False).stderr
    assert "is no file, and no" in cli("explain", "saturday", check=False).stderr
    assert "Message-ID" not in cli("explain", "friday.eml", check=False).stderr
    cli("learn", "spam", "friday", "café")
    assert (taught(first), taught(second)) == ("spam", None)
    id = re.search(b"Message-ID: <(.*)>", second)[1].decode()
    assert "Friday prize" in cli("explain", id).stdout
    assert cli("explain", id[1:], check=False).returncode
    assert "Allowed spam@example.org" in cli("senders", "allow", "-", input=second).stderr
    assert "only claims" in cli("senders", "block", "forgery", check=False).stderr


def test_a_subject_may_hold_any_character_and_match_many(user, cli, model, mail):
    remembered.save({"mailbox": user.name})
    user.add("INBOX", mail("ham", "=?utf-8?q?Gr=C3=BC=C3=9Fe?= (urgent) {3}"))
    for number in range(11):
        user.add("INBOX", mail("ham", f"news {number}"))
    assert "(urgent)" in cli("explain", "grüße (urgent {3}").stdout
    assert "10 or more messages match" in cli("explain", "news", check=False).stderr


def test_setup_keeps_the_labels_of_an_earlier_model(maildir_user, cli, mail):
    user = maildir_user
    user.create("Junk", "Receipts", "a=b")
    for folder, kind in ("INBOX", "ham"), ("Junk", "spam"), ("Receipts", "Receipts"):
        user.add(folder, mail(kind), SEEN)
    cli("train", user.name, "--folder-labels")
    user.add("a=b", mail("ham"))
    cli("setup", user.name)
    assert set(Classifier.load().labels) == {"ham", "spam", "Receipts"}
    cli("setup", "--no-folder-labels")
    assert set(Classifier.load().labels) == {"ham", "spam"}


def test_the_journal_names_no_sender_however_long(maildir_user, cli, sort, mail):
    user, name = maildir_user, "Secret" * 60
    user.add("INBOX", FAILED + sent_by(f"Secret\x1b <{name}@example.org>", mail("spam")))
    assert len(sort(user, "--apply")) == 1
    assert b"secret" not in Path(Journal(user.name, False).path).read_bytes().lower()
    assert re.search(r"-\d\d-\d\d ", cli("status", user.name, "--format=table").stdout)
    assert "no Maildir" in cli("status", user.name + "x", check=False).stderr


def test_warnings_show_in_the_plan_and_as_flags(imap_user, cli, sort, mail):
    user = imap_user()
    user.add("INBOX", FAILED + mail("spam", "junked"))
    user.add("INBOX", FAILED + mail("ham", "unsure"))
    user.add("INBOX", mail("spam", "plain"))

    def flags(folder):
        return [flags for _, flags in user.contents()[folder]]

    assert cli("sort", user.name).stderr.count("Warning (forged)") == 2
    assert flags("INBOX") == [set()] * 3
    sort(user, "--apply")
    assert flags("Junk") == [{"$Phishing"}, set()]
    assert flags("INBOX") == [{"$Phishing", "\\Flagged"}]
    user.flag("unsure", "INBOX")
    sort(user, "--undo")
    assert sort(user, "--apply", "--rescan") == [] and flags("INBOX") == [set()] * 3


def test_allowing_a_sender_returns_their_mail_but_no_forgery(user, cli, sort, mail):
    user.add("INBOX", sent_by("shop@example.org", mail("spam", "theirs")))
    user.add("INBOX", FAILED + sent_by("shop@example.org", mail("spam", "forged")))
    user.add("INBOX", mail("spam", "other"))
    assert len(sort(user, "--apply")) == 3
    cli("senders", "allow", "shop@example.org")
    assert sort(user, "--apply") == [("move", "theirs", "INBOX")]


def test_a_new_folder_becomes_a_label(maildir_user, sort, mail):
    def booking(name):
        head = mail("ham", name).replace(b"ham", b"air").partition(b"\n\n")[0]
        return head + b"\n\n" + TRAVEL + name.encode()

    user = maildir_user
    user.create("Junk", "Receipts", "Family")
    user.add("Family", mail("ham"))
    user.add("INBOX", mail("ham", "letter"))
    for number in range(8):
        user.add("INBOX", booking(f"booking {number}"))
    assert sort(user, "--apply") == []
    user.create("Travel")
    for number in range(8):
        user.move(f"booking {number}", "INBOX", "Travel")
    user.move("letter", "INBOX", "Family")
    assert [row[::2] for row in sort(user, "--apply")] == [("learn", "Travel")] * 8
    user.add("INBOX", booking("next booking"))
    user.add("INBOX", mail("ham"))
    assert sort(user, "--apply") == [("move", "next booking", "Travel")]


def test_without_folder_labels_such_moves_earn_one_hint(maildir_user, cli, mail):
    user = maildir_user
    user.create("Junk", "Travel")
    fill(user, mail)
    for name in "ab":
        user.add("INBOX", mail("ham", name))
    cli("setup", user.name)
    for name, hints in (("a", 1), ("b", 0)):
        user.move(name, "INBOX", "Travel")
        assert cli("sort", "--apply").stderr.count("--folder-labels") == hints
    assert set(Classifier.load().labels) == {"ham", "spam"}


def test_the_digest_leads_with_the_least_certain_and_is_harmless(user, cli, sort, status, mail):
    user.add("INBOX", FAILED + mail("spam", "forgery"))
    for number in range(5):
        user.add("INBOX", mail("spam", f"prize{number}\x1b[2J") + b"meeting " * number)
    sort(user, "--apply")
    rows = sorted(status(user.name), key=lambda row: (row["reasons"], row["confidence"]))
    digest = cli("status", user.name).stdout
    names = [re.match(r"\w+", row["subject"])[0] for row in rows]
    assert re.findall(r"prize\d|forgery", digest) == names and len(names) == 6
    assert "\x1b" not in digest


def press(key, command, shown, done):
    """Run a mail client on a terminal, and press a key once it has shown some text."""
    screen, terminal = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "LINES": "24", "COLUMNS": "120"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", *command], env=variables, **streams) as client:
        seen, next_press, end = b"", 0.0, time.monotonic() + 30
        try:
            while not done():
                assert time.monotonic() < end, seen[-999:]
                if select.select([screen], [], [], 0.1)[0]:
                    seen += os.read(screen, 1 << 16)
                if shown in seen and time.monotonic() > next_press:  # It may not be listening yet.
                    os.write(screen, key)
                    next_press = time.monotonic() + 3
        finally:
            client.kill()
            os.close(screen), os.close(terminal)


@pytest.mark.slow
@pytest.mark.parametrize("client", ["mutt", "aerc", "notmuch"])
def test_key_bindings(client, program, home, maildir_user, mail, taught):
    maildir_user.add("INBOX", message := mail("ham", "Tuesday"))
    command, root = [program(client)], maildir_user.root
    if client == "mutt":
        (home / ".muttrc").write_text(f"set folder={root} spoolfile={root}\n{block('muttrc')}")
    elif client == "aerc":
        (config := home / ".config/aerc").mkdir(parents=True)
        (config / "binds.conf").write_text(block("binds.conf"))
        (config / "accounts.conf").write_text(f"[a]\nsource=maildirpp://{root}\nfrom=a@example.org")
        (config / "accounts.conf").chmod(0o600)
    else:  # What notmuch-show-pipe-message runs.
        (home / ".notmuch-config").write_text(f"[database]\npath={root}\n")
        arguments = re.search(r'"S" \. "(.*?)"', block("notmuch"))[1]
        script = f"notmuch new; notmuch show --format=raw subject:Tuesday | textdwv {arguments}"
        subprocess.run(["sh", "-ec", script], check=True)
    if client != "notmuch":
        press(b"S", command, b"Tuesday", lambda: taught(message))
    assert taught(message) == "spam"


URGENT = {
    "Your verification code": "Enter 530914 to finish signing in. The code expires in ten minutes.",
    "Security alert": "A new device signed in to your account. If it was not you, tell us at once.",
    "Choose a new password": "Someone asked to reset your password. The link works for one hour.",
}


def test_real_folders_take_their_usual_mail_but_not_their_senders_alerts(corpus, cli, tmp_path):
    root, usual = shutil.copytree(corpus("inbox") / "Maildir", tmp_path / "Maildir"), {}
    shutil.rmtree(root / ".Archive")
    for folder in ("Receipts", "Newsletters", "Lists"):
        for file in sorted((root / f".{folder}/cur").iterdir())[::10]:
            usual[f"{folder}{len(usual)}"] = file.read_bytes()
            file.unlink()
    cli("setup", root, "--folder-labels")
    for name, message in usual.items():
        (root / "new" / name).write_bytes(message)
    senders = [message for name, message in usual.items() if not name.startswith("Lists")][::4]
    for number, (message, subject) in enumerate(product(senders, URGENT)):
        kept = Named("received", "authentication-results", "from", "to").all(
            message.split(b"\n\n")[0]
        )
        head = b"".join(b"%b:%b\n" % field for field in kept)
        text = f"Subject: {subject}\n\n{URGENT[subject]}\n"
        (root / f"new/urgent{number}").write_bytes(head + text.encode())
    cli("sort", "--apply")
    assert not [file.name for file in root.glob(".*/*/urgent*")]
    for folder in ("Receipts", "Newsletters", "Lists"):
        filed = list(root.glob(f".{folder}/*/{folder}*"))
        assert len(filed) >= 0.8 * sum(name.startswith(folder) for name in usual), folder
