"""What is shipped: the wheel, the starter in it, and what they need of the system."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from importlib.metadata import distributions
from pathlib import Path

import pytest

import textdwv
from textdwv.model.storage.store import STARTER_PATH

UNIX_ONLY = ["fcntl", "grp", "inotify_simple", "pty", "pwd", "resource", "syslog", "termios", "tty"]
LIBRARY = """
import sys, textdwv.sklearn
from textdwv import *

Classifier.train(read_labelled("tickets.csv")).save(sys.argv[1])
model = Classifier.load(sys.argv[1])
assert model.learn("Add a dark theme", "wish")
model.refit()
assert model.classify_one("Add a dark theme").verdict == "wish"
assert model.explain("My parcel is late").neighbours and model.forget("Add a dark theme")
"""


@pytest.fixture(scope="module")
def site(pytestconfig, tmp_path_factory):
    """The wheel, built from the source distribution and unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder]
    subprocess.run(build, cwd=pytestconfig.rootpath, check=True, capture_output=True)
    shutil.unpack_archive(next(folder.glob("*.whl")), folder / "site", "zip")
    return folder / "site"


def test_the_wheel_holds_every_file_and_the_notices(pytestconfig, site):
    def files(root):
        found = (path.relative_to(root) for path in (root / "textdwv").rglob("*") if path.is_file())
        return {path for path in found if "__pycache__" not in path.parts}

    assert files(site) == files(pytestconfig.rootpath)
    licences = site / f"textdwv-{textdwv.__version__}.dist-info" / "licenses"
    assert {path.name for path in licences.iterdir()} == {"LICENSE", "NOTICE"}


def test_all_installs_every_extra(site):
    needs = defaultdict(set)
    for line in next(distributions(path=[str(site)])).requires:
        if extra := re.search(r"extra == .(\w+)", line):
            needs[extra[1]].add(line.partition(";")[0])
    assert needs.pop("dev") > needs["all"]
    assert needs.pop("all") == set.union(*needs.values())


def test_the_wheel_classifies_outside_the_checkout(pytestconfig, site):
    def run(*arguments):
        command = [sys.executable, "-m", "textdwv", *arguments, "--format", "jsonl"]
        done = subprocess.run(command, cwd=site, check=True, capture_output=True)
        return list(map(json.loads, done.stdout.splitlines()))

    assert run("info")[0]["path"].startswith(str(site))
    rows = run("classify", pytestconfig.rootpath / "corpora/sample.mbox")
    assert {row["verdict"] for row in rows} >= {"ham", "spam"}


def test_the_starter_is_small_and_holds_no_examples():
    bundled = Path(STARTER_PATH), Path(STARTER_PATH).parent / "senders/popular.bin"
    assert sum(path.stat().st_size for path in bundled) <= 14_000_000
    with closing(sqlite3.connect(f"file:{STARTER_PATH}?immutable=1", uri=True)) as starter:
        assert starter.execute("SELECT count(*) FROM examples").fetchone() == (0,)


def test_classifying_loads_no_slow_library(pytestconfig):
    code = (
        "import sys, textdwv\n"
        "list(textdwv.Classifier.load('starter').classify(textdwv.read('corpora/sample.mbox')))\n"
        "assert not {'scipy', 'sklearn', 'nltk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath, check=True)


@pytest.mark.slow
def test_only_delivery_needs_unix_modules(pytestconfig, cli, tmp_path, monkeypatch):
    """The modules are hidden from every process, the workers included."""
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({UNIX_ONLY}))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(pytestconfig.rootpath / "corpora")
    assert subprocess.run([sys.executable, "-c", "import fcntl"], capture_output=True).returncode

    subprocess.run([sys.executable, "-c", LIBRARY, tmp_path / "tickets.dwv"], check=True)
    cli("train", "labelled", "--jobs", "2")
    cli("learn", "spam", "sample.mbox")
    cli("forget", "sample.mbox")
    for line in (
        "classify sample.mbox labelled --jobs 2",
        "explain sample.mbox --index 1",
        "show sample.mbox",
        "info",
        "evaluate tickets.csv --folds 2",
    ):
        assert cli(*line.split()).stdout
