import pytest

from tests.delivery.spamd_client import Running
from tests.mail_fixtures import *  # noqa: F403
from tests.mail_fixtures import forked


@pytest.fixture
def serve(start, model, short_path, program):
    path = short_path / "socket"
    return lambda *options, **more: Running(
        start("serve", "--socket", path, *options, **more), path, program
    )


@pytest.fixture(scope="session")
def cli(cli):
    """Run a command in a fork, which starts much sooner. ``cli.process`` is the real start."""

    def run(*arguments, input=None, check=True, patch=""):
        result = forked(arguments, input or b"", patch, text=input is None)
        assert not check or result.returncode == 0, result.stderr
        return result

    run.process = cli
    return run
