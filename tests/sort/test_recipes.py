"""Run the recipes as docs/imap.md prints them, with only the program and the address changed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "imap.md").read_text()


@pytest.mark.slow
def test_train_sort_and_watch(imap_user, start, mail, until, tmp_path, monkeypatch):
    user = imap_user()
    user.create("Junk")
    for _ in range(100):
        user.add("INBOX", mail("ham"), ["\\Seen"])
        user.add("Junk", mail("spam"))
    user.add("INBOX", mail("spam", "first"))
    programs = {
        "pass": f"echo '{user.server.password}'",
        "textdwv": f'{sys.executable} -m textdwv "$@"',
    }
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("TEXTDWV_IMAP_PASSWORD")
    page = PAGE.replace("imaps://ann@mail.example.org", user.name).replace("\\\n", "")
    subprocess.run(
        ["sh", "-ec", re.search(r"(?s)# Train on an account.*?(?=```)", page)[0]], check=True
    )
    assert user.where("first") == ["Junk"]
    start(*shlex.split(re.search(r"ExecStart=\S+ (.*)", page)[1]))
    user.add("INBOX", mail("spam", "second"))
    until(lambda: user.where("second") == ["Junk"], 60)
