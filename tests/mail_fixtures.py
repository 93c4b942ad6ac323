"""Made-up mail, a model of it, and real servers on private sockets."""

import grp
import os
import pwd
import random
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from imapclient import IMAPClient

from textdwv import Classifier

WORDS = {
    "spam": "winner prize casino pills cheap bonus jackpot loan offer click free million claim now",
    "ham": "meeting agenda lunch review draft notes project thanks schedule team patch budget plan",
    "Receipts": "invoice order total paid shipped receipt tax card item quantity refund amount due",
}
PASSWORD = 'pä"ss w0rd'

DOVECOT = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl_cert = <{root}/cert.pem
ssl_key = <{root}/key.pem
auth_failure_delay = 0
mail_location = maildir:{root}/home/%u/Maildir
mail_fsync = never
postmaster_address = postmaster@example.org
passdb {{
  driver = passwd-file
  args = {root}/passwords
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}/home/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
protocol lda {{
  mail_plugins = sieve
}}
namespace inbox {{
  inbox = yes
}}
"""


@pytest.fixture(scope="session")
def mail():
    """Make a message of a kind. No two are alike, and the subject is its name."""
    numbers = count()

    def make(kind, name=None):
        number = next(numbers)
        choose = random.Random(number).choices
        words = " ".join(choose(WORDS[kind].split(), k=60))
        return (
            f"Received: from {kind}.example.org by mx.example.org id {number}\n"
            f"From: {kind}@example.org\nTo: ann@example.org\nSubject: {name or number}\n"
            f"Message-ID: <{number}@{kind}.example.org>\n\n{words}\n"
        ).encode()

    return make


@pytest.fixture(scope="session")
def trained(mail, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.dwv"
    labels = list(WORDS) * 150
    Classifier.train(list(map(mail, labels)), labels).save(path)
    return path


@pytest.fixture
def model(trained, tmp_path, monkeypatch):
    """A copy of the model to change, which commands use by default."""
    path = shutil.copy(trained, tmp_path / "model.dwv")
    monkeypatch.setenv("TEXTDWV_MODEL", str(path))
    return path


@pytest.fixture
def taught(model):
    """Return the label that the user has given a message, if any."""
    from textdwv.model.storage.location import open_store
    from textdwv.text.parse import parse

    def label(message):
        example = open_store(model).example(parse(message).id)
        return example.label if example and example.taught else None

    return label


@pytest.fixture(scope="session")
def until():
    def wait(condition, seconds=30):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end, "the condition never came true"
            time.sleep(0.02)

    return wait


@pytest.fixture
def start():
    """Start a command in the background, and end it after the test."""
    processes = []

    def run(*arguments, **options):
        command = [sys.executable, "-m", "textdwv", *map(str, arguments)]
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def short_path():
    """A directory that other users can enter, with a path short enough for sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as path:
        os.chmod(path, 0o755)
        yield Path(path)


class Dovecot:
    password = PASSWORD

    def __init__(self, root, program, until):
        self.root, self._program, self._until = root, program, until
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.user, self.group = account.pw_name, grp.getgrgid(account.pw_gid).gr_name
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"imaps://ann@127.0.0.1:{self.port}"
        self.plain_port = 0
        self.config, self.maildir = root / "dovecot.conf", root / "home/ann/Maildir"
        self.process = None
        (root / "passwords").write_text(f"ann:{{PLAIN}}{PASSWORD}\n")
        (root / "log").touch()
        (root / "home").mkdir()
        for name in ("home", "log"):
            shutil.chown(root / name, self.user, self.group)
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        subprocess.run(
            [program("openssl"), *request.split()], cwd=root, check=True, capture_output=True
        )

    def listen_for_starttls(self):
        """Open a second port from the next start on, and return its address."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.plain_port = probe.getsockname()[1]
        return f"imap://ann@127.0.0.1:{self.plain_port}"

    def start(self, settings=""):
        self.stop()
        self.config.write_text(DOVECOT.format(**vars(self)) + settings)
        self.process = subprocess.Popen([self._program("dovecot"), "-F", "-c", self.config])
        self._until(self._is_up)
        return self

    def _is_up(self):
        assert self.process.poll() is None, self.log
        port = self.plain_port or self.port
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    @property
    def log(self):
        return (self.root / "log").read_text()

    def connect(self):
        context = ssl.create_default_context(cafile=self.root / "cert.pem")
        client = IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=30)
        client.plain_login("ann", PASSWORD)
        return client

    def doveadm(self, *arguments):
        command = [self._program("doveadm"), "-c", self.config, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def dovecot(short_path, program, until, monkeypatch):
    """A Dovecot with one user, not yet started. Commands get its password and certificate."""
    server = Dovecot(short_path, program, until)
    monkeypatch.setenv("SSL_CERT_FILE", str(short_path / "cert.pem"))
    monkeypatch.setenv("TEXTDWV_IMAP_PASSWORD", PASSWORD)
    yield server
    server.stop()


def subject(message):
    return message.split(b"Subject: ")[1].splitlines()[0].decode()


class ImapUser:
    """What a mail client does, with messages named by their subjects."""

    def __init__(self, server):
        self.name, self.server, self.client = server.url, server, server.connect()

    def create(self, *folders):
        for folder in folders:
            self.client.create_folder(folder)

    def add(self, folder, message, flags=()):
        self.client.append(folder, message, flags)

    def _messages(self, folder):
        self.client.select_folder(folder, readonly=True)
        fetched = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS"])
        return {
            uid: (
                item[b"BODY[]"].replace(b"\r\n", b"\n"),
                {flag.decode() for flag in item[b"FLAGS"]} - {"\\Recent"},
            )
            for uid, item in fetched.items()
            if item.get(b"BODY[]")
        }

    def contents(self):
        """Return each folder's messages with their flags."""
        folders = [
            name for flags, _, name in self.client.list_folders() if b"\\Noselect" not in flags
        ]
        return {folder: sorted(self._messages(folder).values()) for folder in folders}

    def where(self, name):
        return sorted(
            folder
            for folder, messages in self.contents().items()
            for message, _ in messages
            if subject(message) == name
        )

    def _find(self, name, folder):
        uids = [uid for uid, (data, _) in self._messages(folder).items() if subject(data) == name]
        self.client.select_folder(folder)
        assert uids
        return uids

    def move(self, name, source, target):
        self.client.move(self._find(name, source), target)

    def copy(self, name, source, target):
        self.client.copy(self._find(name, source), target)

    def mark_deleted(self, name, folder):
        self.client.delete_messages(self._find(name, folder))

    def flag(self, name, folder, *flags):
        """Give a message these flags, and no others."""
        self.client.set_flags(self._find(name, folder), flags)


class MaildirUser(ImapUser):
    """The same on files, as a client that has no server does it."""

    def __init__(self, root):
        self.name, self.root, self._numbers = str(root), root, count()
        self.create("INBOX")

    def path(self, folder):
        return self.root if folder == "INBOX" else self.root / f".{folder}"

    def create(self, *folders):
        for folder in folders:
            for part in ("cur", "new", "tmp"):
                (self.path(folder) / part).mkdir(parents=True)

    def add(self, folder, message, flags=()):
        letters = self._letters(folder, flags)
        name = f"{next(self._numbers)}.host"
        (self.path(folder) / "tmp" / name).write_bytes(message)
        final = f"cur/{name}:2,{letters}" if flags else f"new/{name}"
        (self.path(folder) / "tmp" / name).rename(self.path(folder) / final)

    def _letters(self, folder, flags):
        """Write flags as Dovecot does. Every folder gets the same list of keywords."""
        keywords = ["$Junk", "$NotJunk", "NonJunk", "todo", "$HasAttachment"]
        letters = dict(zip(keywords, "abcde", strict=True))
        if letters.keys() & flags:
            lines = (f"{number} {keyword}\n" for number, keyword in enumerate(keywords))
            (self.path(folder) / "dovecot-keywords").write_text("".join(lines))
        letters |= {"\\Deleted": "T", "\\Answered": "R", "$Forwarded": "P"}
        return "".join(sorted(letters.get(flag, flag[1]) for flag in flags))

    def _files(self, folder):
        return [file for part in ("new", "cur") for file in (self.path(folder) / part).iterdir()]

    def contents(self):
        contents = {}
        for folder in ["INBOX", *(path.name[1:] for path in self.root.glob(".*"))]:
            contents[folder] = []
            for file in self._files(folder):
                with suppress(FileNotFoundError):
                    state = {file.parent.name, *file.name.partition(":2,")[2]}
                    contents[folder].append((file.read_bytes(), state))
            contents[folder].sort()
        return contents

    def _find(self, name, folder):
        return next(file for file in self._files(folder) if subject(file.read_bytes()) == name)

    def move(self, name, source, target):
        file = self._find(name, source)
        file.rename(self.path(target) / file.parent.name / file.name)

    def copy(self, name, source, target):
        copy = self.path(target) / "cur" / f"{next(self._numbers)}.host:2,"
        shutil.copy2(self._find(name, source), copy)

    def mark_deleted(self, name, folder):
        self.flag(name, folder, "\\Deleted")

    def flag(self, name, folder, *flags):
        file, letters = self._find(name, folder), self._letters(folder, flags)
        file.rename(self.path(folder) / "cur" / f"{file.name.partition(':')[0]}:2,{letters}")


@pytest.fixture
def imap_user(dovecot):
    """Start Dovecot with these settings, and log in."""
    return lambda settings="": ImapUser(dovecot.start(settings))


@pytest.fixture
def maildir_user(tmp_path):
    return MaildirUser(tmp_path / "Maildir")
