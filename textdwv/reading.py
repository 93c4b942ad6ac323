"""Mailboxes, files and tables as lazy streams of documents."""

from collections.abc import Iterable, Iterator
from typing import Any

from textdwv.sources.discover import labelled_shards, shards
from textdwv.sources.options import ReadOptions
from textdwv.sources.plan import Path, Source
from textdwv.sources.raw import Shard
from textdwv.text.document import Document
from textdwv.text.parse import parse_all


def read(*paths: Path, **options: Any) -> Iterator[Document]:
    """Return the documents at these paths, in order. The options are those of ``ReadOptions``.

    A missing path raises ``InputError`` at once. A document that cannot be read has an ``error``.
    """
    return _documents(shards(paths, ReadOptions(**options)))


def read_labelled(*sources: Source, **options: Any) -> Iterator[Document]:
    """Return the documents that ``textdwv train`` would learn, each with its ``label``.

    A source is a path, ``"LABEL=PATH"`` or a pair of label and path.
    """
    return _documents(labelled_shards(sources, ReadOptions(**options)))


def _documents(batches: Iterable[Shard]) -> Iterator[Document]:
    return (document for shard in batches for document in parse_all(shard.read()))
