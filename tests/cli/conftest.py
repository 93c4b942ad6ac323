import json
import shutil

import pytest

from tests.cli.topics import FOOD, TRIP
from textdwv import Classifier


@pytest.fixture(scope="session")
def cli(in_process):
    return in_process


@pytest.fixture(scope="session")
def corpora(pytestconfig):
    return pytestconfig.rootpath / "corpora"


@pytest.fixture(scope="session")
def mail_model(cli, corpora, tmp_path_factory):
    """A model that tests must not change."""
    path = tmp_path_factory.mktemp("model") / "mail.dwv"
    cli("train", corpora / "labelled", "--model", path)
    return path


@pytest.fixture
def own_model(mail_model, tmp_path, monkeypatch):
    """A copy of that model as the default one, in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTDWV_MODEL", str(tmp_path / "own.dwv"))
    return shutil.copy(mail_model, tmp_path / "own.dwv")


@pytest.fixture(scope="session")
def rows(cli):
    """Run a command, and return its JSON Lines."""

    def run(*arguments, **options):
        lines = cli(*arguments, "--format", "jsonl", **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    return run


@pytest.fixture(scope="session")
def sample(corpora):
    """The bytes of each message of the sample mailbox."""
    from textdwv import read

    return [document.raw for document in read(corpora / "sample.mbox")]


@pytest.fixture(scope="session")
def big_mbox(corpora, tmp_path_factory):
    """1,200 messages: several shards, and more rows than a pipe holds."""
    path = tmp_path_factory.mktemp("big") / "big.mbox"
    path.write_bytes((corpora / "sample.mbox").read_bytes() * 100)
    return path


@pytest.fixture(scope="session")
def topics(tmp_path_factory):
    path = tmp_path_factory.mktemp("topics") / "topics.dwv"
    texts = [f"{text} {n}" for n in range(20) for text in (FOOD, TRIP)]
    Classifier.train(texts, ["Food", "Trip"] * 20).save(path)
    return path


@pytest.fixture
def select(cli, topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=b"", **options):
        chosen = ["--keep", "food", "--threshold", 0, "--model", topics]
        return cli("select", *arguments, *chosen, input=input, **options)

    return run
