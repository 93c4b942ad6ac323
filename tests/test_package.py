"""What is shipped: the wheel, the starter in it, and the promise that old models open."""

import json
import lzma
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from textdwv import Classifier, read
from textdwv.model.storage.location import STARTER_PATH

FORMATS = Path(__file__).with_name("formats")


def test_the_wheel_classifies_outside_the_checkout(pytestconfig, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=pytestconfig.rootpath, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")

    def run(*arguments):
        command = [sys.executable, "-m", "textdwv", *arguments, "--format", "jsonl"]
        done = subprocess.run(command, cwd=tmp_path / "site", check=True, capture_output=True)
        return list(map(json.loads, done.stdout.splitlines()))

    assert run("info")[0]["path"].startswith(str(tmp_path))
    rows = run("classify", pytestconfig.rootpath / "corpora/sample.mbox")
    assert {row["verdict"] for row in rows} >= {"ham", "spam"}


def test_the_starter_is_small_and_holds_no_examples():
    assert Path(STARTER_PATH).stat().st_size <= 5_000_000
    with closing(sqlite3.connect(f"file:{STARTER_PATH}?immutable=1", uri=True)) as starter:
        assert starter.execute("SELECT count(*) FROM examples").fetchone() == (0,)


def test_classifying_loads_no_slow_library(pytestconfig):
    code = (
        "import sys, textdwv\n"
        "list(textdwv.Classifier.load('starter').classify(textdwv.read('corpora/sample.mbox')))\n"
        "assert not {'scipy', 'sklearn', 'nltk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath, check=True)


@pytest.mark.parametrize("version", [1])
def test_a_stored_model_opens_whole(pytestconfig, tmp_path, version):
    """The model was trained on corpora/labelled, then taught the sample's last message."""
    path = tmp_path / "old.dwv"
    path.write_bytes(lzma.decompress((FORMATS / f"{version}.dwv.xz").read_bytes()))
    model, sample = Classifier.load(path), list(read(pytestconfig.rootpath / "corpora/sample.mbox"))
    recorded = map(json.loads, (FORMATS / f"{version}.jsonl").read_text().splitlines())
    for row, then in zip(model.classify(sample), recorded, strict=True):
        assert row.id == then["id"]
        assert row.scores == pytest.approx(then["scores"], abs=1e-4)
    model.refit()
    assert model.classify_one(sample[-1]).verdict == "taught"
    assert len(model.explain(sample[0]).neighbours[0].subject) > 0
