"""Mailboxes, files and tables as lazy streams of documents."""

from collections.abc import Iterable, Iterator
from typing import Any

from textdwv.labels import SENT, SPAM, canonical
from textdwv.sources.discover import labelled_shards, shards
from textdwv.sources.mail.enclosed import Forwards, originals
from textdwv.sources.mail.placeholder import is_placeholder
from textdwv.sources.options import ReadOptions
from textdwv.sources.plan import Path, Source
from textdwv.sources.raw import Raw, Shard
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


def read_sent(*sources: Source, **options: Any) -> Iterator[Document]:
    """Return the sent mail of these mail accounts, which says whom their user knows."""
    found = labelled_shards(sources, ReadOptions(**options), sent=True)
    return (d for shard in found for d in parse_all(r for r in shard.read() if r.label == SENT))


def read_lessons(label: str, paths: Iterable[Path], options: ReadOptions) -> list[Document]:
    """Return what ``textdwv learn`` teaches, or stop where that would teach the wrong thing."""
    label = canonical(label)
    found = _documents(shards(paths, options, label=label))
    documents = teachable((d for d in found if not is_placeholder(d.raw or b"")), options.attached)
    forwards = Forwards(options.attached)
    for document in documents if label == SPAM else ():
        forwards.count(document.raw or b"")
    forwards.check()
    return documents


def teachable(documents: Iterable[Document], attached: bool | None = None) -> list[Document]:
    """Replace SpamAssassin's wrappers and, with ``attached``, forwards by the messages inside."""
    items: list[Document | Raw] = []
    for document in documents:
        inside = originals(document.raw, attached) if document.raw else []
        if not inside or inside[0] is document.raw:
            items.append(document)
        else:
            items += [Raw(data, document.source, document.index, document.label) for data in inside]
    return parse_all(items)


def _documents(batches: Iterable[Shard]) -> Iterator[Document]:
    return (document for shard in batches for document in parse_all(shard.read()))
