import json

import pytest

from tests.mail_fixtures import *  # noqa: F403
from tests.mail_fixtures import forked


@pytest.fixture(params=["maildir", "imap"])
def user(request):
    user = request.getfixturevalue(f"{request.param}_user")
    user = user() if callable(user) else user
    user.create("Junk", "Trash", "Receipts", "Family")
    return user


@pytest.fixture
def sort(cli, model):
    def run(user, *options):
        rows = map(json.loads, cli("sort", user.name, *options).stdout.splitlines())
        return sorted((row["action"], row["subject"], row["folder"]) for row in rows)

    return run


@pytest.fixture(scope="session")
def cli():
    """These tests run many commands each, and a fork starts several times sooner."""

    def run(*arguments, input=b"", check=True, env=None):
        result = forked(arguments, input, f"os.environ.update({env or {}})")
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture
def status(cli):
    def rows(*arguments):
        lines = cli("status", "--format", "jsonl", *arguments).stdout.splitlines()
        return list(map(json.loads, lines))

    return rows
