import io
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from textdwv import TextdwvError
from textdwv.cli import _fail, _run

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Tests on the public corpora are slow. The rest are the quick tests."""
    for item in items:
        if "corpus" in item.fixturenames:
            item.add_marker("slow")


def unavailable(reason):
    """Skip on a developer's machine; CI must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep every test away from the user's own model."""
    monkeypatch.delenv("TEXTDWV_MODEL", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def shared():
    path = ROOT.parent / "shared"
    if not path.is_dir():
        unavailable("needs the public corpora in ../shared")
    return path


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Return the path of a file or folder that ``make`` writes, once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def find(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / name).exists():
                make(base / name)
        return base / name

    return find


@pytest.fixture(scope="session")
def corpus(shared, made_once):
    """Unpack a public corpus by name, and return its directory. Tests must not change it."""

    def unpack(name):
        def extract(directory):
            with tarfile.open(shared / "corpora" / f"{name}.tar.xz") as archive:
                archive.extractall(directory, filter="data")

        return made_once(f"corpus-{name}", extract) / name

    return unpack


@pytest.fixture(scope="session")
def program():
    """Find another program by name."""

    def find(name):
        path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        return path or unavailable(f"needs the program {name}")

    return find


@pytest.fixture(scope="session")
def cli(in_subprocess):
    return in_subprocess


@pytest.fixture(scope="session")
def in_subprocess():
    """Run the real command. Output is text unless ``input`` is bytes."""

    def run(*arguments, input=None, check=True, **options):
        result = subprocess.run(
            [sys.executable, "-m", "textdwv", *map(str, arguments)],
            input=input or (b"" if isinstance(input, bytes) else ""),
            capture_output=True,
            text=not isinstance(input, bytes),
            **options,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def in_process(in_subprocess):
    """Run a command in this process, which is quicker, unless it needs pipes of its own."""

    def run(*arguments, input=None, check=True, cwd=".", **options):
        if input or options or "-" in arguments:
            return in_subprocess(*arguments, input=input, check=check, cwd=cwd, **options)
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with chdir(cwd), redirect_stdout(out), redirect_stderr(err):
            try:
                status = _run(list(map(str, arguments)))
            except TextdwvError as error:
                status = _fail(str(error))
        written = [stream.buffer.getvalue() for stream in (out, err)]
        assert not check or status == 0, written[1]
        shown = written if isinstance(input, bytes) else map(bytes.decode, written)
        return subprocess.CompletedProcess(arguments, status, *shown)

    return run
