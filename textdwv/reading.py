"""Mailboxes, files and tables as lazy streams of documents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from textdwv.labels import SENT, SPAM, canonical, of_mail
from textdwv.sources.discover import shards, shards_with_labels
from textdwv.sources.mail.state import is_placeholder
from textdwv.sources.options import ReadOptions
from textdwv.sources.plan import Path, Source
from textdwv.sources.raw import TOO_LARGE, Entries, Raw, Shard
from textdwv.sources.tally import Tally
from textdwv.text.document import Document
from textdwv.text.enclosed import Forwards, originals
from textdwv.text.parse import parse_all

SPAM_SAMPLED = 8  # Of each shard, to tell whether most spam is forwarded.

_DEFAULTS = ReadOptions()


def read(*paths: Path, **options: Any) -> Iterator[Document]:
    """Return the documents at these paths, in order. The options are those of ``ReadOptions``.

    A missing path raises ``InputError`` at once. A document that cannot be read has an ``error``.
    """
    return _documents(shards(paths, ReadOptions(**options)))


def read_labelled(*sources: Source, **options: Any) -> Iterator[Document]:
    """Return the documents that ``textdwv train`` would learn, each with its ``label``.

    A source is a path, ``"LABEL=PATH"`` or a pair of label and path.
    """
    found = labelled_shards(sources, ReadOptions(**options), tally := Tally())
    return (replace(d, columns=tally.columns) if tally.columns else d for d in _documents(found))


def read_sent(*sources: Source, **options: Any) -> Iterator[Document]:
    """Return the sent mail of these mail accounts, which says whom their user knows."""
    found = labelled_shards(sources, ReadOptions(**options), sent=True)
    return (d for shard in found for d in parse_all(r for r in shard.read() if r.label == SENT))


def read_lessons(label: str, paths: Iterable[Path], options: ReadOptions) -> list[Document]:
    """Return what ``textdwv learn`` teaches, or stop where that would teach the wrong thing."""
    label = canonical(label)
    found = _documents(shards(paths, options, label=label))
    documents = [document for document in found if not is_placeholder(document.raw or b"")]
    forwards = Forwards(options.attached)
    for document in documents if of_mail(label) == SPAM else ():
        forwards.count(document.raw or b"")
    forwards.check()
    return teachable(documents, options.attached)


def labelled_shards(
    sources: Iterable[Source],
    options: ReadOptions = _DEFAULTS,
    tally: Tally | None = None,
    sent: bool = False,
) -> Iterator[Shard]:
    """Return the shards of ``shards_with_labels``, with wrappers and forwards replaced."""
    return _unwrapped(shards_with_labels(sources, options, tally, sent), options.attached)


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


@dataclass(frozen=True)
class _Unwrapped:
    """A shard that gives the messages inside its wrappers and forwards."""

    shard: Shard
    attached: bool | None

    @property
    def count(self) -> int:
        return self.shard.count

    def read(self) -> list[Raw]:
        raws = []
        for raw in self.shard.read():
            if raw.error not in (None, TOO_LARGE):  # Its file has gone since it was listed.
                continue
            if isinstance(raw.data, bytes) and raw.label != SENT:
                raws += [Raw(data, *raw[1:]) for data in originals(raw.data, self.attached)]
            else:
                raws.append(raw)
        return raws


def _unwrapped(found: Iterable[Shard], attached: bool | None) -> Iterator[Shard]:
    forwards = Forwards(attached)
    for shard in found:
        spam = [e for e in shard.entries if e[3] == SPAM] if isinstance(shard, Entries) else []
        sample = spam[:: len(spam) // SPAM_SAMPLED or 1]
        for raw in Entries(sample).read():
            if isinstance(raw.data, bytes):
                forwards.count(raw.data, len(spam) / len(sample))
        yield _Unwrapped(shard, attached)
    forwards.check()
