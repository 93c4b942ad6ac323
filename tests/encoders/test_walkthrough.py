"""Run the commands of docs/tickets.md, and compare what they print with the page."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tickets.md").read_text()
STEPS = re.findall(r"(?m)^\$ (.*)\n((?:[^$`\n].*\n)*)", PAGE)


@pytest.mark.slow
def test_the_walkthrough(tmp_path):
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert len(STEPS) == PAGE.count("\n$ ") > 9
    for command, shown in STEPS:
        if "--encoder" in command:
            pytest.importorskip("onnxruntime")
        printed = subprocess.check_output(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | path,
            stderr=subprocess.STDOUT,
            text=True,
        )
        loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, loosely), (command, printed)
