"""What is downloaded from an IMAP account, counted by a proxy in front of Dovecot."""

import base64
import random
import socket
import ssl
from contextlib import closing, suppress
from datetime import datetime
from select import select
from threading import Thread

import pytest

from textdwv import Classifier
from textdwv.delivery.sort import imap
from textdwv.delivery.sort.filer import Filer
from textdwv.delivery.sort.sorter import Policy, Sorter
from textdwv.sources.options import ReadOptions
from textdwv.text.parse import parse

SEEN = ["\\Seen"]
GMAIL = b"[OVERQUOTA] Account exceeded command or bandwidth limits.\r\n"
NO_CONDSTORE = "imap_capability = IMAP4rev1 UIDPLUS MOVE IDLE MULTIAPPEND LITERAL+\n"


class Proxy:
    """With a ``refusal``, that is the answer to each request for a message's body."""

    def __init__(self, server):
        self.sent, self.connections, self.refusal, self._server = 0, 0, None, server
        self.refusals = 999  # That are still to be given.
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.name = f"imaps://ann@127.0.0.1:{self.listener.getsockname()[1]}"
        Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._server.root / "cert.pem", self._server.root / "key.pem")
        with suppress(OSError):
            while client := context.wrap_socket(self.listener.accept()[0], server_side=True):
                self.connections += 1
                Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        dovecot = socket.create_connection(("127.0.0.1", self._server.plain_port))
        with client, dovecot, suppress(OSError):
            while data := (source := select([client, dovecot], [], [])[0][0]).recv(1 << 16):
                if source is dovecot:
                    self.sent += len(data)
                    client.sendall(data)
                elif self.refusal is not None and self.refusals and b"BODY.PEEK[]" in data:
                    self.refusals -= 1
                    client.sendall(self.refusal.replace(b"TAG", data.split()[0]))
                    if b"TAG" not in self.refusal:
                        return
                else:
                    dovecot.sendall(data)


@pytest.fixture
def account(dovecot, imap_user):
    def start(settings=""):
        dovecot.listen_for_starttls()
        user = imap_user(settings)
        user.create("Junk", "Sent")
        user.proxy = proxies[0] = Proxy(dovecot)
        return user

    proxies = {}
    yield start
    proxies[0].listener.close()


def with_attachments(message):
    head, text = message.split(b"\n\n")
    data = base64.encodebytes(random.Random(0).randbytes(1 << 20))
    attachment = b"--b\nContent-Type: %b\nContent-Transfer-Encoding: base64\n\n" + data
    inner = b"--c\n\n%b--c\nContent-Type: text/html\n\n<p>%b--c--\n" % (text, text)
    return b"".join(
        [
            head + b"\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n",
            attachment % b"image/png; name=a.png",
            b"--b\nContent-Type: multipart/alternative; boundary=c\n\n" + inner,
            attachment % b"application/pdf; name=b.pdf",
            b"--b\n\n\n--b--\n",
        ]
    )


def test_train_downloads_only_what_a_model_reads(account, cli, mail, tmp_path):
    user, large = account(), with_attachments(mail("ham", "large"))
    user.add("INBOX", large, SEEN)
    user.add("Junk", mail("spam", "junk"))
    user.add("Sent", mail("ham") + b"private\n" * 20_000)
    assert "1 sent" in cli("train", user.proxy.name, "--model", tmp_path / "new.dwv").stderr
    assert user.proxy.sent < 30_000
    stored = {e.subject: e.document for e in Classifier.load(tmp_path / "new.dwv").examples()}
    whole = parse(large)
    assert len(whole.attachments) == 2 and "<p>" not in whole.text
    for name in ("text", "attachments", "headers"):
        assert getattr(stored["large"], name) == getattr(whole, name)


def test_train_takes_each_folders_newest_mail_within_its_budget(account, cli, mail, tmp_path):
    user = account()
    for day in random.Random(0).sample(range(1, 21), 20):
        message = mail("ham", str(day)) + b"padding\n" * 11_000
        user.client.append("INBOX", message, SEEN, datetime(2026, 1, day))
    user.add("Junk", mail("spam", "0"))
    command = "train", user.proxy.name, "--model", tmp_path / "new.dwv", "--max-download", 1
    assert "Left out 9 older messages" in cli(*command).stderr
    examples = Classifier.load(tmp_path / "new.dwv").examples()
    assert sorted(int(example.subject) for example in examples) == [0, *range(10, 21)]
    assert user.proxy.sent < 1_150_000


def test_sort_downloads_whole_only_what_it_moves(account, sort, mail):
    user = account()
    user.add("INBOX", with_attachments(mail("ham")))
    assert sort(user.proxy, "--apply") == [] and user.proxy.sent < 30_000
    user.add("INBOX", with_attachments(mail("spam", "spam")))
    user.add("INBOX", wanted := with_attachments(mail("spam", "wanted")), SEEN)
    Classifier.load().learn(wanted, "Receipts")
    user.create("Receipts")
    assert ("move", "wanted", "Receipts") in sort(user.proxy, "--apply")


@pytest.mark.parametrize(
    "refusal", [b"* BYE " + GMAIL, b"TAG NO " + GMAIL, b"TAG NO [OVERQUOTA] x\r\n"]
)
def test_a_throttled_account_is_left_at_once(account, cli, mail, refusal):
    user = account()
    for _ in range(5):
        user.add("Junk", mail("spam"))
    user.proxy.refusal = refusal
    error = cli("train", user.proxy.name, check=False).stderr
    assert "too much traffic" in error and error.count("\n") == 1 and user.proxy.connections == 1


def test_a_server_that_keeps_hanging_up_is_given_up(account, cli, mail):
    user = account()
    for _ in range(40):
        user.add("Junk", mail("spam"))
    user.proxy.refusal = b""
    assert "keeps hanging up" in cli("train", user.proxy.name, check=False).stderr
    assert user.proxy.connections == 16


def test_one_dropped_connection_costs_no_message(account, sort, mail):
    user = account()
    user.add("INBOX", mail("spam", "alone"))
    user.proxy.refusal, user.proxy.refusals = b"", 1
    assert sort(user.proxy) == [("move", "alone", "Junk")]


@pytest.mark.parametrize("settings", ["", NO_CONDSTORE], ids=["condstore", "plain"])
def test_a_watch_lists_only_what_may_have_changed(account, model, mail, monkeypatch, settings):
    monkeypatch.setattr(imap, "NEWEST", 10)
    monkeypatch.setattr(imap, "IDLE_SECONDS", 0.01)
    monkeypatch.setattr(imap, "PASS_SECONDS", 0.035)
    user = account(settings)
    user.client.multiappend("INBOX", [mail("ham", f"m{number}") for number in range(2000)])
    filer = Filer(user.proxy.name, ReadOptions())
    sorter = Sorter(filer, Classifier.load(), Policy(), watching=True)

    def next_run():
        before = user.proxy.sent
        sorter.wait()
        actions = [(action.action, action.subject) for action in sorter.sort().actions]
        return actions, user.proxy.sent - before

    with closing(filer.mailbox):
        sorter.sort()
        _, idle = next_run()
        user.add("INBOX", mail("spam", "new"))
        actions, sent = next_run()
        assert actions == [("move", "new")] and idle < 12_000 and sent < idle + 6000
        user.client.select_folder("INBOX")
        user.client.move([5], "Junk")
        assert next_run()[0] == [("learn", "m4")]
        user.client.add_flags([7], ["$Junk"])
        monkeypatch.setattr(imap, "RELIST_SECONDS", 0 if settings else 3600)
        assert next_run()[0] == [("learn", "m6")]
