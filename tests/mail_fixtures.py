"""The fixtures that the tests of mail share."""

import gc
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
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
from textdwv.cli import sort as cli_sort
from textdwv.delivery.sort import imap, maildir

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
    """Start a command in the background, and end it and its workers after the test."""
    processes = []

    def run(*arguments, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        processes.append(launch(arguments, **options))
        return processes[-1]

    yield run
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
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
    commands = "setup", "status", "lessons", "filter", "serve", "explain", "senders"
    modules = "model.refit", "model.training", "delivery.spamd_server", "web.api", "web.server"
    for name in (*(f"cli.{name}" for name in commands), *modules, "delivery.sort.sorter"):
        import_module(f"textdwv.{name}")
    import_module("platformdirs")


def launch(arguments, patch="", fresh=False, **options):
    """Return the ``Popen`` of a command, in a session of its own.

    Unless it is ``fresh``, it is a fork of this process, which has the imports already.
    ``patch`` holds statements to run in the fork first.
    """

    def become_command():
        gc.freeze()  # Collecting this process's files would close the command's.
        gc.enable()
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # Popen takes this for the exec.
        _become_command(arguments, [], patch)

    _import_commands()
    command = [sys.executable, "-m", "textdwv", *map(str, arguments)]
    if not fresh:
        options.update(preexec_fn=become_command, restore_signals=False)
    return subprocess.Popen(command, start_new_session=True, **options)


def forked(arguments, input=b"", patch="", meanwhile=lambda pid: None, text=True):
    """Run a command to its end in a fork."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with launch(arguments, patch, **streams) as process:
        meanwhile(process.pid)
        written = process.communicate(input)
    out, err = map(bytes.decode, written) if text else written
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def _skip_waits():
    """No test cuts the power, so nothing need reach the disk. And a watch looks more often."""

    def connect(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        with suppress(sqlite3.Error):
            db.execute("PRAGMA synchronous = OFF")
        return db

    sqlite3.connect, os.fsync = connect, os.fstat
    maildir.POLL_SECONDS, imap.IDLE_SECONDS, cli_sort.MAX_PAUSE_SECONDS = 0.05, 0.2, 0.3


def _become_command(arguments, files, patch):
    status = 70
    try:
        for number, file in enumerate(files):
            os.dup2(file.fileno(), number)
        sys.stdin, sys.stdout, sys.stderr = map(os.fdopen, range(3), "rww", (-1, -1, 1))
        sys.argv = ["textdwv", *map(str, arguments)]
        warnings.resetwarnings()
        warnings.simplefilter("ignore", ResourceWarning)
        _skip_waits()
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
