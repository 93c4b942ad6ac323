from pathlib import Path
from runpy import run_path

import numpy as np
import pytest

from textdwv.evaluation.loading import Reader


@pytest.fixture(scope="module")
def script():
    return run_path(Path(__file__).parents[2] / "scripts" / "reproduce_paper.py")


def test_heart_reproduces(script, corpus):
    heart = Reader().read(corpus("uci") / "heart.csv").dataset()
    best_of, chosen = script["run_table"](heart, jobs=1)
    found = dict(zip(script["PUBLISHED"], best_of, strict=True))
    assert found["plain 1-NN"] == pytest.approx(58.15, abs=3)
    assert found["average"] == found["inverse"] > 64.81 - 0.5
    assert (chosen[1:] < best_of[1:]).all()


def test_the_published_table_gives_its_own_figures(script):
    published = np.array(list(script["PUBLISHED"].values()))
    assert "| majority | 96.35 (96.35) | 62.96 (62.96) |" in script["markdown"]("", published)
    assert "within 0.00 points" in script["findings"](published)
    assert "averages 77.03; the paper's best figure for each table averages 77.29" in script[
        "findings"
    ](published)
