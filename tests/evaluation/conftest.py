import random
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

START = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="session")
def texts():
    """Make distinct texts, in which a share of the words is typical of the label."""

    def make(n, names=("ham", "spam"), signal=0.4, seed=0):
        rng = random.Random(seed)

        def word(pool):
            return "".join(random.Random(pool).choices("abcdefghijklmnopqrstuvwxyz", k=6))

        def text(label):
            pools = [
                f"{label}{rng.randrange(30)}" if rng.random() < signal else rng.randrange(400)
                for _ in range(20)
            ]
            return " ".join(map(word, pools))

        labels = [names[i % len(names)] for i in range(n)]
        return [text(label) for label in labels], labels

    return make


@pytest.fixture(scope="session")
def message():
    """Make a message that was received this many hours after the start."""

    def make(text, hour=None, date="Wed, 1 Jan 2020 00:00:00 +0000", subject="Note", sender="a"):
        received = ""
        if hour is not None:
            stamp = format_datetime(START + timedelta(hours=hour))
            received = f"Received: from a.example.org\n\tby b.example.org; {stamp}\n"
        head = f"{received}From: {sender}@example.org\nDate: {date}\nSubject: {subject}\n"
        return f"{head}\n{text}\n".encode()

    return make


@pytest.fixture
def mailboxes(tmp_path, texts, message):
    """A folder of ham.mbox and spam.mbox. Message n has the subject n and came at hour n."""
    folder = tmp_path / "mail"
    folder.mkdir()
    for n, (text, label) in enumerate(zip(*texts(60), strict=True)):
        with open(folder / f"{label}.mbox", "ab") as file:
            file.write(b"From a@example.org Thu Jan  1 00:00:00 2004\n")
            file.write(message(text, n, subject=n, sender=f"{label}{n}") + b"\n")
    return folder


@pytest.fixture(scope="session")
def cli(in_process):
    return in_process
