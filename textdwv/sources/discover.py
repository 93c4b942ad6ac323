"""Paths and labelled sources to shards, in input order."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from textdwv.errors import InputError
from textdwv.labels import SENT, SPAM
from textdwv.sources.batch import Batch, Entry, batches
from textdwv.sources.labelling import UNLABELLED, Labeller
from textdwv.sources.mail.enclosed import Forwards, originals
from textdwv.sources.options import ReadOptions
from textdwv.sources.plan import Path, Source, Step, labelled_plan, plain_plan
from textdwv.sources.raw import TOO_LARGE, Original, Raw, Shard
from textdwv.sources.reader import Reader
from textdwv.sources.tally import Tally

SPAM_SAMPLED = 8  # Of each shard, to tell whether most spam is forwarded.

_DEFAULTS = ReadOptions()


def shards(
    paths: Iterable[Path],
    options: ReadOptions = _DEFAULTS,
    tally: Tally | None = None,
    label: str | None = None,
    originals: deque[Original] | None = None,
) -> Iterator[Shard]:
    """Return every document that is not deleted, without labels.

    A missing path raises at once. On return, ``tally`` has all its ``kept_columns`` and knows
    whether there is mail. A named file that cannot be read goes to its ``failures``; without a
    tally it is a document with an error. If the documents are to be taught a ``label``, a table
    with labels of its own is refused. ``originals`` receives each document as its file holds it.
    """
    reader = Reader(options, tally, originals=originals)
    with _in_users_terms(reader.tally):
        runs = []
        for step in plain_plan(paths, options, reader.tally):
            run = reader.read(step._replace(label=label))
            if options.keep_columns and not step.folder.is_mailbox:
                run = chain(list(islice(run, 1)), run)
            runs.append(run)
    return batches(_in_turn(runs, reader.tally))


def labelled_shards(
    sources: Iterable[Source],
    options: ReadOptions = _DEFAULTS,
    tally: Tally | None = None,
    sent: bool = False,
) -> Iterator[Shard]:
    """Return the documents that have a label, as teaching takes them.

    A source may also be a pair of label and path. With ``sent``, an account's sent mail comes too,
    under the label ``SENT``.
    """
    labeller = Labeller(options, sent)
    reader = Reader(options, tally, labeller)
    with _in_users_terms(reader.tally):
        plan = labelled_plan(sources, labeller, reader.tally)
    entries = _in_turn([_labelled(plan, reader, labeller)], reader.tally)
    return _unwrapped(batches(entries), options.attached)


@contextmanager
def _in_users_terms(tally: Tally) -> Iterator[None]:
    """Let an error name an archive, and not the directory that it was unpacked into."""
    try:
        yield
    except InputError as error:
        error.args = (tally.archives.shown(str(error)),)
        raise


def _in_turn(runs: list[Iterator[Entry | Shard]], tally: Tally) -> Iterator[Entry | Shard]:
    with _in_users_terms(tally):
        yield from chain.from_iterable(runs)


def _labelled(plan: list[Step], reader: Reader, labeller: Labeller) -> Iterator[Entry | Shard]:
    for step in plan:
        yield from reader.read(step)
        path, place = step.folder.path, reader.tally.places[step.folder.path]
        if step.own_labels and list(place.skipped) == [UNLABELLED.reason] and not place.labels:
            raise InputError(f"Nothing in {path} has a label. Give it one, as in spam={path}")
    labeller.check_takeout()
    reader.tally.matches.update(labeller.matches())


@dataclass(frozen=True)
class _Unwrapped:
    """A shard whose wrappers and forwards give way to the messages inside them."""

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
        spam = [e for e in shard.entries if e[3] == SPAM] if isinstance(shard, Batch) else []
        sample = spam[:: len(spam) // SPAM_SAMPLED or 1]
        for raw in _Unwrapped(Batch(sample), attached).read():
            if isinstance(raw.data, bytes):
                forwards.count(raw.data, len(spam) / len(sample))
        yield _Unwrapped(shard, attached)
    forwards.check()
