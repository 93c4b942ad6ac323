import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from textdwv import Classifier
from textdwv.model.fitting import blocks, folds
from textdwv.model.fitting.folds import Targets
from textdwv.parallel import one_thread
from textdwv.senders.history import SenderTable


def test_a_large_set_is_sampled_and_keeps_its_rare_label(topic, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_ENTRIES", 20_000)
    monkeypatch.setattr(blocks, "ENTRIES_PER_EXAMPLE", 0)
    texts = topic("a", 600) + topic("b", 600) + topic("rare", 20)
    model = Classifier.train(texts, ["a"] * 600 + ["b"] * 600 + ["rare"] * 20)
    fit = model.judge().scorer.fit
    held = np.bincount(fit.memory.labels[fit.ensemble.examples])
    assert len(model.examples()) == 1220 and held[2] == 20 and 20 < held[0] < 150
    for name in ("a", "b", "rare"):
        [query] = topic(name, 1, own=0.9)
        explanation = model.explain(query)
        assert explanation.label == explanation.neighbours[0].label == name


def test_mail_holds_out_all_of_a_rare_label_and_keeps_a_sender_together():
    labels = ["ham"] * 9000 + ["spam"] * 40
    senders, sketches = np.arange(9040) // 4, np.zeros((9040, 64), np.uint16)
    blank = SenderTable.blank(9040)
    table = blank._replace(keys=blank.keys + senders[:, None] + 1)
    details = SimpleNamespace(senders=table, sketches=sketches, times=np.arange(9040.0))
    held = folds.held_out_rows(Targets.named(labels), details, True, 0)
    assert held[0].max() == 9039 and 8999 in held[0]  # The first fold is the newest.
    rows = np.concatenate(held)
    assert len(set(rows)) == len(rows) and (rows >= 9000).sum() == 40
    assert (rows < 9000).sum() == folds.FOLDS * folds.HELD_OUT_MAIL
    assert all(set(np.bincount(senders[some])) <= {0, 4} for some in held)


def test_training_loads_neither_scipy_nor_scikit_learn():
    tickets = Path(__file__).parents[2] / "corpora/tickets.csv"
    code = (
        f"import sys, textdwv; textdwv.Classifier.train(textdwv.read_labelled({str(tickets)!r}));"
        "print({'scipy', 'sklearn', 'onnxruntime', 'huggingface_hub'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_overlapping_fits_leave_the_hosts_blas_threads_as_they_were():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before, first, second = threads(), one_thread(), one_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
