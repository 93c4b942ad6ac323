"""The options of every command that reads documents, and its report on what it read."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli.groups import with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions

if TYPE_CHECKING:
    from textdwv.model.storage.store import Store
    from textdwv.sources.raw import Shard
    from textdwv.sources.tally import Tally
    from textdwv.writing.output import Output

FAILURES_SHOWN = 20

Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
TextColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A table's text column: a name, A.B, a number, or A,B."),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A table's label column; columns of 0 and 1: A,B; or none."),
]
MultiLabel = Annotated[
    bool | None,
    typer.Option("--multi-label/--single-label", help="Whether labels are tags, several a row."),
]
TagSeparator = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What separates the tags in a cell.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The encoding of tables and text files.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="What separates cells, such as ';' or tab.")
]
BackslashEscapes = Annotated[
    bool | None, typer.Option(help='Whether a quote in a cell is written \\", as by Spark.')
]
Header = Annotated[bool | None, typer.Option(help="Whether a table's first row names its columns.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Lines = Annotated[bool, typer.Option("--lines", help="Each line is a document.")]
Attached = Annotated[
    bool | None,
    typer.Option("--attached/--no-attached", help="Take the message that a forward encloses."),
]
KeepColumns = Annotated[
    bool, typer.Option("--keep-columns", help="Copy a table's other columns to the output.")
]
SpamLabel = Annotated[
    str | None, typer.Option(metavar="LABEL", help="Another label that means spam, such as 1.")
]
Rename = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Give a label or folder another label. Repeatable."),
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Leave out a label or folder. Repeatable.")
]
FolderLabels = Annotated[
    bool, typer.Option("--folder-labels", help="Make your own mail folders labels, not ham.")
]
JunkFolder = Annotated[
    str | None, typer.Option(metavar="NAME", help="The junk folder, if it is not found by name.")
]
IncludeUnread = Annotated[
    bool, typer.Option("--include-unread", help="Take unread inbox mail as ham.")
]
PasswordCommand = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Prints the IMAP password. Default: $TEXTDWV_IMAP_PASSWORD_COMMAND.",
    ),
]
TokenCommand = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Prints an OAuth access token for IMAP. Default: $TEXTDWV_IMAP_TOKEN_COMMAND.",
    ),
]
Certificate = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="An IMAP server's or authority's own. Default: $TEXTDWV_IMAP_CERTIFICATE.",
    ),
]


def reading(
    text_column: TextColumn = None,
    encoding: Encoding = None,
    separator: Separator = None,
    backslash_escapes: BackslashEscapes = None,
    header: Header = None,
    sheet: Sheet = None,
    lines: Lines = False,
    password_command: PasswordCommand = None,
    token_command: TokenCommand = None,
    certificate: Certificate = None,
) -> ReadOptions:
    """The option group of a command that reads documents."""
    return read_options(**locals())


@with_options(base=reading)
def lesson_reading(
    attached: Attached = None, label_column: LabelColumn = None, *, base: ReadOptions
) -> ReadOptions:
    """The option group of a command that teaches documents or withdraws them."""
    return replace(base, attached=attached, label_column=label_column)


@with_options(base=lesson_reading)
def labelled_reading(
    multi_label: MultiLabel = None,
    tag_separator: TagSeparator = None,
    spam_label: SpamLabel = None,
    rename: Rename = None,
    exclude: Exclude = None,
    folder_labels: FolderLabels = False,
    junk_folder: JunkFolder = None,
    include_unread: IncludeUnread = False,
    *,
    base: ReadOptions,
) -> ReadOptions:
    """The option group of a command that reads their labels too."""
    given = vars(base) | locals()
    del given["base"]
    return read_options(**given)


def read_options(
    rename: list[str] | None = None, exclude: list[str] | None = None, **others: Any
) -> ReadOptions:
    """Parse the repeatable options. The others are fields of ``ReadOptions`` as they stand."""
    pairs = [pair.partition("=") for pair in rename or ()]
    if not all(old.strip() and new.strip() for old, _, new in pairs):
        raise InputError("--rename needs two names, as in --rename Newsletters=ham.")
    renamed = {old.strip(): new for old, _, new in pairs}
    return ReadOptions(rename=renamed, exclude=tuple(exclude or ()), **others)


def as_trained(options: ReadOptions, store: "Store") -> ReadOptions:
    """Read a table by the columns that the model remembers."""
    from textdwv.model.storage.database import exists

    facts = store.facts() if exists(str(store.database.path)) else {}
    return replace(options, columns=facts.get("settings", {}).get("columns") or {})


def jobs_for(paths: list[str], options: ReadOptions, jobs: int | None) -> int:
    """Workers read ahead, so lines that must be answered as they arrive get none by default."""
    from textdwv.parallel import cores
    from textdwv.sources.stream import is_pipe

    is_live = options.lines and any((p == "-" or os.path.exists(p)) and is_pipe(p) for p in paths)
    return jobs or (1 if is_live else cores())


def holds_mail(tally: "Tally", first: "Shard | None") -> bool:
    """Whether rows need the fields of mail. What a pipe holds shows only in its first shard."""
    return tally.has_mail or not first or isinstance(first.read()[0].data, bytes)


def commit(output: "Output", tally: "Tally", count: int) -> None:
    """Put an output in place. If an input failed, it replaces nothing, and needs a document."""
    if count or not (tally.failures or _others(tally)):
        left = output.commit(replace=not tally.failures)
        report(f"Left {path} as it was, since an input failed." for path in left[:FAILURES_SHOWN])


def _others(tally: "Tally") -> int:
    return sum(place.skipped["other files"] for place in tally.places.values())


def conclude(tally: "Tally", summary: str | None) -> None:
    """Report what was read, with no summary if it was nothing. An unread file fails the command."""
    skipped = _others(tally)
    if summary is None and skipped and not tally.failures:
        raise InputError(
            f"Found no documents, only {skipped:,} files of other kinds. Check the path."
        )
    ending = "Found no documents." if summary is None and not tally.failures else summary
    report([*tally.lines(), *filter(None, [ending]), *tally.failures[:-1][:FAILURES_SHOWN]])
    if tally.failures:
        count = len(tally.failures)
        raise InputError(tally.failures[-1] + f" In all, {count:,} files failed." * (count > 1))
