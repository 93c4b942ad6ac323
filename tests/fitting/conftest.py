import random

import pytest


@pytest.fixture
def topic():
    """Make texts from common words and, with this chance for each word, from a topic's own."""
    rng = random.Random(0)

    def word(name, number):
        return "".join(random.Random(f"{name} {number}").choices("abcdefghijklmnopqrstuvwxyz", k=7))

    def texts(name, count, own=0.5):
        return [
            " ".join(word(name if rng.random() < own else "", rng.randrange(25)) for _ in range(10))
            for _ in range(count)
        ]

    return texts


@pytest.fixture(scope="session")
def cli(in_process):
    return in_process
