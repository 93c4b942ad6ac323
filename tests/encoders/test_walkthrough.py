"""Run the commands of docs/tickets.md, and compare what they print with the page."""

import doctest
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tickets.md").read_text()
STEPS = re.findall(r"(?m)^\$ (.*)\n((?:[^$`\n].*\n)*)", PAGE)


@pytest.mark.slow
def test_the_walkthrough(tmp_path, program):
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"shell": True, "cwd": tmp_path, "env": os.environ | path, "text": True}
    assert len(STEPS) == PAGE.count("\n$ ") > 9 and program("curl")
    port = "0"  # Any free one, until the server has named it.
    with ExitStack() as stack:
        for command, shown in STEPS:
            command = command.replace("8025", port)
            if "--encoder" in command:
                pytest.importorskip("onnxruntime")
            if command.endswith("&"):
                server = subprocess.Popen(f"exec {command[:-1]}", stderr=subprocess.PIPE, **options)
                stack.enter_context(server)
                stack.callback(server.terminate)
                port = re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1]
                continue
            printed = subprocess.check_output(command, stderr=subprocess.STDOUT, **options)
            loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, printed, loosely), (command, printed)
