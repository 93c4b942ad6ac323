"""The options of every command that reads documents, and its report on what it read."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textdwv.cli.application import flag, value, with_options
from textdwv.cli.terminal import report
from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Shard
from textdwv.sources.stream import is_pipe

if TYPE_CHECKING:
    from textdwv.model.storage.store import Store
    from textdwv.sources.tally import Tally
    from textdwv.writing.output import Output

FAILURES_SHOWN = 20

Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
KeepColumns = Annotated[
    bool, typer.Option("--keep-columns", help="Copy a table's other columns to the output.")
]
Rename = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Give a label or folder another label. Repeatable."),
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Leave out a label or folder. Repeatable.")
]
JunkFolder = Annotated[
    str | None, typer.Option(metavar="NAME", help="The junk folder, if it is not found by name.")
]
PasswordCommand = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND", help="Prints the IMAP password. Default: $TEXTDWV_IMAP_PASSWORD_COMMAND."
    ),
]
TokenCommand = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Prints an OAuth access token. Default: $TEXTDWV_IMAP_TOKEN_COMMAND.",
    ),
]
Certificate = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="The server's or its authority's. Default: $TEXTDWV_IMAP_CERTIFICATE."
    ),
]


def reading(
    text_column: str | None = value("NAME", "A table's text: a column, A.B, a number, or A,B."),
    encoding: str | None = value("NAME", "The encoding of tables and text files."),
    separator: str | None = value("CHAR", "What separates cells, such as ';' or tab."),
    quote: str | None = value("CHAR", "What encloses cells: \" or '."),
    backslash_escapes: bool | None = flag(
        "--backslash-escapes/--no-backslash-escapes", 'Whether quotes are written \\", as by Spark.'
    ),
    header: bool | None = flag("--header/--no-header", "Whether the first row names the columns."),
    sheet: str | None = value("NAME", "The sheet of a workbook."),
    lines: bool = flag("--lines", "Each line is a document."),
    password_command: PasswordCommand = None,
    token_command: TokenCommand = None,
    certificate: Certificate = None,
) -> ReadOptions:
    """The option group of a command that reads documents."""
    return read_options(**locals())


@with_options(base=reading)
def lesson_reading(
    attached: bool | None = flag("--attached/--no-attached", "Take what a forward encloses."),
    label_column: str | None = value("NAME", "A table's labels: a column, A,B for tags, or none."),
    *,
    base: ReadOptions,
) -> ReadOptions:
    """The option group of a command that teaches documents or withdraws them."""
    return replace(base, attached=attached, label_column=label_column)


@with_options(base=lesson_reading)
def labelled_reading(
    multi_label: bool | None = flag("--multi-label/--single-label", "Whether labels are tags."),
    tag_separator: str | None = value("TEXT", "What separates the tags in a cell."),
    spam_label: str | None = value("LABEL", "Another label that means spam, such as 1."),
    rename: Rename = None,
    exclude: Exclude = None,
    folder_labels: bool = flag("--folder-labels", "Make your own mail folders labels, not ham."),
    junk_folder: JunkFolder = None,
    include_unread: bool = flag("--include-unread", "Take unread inbox mail as ham."),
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
    pairs = [pair.rpartition("=") for pair in rename or ()]
    if not all(old.strip() and new.strip() for old, _, new in pairs):
        raise InputError("--rename needs two names, as in --rename Newsletters=ham.")
    renamed = {old.strip(): new for old, _, new in pairs}
    return ReadOptions(rename=renamed, exclude=tuple(exclude or ()), **others)


def as_trained(options: ReadOptions, store: "Store") -> ReadOptions:
    """Read a table by the columns that the model remembers."""
    from textdwv.model.storage.database import exists

    settings = store.facts().get("settings", {}) if exists(str(store.database.path)) else {}
    columns, labelling = settings.get("columns") or {}, settings.get("labelling")
    return replace(options, columns=columns, labelling=labelling)


def jobs_for(paths: list[str], options: ReadOptions, jobs: int | None) -> int:
    """Workers read ahead, so lines that must be answered as they arrive get none by default."""
    from textdwv.parallel import cores

    is_live = options.lines and any((p == "-" or os.path.exists(p)) and is_pipe(p) for p in paths)
    return jobs or (1 if is_live else cores())


def holds_mail(tally: "Tally", first: Shard | None) -> bool:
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
