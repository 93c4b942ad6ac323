"""Run the recipes as docs/recipes.md prints them, with only paths and users changed."""

import getpass
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
BLOCKS = {
    re.search(r"(?m)^# (.*)", block)[1]: block
    for block in re.findall(r"(?ms)^```\w+\n((?:#!/bin/sh\n)?# .*?)^```", PAGE)
}
FORGED = b"X-Spam-Flag: YES\n"


@pytest.fixture
def recipe(short_path, model):
    command = short_path / "textdwv"
    command.write_text(f'#!/bin/sh\nexec {sys.executable} -m textdwv "$@"\n')
    command.chmod(0o755)

    def text(name, **more):
        block = BLOCKS[name]
        for old, new in {
            "/usr/local/bin/textdwv": command,
            "/var/lib/textdwv/model.dwv": model,
            "/etc/dovecot/textdwv": short_path,
            "/run/textdwv": short_path,
            **more,
        }.items():
            block = block.replace(old, str(new))
        return block

    return text


def check_delivery(deliver, user, mail, model):
    deliver(mail("spam", "spam"))
    deliver(FORGED + mail("ham", "ham"))
    model.write_bytes(b"damaged")
    deliver(FORGED + (message := mail("spam", "unfiltered")))
    assert [user.where(name) for name in ("spam", "ham", "unfiltered")] == [
        ["Junk"], ["INBOX"], ["INBOX"],
    ]  # fmt: skip
    assert sum(FORGED + message in data for data, _ in user.contents()["INBOX"]) == 1
    assert sum(FORGED in data for data, _ in user.contents()["INBOX"]) == 1


@pytest.mark.parametrize("name", ["procmail", "maildrop"])
def test_local_delivery(name, recipe, program, maildir_user, mail, model, tmp_path):
    maildir_user.create("Junk")
    file = tmp_path / "rules"
    rules = recipe({"procmail": "~/.procmailrc", "maildrop": "~/.mailfilter"}[name])
    file.write_text(f'HOME="{tmp_path}"\nTEXTDWV_MODEL="{model}"\n{rules}')
    file.chmod(0o600)
    command = [program(name), *["-m"] * (name == "procmail"), file]

    def deliver(message):
        subprocess.run(command, input=message, check=True, cwd=tmp_path)

    check_delivery(deliver, maildir_user, mail, model)


@pytest.fixture
def sieve(recipe, dovecot, imap_user, program):
    """Return the user of a Dovecot with both recipes, and a function that delivers mail."""
    names = {"user = vmail": f"user = {dovecot.user}", "= textdwv": f"= {getpass.getuser()}"}
    for name in BLOCKS:
        if name.startswith("/etc/dovecot/textdwv/"):
            (dovecot.root / Path(name).name).write_text(recipe(name))
            (dovecot.root / Path(name).name).chmod(0o755)
    user = imap_user("".join(recipe(name, **names) for name in BLOCKS if "/conf.d/" in name))
    for script in dovecot.root.glob("*.sieve"):
        subprocess.run([program("sievec"), "-c", dovecot.config, script], check=True)

    def deliver(message):
        command = [program("/usr/lib/dovecot/dovecot-lda"), "-c", dovecot.config, "-d", "ann"]
        subprocess.run(command, input=message, check=True)

    return user, deliver


def test_sieve(sieve, mail, model):
    user, deliver = sieve
    check_delivery(deliver, user, mail, model)


def test_imapsieve(sieve, mail, taught, until):
    user, deliver = sieve
    user.create("Trash")
    binned, rescued, missed = mail("spam", "binned"), mail("spam", "rescued"), mail("ham", "missed")
    for message in (binned, rescued, missed):
        deliver(message)
    user.move("binned", "Junk", "Trash")
    user.move("rescued", "Junk", "INBOX")
    user.move("missed", "INBOX", "Junk")
    until(lambda: (taught(rescued), taught(missed)) == ("ham", "spam"))
    assert taught(binned) is None
    deliver(rescued)
    assert user.where("rescued") == ["INBOX", "INBOX"]


def service_arguments(unit, tmp_path, program):
    """Have systemd check a unit, and return the arguments of its command."""
    (tmp_path / "textdwv.service").write_text(unit)
    command = [program("systemd-analyze"), "verify", tmp_path / "textdwv.service"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "textdwv" not in result.stderr, result.stderr
    return shlex.split(re.search("ExecStart=(.*)", unit.replace("\\\n", ""))[1])[1:]


def test_systemd_and_spamc(recipe, start, program, mail, tmp_path):
    unit = recipe("/etc/systemd/system/textdwv.service")
    assert "Listening" in start(*service_arguments(unit, tmp_path, program)).stderr.readline()
    (tmp_path / "message.eml").write_bytes(mail("spam"))
    program("spamc")
    script = recipe("Stamp a message, then teach it, then withdraw the lesson")
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path)
    assert output.startswith(FORGED) and output.count(b"successfully") == 2


def test_imap(recipe, imap_user, start, program, mail, until, tmp_path, short_path, monkeypatch):
    user = imap_user()
    user.create("Junk")
    for _ in range(100):
        user.add("INBOX", mail("ham"), ["\\Seen"])
        user.add("Junk", mail("spam"))
    user.add("INBOX", mail("spam", "first"))
    (short_path / "pass").write_text(f"#!/bin/sh\necho '{user.server.password}'\n")
    (short_path / "pass").chmod(0o755)
    monkeypatch.setenv("PATH", f"{short_path}:{os.environ['PATH']}")
    monkeypatch.delenv("TEXTDWV_IMAP_PASSWORD")
    monkeypatch.delenv("TEXTDWV_MODEL")
    url = {"imaps://ann@mail.example.org": user.name}
    script = recipe("Train on an account, read the plan, and carry it out", **url)
    subprocess.run(["sh", "-ec", script], check=True)
    assert user.where("first") == ["Junk"]
    unit = recipe("~/.config/systemd/user/textdwv-sort.service", **url)
    start(*service_arguments(unit, tmp_path, program))
    user.add("INBOX", mail("spam", "second"))
    until(lambda: user.where("second") == ["Junk"], 60)
