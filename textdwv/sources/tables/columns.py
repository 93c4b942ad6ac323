"""Which columns of a table hold the text and the label."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE, key, of_mail
from textdwv.sources.options import FIELD, TEXT, Columns, ReadOptions
from textdwv.sources.tables.cells import (
    BODY_NAMES,
    LABEL_NAMES,
    OTHER_TEXT_NAMES,
    OUR_NAMES,
    SUBJECT_NAMES,
    TAG_NAMES,
    LabelCells,
    Sample,
    Table,
    are_ticks,
    as_text,
    cell_at,
    check_separator,
    is_ham_or_spam,
    is_number,
    label_cells,
    repeats,
    words,
)

CLEAR_LEAD = 3  # An unnamed text column has this many times the letters of any other.

NO_COLUMN = "none"
MESSAGE_COLUMN = "record"  # Where the review queue puts a packed message.

_CODE = re.compile(r"[!-~]{1,40}")
# The columns of our own output that hold neither a document nor a label that anyone has chosen.
_ALSO_OURS = re.compile(
    r"verdict|error|scores?(_.*)?|top\d.*|suggested|runner_up|margin|copies|sender|reasons"
)


class Choice(NamedTuple):
    text: Columns
    labels: LabelCells | None = None
    text_is_last: bool = False  # Then cells beyond the header are the rest of the text.
    is_ours: bool = False  # The table is the output of one of our commands.

    def describe(self) -> str:
        texts, fields = (
            " and ".join(repr(name) for name in self.text if self.text[name] == role)
            for role in (TEXT, FIELD)
        )
        text = f"text from column {texts}" + f", fields from {fields}" * bool(fields)
        if not self.labels:
            return text
        names = _either(self.labels.columns).replace("' or '", "', '")
        return f"{text}, {'tags' if self.labels.are_tags else 'labels'} from {names}"


def labelling_of(labels: LabelCells, options: ReadOptions) -> dict[str, object]:
    """Return the options with which later tables give their labels alike."""
    are_tags = labels.are_tags or options.multi_label
    named = {"label_column": ",".join(labels.columns)} if options.label_column else {}
    tags = {"multi_label": are_tags, "tag_separator": options.tag_separator}
    return {**(options.labelling or {}), **named, **tags}


def as_remembered(table: Table, options: ReadOptions) -> ReadOptions:
    """Read the labels as the model's were, unless the user or the table has it otherwise."""
    if not (known := options.labelling) or OUR_NAMES.issubset(table.columns):
        return options
    wanted, names = known.get("label_column", "").casefold(), set(map(str.casefold, table.columns))
    if not options.label_column and (wanted in names or names.issuperset(wanted.split(","))):
        options = replace(options, label_column=known.get("label_column"))
    if options.tag_separator or options.multi_label is False:
        return options
    are_tags = options.multi_label or known["multi_label"]
    return replace(options, multi_label=are_tags, tag_separator=known["tag_separator"])


def choose(table: Table, options: ReadOptions, labelled: bool) -> Choice:
    """Pick the columns that the user named or that are clear. The labels may stay None."""
    if not table.columns:
        raise InputError("It has no rows with text. Check that it is a table.")
    sample, text = table.by_column, _named(table, options.text_column, "--text-column")
    if is_ours := OUR_NAMES.issubset(table.columns):
        sample = _without_ours(sample)
        text = text or [column for column in sample if column == MESSAGE_COLUMN]
    has_text = bool(text)
    if not text and options.columns:  # Without the model's main text, take only its fields.
        spelt = {column.casefold(): column for column in sample}
        text = [spelt[name.casefold()] for name in options.columns if name.casefold() in spelt]
        if not (has_text := [*options.columns][-1].casefold() in spelt):
            text = [c for c, role in roles(text, sample, options.columns).items() if role == FIELD]
    rest = {column: cells for column, cells in sample.items() if column not in text}
    found = label_columns(table, rest, options)
    if not has_text:
        text += _text_columns({c: x for c, x in rest.items() if [c] != found or len(sample) == 1})
    chosen, labels = roles(text, sample, options.columns), None
    if labelled and not _ignores_labels(table, options):
        others = {column: cells for column, cells in rest.items() if column not in text and cells}
        labels = _labels(table, [c for c in found if c not in text], others, options, is_ours)
    return Choice(chosen, labels, [*chosen][-1] in table.header[-1:], is_ours)


def _labels(
    table: Table, found: list[str], others: Sample, options: ReadOptions, is_ours: bool
) -> LabelCells | None:
    """Settle on the columns ``found`` by name or value, or else on the one whose cells repeat."""
    ticks = [column for column, cells in others.items() if are_ticks(cells)]
    are_tags = bool(options.label_column)
    if options.multi_label and len(ticks) > 1 and not are_tags and set(found) <= set(ticks):
        found, are_tags = ticks, True
    is_tiny = len(others) == 1 and len(table.sample) < 10  # Too few rows to repeat.
    repeating = [column for column, cells in others.items() if is_tiny or repeats(cells)]
    found = found or _outermost([column for column in repeating if words(column) != ["id"]])
    if len(found) > 1 and not are_tags:
        tags = ", or take columns of 0 and 1 as tags with --multi-label" if len(ticks) > 1 else ""
        raise InputError(
            f"The labels could be in column {_either(found)}. Choose one with --label-column{tags}."
        )
    if is_ours and found == ["labels"] and options.multi_label is None:  # As in a review's queue.
        return LabelCells(found, True, ",", skips_blanks=True)
    if len(found) == 1:
        check_separator(found[0], others.get(found[0], []), options)
    return label_cells(found, table.sample, options) if found else None


def roles(names: list[str], sample: Sample, known: Columns | None = None) -> Columns:
    """Tell fields, which come first, from texts. A model without ``known`` columns has no fields.

    >>> roles(["body", "plan"], {"body": ["It is late", "No sound"], "plan": ["pro", "free"]})
    {'plan': 'field', 'body': 'text'}
    """
    longest = max(names, key=lambda name: sum(map(len, sample.get(name, ()))), default="")
    stems = {name: name.rstrip(" 0123456789") for name in names}  # Repeated names are numbered.
    prose = _named_like(BODY_NAMES | SUBJECT_NAMES | OTHER_TEXT_NAMES, stems.values())
    remembered = {name.casefold(): role for name, role in (known or {}).items()}

    def role(name: str) -> str:
        cells = sample.get(name, [])
        is_short = repeats(cells) or all(map(_CODE.fullmatch, cells))
        is_field = is_short and bool(cells) and name != longest and stems[name] not in prose
        return remembered.get(name.casefold(), FIELD if is_field and known != {} else TEXT)

    fields = sorted((name for name in names if role(name) == FIELD), key=str.casefold)
    return dict.fromkeys(fields, FIELD) | {name: TEXT for name in names if name not in fields}


def text_of(
    cells: Mapping[str, object], columns: Columns, trimmed: Callable[[str], str] = str
) -> str:
    r"""Return a record as one text. The view "fields" reads the lines at its start.

    >>> text_of({"Seats": 3.0, "body": "Hi"}, {"Seats": FIELD, "body": TEXT})
    'seats = 3\n\nHi'
    """
    fields = text = ""
    for name, role in columns.items():
        if type(cell := cells.get(name)) is not str:
            cell = as_text(cell_at(cells, name))
        if role == FIELD:
            value = " ".join((cell.removesuffix(".0") if is_number(cell) else cell).split())
            fields += f"{' '.join(name.casefold().split())} = {value}\n" * bool(value)
        elif cell := trimmed(cell):
            text = f"{text}\n\n{cell}" if text else cell
    return f"{fields}\n{text}" if fields else text


def check_labels(
    table: Table, choice: Choice, options: ReadOptions, label: str | None, needs_own: bool
) -> None:
    """Stop if rows need labels and have none, or are to get one ``label`` and have several."""
    if needs_own and not choice.labels:
        raise InputError(
            f"It has no column of labels among {', '.join(map(repr, table.columns[:20]))}. "
            "Name one with --label-column, or give the file as LABEL=PATH."
        )
    if not label:
        return
    sample = {c: cells for c, cells in table.by_column.items() if c not in choice.text}
    for column in label_columns(table, sample, options):
        cells = label_cells([column], table.sample, options)
        own = {cells.label(row) for row in table.sample} - {None}
        keys = {key(of_mail(name)) for name in own if name and name != UNSURE}
        is_contrary = keys <= {HAM, SPAM} and keys - {key(of_mail(label))}
        if len(keys) > 1 or (keys and is_contrary):
            raise InputError(
                f"It has labels of its own in column {column!r}. Learn those with 'textdwv train', "
                f"or add '--label-column {NO_COLUMN}' to make every row {label}."
            )


def _without_ours(sample: Sample) -> Sample:
    """Drop our own output's columns, but for one of labels: the input's, or else the model's."""
    labels = [c for c in sample if re.fullmatch("(?i)(input_)?labels?", c)]
    best = max(labels, key=lambda c: (bool(sample[c]), len(c)), default="")
    unused = OUR_NAMES | set(labels) - {best}
    return {c: x for c, x in sample.items() if c not in unused and not _ALSO_OURS.fullmatch(c)}


def _named(table: Table, wanted: str | None, option: str) -> list[str]:
    if wanted is None:
        return []
    known = {str(number): column for number, column in enumerate(table.columns, start=1)}
    known |= {column.strip().casefold(): column for column in table.columns}
    known |= {column: column for column in table.columns}
    parts = [wanted] if wanted in known else [part.strip().casefold() for part in wanted.split(",")]
    if not all(part in known for part in parts):
        fields = [column for column in table.columns if column.startswith(f"{wanted}.")]
        fault = f"{wanted!r} is an object" if fields else f"It has no column {wanted!r}"
        raise InputError(f"{fault}. Give {option} {_either(fields or table.columns)}.")
    # Jira repeats a column's name for each comment or label, and the repeats have been numbered.
    return [
        column
        for part in parts
        for number, column in enumerate(table.columns, start=1)
        if column == known[part] or (column == f"{known[part]} {number}" and not part.isdigit())
    ]


def _ignores_labels(table: Table, options: ReadOptions) -> bool:
    return options.label_column == NO_COLUMN and NO_COLUMN not in table.columns


def label_columns(table: Table, sample: Sample, options: ReadOptions) -> list[str]:
    """Return the columns that the user named, or else the best candidates by name or by value."""
    if _ignores_labels(table, options):
        return []
    if options.label_column:
        return _named(table, options.label_column, "--label-column")
    named = _named_like(LABEL_NAMES, sample)
    exact = [column for column in named if words(column) in (["label"], ["input", "label"])]
    by_value = [c for c, x in sample.items() if sum(map(is_ham_or_spam, x)) > len(x) / 2]
    tags = _named_like(TAG_NAMES, sample)
    return _outermost((tags if options.multi_label else []) or exact or by_value or named or tags)


def _text_columns(sample: Sample) -> list[str]:
    """Return the column of the body, after that of the subject if there is one."""
    if len(sample) == 1:
        return list(sample)
    letters = {
        column: sum(sum(map(str.isalpha, cell[:500])) for cell in cells)
        for column, cells in sample.items()
    }
    subjects = _outermost(_named_like(SUBJECT_NAMES, sample))
    bodies = [column for column in sample if column not in subjects[:1]]
    named = _named_like(BODY_NAMES, bodies)
    named = [column for column in named if words(column)[0] != "label"]  # As in "label_text".
    named = [column for column in named if words(column) == ["text"]] or _outermost(named)
    worded = [column for column in bodies if letters[column]]
    longest = max(map(letters.__getitem__, bodies), default=0)
    # A compound name such as "error_message" counts only if its column has some of the text.
    named = [c for c in named if len(words(c)) == 1 or letters[c] * CLEAR_LEAD**2 >= longest]
    if subjects and not named and longest <= letters[subjects[0]]:
        return subjects[:1]
    candidates = named or [column for column in worded if not repeats(sample[column])] or worded
    if not candidates:
        raise InputError("It has no column of text. Name one with --text-column.")
    most = max(map(letters.__getitem__, candidates))
    candidates = [column for column in candidates if letters[column] * CLEAR_LEAD >= most]
    if len(candidates) > 1:
        raise InputError(
            f"The text could be in column {_either(candidates)}. "
            "Choose with --text-column, and name the labels with --label-column."
        )
    # A title among a document's metadata is not its subject.
    return [c for c in subjects[:1] if c.count(".") <= candidates[0].count(".")] + candidates


def _named_like(names: set[str], columns: Iterable[str]) -> list[str]:
    return [column for column in columns if names.intersection(words(column)[-1:])]


def _outermost(columns: list[str]) -> list[str]:
    """Return the columns that are no nested fields, if there are any."""
    return [column for column in columns if "." not in column] or columns


def _either(columns: list[str]) -> str:
    return " or ".join(repr(column[:40]) for column in columns[:20])
