"""Read the public corpora, laid out as corpora/README.md describes."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from textdwv import Document, read_labelled

CORPORA = (
    "spamassassin", "trec07", "enron1", "enron2", "enron3", "sms", "chinese", "r8", "20news",
)  # fmt: skip


def source(corpus: Path, half: str) -> Path:
    """Return the folder or file that holds the "train" or "test" half."""
    return corpus / half if (corpus / half).is_dir() else corpus / f"{half}.jsonl"


@cache
def documents(corpus: Path, half: str) -> list[Document]:
    return list(read_labelled(source(corpus, half)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row as soon as it is ready."""
    print("\n|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
