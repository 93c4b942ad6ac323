import itertools
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from textdwv.errors import TextdwvError
from textdwv.parallel import ordered_map


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order(jobs):
    def slower_when_early(n):
        time.sleep(0.02 * (n < 2))
        return n * n

    assert list(ordered_map(slower_when_early, range(30), jobs)) == [n * n for n in range(30)]


def test_an_endless_stream_is_read_only_a_little_ahead():
    numbers = itertools.count()
    results = ordered_map(str, numbers, 2)
    assert next(results) == "0"
    results.close()
    assert next(numbers) < 20


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / n, [2, 1, 0], 2))


def test_a_dead_worker_is_one_clear_error():
    with pytest.raises(TextdwvError, match="worker process died"):
        list(ordered_map(os._exit, [1, 1], 2))


@pytest.fixture
def cluster(tmp_path):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None, local_directory=tmp_path,
        ) as local,
        Client(local) as client,
    ):  # fmt: skip
        yield client


def test_a_cluster_gives_the_local_rows_though_a_worker_is_killed(
    cli, cluster, pytestconfig, tmp_path
):
    corpora, box = pytestconfig.rootpath / "corpora", tmp_path / "big.mbox"
    box.write_bytes((corpora / "sample.mbox").read_bytes() * 400)
    cli("train", corpora / "labelled")
    victim = min(cluster.run(os.getpid).values())
    address = cluster.scheduler.address
    command = [sys.executable, "-m", "textdwv", "classify", box, "--scheduler", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()  # The full pipe now holds the run in mid-course.
        os.kill(victim, signal.SIGKILL)
        rows = first + process.stdout.read()
    assert process.returncode == 0
    assert rows.count("\n") == 4800
    assert rows == cli("classify", box).stdout


@pytest.mark.slow
def test_a_cluster_selects_the_local_rows(cli, cluster, tmp_path):
    texts = ["Soup and bread for lunch", "The train leaves the station"]
    rows = [json.dumps({"text": f"{texts[n % 2]} {n}", "label": "ab"[n % 2]}) for n in range(600)]
    (tmp_path / "t.jsonl").write_text("\n".join(rows))
    cli("train", tmp_path / "t.jsonl")
    options = ["--keep", "a", "--scheduler", cluster.scheduler.address]
    assert cli("select", tmp_path / "t.jsonl", *options).stdout.splitlines() == rows[::2]
