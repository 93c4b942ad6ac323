"""Numbers as people write them in tables: with a decimal point or comma, grouped or not."""

import re
from collections.abc import Iterable
from unicodedata import normalize

MISSING = {"", "?", "-", "na", "n/a", "#n/a", "#div/0!", "#value!", "nan", "null", "none"}

_PLAIN = str.maketrans("−–", "--", " '’$€£¥%")
_ACCOUNTANTS_MINUS = re.compile(r"\A(?:\((.+)\)|(.+)-)\Z")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*+|[1-9]\d?\d?(?:[{other}]\d\d\d)++)"
        rf"(?:[{mark}]\d*+)?(?:[eE][-+]?\d\d?\d?)?"
    )
    for mark, other in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def marks_of(cell: str) -> str:
    """Return the decimal marks under which a cell is a number.

    >>> [marks_of(cell) for cell in ("1.5", "1.234,5", "1,234", "7", "seven")]
    ['.', ',', '.,', '.,', '']
    """
    plain = _plain(cell)
    return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(plain))


def proven_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that the first telling cell has."""
    return next((marks for marks in map(marks_of, cells) if len(marks) == 1), None)


def number(cell: str, mark: str) -> float:
    """Read a cell that is a number under this decimal mark.

    >>> number("−1.234,5 €", ","), number("12.5%", "."), number("(3)", "."), number("3-", ".")
    (-1234.5, 0.125, -3.0, -3.0)
    """
    value = float(_plain(cell).replace("," if mark == "." else ".", "").replace(",", "."))
    return value / 100 if "%" in cell else value


def _plain(cell: str) -> str:
    plain = normalize("NFKC", cell).strip().translate(_PLAIN)
    return _ACCOUNTANTS_MINUS.sub(r"-\1\2", plain)
