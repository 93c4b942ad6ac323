"""Time textdwv beside its peers: python scripts/benchmark.py DIR PEERS [GROUP...]

DIR holds the unpacked public corpora, and PEERS is the folder of the peer harness, whose
configuration of each rival is used. The output is the first table of docs/speed.md.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from halves import documents, print_table
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from timing import TEXTDWV, Usage, call, in_turns, median, run

from textdwv import Classifier
from textdwv.sklearn import DWVClassifier

ROUNDS = 5
SMALL = 100  # Documents in a small input.
CLIENTS = 8

Row = tuple[str, str, Usage, Usage]  # The work, the peer, and what we and the peer took.


class Half:
    """Some of a corpus, shuffled and written in the forms that textdwv and each peer read."""

    def __init__(self, corpus: Path, half: str, work: Path, limit: int | None) -> None:
        harness = import_module("peers.corpus")
        whole = harness.read_half(corpus, half)
        some = harness.Half(whole.documents[:limit], whole.labels[:limit])
        self.documents: list[bytes] = some.documents
        self.labels: list[str] = some.labels
        self.work = work
        work.mkdir()
        if harness.is_mail(corpus):
            self.plain, self.labelled = work / "all.mbox", work / "labelled"
            harness.write_mbox(self.plain, self.documents)
            self.labelled.mkdir()
            for label in set(self.labels):
                harness.write_mbox(self.labelled / f"{label}.mbox", some.with_label(label))
        else:
            self.plain = self.labelled = work / "all.jsonl"
            pairs = zip(self.documents, self.labels, strict=True)
            rows = ({"text": text.decode(), "label": label} for text, label in pairs)
            self.plain.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        classes = sorted(set(self.labels))
        (work / "targets.json").write_text(json.dumps(list(map(classes.index, self.labels))))

    def train(self, program: str) -> Usage:
        if program == "textdwv":
            return run(
                [TEXTDWV, "train", self.labelled, "--model", "model.dwv", "--replace"], self.work
            )
        if program != "bogofilter":
            return self._learner(program, "train", self.plain)
        (self.work / "wordlist.db").unlink(missing_ok=True)
        ham, spam = (
            self._bogofilter(f"--register-{label}", "-I", self.labelled / f"{label}.mbox")
            for label in ("ham", "spam")
        )
        return Usage(ham.wall + spam.wall, (ham.cpu or 0) + (spam.cpu or 0), spam.megabytes)

    def classify(self, program: str, test: "Half", *options: str) -> Usage:
        self.ready(program)
        if program == "textdwv":
            return run(
                [TEXTDWV, "classify", test.plain, "--model", "model.dwv", *options], self.work
            )
        if program == "bogofilter":
            return self._bogofilter("-TT", "-I", test.plain)
        return self._learner(program, "classify", test.plain)

    def ready(self, program: str) -> Path:
        """Train the program unless that has been done, and return our model's path."""
        if not (marker := self.work / f"{program}.trained").exists():
            self.train(program)
            marker.touch()
        return self.work / "model.dwv"

    def bogofilter_once(self, message: bytes) -> Usage:
        return self._bogofilter(stdin=message)

    def _bogofilter(self, *options: object, stdin: bytes = b"") -> Usage:
        command = [*import_module("peers.bogofilter").COMMAND, *options]
        return run(command, self.work, stdin, ok=(0, 1, 2))

    def _learner(self, name: str, step: str, source: Path) -> Usage:
        return run([sys.executable, "-m", "peers.learner_process", name, step, source], self.work)


Halves = Callable[..., Half]


def classify(half: Halves, root: Path) -> Iterator[Row]:
    for name, limit, peer, options in (
        ("trec07", None, "bogofilter", ()),
        ("trec07", None, "bogofilter", ("--jobs", "1")),
        ("trec07", SMALL, "bogofilter", ()),
        ("spamassassin", None, "bogofilter", ()),
        ("modern", None, "bogofilter", ()),
        ("20news", None, "fasttext", ()),
        ("20news", SMALL, "fasttext", ()),
    ):
        train = half("spamassassin" if name == "modern" else name, "train", None)
        test = half(name, "test", limit)
        ours, theirs = in_turns(
            ROUNDS,
            partial(train.classify, "textdwv", test, *options),
            partial(train.classify, peer, test),
        )
        yield (
            f"`{' '.join(['classify', *options])}`, {name}, {len(test.labels):,}",
            peer,
            ours,
            theirs,
        )


def train(half: Halves, root: Path) -> Iterator[Row]:
    for name, limit, peers in (
        ("trec07", None, ("svm", "bogofilter")),
        ("trec07", SMALL, ("svm",)),
        ("20news", None, ("svm-ngrams", "svm")),
    ):
        examples = half(name, "train", limit)
        ours, *theirs = in_turns(1, *(partial(examples.train, p) for p in ("textdwv", *peers)))
        for peer, usage in zip(peers, theirs, strict=True):
            yield f"`train`, {name}, {len(examples.labels):,}", peer, ours, usage


def serve(half: Halves, root: Path) -> Iterator[Row]:
    rspamd: Any = import_module("peers.rspamd")
    examples, messages = (
        half("spamassassin", "train", None),
        half("spamassassin", "test", None).documents,
    )
    model = examples.ready("textdwv")
    examples.ready("bogofilter")
    with (
        tempfile.TemporaryDirectory() as folder,
        rspamd._serving(Path(folder)),
        _serving(model) as ask,
    ):
        for label, message in zip(examples.labels, examples.documents, strict=True):
            rspamd._post(Path(folder, "controller.sock"), f"/learn{label}", message)
        scan = partial(rspamd._post, Path(folder, "scan.sock"), "/checkv2")
        ours, theirs = in_turns(3, *(partial(_load, f, messages) for f in (ask, scan)))
        yield f"`serve`, {len(messages):,} requests from {CLIENTS} clients", "rspamd", ours, theirs
        some = messages[::10]
        theirs = Usage(median(list(map(examples.bogofilter_once, some))).wall)
        for name, one in (("serve", ask), ("classify_one", Classifier.load(model).classify_one)):
            ours = Usage(median([call(partial(one, message)) for message in some]).wall)
            yield f"`{name}`, median latency", "bogofilter, fresh process", ours, theirs


def one_message(half: Halves, root: Path) -> Iterator[Row]:
    examples = half("spamassassin", "train", None)
    messages = iter(half("spamassassin", "test", None).documents)
    Classifier.load(examples.ready("textdwv")).save(examples.work / "copy.dwv")

    def once(*arguments: str) -> Usage:
        return run([TEXTDWV, *arguments, "--model", "copy.dwv"], examples.work, next(messages))

    numpy = partial(run, [sys.executable, "-c", "import numpy"], examples.work)
    for arguments in (["filter"], ["learn", "spam", "-"]):
        ours, theirs = in_turns(3 * ROUNDS, partial(once, *arguments), numpy)
        yield f"`{arguments[0]}`, one message", "`import numpy`", ours, theirs


def estimator(half: Halves, root: Path) -> Iterator[Row]:
    for name in ("r8", "20news"):
        train, test = (documents(root / name, part) for part in ("train", "test"))
        vectorizer = TfidfVectorizer(sublinear_tf=True)
        examples = vectorizer.fit_transform([d.text for d in train]), [d.label for d in train]
        queries = vectorizer.transform([document.text for document in test[:2000]])
        for share in (0.2, 1.0):
            models = (
                DWVClassifier(n_members=15, sample_size=share, metric="cosine"),
                BaggingClassifier(KNeighborsClassifier(1, metric="cosine"), 15, random_state=0),
            )
            predictions = (partial(model.fit(*examples).predict, queries) for model in models)
            ours, theirs = in_turns(1, *(partial(call, predict) for predict in predictions))
            yield (
                f"`DWVClassifier.predict`, {name}, samples of {share}",
                "`BaggingClassifier`",
                ours,
                theirs,
            )


@contextmanager
def _serving(model: Path) -> Iterator[Callable[[bytes], None]]:
    address = str(model.with_suffix(".sock"))

    def ask(message: bytes) -> None:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(address)
            client.sendall(
                b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(message), message)
            )
            if not client.makefile("rb").read().startswith(b"SPAMD/1.1 0"):
                raise SystemExit("serve refused a request.")

    command = [str(TEXTDWV), "serve", "--socket", address, "--model", str(model)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr and server.stderr.readline()  # It has started to listen.
            yield ask
        finally:
            server.terminate()


def _load(ask: Callable[[bytes], object], messages: Sequence[bytes]) -> Usage:
    with ThreadPoolExecutor(CLIENTS) as clients:
        return Usage(call(lambda: list(clients.map(ask, messages))).wall)


GROUPS = {group.__name__: group for group in (classify, train, serve, one_message, estimator)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("peers", type=Path, metavar="PEERS")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = harness = str(arguments.peers.resolve().parent)
    sys.path.append(harness)
    with tempfile.TemporaryDirectory() as scratch:

        @cache
        def half(name: str, part: str, limit: int | None) -> Half:
            return Half(arguments.root / name, part, Path(scratch, f"{name}-{part}-{limit}"), limit)

        rows = (
            row for name in arguments.groups or GROUPS for row in GROUPS[name](half, arguments.root)
        )
        print_table(
            ["Work", "Peer", "textdwv took", "The peer took", "Speed"],
            ([*row, f"{row[3].wall / row[2].wall:.2f}×"] for row in rows),
        )
