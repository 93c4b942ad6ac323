"""Run textdwv and other classifiers on the same documents. Each has a fixed, untuned setup.

    apt install bogofilter crm114 rspamd redis-server
    pip install fasttext-wheel

Install only those that you run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from peers.learner import LEARNERS
from peers.programs import Bogofilter, Crm114, Learner, Program, Textdwv
from peers.rspamd import Rspamd

PROGRAMS: dict[str, type[Program]] = {
    "textdwv": Textdwv,
    "bogofilter": Bogofilter,
    "crm114": Crm114,
    "rspamd": Rspamd,
    **dict.fromkeys(LEARNERS, Learner),
}


@contextmanager
def untrained(name: str) -> Iterator[Program]:
    """Set a program up in a folder of its own, which goes when it is done."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as work:
        program = PROGRAMS[name](name, Path(work))
        with program.running():
            yield program
