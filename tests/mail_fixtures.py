"""The fixtures that the tests of mail share."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path

import pytest
from imapclient import IMAPClient

from tests.dovecot_server import PASSWORD, Dovecot
from tests.mail_users import ImapUser, MaildirUser
from textdwv import Classifier
from textdwv.cli import main

WORDS = {
    "spam": "winner prize casino pills cheap bonus jackpot loan offer click free million claim now",
    "ham": "meeting agenda lunch review draft notes project thanks schedule team patch budget plan",
    "Receipts": "invoice order total paid shipped receipt tax card item quantity refund amount due",
}


def revision(model):
    """Return what changes whenever a model learns."""
    return Classifier.load(model).revision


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
    from textdwv.model.storage.store import open_store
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


@pytest.fixture
def dovecot(short_path, program, until, monkeypatch):
    """A Dovecot with one user, not yet started. Commands get its password and certificate."""
    server = Dovecot(short_path, program, until)
    monkeypatch.setenv("SSL_CERT_FILE", str(short_path / "cert.pem"))
    monkeypatch.setenv("TEXTDWV_IMAP_PASSWORD", PASSWORD)
    yield server
    server.stop()


@pytest.fixture
def imap_user(dovecot):
    """Start Dovecot with these settings, and log in."""
    return lambda settings="": ImapUser(dovecot.start(settings))


@pytest.fixture
def maildir_user(tmp_path):
    return MaildirUser(tmp_path / "Maildir")


@cache
def _import_commands():
    for name in ("cli.setup", "cli.status", "model.refit", "model.teaching"):
        import_module(f"textdwv.{name}")
    for name in ("sorter", "imap", "maildir"):
        import_module(f"textdwv.delivery.sort.{name}")
    import_module("platformdirs")


def forked(arguments, input=b"", patch="", meanwhile=lambda pid: None):
    """Run the command in a fork of this process, which has its imports already.

    ``patch`` holds statements to run in the fork first.
    """
    _import_commands()
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        os.pwrite(files[0].fileno(), input, 0)
        with warnings.catch_warnings(action="ignore"):  # The fork needs none of our threads.
            pid = os.fork()
        if not pid:
            _become_command(arguments, files, patch)
        meanwhile(pid)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        out, err = (os.pread(file.fileno(), 1 << 30, 0).decode() for file in files[1:])
    return subprocess.CompletedProcess(arguments, status, out, err)


def _become_command(arguments, files, patch):
    status = 70
    try:
        for number, file in enumerate(files):
            os.dup2(file.fileno(), number)
        sys.stdin, sys.stdout, sys.stderr = map(os.fdopen, range(3), "rww")
        sys.argv = ["textdwv", *map(str, arguments)]
        warnings.resetwarnings()
        warnings.simplefilter("ignore", ResourceWarning)
        exec(patch, {"os": os, "IMAPClient": IMAPClient})
        main()
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
