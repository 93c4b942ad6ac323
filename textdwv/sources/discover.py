"""Paths and labelled sources to shards, in input order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from textdwv.errors import InputError
from textdwv.labels import SENT, SPAM
from textdwv.sources import contents
from textdwv.sources.batch import Batch, Entry, Found, batches
from textdwv.sources.contents import Kind
from textdwv.sources.labelling import UNLABELLED, Labeller, Rule, Skip
from textdwv.sources.mail.enclosed import Forwards, originals
from textdwv.sources.mail.state import State
from textdwv.sources.options import ReadOptions
from textdwv.sources.plan import Path, Source, Step, labelled_plan, plain_plan
from textdwv.sources.raw import TOO_LARGE, Raw, Shard
from textdwv.sources.stream import Stream
from textdwv.sources.tally import Place, Tally
from textdwv.sources.tree import File, maildir_files

SPAM_SAMPLED = 8  # Of each shard, to tell whether most spam is forwarded.

_DEFAULTS = ReadOptions()
_UNREADABLE = Skip("unreadable")


def shards(
    paths: Iterable[Path],
    options: ReadOptions = _DEFAULTS,
    tally: Tally | None = None,
    label: str | None = None,
) -> Iterator[Shard]:
    """Return every document that is not deleted, without labels.

    A missing path raises at once. ``tally.kept_columns`` is complete on return. If the documents
    are to be taught a ``label``, a table with labels of its own is refused.
    """
    tally = tally or Tally()
    runs = []
    for step in plain_plan(paths, options):
        run = _entries(step._replace(label=label), options, tally)
        if options.keep_columns and not step.folder.is_mailbox:
            run = chain(list(islice(run, 1)), run)
        runs.append(run)
    return batches(chain.from_iterable(runs))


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
    entries = _labelled(labelled_plan(sources, labeller), labeller, tally or Tally())
    return _unwrapped(batches(entries), options.attached)


@dataclass(frozen=True)
class _Originals:
    """A batch whose wrappers and forwards give way to the messages inside them."""

    batch: Batch
    attached: bool | None

    @property
    def count(self) -> int:
        return self.batch.count

    def read(self) -> list[Raw]:
        raws = []
        for raw in self.batch.read():
            if isinstance(raw.data, bytes) and raw.label != SENT:
                raws += [Raw(data, *raw[1:]) for data in originals(raw.data, self.attached)]
            else:
                raws.append(raw)
        return raws


def _unwrapped(found: Iterable[Batch], attached: bool | None) -> Iterator[Shard]:
    forwards = Forwards(attached)
    for batch in found:
        spam = [entry for entry in batch.entries if entry[3] == SPAM]
        sample = spam[:: len(spam) // SPAM_SAMPLED or 1]
        for raw in _Originals(Batch(sample), attached).read():
            if isinstance(raw.data, bytes):
                forwards.count(raw.data, len(spam) / len(sample))
        yield _Originals(batch, attached)
    forwards.check()


def _labelled(plan: list[Step], labeller: Labeller, tally: Tally) -> Iterator[Entry]:
    for step in plan:
        yield from _entries(step, labeller.options, tally)
        path, place = step.folder.path, tally.places[step.folder.path]
        if step.own_labels and list(place.skipped) == [UNLABELLED.reason] and not place.labels:
            raise InputError(f"Nothing in {path} has a label. Give it one, as in spam={path}")
    labeller.check_takeout()
    tally.matches.update(labeller.matches())


def _entries(step: Step, options: ReadOptions, tally: Tally) -> Iterator[Entry]:
    folder = step.folder
    place = tally.places[folder.path]
    if folder.read:
        found = folder.read(partial(_is_wanted, step.rule))
        yield from _numbered(found, folder.path, step.rule, place)
    for file in maildir_files(folder.path) if folder.is_maildir else folder.files:
        if file.kind is Kind.EMPTY:
            continue
        if file.kind not in step.wanted:
            place.skipped["other files"] += 1
        elif file.kind is Kind.MESSAGE:
            message = contents.message_file(file.path, file.state)
            yield from _numbered([message], file.path, step.rule, place)
        else:
            yield from _numbered(_read(file, step, options, tally), file.path, step.rule, place)


def _is_wanted(rule: Rule | None, state: State) -> bool:
    """Say whether a message is worth downloading."""
    return not (state.deleted or (rule and isinstance(rule(Found(b"", state)), Skip)))


def _numbered(
    documents: Iterable[Found], source: str, rule: Rule | None, place: Place
) -> Iterator[Entry]:
    position, label = 0, None
    for found in documents:
        if found.state.deleted:
            place.skipped["deleted"] += 1
            continue
        if rule:
            result = _fault(found, place) or rule(found)
            if isinstance(result, Skip):
                place.skipped[result.reason] += 1
                continue
            label = result
            place.labels[label] += 1
        yield found.content, source, position, label, found.columns, found.error
        position += 1


def _fault(found: Found, place: Place) -> Skip | None:
    """Return why a document would make no example."""
    if found.error not in (None, TOO_LARGE):
        if _UNREADABLE.reason not in place.skipped:
            place.notes.append(f"first fault: {found.error}")
        return _UNREADABLE
    return (
        Skip("without text")
        if isinstance(found.content, str) and not found.content.strip()
        else None
    )


def _read(file: File, step: Step, options: ReadOptions, tally: Tally) -> Iterator[Found]:
    with Stream(file.path) as stream:
        kind = file.kind or contents.kind_of(file.path, stream.head)
        if kind is Kind.TEXT and file.kind is None:
            from textdwv.sources.tables.columns import looks_like_table

            if step.own_labels or options.text_column or looks_like_table(stream.head):
                kind = Kind.TABLE
        if kind is Kind.BINARY and step.rule:
            raise InputError(f"{file.path}: {contents.NOT_A_DOCUMENT}")
        if kind is Kind.TABLE:
            yield from _rows(file.path, stream, step, options, tally)
        else:
            yield from contents.documents(file.path, stream, kind)
        if stream.error:
            yield Found(b"", error=stream.error)


def _rows(
    path: str, stream: Stream, step: Step, options: ReadOptions, tally: Tally
) -> Iterator[Found]:
    from textdwv.sources.tables import columns
    from textdwv.sources.tables import table as tables

    table = tables.read_table(path, stream)
    if not table.sample:
        return
    if not table.columns:
        raise InputError(f"{path} has no rows with text. Check that it is a table.")
    choice = columns.choose(path, table, options, step.own_labels)
    if step.label:
        columns.check_unlabelled(path, table, choice, options, step.label)
    if step.own_labels and not choice.labels and not step.default_label:
        raise InputError(
            f"{path} has no column of labels among {', '.join(map(repr, table.columns[:20]))}. "
            "Name one with --label-column, or give the file as LABEL=PATH."
        )
    tally.places[step.folder.path].notes.append(choice.describe())
    if options.keep_columns:
        known = {*choice.text, *tally.kept_columns}
        tally.kept_columns += [column for column in table.columns if column not in known]
    yield from columns.documents(table, choice, options, step.default_label)
