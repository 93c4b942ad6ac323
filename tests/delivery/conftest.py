import pytest

from tests.delivery.spamd_client import Running
from tests.mail_fixtures import *  # noqa: F403


@pytest.fixture
def serve(start, model, short_path, program):
    path = short_path / "socket"
    return lambda *options, **more: Running(
        start("serve", "--socket", path, *options, **more), path, program
    )
