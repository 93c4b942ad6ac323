"""Measure growth with examples and with mail: python scripts/scale.py DIR [TABLE...]

DIR holds the public corpora. None of them is large enough, so the training sets are spliced. A
message has the headers of one of trec07's and spamassassin's train messages, the end of a second
and the start of a third with the same label. A row of text is cut from train texts with one label.
Made-up words keep the vocabulary growing. The mail that is classified is trec07's real test half.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil
from halves import documents, print_table
from timing import TEXTDWV, Command, Usage, in_turns, run

ROW_BYTES = 75
CAP = 4 * 10**9  # Bytes of address space for each process.


def splice_mail(root: Path, size: int, folder: Path) -> None:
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


def splice_rows(corpus: Path, size: int, path: Path) -> None:
    rng, real, texts = random.Random(0), documents(corpus, "train"), defaultdict(list)
    for document in real:
        texts[document.label].append(document.text)
    with path.open("w") as file:
        for document in rng.choices(real, k=size):
            words = document.text.split()
            words = [*words[len(words) // 2 :][:6], f"{rng.getrandbits(20):x}"]
            while len(text := " ".join(words).encode()) < ROW_BYTES:
                words += rng.choice(texts[document.label]).split()
            row = {"text": text[:ROW_BYTES].decode(errors="ignore"), "label": document.label}
            file.write(f"{json.dumps(row)}\n")


def watched(command: Command, work: Path) -> tuple[Usage, str]:
    """Also return the peak of all the command's processes together, with shared pages once."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, command, work)
        while wait([running], timeout=0.25).not_done:
            with suppress(psutil.Error):  # One has just ended.
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
    return running.result(), f"{peak / 2**20:,.0f} MB"


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 2**20:,.0f} MB"


class Scale:
    """Each public method prints a table."""

    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.root, self.work = options, options.root.resolve(), work
        self.mail = sorted((self.root / "trec07" / "test").glob("*.mbox"))

    def messages(self) -> None:
        def cells(size: int) -> list[object]:
            splice_mail(self.root, size, self.work / str(size))
            model = self.work / f"{size}.dwv"
            training = watched([TEXTDWV, "train", size, "--model", model], self.work)
            (usage,) = in_turns(3, lambda: self._classify(model))
            return [f"{size:,}", *training, usage, megabytes(model)]

        header = ["Messages", "`train`", "All its processes", f"`classify`, {self._count():,}"]
        print_table([*header, "Model file"], map(cells, self.options.messages))

    def rows(self) -> None:
        def cells(corpus: str) -> Iterator[object]:
            table, model = self.work / f"{corpus}.jsonl", self.work / f"{corpus}.dwv"
            splice_rows(self.root / corpus, self.options.rows, table)
            labels = {document.label for document in documents(self.root / corpus, "train")}
            yield f"{self.options.rows:,} from {corpus}, {len(labels)} labels"
            capped = ["prlimit", f"--as={CAP}", TEXTDWV, "train", table, "--model", model]
            yield from watched(capped, self.work)
            yield megabytes(model)

        header = [f"Rows of {ROW_BYTES} bytes", f"`train`, capped at {CAP // 10**9} GB"]
        rows = (list(cells(corpus)) for corpus in ("sms", "banking77"))
        print_table([*header, "All its processes", "Model file"], rows)

    def stream(self) -> None:
        model = self._model()
        rows = ([f"{self._count() * n:,}", self._classify(model, times=n)] for n in (1, 10))
        print_table(["Messages", "`classify`"], rows)

    def _count(self) -> int:
        return len(documents(self.root / "trec07", "test"))

    def _model(self) -> Path:
        if not (model := self.work / "trec07.dwv").exists():
            run([TEXTDWV, "train", self.root / "trec07" / "train", "--model", model], self.work)
        return model

    def _classify(self, model: Path, *flags: object, times: int = 1) -> Usage:
        return run([TEXTDWV, "classify", *self.mail * times, "--model", model, *flags], self.work)


TABLES = ("messages", "stream", "rows")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--messages", type=int, nargs="+", default=[10_000, 60_000, 100_000])
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_intermixed_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no table is named {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.tables or TABLES:
            getattr(Scale(options, Path(scratch)), name)()
