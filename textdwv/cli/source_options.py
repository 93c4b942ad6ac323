"""The options of every command that reads documents."""

from typing import Annotated, Any

import typer

from textdwv.errors import InputError
from textdwv.sources.options import ReadOptions

TextColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A table's text column, by name or number; or several: A,B."),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A table's label column; columns of 0 and 1: A,B; or none."),
]
MultiLabel = Annotated[
    bool | None,
    typer.Option("--multi-label/--single-label", help="Whether labels are tags, several a row."),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The encoding of tables and text files.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="What parts a table's cells, such as ';' or tab.")
]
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
    sheet: Sheet = None,
    lines: Lines = False,
    password_command: PasswordCommand = None,
    token_command: TokenCommand = None,
    certificate: Certificate = None,
) -> ReadOptions:
    """The option group of a command that reads documents."""
    return read_options(**locals())


def lesson_reading(
    attached: Attached = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    lines: Lines = False,
    password_command: PasswordCommand = None,
    token_command: TokenCommand = None,
    certificate: Certificate = None,
) -> ReadOptions:
    """The option group of a command that teaches documents or withdraws them."""
    return read_options(**locals())


def labelled_reading(
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    multi_label: MultiLabel = None,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    lines: Lines = False,
    attached: Attached = None,
    spam_label: SpamLabel = None,
    rename: Rename = None,
    exclude: Exclude = None,
    folder_labels: FolderLabels = False,
    junk_folder: JunkFolder = None,
    include_unread: IncludeUnread = False,
    password_command: PasswordCommand = None,
    token_command: TokenCommand = None,
    certificate: Certificate = None,
) -> ReadOptions:
    """The option group of a command that reads their labels too."""
    return read_options(**locals())


def read_options(
    rename: list[str] | None = None, exclude: list[str] | None = None, **others: Any
) -> ReadOptions:
    """Parse the repeatable options. The others are fields of ``ReadOptions`` as they stand."""
    pairs = [pair.partition("=") for pair in rename or ()]
    if not all(old.strip() and new.strip() for old, _, new in pairs):
        raise InputError("--rename needs two names, as in --rename Newsletters=ham.")
    renamed = {old.strip(): new for old, _, new in pairs}
    return ReadOptions(rename=renamed, exclude=tuple(exclude or ()), **others)
