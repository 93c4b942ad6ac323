"""Paths to shards of documents, in input order: numbered, labelled or skipped, and counted."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from textdwv.errors import InputError, UnreadableError, naming
from textdwv.sources import contents
from textdwv.sources.folder import MAIL_KINDS, File, Folder, Kind, kind_of, partition_of
from textdwv.sources.labelling import UNLABELLED, Labeller, LabelOf, Skip
from textdwv.sources.mail.folders import Role, role_of
from textdwv.sources.options import Columns, ReadOptions
from textdwv.sources.plan import Path, Source, Step, labelled_plan, plain_plan
from textdwv.sources.raw import (
    TOO_LARGE,
    Entry,
    Found,
    Frame,
    Shard,
    State,
    header_of,
    loaded,
    sharded,
)
from textdwv.sources.stream import Stream, is_pipe
from textdwv.sources.tally import Place, Tally
from textdwv.sources.tree import maildir_files, states_of

FAULTS_NAMED = 10

_DEFAULTS = ReadOptions()


class Originals(NamedTuple):
    """One document, or a shard of a table's rows, as its file holds it."""

    path: str
    items: Any  # A list of one ``Found``, or a page's originals.
    frame: Frame | None = None  # Only a table has these.
    header: Sequence[str] = ()
    partition: dict[str, object] | None = None
    rows: Any = None  # Their ``Rows``.


def paired(
    waiting: deque[Originals], results: Sequence[Any]
) -> Iterator[tuple[Originals, Sequence[Any]]]:
    """Pair a shard's results with the originals, taken from the queue that `shards` fills."""
    start = 0
    while waiting and (start < len(results) or not len(waiting[0].items)):
        originals = waiting.popleft()
        yield originals, results[start : (start := start + len(originals.items))]


def shards(
    paths: Iterable[Path],
    options: ReadOptions = _DEFAULTS,
    tally: Tally | None = None,
    label: str | None = None,
    originals: deque[Originals] | None = None,
    lists_columns: bool = False,
) -> Iterator[Shard]:
    """Return every document that is not deleted, without labels. A missing path raises at once.

    A file that cannot be read goes to the tally's ``failures``, or else is a document with an
    error. If the documents are to be taught a ``label``, a table with labels of its own is refused.
    With ``lists_columns``, the tally has all its ``kept_columns`` on return.
    """
    reader = Reader(options, tally, originals=originals)
    with reader.tally.archives.naming():
        plan = plain_plan(paths, options, reader.tally)
        runs = [reader.read(step._replace(label=label)) for step in plan]
        for n, step in enumerate(plan if lists_columns else ()):
            runs[n] = _with_columns_listed(step, runs[n], reader)
    return reader.shards(chain(*runs, reader.unpacking_failures()))


def shards_with_labels(
    sources: Iterable[Source], options: ReadOptions, tally: Tally | None, sent: bool
) -> Iterator[Shard]:
    """Return the documents that have a label, as their files hold them.

    A source may also be a pair of label and path. With ``sent``, an account's sent mail comes too,
    under the label ``SENT``.
    """
    labeller = Labeller(options, sent)
    reader = Reader(options, tally, labeller)
    with reader.tally.archives.naming():
        plan = labelled_plan(sources, labeller, reader.tally)
    return reader.shards(_labelled(plan, reader, labeller))


class Reader:
    def __init__(
        self,
        options: ReadOptions,
        tally: Tally | None,
        labeller: Labeller | None = None,
        originals: deque[Originals] | None = None,
    ) -> None:
        self.options, self.tally, self._originals = options, tally or Tally(), originals
        self._labeller, self._reports_failures = labeller, tally is not None

    def shards(self, found: Iterable[Entry | Shard]) -> Iterator[Shard]:
        with self.tally.archives.naming():
            yield from sharded(found)

    def read(self, step: Step) -> Iterator[Entry | Shard]:
        """Yield a folder's documents. Rows that need no label come in shards, still unparsed."""
        folder = step.folder
        step = step._replace(states=states_of(folder))
        step = step._replace(label_of=self._screened(step))
        if folder.read:
            by_header = bool(step.account) and role_of(folder.name, folder.flags) is Role.ALL_MAIL
            found = folder.read(partial(_is_wanted, step.label_of), by_header)
            yield from self._numbered(found, File(folder.path, Kind.MBOX), step)
        for file in maildir_files(folder.path) if folder.is_maildir else folder.files:
            if file.kind is Kind.EMPTY:
                continue
            if file.kind and file.kind not in step.wanted:
                self.tally.places[folder.path].skipped["other files"] += 1
            elif file.kind is Kind.MESSAGE:
                message = contents.message_file(file.path, file.state)
                yield from self._numbered([message], file, step)
            else:
                with naming(file.path):
                    yield from self._file(file, step)

    def unpacking_failures(self) -> Iterator[Entry]:
        for path, why in self.tally.archives.failures:
            self.tally.failures.append(f"{path}: {why}")
            if not self._reports_failures:
                yield b"", path, 0, None, None, why

    def _screened(self, step: Step) -> LabelOf | None:
        labeller, label_of, folder = self._labeller, step.label_of, step.folder
        if not (labeller and label_of and step.account):
            return label_of
        is_takeout = label_of == labeller.takeout  # Its messages name their own folders.
        if labeller.role(folder.name, folder.flags) is Role.ALL_MAIL and not is_takeout:
            takes_unread = bool(step.label) or self.options.include_unread
            label_of = labeller.archived(label_of, folder, step.account, _headers, takes_unread)
        return labeller.screened(label_of, folder, has_index=bool(step.states))

    def _file(self, file: File, step: Step) -> Iterator[Entry | Shard]:
        """A file that fails stops training, which would lack its rows. Otherwise it is reported."""
        count = 0
        try:
            with Stream(file.path, self.options.encoding, live=self.options.lines) as stream:
                if (kind := self._kind(file, stream, step)) is Kind.TABLE:
                    items = self._table(file, stream, step)
                else:
                    found = contents.documents(file.path, stream, kind, self._originals is not None)
                    items = self._numbered(found, file, step)
                for item in items:
                    count += 1 if isinstance(item, tuple) else item.count
                    yield item
                if (fault := stream.error) and kind is Kind.TABLE:
                    raise UnreadableError(fault)
        except (InputError, OSError) as error:
            needs_option = isinstance(error, InputError) and not isinstance(error, UnreadableError)
            if step.label_of or (needs_option and not self._reports_failures):
                raise
            fault = str(error)
            if isinstance(error, OSError):
                fault = f"Cannot read it: {error.strerror}."
        if fault:
            yield from self._numbered([Found("", error=fault, failed=True)], file, step, count)

    def _kind(self, file: File, stream: Stream, step: Step) -> Kind:
        kind = file.kind or kind_of(file.path, stream.head)
        may_be_text = file.kind is None and kind in (Kind.MESSAGE, Kind.INDEX)
        if self.options.lines and (kind is Kind.TEXT or may_be_text or stream.is_pipe):
            return Kind.TABLE
        if kind is Kind.TEXT and file.kind is None:
            from textdwv.sources.tables.table import looks_like_table

            is_told = self.options.text_column or self.options.separator
            if step.own_labels or is_told or looks_like_table(stream.head):
                return Kind.TABLE
        return kind

    def _table(self, file: File, stream: Stream, step: Step) -> Iterator[Entry | Shard]:
        from textdwv.sources.tables.columns import as_remembered, check_labels, choose, labelling_of
        from textdwv.sources.tables.table import read_table, shards_of

        options, notes = self.options, self.tally.places[step.folder.path].notes
        partition = partition_of(file.path) if file.kind else {}
        table = read_table(file.path, stream, options, partition)
        originals = Originals(file.path, [], table.frame, table.header, partition)
        if self._originals is not None:
            self._originals.append(originals)
        if not table.sample:
            return
        options = as_remembered(table, options)
        choice = choose(table, options, step.own_labels)
        if choice.labels and not choice.is_ours:
            self.tally.labelling.update(labelling_of(choice.labels, options))
        check_labels(table, choice, options, step.label, step.own_labels and not step.default_label)
        if len(table.columns) > 1 or not options.lines:
            notes += filter(None, [table.note, choice.describe()])
        if table.frame.format != "lines" and not choice.is_ours:
            self._compare_columns(choice.text, notes)
        source = self.tally.archives.shown(file.path)
        pages = shards_of(table, choice, options, source, self._originals is not None)
        if step.label_of:
            found = chain.from_iterable(rows.labelled(step.default_label) for rows, _ in pages)
            yield from self._numbered(found, file, step)
        else:
            for rows, items in pages:
                if self._originals is not None:
                    self._originals.append(originals._replace(items=items, rows=rows))
                yield rows
        if stream.encoding and not options.encoding and not stream.recoded_from:
            notes.append(f"read as {stream.encoding} (--encoding overrides)")

    def _compare_columns(self, chosen: Columns, notes: list[str]) -> None:
        """Record the columns for a new model, or note those of an old one that the table lacks."""
        known, found = self.options.columns or {}, set(map(str.casefold, chosen))
        if self.options.text_column or not (known or "".join(chosen).isdigit()):
            self.tally.columns.update({} if self.tally.columns else chosen)
        elif len(known) > 1 and (lacking := [c for c in known if c.casefold() not in found]):
            notes.append(f"it lacks the model's column {' and '.join(map(repr, lacking))}")

    def _numbered(
        self, documents: Iterable[Found], file: File, step: Step, position: int = 0
    ) -> Iterator[Entry]:
        label_of, label, place = step.label_of, None, self.tally.places[step.folder.path]
        source = self.tally.archives.shown(file.path)
        for found in documents:
            if step.states and not found.error:
                found = found._replace(state=step.states(header_of(found)))
            if found.state.deleted:
                place.skipped["deleted"] += 1
                continue
            if found.failed and not self._keeps_row(found, file, step, position):
                continue
            if label_of:
                result = _fault(found, place) or label_of(found)
                if isinstance(result, Skip):
                    place.skipped[result.reason] += 1
                    continue
                label = result
                place.labels[label] += 1
            if source != file.path:  # The unpacked copy may be gone before a worker reads it.
                found = loaded(found)
            if self._originals is not None:
                self._originals.append(Originals(file.path, [found]))
            yield found.content, source, position, label, found.columns, found.error
            position += 1

    def _keeps_row(self, found: Found, file: File, step: Step, position: int) -> bool:
        """Deal with a file that could not be read. Among others in a folder, it keeps its row."""
        is_lost = file.kind is None and position == 0
        if step.label_of and is_lost:
            raise InputError(str(found.error))
        if not step.label_of:
            self.tally.failures.append(self.tally.archives.shown(f"{file.path}: {found.error}"))
        return not (is_lost and self._reports_failures)


def _labelled(plan: list[Step], reader: Reader, labeller: Labeller) -> Iterator[Entry | Shard]:
    for step in plan:
        yield from reader.read(step)
        path, place = step.folder.path, reader.tally.places[step.folder.path]
        has_none = list(place.skipped) == [UNLABELLED.reason] and not place.labels
        if step.own_labels and has_none and not partition_of(path):
            raise InputError(f"Nothing in {path} has a label. Give it one, as in spam={path}")
    labeller.check_takeout()
    reader.tally.matches.update(labeller.matches())


def _with_columns_listed(step: Step, run: Iterator[Any], reader: Reader) -> Iterator[Entry | Shard]:
    """Read a file ahead for its columns, or the first rows of a pipe."""
    if step.folder.is_mailbox:
        return run
    if any(not file.kind and is_pipe(file.path) for file in step.folder.files):
        ahead: Iterable[Any] = list(islice(run, 1))
        run = chain(ahead, run)
    else:
        ahead = Reader(reader.options, Tally()).read(step._replace(wanted=[Kind.TABLE]))
    for rows in ahead:
        if isinstance(rows, tuple):
            break
        reader.tally.kept_columns |= dict.fromkeys(rows.kept_columns())
        if rows.format not in ("json", "jsonl"):  # In those, any row may bring a new key.
            break
    return run


def _headers(folder: Folder) -> Iterator[bytes]:
    """Return the header of each message that is not deleted, and download no more."""
    if folder.read:
        return (header_of(x) for x in folder.read(lambda _: False, True) if not x.state.deleted)
    entries = Reader(_DEFAULTS, Tally()).read(Step(folder, wanted=MAIL_KINDS))
    return (header_of(Found(entry[0])) for entry in entries if isinstance(entry, tuple))


def _is_wanted(label_of: LabelOf | None, state: State) -> bool:
    """Say whether a message is worth downloading."""
    return not (state.deleted or (label_of and isinstance(label_of(Found(b"", state)), Skip)))


def _fault(found: Found, place: Place) -> Skip | None:
    """Return why a document would make no example."""
    if found.error not in (None, TOO_LARGE):
        if place.skipped["unreadable"] < FAULTS_NAMED and found.error not in place.notes:
            place.notes.append(str(found.error))
        return Skip("unreadable")
    if isinstance(found.content, str) and not found.content.strip():
        return Skip("without text")
    return None
