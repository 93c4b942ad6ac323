"""Run the recipes as docs/recipes.md prints them, with only paths and users changed."""

import base64
import getpass
import os
import random
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import unavailable
from tests.delivery.mail_servers import EXIM, MailServer, Postfix
from tests.mail_users import ImapUser
from textdwv import Classifier
from textdwv.text.parse import parse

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
            "/var/lib/textdwv/users": short_path / "users",
            "/etc/dovecot/textdwv": short_path,
            "/etc/postfix": short_path,
            "/run/textdwv": short_path,
            **more,
        }.items():
            block = block.replace(old, str(new))
        return block

    return text


def check_delivery(deliver, user, mail, fail):
    deliver(mail("spam", "spam"))
    deliver(FORGED + mail("ham", "ham"))
    fail()
    deliver(FORGED + (message := mail("spam", "unfiltered")))
    assert [user.where(name) for name in ("spam", "ham", "unfiltered")] == [
        ["Junk"], ["INBOX"], ["INBOX"],
    ]  # fmt: skip
    assert sum(message in data for data, _ in user.contents()["INBOX"]) == 1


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

    check_delivery(deliver, maildir_user, mail, lambda: model.write_bytes(b"damaged"))


class Site:
    """The systemd recipe's server, with its log."""

    def __init__(self, recipe, start, until, root):
        unit = recipe("/etc/systemd/system/textdwv.service")
        command = shlex.split(re.search("ExecStart=(.*)", unit.replace("\\\n", ""))[1])
        self.unit, self._log = unit, root / "serve.log"
        with self._log.open("w") as log:
            self.process = start(*command[1:], stderr=log)
        until(self._log.read_text)
        assert "Listening" in self._log.read_text()

    def lessons(self):
        return re.findall(r"lesson=(\w+) user=(\w+) id=(\w+)", self._log.read_text())

    def check_hanging(self, deliver, user, mail):
        os.killpg(self.process.pid, signal.SIGSTOP)
        deliver(FORGED + (message := mail("spam", "hanging") + b"prize\n" * 100_000))
        os.killpg(self.process.pid, signal.SIGCONT)
        assert any(data.endswith(message) for data, _ in user.contents()["INBOX"])

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0


@pytest.fixture
def site(recipe, start, until, short_path):
    return Site(recipe, start, until, short_path)


def test_systemd_and_spamc(site, recipe, program, mail, tmp_path):
    (tmp_path / "textdwv.service").write_text(site.unit)
    command = [program("systemd-analyze"), "verify", tmp_path / "textdwv.service"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "textdwv" not in result.stderr, result.stderr
    (tmp_path / "message.eml").write_bytes(mail("spam"))
    program("spamc")
    script = recipe("Stamp a message, then teach it, then withdraw the lesson")
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path)
    assert output.startswith(FORGED) and output.count(b"successfully") == 2


@pytest.fixture(params=["2.3", "2.4"])
def version(request):
    return request.param


@pytest.fixture
def mail_server(version, recipe, short_path, program, until):
    """Start Dovecot with its recipe, less the lines that hold ``without``."""
    server = MailServer(version, short_path, program, until)
    names = {"user = vmail": f"user = {server.user}", "= textdwv": f"= {getpass.getuser()}"}
    for name in BLOCKS:
        if name.startswith("/etc/dovecot/textdwv/"):
            (short_path / Path(name).name).write_text(recipe(name))
            (short_path / Path(name).name).chmod(0o755)

    def run(without="\0"):
        settings = recipe(f"/etc/dovecot/conf.d/95-textdwv.conf, for {version}", **names)
        server.start("".join(line for line in settings.splitlines(True) if without not in line))
        for script in short_path.glob("*.sieve"):
            server.run("sievec", script)
        return server

    yield run
    server.close()


def lesson(label, message):
    return label, "ann", parse(message).id


@pytest.mark.slow
def test_dovecot_delivers(mail_server, site, mail):
    server = mail_server()
    user = ImapUser(server)
    user.create("Junk")
    server.set_rules('require "fileinto"; if header :is "Subject" "mine" { fileinto "INBOX"; }')
    server.deliver(mail("spam", "mine"))
    attachment = base64.encodebytes(random.Random(0).randbytes(26 << 20))
    head, text = mail("spam", "large").split(b"\n\n")
    body = b"--b\n\n%b--b\nContent-Type: application/pdf\n\n%b--b--\n" % (text, attachment)
    server.deliver(head + b"\nContent-Type: multipart/mixed; boundary=b\n\n" + body)
    [[(mine, _)], [(large, _)]] = map(user.contents().get, ("INBOX", "Junk"))
    assert FORGED in mine and FORGED in large and large.endswith(body) and len(body) > 35 << 20
    assert not server.complaints()
    user.mark_deleted("large", "Junk")
    user.client.expunge()
    script = (server.root / "filter").read_text()
    (server.root / "filter").write_text(script.replace("timeout 8", "timeout 1"))
    site.check_hanging(server.deliver, user, mail)
    (server.root / "filter").write_text(script)
    check_delivery(server.deliver, user, mail, site.stop)


@pytest.mark.slow
def test_dovecot_learns(mail_server, site, mail, until, short_path):
    server = mail_server()
    user = ImapUser(server)
    bins = ["Trash", "Éléments supprimés", "INBOX.Корзина", "Trash.2023", "Spam", server.bin]
    user.create("Trash.2023", *bins[:3], *bins[4:], "Kept")
    for number, folder in enumerate(bins):
        server.deliver(mail("spam", f"binned {number}"))
        user.move(f"binned {number}", "Junk", folder)
    rescued, missed = mail("spam", "rescued"), mail("ham", "missed")
    server.deliver(rescued)
    server.deliver(missed)
    user.move("rescued", "Junk", "Kept")
    until(site.lessons)
    [file] = (short_path / "users").glob("*.dwv")
    with closing(sqlite3.connect(file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        user.move("missed", "INBOX", "Junk")  # Waiting would end in Dovecot's complaint.
    until(lambda: len(site.lessons()) > 1)
    assert site.lessons() == [lesson("ham", rescued), lesson("spam", missed)]
    for name in ("ann", "bob"):
        server.deliver(rescued, name)
    assert user.where("rescued") == ["INBOX", "Kept"]
    assert server.run("doveadm", "search", "-u", "bob", "mailbox", "Junk", "subject", "rescued")
    assert not server.complaints()


@pytest.mark.slow
@pytest.mark.parametrize("version", ["2.3"])
def test_postfix(mail_server, site, recipe, mail, program, until):
    server = mail_server(without="stamp.sieve")
    user = ImapUser(server)
    (server.root / "textdwv-headers").write_text(recipe("/etc/postfix/textdwv-headers"))
    options = re.search('OPTIONS="(.*)"', recipe("/etc/default/spamass-milter"))[1].split()
    settings = recipe("/etc/postfix/main.cf", **{"content_timeout=15s": "content_timeout=3s"})
    with Postfix(server, settings, options, program, until) as postfix:
        postfix.deliver(rescued := mail("spam", "rescued"))
        [(stamped, _)] = user.contents()["Junk"]
        assert FORGED in stamped and stamped.endswith(rescued.partition(b"\n\n")[2])
        user.move("rescued", "Junk", "INBOX")
        until(lambda: site.lessons() == [lesson("ham", rescued)])
        postfix.deliver(rescued)
        assert user.where("rescued") == ["INBOX", "INBOX"]

        report = b"Content-Type: message/rfc822\n\n" + FORGED + mail("ham")
        postfix.deliver(FORGED * 2 + mail("ham", "report").split(b"\n\n")[0] + b"\n" + report)
        [data] = [data for data, _ in user.contents()["INBOX"] if b"Subject: report" in data]
        assert data.count(FORGED) == 1 and data.endswith(report.partition(b"\n\n")[2])
        assert not server.complaints()

        next((server.root / "users").glob("*.dwv")).unlink()
        site.check_hanging(postfix.deliver, user, mail)
        check_delivery(postfix.deliver, user, mail, site.stop)
        postfix.stop_milter()
        postfix.deliver(FORGED + mail("spam", "no milter"))
        assert user.where("no milter") == ["INBOX"]


@pytest.mark.slow
def test_exim(start, mail, program, tmp_path):
    """Exim has no network here. Its SPF check passes whatever comes from the loopback address."""
    system = os.environ.get("TEXTDWV_TEST_DEBIAN13")
    if not system or os.geteuid() or not os.path.exists(f"{system}/usr/sbin/exim4"):
        unavailable("needs root, and Exim in $TEXTDWV_TEST_DEBIAN13")
    passed = b"Authentication-Results: mx.example.org; spf=pass smtp.mailfrom=ham@example.org\n"
    labels = ["ham", "spam"] * 50
    examples = [passed * (label == "ham") + mail(label) for label in labels]
    Classifier.train(examples, labels).save(tmp_path / "site.dwv")
    with tempfile.TemporaryDirectory(dir=f"{system}/tmp") as outside:
        os.chmod(outside, 0o777)
        root = outside.removeprefix(system)
        acl = BLOCKS["Exim's DATA ACL, after any dmarc_status condition"]
        transport = BLOCKS["Exim's transport"].replace("/run/textdwv", root)
        Path(outside, "conf").write_text(EXIM.format(root=root, acl=acl, transport=transport))
        options = "--socket", f"{outside}/spamd.sock", "--socket-mode", "666"
        server = start("serve", "--model", tmp_path / "site.dwv", *options)
        assert "Listening" in server.stderr.readline()
        exim = [program("unshare"), "-n", program("chroot"), system, "exim4", "-C", f"{root}/conf"]

        def deliver(sender, message):
            session = b"HELO a\nMAIL FROM:<%b>\nRCPT TO:<ann@example.org>\nDATA\n%b.\nQUIT\n"
            lines = (session % (sender, message)).replace(b"\n", b"\r\n")
            subprocess.run([*exim, "-odq", "-oMa", "127.0.0.1", "-bs"], input=lines, check=True)
            subprocess.run([*exim, "-qf"], check=True)
            [file] = Path(outside, "mail/new").iterdir()
            delivered = file.read_bytes()
            file.unlink()
            return delivered

        assert b"tests=TEXTDWV_HAM\n" in deliver(b"ham@example.org", mail("ham"))
        assert b"TEXTDWV_FORGED" in deliver(b"thief@example.net", passed + mail("ham"))
        assert FORGED in deliver(b"spam@example.org", mail("spam"))
        server.terminate()
        server.wait()
        assert b"X-Spam" not in deliver(b"ham@example.org", FORGED + mail("ham"))
