import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from textdwv import Classifier, read, read_labelled, read_sent


@pytest.fixture(scope="session")
def labelled(pytestconfig):
    return list(read_labelled(pytestconfig.rootpath / "corpora/labelled"))


@pytest.fixture(scope="session")
def tickets(pytestconfig):
    return list(read_labelled(pytestconfig.rootpath / "corpora/tickets.csv"))


@pytest.fixture(scope="session")
def sample(pytestconfig):
    return list(read(pytestconfig.rootpath / "corpora/sample.mbox"))


@pytest.fixture(scope="session")
def trained(labelled):
    """A model in memory that tests must not change."""
    return Classifier.train(labelled)


@pytest.fixture(scope="session")
def inbox(corpus, made_once):
    """The model of a whole mailbox of today, which tests must not change."""
    maildir = corpus("inbox") / "Maildir"

    def train(path):
        Classifier.train(read_labelled(maildir), sent=read_sent(maildir)).save(path)

    return Classifier.load(made_once("inbox.dwv", train))


@pytest.fixture
def read_only(program):
    """Run commands that cannot write to a folder, even as root."""
    obey = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(*arguments, input):
        command = [*obey, sys.executable, "-m", "textdwv", *arguments]
        return subprocess.run(command, input=input, capture_output=True, text=True)

    @contextmanager
    def within(folder):
        folder.chmod(0o500)
        try:
            yield run
        finally:
            folder.chmod(0o700)

    return within


@pytest.fixture
def path(trained, tmp_path):
    """A copy of that model, alone in its folder."""
    path = tmp_path / "models" / "mail.dwv"
    trained.save(path)
    return path


@pytest.fixture
def model(path):
    return Classifier.load(path, auto_refit=False)


@pytest.fixture(scope="session")
def cli(in_process):
    return in_process
