"""Where a delimited table's header is, if it has one, and how many columns it has."""

from collections import Counter
from itertools import dropwhile

from textdwv.sources.tables.cells import (
    BODY_NAMES,
    OUR_NAMES,
    is_ham_or_spam,
    is_known_name,
    is_number,
    repeats,
)

MAX_TITLE_ROWS = 20

Cells = list[str]


def count_names(cells: Cells) -> int:
    return sum(is_known_name(cell) and not is_ham_or_spam(cell) for cell in cells)


def layout(sample: list[Cells]) -> tuple[list[str], int]:
    """Return the names of the columns, and the number of the first record of data."""
    if not sample:
        return [], 0
    usual = _usual_width(sample)
    opening = sample[:MAX_TITLE_ROWS]
    if OUR_NAMES.issubset(sample[0]):
        return _column_names(sample[0], []), 1
    if len(sample[0]) == 1 and sample[0][0].strip().casefold() in BODY_NAMES:
        return _column_names(sample[0], []), 1
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in sample]
    least = min(2, Counter(filled).most_common(1)[0][0])
    full = [n for n, cells in enumerate(opening) if len(cells) >= usual and filled[n] >= least]
    first = full[0] if full else 0
    named = [n for n, cells in enumerate(opening) if count_names(cells) >= 2]
    named += [n for n, cells in enumerate(opening) if count_names(cells) and n in full]
    is_prose = _is_prose(sample)
    for n in named if is_prose else (*named, first):
        if _is_header(sample[n], sample[n + 1 :], is_first=n <= first):
            return _column_names(sample[n], sample[n + 1 :]), n + 1
    if is_prose:
        # A lone word above lines that are nearly all longer is their header.
        lone = [len(cells) == 1 and cells[0].strip().isidentifier() for cells in sample]
        is_named = lone[0] and sum(lone[1:]) < (len(sample) - 1) / 10
        return ([sample[0][0].strip()], 1) if is_named else (["1"], 0)
    start = next(n for n, cells in enumerate(sample) if len(cells) >= min(usual, 2))
    return [str(number + 1) for number in range(usual)], start


def _usual_width(sample: list[Cells]) -> int:
    """Return the commonest number of cells, or the least if commas in the text explain the rest."""
    widths = Counter(map(len, sample))
    usual = max(widths, key=lambda width: (widths[width], width))
    least = min(width for width in widths if width >= min(usual, 2))
    ragged = widths[usual] < 0.9 * len(sample)
    return (
        least if ragged and _are_clauses([x for cells in sample for x in cells[least:]]) else usual
    )


def _are_clauses(cells: Cells) -> bool:
    """Whether the separators before these cells are mostly punctuation, which a space follows."""
    return sum(cell.startswith(" ") for cell in cells) >= 0.8 * len(cells)


def _is_prose(sample: list[Cells]) -> bool:
    """Whether these are the lines of one column, and any separators in them are punctuation."""
    rows = list(dropwhile(lambda cells: len(cells) == 1, sample))
    wide = [cells for cells in rows if len(cells) > 1]
    if not _are_clauses([cells[1] for cells in wide]):
        return len(wide) < len(sample) / 2
    if len(wide) <= 0.9 * len(rows) or len(wide) <= len(sample) / 2:
        return not wide or not all(is_ham_or_spam(c[0]) or is_ham_or_spam(c[-1]) for c in wide)
    firsts, lasts = [cells[0] for cells in wide], [cells[-1] for cells in wide]
    return len(set(map(len, wide))) > 1 and not any(
        repeats(ends) or not any(" " in cell.strip() for cell in ends) for ends in (firsts, lasts)
    )


def _is_header(cells: Cells, below: list[Cells], is_first: bool) -> bool:
    below = [other for other in below if other != cells]
    columns = [
        (cell.strip(), [other[n].strip() for other in below if n < len(other) and other[n].strip()])
        for n, cell in enumerate(cells)
        if cell.strip()
    ]
    numeric = [bool(values) and all(map(is_number, values)) for _, values in columns]
    if len(cells) > 1 and [name for name, _ in columns] == list(map(str, range(len(columns)))):
        return not all(numeric)  # pandas numbers its columns.
    if any(name in values and (repeats(values) or len(values) < 10) for name, values in columns):
        return False
    if count_names(cells) >= 2:
        return True
    for name, values in columns:
        if is_number(name) or (is_ham_or_spam(name) and any(map(is_ham_or_spam, values))):
            return False
    if any(len(name.split()) > 4 for name, _ in columns) and not any(numeric):
        return False
    if count_names(cells):
        return is_first or any(numeric) or any(repeats(values) for _, values in columns)
    if len(columns) == 1:
        return False
    return any(numeric) or all(len(name.split()) <= 2 for name, _ in columns)


def _column_names(cells: Cells, below: list[Cells]) -> list[str]:
    """Number the unnamed columns, and drop those at the end that only catch stray cells."""
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        if sum(bool("".join(row[len(names) - 1 : len(names)])) for row in below) > len(below) / 2:
            break
        names.pop()
    unique: dict[str, None] = {}
    for number, name in enumerate(names, start=1):
        unique[f"{name} {number}".strip() if not name or name in unique else name] = None
    return list(unique)
