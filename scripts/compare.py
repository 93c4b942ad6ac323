"""Count the errors of textdwv and its peers: python scripts/compare.py DIR/CORPUS...

Each program is trained on a corpus's train half and tested on its test half, at its default
decision. For textdwv that is the label; for the others, "unsure" counts as ham. A cell has the
errors, then the accuracy. scripts/peers has each program's setup, and what to install.
"""

import argparse
from collections.abc import Iterator
from operator import ne
from pathlib import Path

from halves import print_table
from peers import PROGRAMS, untrained
from peers.samples import Sample

USUAL = [name for name in PROGRAMS if name != "fasttext-raw"]


def cells(corpus: Path, names: list[str], limit: int | None) -> Iterator[str]:
    examples, test = Sample(corpus, "train", limit), Sample(corpus, "test", limit)
    yield f"{corpus.resolve().name}, {len(test):,}"
    for name in names:
        if PROGRAMS[name].needs_mail and not test.is_mail:
            yield ""
            continue
        with untrained(name) as program:
            program.train(examples)
            program.classify(test)
            labels = program.labels()
        if len(labels) != len(test):
            raise SystemExit(f"{name} gave {len(labels):,} labels for {len(test):,} documents.")
        errors = sum(map(ne, labels, test.labels))
        yield f"{errors:,} ({1 - errors / len(test):.2%})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="DIR/CORPUS")
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=USUAL)
    parser.add_argument("--limit", type=int, help="use only this many documents of each half")
    options = parser.parse_args()
    print_table(
        ["Corpus, test documents", *options.programs],
        (list(cells(corpus, options.programs, options.limit)) for corpus in options.corpora),
    )
