"""The scripts behind the figures still run. These use tiny corpora, and assert no time."""

import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def script(pytestconfig, program, tmp_path):
    """Run a script beside a corpus whose test half is its train half, and return the rows."""
    program("bogofilter")
    for half in ("train", "test"):
        shutil.copytree(pytestconfig.rootpath / "corpora/labelled", tmp_path / "trec07" / half)

    def run(name, *arguments):
        command = [sys.executable, pytestconfig.rootpath / "scripts" / name, *arguments]
        _, _, *rows = subprocess.check_output(command, cwd=tmp_path, text=True).strip().splitlines()
        return [row.strip("| ").split(" | ") for row in rows]

    return run


def test_compare_counts_the_errors(script, tmp_path):
    ham, spam = (tmp_path / "trec07" / "test" / f"{label}.mbox" for label in ("ham", "spam"))
    ham.unlink()
    spam.rename(ham)  # Every label is now wrong.
    rows = script("compare.py", "trec07", "--programs", "textdwv", "bogofilter", "svm")
    assert rows == [["trec07, 30", *["30 (0.00%)"] * 3]]


def test_the_benchmark_runs_the_rows_named(script):
    rows = script("benchmark.py", ".", "classify-trec07", "train-trec07", "--runs", "1")
    assert [row[:2] for row in rows] == [
        ["`classify`, trec07, 60", "bogofilter"],
        ["`train`, trec07, 60", "bogofilter"],
    ]
