"""Paths and labelled sources to shards, in input order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING

from textdwv.errors import InputError
from textdwv.sources import contents
from textdwv.sources.batch import (
    SHARD_DOCUMENTS,
    Entry,
    Found,
    State,
    batches,
    header_of,
    loaded,
)
from textdwv.sources.folder import File, Kind, kind_of
from textdwv.sources.labelling import UNLABELLED, Labeller, Rule, Skip
from textdwv.sources.mail.folders import Role, role_of
from textdwv.sources.options import ReadOptions
from textdwv.sources.plan import Path, Source, Step, labelled_plan, plain_plan
from textdwv.sources.raw import TOO_LARGE, Original, Shard
from textdwv.sources.stream import Stream
from textdwv.sources.tally import Place, Tally
from textdwv.sources.tree import files_of, states_of

_DEFAULTS = ReadOptions()
if TYPE_CHECKING:
    from textdwv.sources.tables.table import Table

FAULTS_NAMED = 10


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


def labelled_batches(
    sources: Iterable[Source],
    options: ReadOptions = _DEFAULTS,
    tally: Tally | None = None,
    sent: bool = False,
) -> Iterator[Shard]:
    """Return the documents that have a label, as their files hold them.

    A source may also be a pair of label and path. With ``sent``, an account's sent mail comes too,
    under the label ``SENT``.
    """
    labeller = Labeller(options, sent)
    reader = Reader(options, tally, labeller)
    with _in_users_terms(reader.tally):
        plan = labelled_plan(sources, labeller, reader.tally)
    return batches(_in_turn([_labelled(plan, reader, labeller)], reader.tally))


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


def _labelled(plan: list[Step], reader: "Reader", labeller: Labeller) -> Iterator[Entry | Shard]:
    for step in plan:
        yield from reader.read(step)
        path, place = step.folder.path, reader.tally.places[step.folder.path]
        if step.own_labels and list(place.skipped) == [UNLABELLED.reason] and not place.labels:
            raise InputError(f"Nothing in {path} has a label. Give it one, as in spam={path}")
    labeller.check_takeout()
    reader.tally.matches.update(labeller.matches())


class Reader:
    def __init__(
        self,
        options: ReadOptions,
        tally: Tally | None,
        labeller: Labeller | None = None,
        originals: deque[Original] | None = None,
    ) -> None:
        self.options, self.tally, self._originals = options, tally or Tally(), originals
        self._reports_failures = tally is not None
        self._screen = None
        if labeller:
            from textdwv.sources.screening import Screen

            self._screen = Screen(labeller)

    def read(self, step: Step) -> Iterator[Entry | Shard]:
        """Yield a folder's documents. Rows that need no label come in shards, still unparsed."""
        folder = step.folder
        step = step._replace(states=states_of(folder))
        if self._screen and step.rule and step.account:
            step = step._replace(rule=self._screen.rule(step, step.rule))
        if folder.read:
            by_header = bool(step.account) and role_of(folder.name, folder.flags) is Role.ALL_MAIL
            found = folder.read(partial(_is_wanted, step.rule), by_header)
            yield from self._numbered(found, File(folder.path, Kind.MBOX), step)
        for file in files_of(folder):
            if file.kind is Kind.EMPTY:
                continue
            if file.kind not in step.wanted:
                self.tally.places[folder.path].skipped["other files"] += 1
            elif file.kind is Kind.MESSAGE:
                message = contents.message_file(file.path, file.state)
                yield from self._numbered([message], file, step)
            else:
                yield from self._file(file, step)

    def _file(self, file: File, step: Step) -> Iterator[Entry | Shard]:
        with Stream(file.path, self.options.encoding, live=self.options.lines) as stream:
            kind = self._kind(file, stream, step)
            if kind is Kind.TABLE:
                yield from self._table(file, stream, step)
                return
            found = contents.documents(file.path, stream, kind, self._originals is not None)
            yield from self._numbered(_with_damage(found, stream), file, step)

    def _kind(self, file: File, stream: Stream, step: Step) -> Kind:
        kind = file.kind or kind_of(file.path, stream.head)
        is_named_text = file.kind is None and kind in (Kind.MESSAGE, Kind.INDEX)  # By a guess.
        if self.options.lines and (kind is Kind.TEXT or is_named_text or stream.is_pipe):
            return Kind.TABLE
        if kind is Kind.TEXT and file.kind is None:
            from textdwv.sources.tables.columns import looks_like_table

            is_told = self.options.text_column or self.options.separator
            if step.own_labels or is_told or looks_like_table(stream.head):
                return Kind.TABLE
        return kind

    def _table(self, file: File, stream: Stream, step: Step) -> Iterator[Entry | Shard]:
        from textdwv.sources.tables.table import read_table

        table = read_table(file.path, stream, self.options)
        count = (yield from self._rows(table, file, step)) if table.sample else 0
        if stream.encoding and not self.options.encoding and not stream.recoded_from:
            note = f"read as {stream.encoding} (--encoding overrides)"
            self.tally.places[step.folder.path].notes.append(note)
        yield from self._numbered(_with_damage((), stream), file, step, count)

    def _rows(self, table: "Table", file: File, step: Step) -> Generator[Entry | Shard, None, int]:
        from textdwv.sources.tables import columns
        from textdwv.sources.tables.rows import Rows

        options, tally, records = self.options, self.tally, table.records
        choice = columns.choose(file.path, table, options, step.own_labels)
        if step.label:
            columns.check_unlabelled(file.path, table, choice, options, step.label)
        if step.own_labels and not choice.labels and not step.default_label:
            raise columns.no_labels(file.path, table)
        if len(table.columns) > 1 or not options.lines:
            tally.places[step.folder.path].notes += filter(None, [records.note, choice.describe()])
        needed, dropped = [*choice.text, *(choice.labels.columns if choice.labels else ())], None
        if options.keep_columns:
            needed, dropped = table.columns, [] if options.keep_text else choice.text
            known = {*tally.kept_columns, *dropped}
            tally.kept_columns += [column for column in table.columns if column not in known]
        pages = records.pages
        if records.narrowed:
            pages = records.narrowed(needed, self._originals is not None)
        rows = partial(Rows, records.row_of, choice, dropped)
        if step.rule:
            found = (rows(page.records).labelled(step.default_label) for page in pages)
            yield from self._numbered(chain.from_iterable(found), file, step)
            return len(table.sample)
        count, source = 0, tally.archives.shown(file.path)
        for page in pages:
            if self._originals is not None:
                self._originals += zip(repeat(records.frame), repeat(file.path), page.originals)
            for at in range(0, len(page.records), SHARD_DOCUMENTS):
                yield rows(page.records[at : at + SHARD_DOCUMENTS], source, count + at)
            count += len(page.records)
        return count

    def _numbered(
        self, documents: Iterable[Found], file: File, step: Step, position: int = 0
    ) -> Iterator[Entry]:
        rule, label, place = step.rule, None, self.tally.places[step.folder.path]
        source = self.tally.archives.shown(file.path)
        for found in documents:
            if step.states and not found.error:
                found = found._replace(state=step.states(header_of(found)))
            if found.state.deleted:
                place.skipped["deleted"] += 1
                continue
            if found.failed and not self._keeps_row(found, file, step, position):
                continue
            if rule:
                result = _fault(found, place) or rule(found)
                if isinstance(result, Skip):
                    place.skipped[result.reason] += 1
                    continue
                label = result
                place.labels[label] += 1
            if source != file.path:  # The unpacked copy may be gone before a worker reads it.
                found = loaded(found)
            if self._originals is not None:
                self._originals.append(contents.original(file.path, found))
            yield found.content, source, position, label, found.columns, found.error
            position += 1

    def _keeps_row(self, found: Found, file: File, step: Step, position: int) -> bool:
        """Deal with a file that could not be read. Among others in a folder, it keeps its row."""
        is_lost = file.kind is None and position == 0
        if step.rule and is_lost:
            raise InputError(f"{file.path}: {found.error}")
        if not step.rule:
            self.tally.failures.append(self.tally.archives.shown(f"{file.path}: {found.error}"))
        return not (is_lost and self._reports_failures)


def _with_damage(documents: Iterable[Found], stream: Stream) -> Iterator[Found]:
    yield from documents
    if stream.error:
        yield Found(b"", error=stream.error, failed=True)


def _is_wanted(rule: Rule | None, state: State) -> bool:
    """Say whether a message is worth downloading."""
    return not (state.deleted or (rule and isinstance(rule(Found(b"", state)), Skip)))


def _fault(found: Found, place: Place) -> Skip | None:
    """Return why a document would make no example."""
    if found.error not in (None, TOO_LARGE):
        if place.skipped["unreadable"] < FAULTS_NAMED and found.error not in place.notes:
            place.notes.append(str(found.error))
        return Skip("unreadable")
    if isinstance(found.content, str) and not found.content.strip():
        return Skip("without text")
    return None
