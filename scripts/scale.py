"""Measure growth with examples, with mail and on Dask: python scripts/scale.py DIR

DIR holds the unpacked public corpora. No public corpus here has 100,000 messages, so the training
sets are spliced from trec07's and spamassassin's train halves: the headers of one message, the
end of a second and the start of a third with the same label, and five made-up words, which keep
the vocabulary growing. The mail that is classified is trec07's real test half.
"""

import argparse
import random
import tempfile
from pathlib import Path

from distributed import LocalCluster
from halves import documents, print_table
from timing import TEXTDWV, Usage, in_turns, run

SIZES = (10_000, 100_000)


def splice(root: Path, size: int, folder: Path) -> None:
    rng = random.Random(0)
    real = documents(root / "trec07", "train") + documents(root / "spamassassin", "train")
    folder.mkdir()
    for label in ("ham", "spam"):
        pool = [document for document in real if document.label == label]
        with open(folder / f"{label}.mbox", "wb") as mbox:
            for number in range(size // 2):
                head, start, end = rng.choices(pool, k=3)
                words = [*start.text.split(), *(f"{rng.getrandbits(32):x}" for _ in range(5))]
                words = words[len(words) // 2 :] + end.text.split()[: len(end.text.split()) // 2]
                fields = (
                    f"Message-ID: <{number}@example.org>\nContent-Type: text/plain; charset=utf-8"
                )
                mbox.write(b"From a@example.org Thu Jan  1 00:00:00 2004\n%b\n" % fields.encode())
                mbox.write(
                    b"%b\n %b\n\n" % (head.headers, " ".join(words).encode(errors="replace"))
                )


def main(root: Path, work: Path) -> None:
    mail = sorted((root / "trec07" / "test").resolve().glob("*.mbox"))
    count = len(documents(root / "trec07", "test"))

    def classify(size: int, *options: object, times: int = 1) -> Usage:
        command = [TEXTDWV, "classify", *mail * times, "--model", f"{size}.dwv", *options]
        return in_turns(1 if times > 1 else 3, lambda: run(command, work))[0]

    def growth(size: int) -> list[object]:
        splice(root, size, work / str(size))
        training = run([TEXTDWV, "train", size, "--model", f"{size}.dwv"], work)
        megabytes = (work / f"{size}.dwv").stat().st_size / 2**20
        return [f"{size:,}", training, classify(size), f"{megabytes:,.0f} MB"]

    print_table(["Examples", "`train`", f"`classify`, {count:,}", "Model file"], map(growth, SIZES))
    print_table(
        ["Messages", "`classify`"],
        ([f"{count * times:,}", classify(SIZES[0], times=times)] for times in (1, 10)),
    )

    def cluster(workers: int) -> list[object]:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, **options) as dask:
            usage = classify(SIZES[0], "--scheduler", dask.scheduler_address, times=10)
        return [workers, usage, f"{10 * count / usage.wall / workers:,.0f}"]

    header = [
        "Dask workers",
        f"`classify`, {10 * count:,} (the client)",
        "Messages a second per worker",
    ]
    print_table(header, map(cluster, (1, 2)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().root, Path(scratch))
