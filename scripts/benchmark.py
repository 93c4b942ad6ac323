"""Time textdwv beside its peers: python scripts/benchmark.py DIR [ROW...]

DIR holds the public corpora. A ROW is a row's name, or the start of several, such as "train". With
none, it prints the table of docs/speed.md. The programs take turns, and each figure is a median.
scripts/peers has each peer's setup, and what to install.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

from halves import print_table
from peers import untrained
from peers.samples import Sample
from peers.sockets import CLIENTS, exchange, load, server
from timing import TEXTDWV, Usage, call, in_turns, median, run

from textdwv import Classifier

SMALL = 100  # Documents in a small input.
LESSONS = 3000

Row = tuple[str, str, Usage, Usage]  # The work, the peer, and what we and the peer took.


class Bench:
    """Keeps the samples and the trained programs, which several rows may use."""

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options, self._stack = options, stack
        self._trained: dict[tuple[str, str], Any] = {}

    def sample(self, corpus: str, half: str, limit: int | None = None, times: int = 1) -> Sample:
        limit = min(filter(None, (limit, self.options.limit)), default=None)
        return Sample(self.options.root / corpus, half, limit, times)

    def trained(self, name: str, corpus: str) -> Any:
        if (name, corpus) not in self._trained:
            self._trained[name, corpus] = self._stack.enter_context(untrained(name))
            self._trained[name, corpus].train(self.sample(corpus, "train"))
        return self._trained[name, corpus]

    def race(self, ours: Callable[[], Usage], theirs: Callable[[], Usage]) -> tuple[Usage, Usage]:
        first, second = in_turns(self.options.runs, ours, theirs)
        return first, second


def classify(
    bench: Bench, corpus: str, peer: str, *flags: str, limit: int | None = None, times: int = 1
) -> Row:
    test = bench.sample(corpus, "test", limit, times)
    ours = partial(bench.trained("textdwv", corpus).classify, test, *flags)
    theirs = partial(bench.trained(peer, corpus).classify, test)
    work = f"`{' '.join(['classify', *flags])}`, {corpus}, {len(test):,}"
    return work, peer, *bench.race(ours, theirs)


def train(bench: Bench, corpus: str, peer: str, limit: int | None = None) -> Row:
    examples = bench.sample(corpus, "train", limit)

    def afresh(name: str) -> Usage:
        with untrained(name) as program:
            return program.train(examples)

    usages = bench.race(partial(afresh, "textdwv"), partial(afresh, peer))
    return f"`train`, {corpus}, {len(examples):,}", peer, *usages


def select(bench: Bench, suffix: str) -> Row:
    """Keep one label of twenty, from 20news's test half repeated up to the size asked for."""
    test, megabytes = bench.sample("20news", "test"), bench.options.megabytes
    path, lines = test.folder / "large.jsonl", test.unlabelled.read_bytes().splitlines(True)
    with path.open("wb") as file:
        for line in cycle(lines):
            file.write(line)
            if file.tell() >= megabytes * 10**6:
                break
    if suffix == "parquet":
        path = _as_parquet(path)
    ours, theirs = (
        partial(bench.trained(name, "20news").select, path, test.labels[0])
        for name in ("textdwv", "fasttext-raw")
    )
    work = f"`select`, {megabytes:,} MB of text as {suffix}"
    return work, "fasttext-raw", *bench.race(ours, theirs)


def _as_parquet(lines: Path) -> Path:
    import pyarrow.parquet

    path, schema = lines.with_suffix(".parquet"), pyarrow.schema({"text": pyarrow.string()})
    with lines.open("rb") as file, pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := file.readlines(2**25):
            writer.write_table(pyarrow.Table.from_pylist(list(map(json.loads, group)), schema))
    return path


@contextmanager
def _serving(model: Path, *flags: str) -> Iterator[Callable[[bytes], bytes]]:
    address = model.with_suffix(".sock")

    def ask(message: bytes) -> bytes:
        head = b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(message)
        if not (reply := exchange(address, head + message)).startswith(b"SPAMD/1.1 0"):
            raise SystemExit(f"serve refused a request: {reply!r}")
        return reply

    with server([TEXTDWV, "serve", "--socket", address, "--model", model, *flags], address):
        yield ask


def serve(bench: Bench, *flags: str) -> Row:
    test, rspamd = bench.sample("spamassassin", "test"), bench.trained("rspamd", "spamassassin")
    with _serving(bench.trained("textdwv", "spamassassin").model, *flags) as ask:
        usages = bench.race(lambda: load(ask, test.documents)[0], partial(rspamd.classify, test))
    work = f"`{' '.join(['serve', *flags])}`, {len(test):,} requests from {CLIENTS} clients"
    return work, "rspamd", *usages


def cluster(bench: Bench) -> Row:
    from distributed import LocalCluster

    test, ours = bench.sample("trec07", "test", times=5), bench.trained("textdwv", "trec07")
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with patch.dict(os.environ):  # Dask sets variables for its workers that would slow the rest.
        dask = LocalCluster(n_workers=2, **local)
    with dask:
        usages = bench.race(
            partial(ours.classify, test, "--scheduler", dask.scheduler_address),
            partial(ours.classify, test, "--jobs", "2"),
        )
    return f"Two Dask workers, trec07, {len(test):,}", "`--jobs 2`", *usages


def latency(bench: Bench, interface: str) -> Row:
    messages = bench.sample("spamassassin", "test", 3 * SMALL).documents
    model = bench.trained("textdwv", "spamassassin").model
    bogofilter = bench.trained("bogofilter", "spamassassin")
    with _serving(model) as ask:
        one = ask if interface == "serve" else Classifier.load(model).classify_one
        ours = median([call(partial(one, message)) for message in messages])
    theirs = median([bogofilter.command(stdin=message) for message in messages])
    work = f"`{interface}`, median latency"
    return work, "bogofilter, fresh process", Usage(ours.wall), Usage(theirs.wall)


def estimator(bench: Bench, corpus: str, share: float) -> Row:
    from sklearn.ensemble import BaggingClassifier
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import KNeighborsClassifier

    from textdwv.sklearn import DWVClassifier

    examples, vectorizer = bench.sample(corpus, "train"), TfidfVectorizer(sublinear_tf=True)
    vectors = vectorizer.fit_transform(examples.documents)
    queries = vectorizer.transform(bench.sample(corpus, "test", 2000).documents)
    member = KNeighborsClassifier(1, metric="cosine")
    ours, theirs = (
        partial(call, partial(model.fit(vectors, examples.labels).predict, queries))
        for model in (
            DWVClassifier(n_members=15, sample_size=share, metric="cosine"),
            BaggingClassifier(member, 15, max_samples=share, random_state=0),
        )
    )
    work = f"`DWVClassifier.predict`, {corpus}, samples of {share}"
    return work, "`BaggingClassifier`", *bench.race(ours, theirs)


def one_message(bench: Bench, *arguments: str, lessons: int = 0) -> Row:
    """Run a command as a mail server does. No refit has absorbed the lessons yet."""
    messages = cycle(bench.sample("spamassassin", "test").documents)
    taught = list(bench.sample("trec07", "train", lessons).pairs()) if lessons else []
    copy: Any
    with untrained("textdwv") as copy:
        Classifier.load(bench.trained("textdwv", "spamassassin").model).save(copy.model)
        model = Classifier.load(copy.model, auto_refit=False)
        for message, label in taught:
            model.learn(message, label)
        ours, theirs = in_turns(
            3 * bench.options.runs,  # These are short, and so noisy.
            lambda: copy.command(*arguments, stdin=next(messages)),
            partial(run, [sys.executable, "-c", "import numpy"], copy.work),
        )
    work = f"`{arguments[0]}`, one message" + (f", after {len(taught):,} lessons" if taught else "")
    return work, "`import numpy`", ours, theirs


USUAL: dict[str, Callable[[Bench], Row]] = {
    "classify-posts": lambda b: classify(b, "posts", "bogofilter", times=10),
    "classify-recent": lambda b: classify(b, "recent", "bogofilter", times=20),
    "classify-trec07": lambda b: classify(b, "trec07", "bogofilter"),
    "classify-20news": lambda b: classify(b, "20news", "fasttext"),
    "train-trec07": lambda b: train(b, "trec07", "bogofilter"),
    "serve": serve,
    "cluster": cluster,
    "filter": lambda b: one_message(b, "filter"),
}
ROWS = USUAL | {
    "classify-spamassassin": lambda b: classify(b, "spamassassin", "bogofilter"),
    "classify-one-core": lambda b: classify(b, "trec07", "bogofilter", "--jobs", "1"),
    "classify-small-mail": lambda b: classify(b, "trec07", "bogofilter", limit=SMALL),
    "classify-small-text": lambda b: classify(b, "20news", "fasttext", limit=SMALL),
    "train-20news": lambda b: train(b, "20news", "svm"),
    "train-banking77": lambda b: train(b, "banking77", "svm-ngrams"),
    "train-small": lambda b: train(b, "trec07", "svm", SMALL),
    "select-jsonl": lambda b: select(b, "jsonl"),
    "select-parquet": lambda b: select(b, "parquet"),
    "two-servers": lambda b: serve(b, "--jobs", "2"),
    "latency-serve": lambda b: latency(b, "serve"),
    "latency-library": lambda b: latency(b, "classify_one"),
    "estimator-r8": lambda b: estimator(b, "r8", 0.2),
    "estimator-20news": lambda b: estimator(b, "20news", 0.2),
    "learn": lambda b: one_message(b, "learn", "spam", "-"),
    "lessons-filter": lambda b: one_message(b, "filter", lessons=LESSONS),
    # Last, since it starts a refit in the background.
    "lessons-learn": lambda b: one_message(b, "learn", "spam", "-", lessons=LESSONS),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("rows", nargs="*", default=list(USUAL), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--runs", type=int, default=5, help="of each program; 5 by default")
    parser.add_argument("--megabytes", type=int, default=1000, help="for select; 1000 by default")
    parser.add_argument("--limit", type=int, help="use only this many documents of each half")
    options = parser.parse_intermixed_args()
    for start in options.rows:
        if not any(name.startswith(start) for name in ROWS):
            parser.error(f"no row is named {start}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each run would compile its imports.
    os.environ["FASTTEXT_EPOCHS"] = "3"  # More would not change its time to classify.
    with ExitStack() as stack:
        bench = Bench(options, stack)
        rows = (row(bench) for name, row in ROWS.items() if name.startswith(tuple(options.rows)))
        print_table(
            ["Work", "Peer", "textdwv took", "The peer took", "Speed"],
            ([*row, f"{row[3].wall / row[2].wall:.2f}×"] for row in rows),
        )
