"""Characters that must not reach a terminal, a page or a spreadsheet."""

import re

# Controls, the marks that reorder text, and the lone surrogates that no encoding can hold.
_UNSAFE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def without_controls(text: str) -> str:
    r"""Replace each of them with U+FFFD. Tabs and line feeds stay.

    >>> without_controls("a\x1b[2J\u202e\tb")
    'a�[2J�\tb'
    """
    return _UNSAFE.sub("\ufffd", text)
