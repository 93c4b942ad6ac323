"""Measure the review queue: what its order is worth, its suspects, and its speed.

python scripts/check_review.py CORPORA [order] [suspects] [speed] [mailbox]

CORPORA is a directory that holds banking77, trec6 and spamassassin, unpacked.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean, median, quantiles
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import urlopen

from textdwv import Classifier, read
from textdwv.review.queue import Item, Queue
from textdwv.text.parse import parse_all

DRAWS = 5
SEEDS_PER_LABEL = 5
LABELS_GIVEN = 400
FLIPPED = 0.05
DOCUMENTS = 50_000
KEYS = 120  # Enough to span a refit.
READING_SECONDS = 1

Rows = list[tuple[str, str]]
TEXTDWV = [sys.executable, "-m", "textdwv"]


def load(path: Path) -> Rows:
    return [(row["text"], row["label"]) for row in map(json.loads, path.read_text().splitlines())]


def write(path: Path, rows: list[dict[str, str]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def train(rows: Rows) -> Classifier:
    return Classifier.train(*zip(*rows, strict=True))


def accuracy(rows: Rows, test: Rows) -> float:
    results = train(rows).classify(text for text, _ in test)
    return 100 * mean(r.label == label for r, (_, label) in zip(results, test, strict=True))


def draw(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """Return a few examples of each label, and the rest in random order."""
    by_label: dict[str, Rows] = {}
    rest: Rows = []
    for row in random.Random(seed).sample(rows, len(rows)):
        some = by_label.setdefault(row[1], [])
        (some if len(some) < SEEDS_PER_LABEL else rest).append(row)
    return [row for some in by_label.values() for row in some], rest


def queue_of(model: Classifier, pool: Rows) -> tuple[Queue, dict[str, tuple[str, str]]]:
    """Return the queue, and each document's row by its id."""
    queue, documents = Queue(model.judge()), parse_all(text for text, _ in pool)
    queue.add([(Item.of(document), document) for document in documents])
    return queue, {document.id: row for document, row in zip(documents, pool, strict=True)}


def printed(start: Rows, pool: Rows, at_once: int) -> Rows:
    """Label the top of a printed queue and train on it, until there are enough."""
    chosen: Rows = []
    while len(chosen) < LABELS_GIVEN:
        queue, truth = queue_of(train(start + chosen), [row for row in pool if row not in chosen])
        chosen += [truth[item.id] for item, _ in islice(queue.in_order(), at_once)]
    return chosen


def shown(start: Rows, pool: Rows) -> Rows:
    """Label what the page shows, so quickly that it never catches up in the background."""
    queue, truth = queue_of(model := train(start), pool)
    chosen: Rows = []
    while len(chosen) < LABELS_GIVEN and (item := queue.first()):
        chosen.append(truth[item.id])
        model.learn(*chosen[-1])
        queue.mark(item.id, decided=True)
        queue.follow(model.judge())
    return chosen


def order(corpora: Path, work: Path) -> None:
    rows, test = load(corpora / "banking77/train.jsonl"), load(corpora / "banking77/test.jsonl")
    ways: dict[str, Callable[[Rows, Rows], Rows]] = {
        "at random": lambda start, pool: pool[:LABELS_GIVEN],
        "on the page": shown,
        "printed, 100 at a time": partial(printed, at_once=100),
        "printed, all at once": partial(printed, at_once=LABELS_GIVEN),
    }
    draws = [draw(rows, seed) for seed in range(DRAWS)]
    for name, choose in ways.items():
        figure = mean(accuracy(start + choose(start, pool), test) for start, pool in draws)
        print(f"banking77, {LABELS_GIVEN} labels {name}: {figure:.1f}%", flush=True)


def suspects(corpora: Path, work: Path) -> None:
    truth, rng = dict(load(corpora / "trec6/train.jsonl")), random.Random(0)
    names, flips = set(truth.values()), rng.sample(list(truth), round(FLIPPED * len(truth)))
    given = truth | {text: rng.choice(sorted(names - {truth[text]})) for text in flips}
    train(list(given.items())).save(work / "trec6.dwv")
    command = [*TEXTDWV, "review", "--suspect", "--model", str(work / "trec6.dwv")]
    output = subprocess.check_output([*command, "--format", "jsonl", "--limit", str(len(flips))])
    found = sum(json.loads(line)["text"] in flips for line in output.splitlines())
    print(f"trec6: {found} of the first {len(flips)} suspects are flips, {found / len(flips):.0%}")


def speed(corpora: Path, work: Path) -> None:
    """Time the real server, on texts that each join two of a label's queries."""
    start, pool = draw(load(corpora / "banking77/train.jsonl"), 0)
    train(start).save(work / "speed.dwv")
    pool.sort(key=lambda row: row[1])
    texts = [
        f"{pool[n % len(pool)][0]} {pool[n % len(pool) - 1 - n // len(pool)][0]}"
        for n in range(DOCUMENTS)
    ]
    table = write(work / "texts.jsonl", [{"text": text} for text in texts])
    timed("texts", table, work / "speed.dwv")


def mailbox(corpora: Path, work: Path) -> None:
    """Time it on a Maildir that ``sort`` has been through, so that its journal is full."""
    model, root = work / "mail.dwv", work / "Maildir"
    subprocess.run(
        [*TEXTDWV, "train", str(corpora / "spamassassin/train"), "--model", str(model)], check=True
    )
    messages = [document.raw or b"" for document in read(corpora / "spamassassin/test")]
    for part in ("cur", "new", "tmp"):
        (root / part).mkdir(parents=True)
    for n in range(DOCUMENTS):
        (root / f"new/{n}.host").write_bytes(b"%b\nNumber %d\n" % (messages[n % len(messages)], n))
    subprocess.check_output([*TEXTDWV, "sort", str(root), "--apply", "--model", str(model)])
    timed("messages", root, model)


def timed(kind: str, source: Path, model: Path) -> None:
    command = [*TEXTDWV, "review", str(source), "--model", str(model)]
    began, waits = time.perf_counter(), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip() if server.stdout else ""
            urlopen(address.replace("?", "more?"), b"").close()  # Also past the unsure mail.
            while "<article" not in (page := urlopen(address).read().decode()):
                time.sleep(0.5)
            first = time.perf_counter() - began
            for _ in range(KEYS):
                time.sleep(READING_SECONDS)
                fields = re.findall(r'name="(id|label)" value="([^"]+)', page.split("<article")[1])
                form = dict(fields[:2])  # The item, and the first label offered.
                pressed = time.perf_counter()
                page = (
                    urlopen(address.replace("?", "teach?"), urlencode(form).encode())
                    .read()
                    .decode()
                )
                waits.append(1000 * (time.perf_counter() - pressed))
                if "Taught" not in page:
                    raise SystemExit("A lesson failed.")
        finally:
            server.terminate()
    print(
        f"{DOCUMENTS:,} {kind}: first item after {first:.1f} s; the next after "
        f"{median(waits):.0f} ms (median), {quantiles(waits, n=20)[-1]:.0f} ms (95th percentile), "
        f"{max(waits):.0f} ms at most"
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (order, suspects, speed, mailbox)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(checks):
        raise SystemExit(__doc__)
    with TemporaryDirectory() as directory:
        os.environ["XDG_DATA_HOME"] = directory  # Keeps the decisions out of the user's own.
        for name in sys.argv[2:] or checks:
            checks[name](Path(sys.argv[1]), Path(directory))
