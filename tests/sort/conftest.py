import json

import pytest

from tests.mail_fixtures import *  # noqa: F403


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
