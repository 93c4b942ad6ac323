"""The commands and key bindings of docs/mail.md, as it prints them."""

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
from pathlib import Path

import pytest

from tests.mail_users import FAILED, SEEN, fill, sent_by
from textdwv.cli import remembered
from textdwv.delivery.sort.journal import Journal

PAGE = (Path(__file__).parents[2] / "docs" / "mail.md").read_text()


def block(containing):
    return next(text for text in re.findall(r"(?s)```\w+\n(.*?)```", PAGE) if containing in text)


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
