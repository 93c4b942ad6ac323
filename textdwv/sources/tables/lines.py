"""Text with a document on each line, plain or with fastText's labels."""

import re
from collections.abc import Iterator

from textdwv.sources.decoding import Block
from textdwv.sources.raw import Frame
from textdwv.sources.tables.cells import Page, Records, Row

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext(opening: str) -> bool:
    labelled = [bool(_LABEL.search(line)) for line in opening.strip().splitlines()[:50]]
    return sum(labelled) > len(labelled) / 2 and labelled[0]  # Or else that line is a header.


def read(blocks: Iterator[Block], labelled: bool) -> Records:
    pages = (Page(*block) for block in blocks)
    if labelled:
        return Records(_labelled_row, pages, Frame("lines"), ["label", "text"])
    return Records(_plain_row, pages, Frame("lines"), ["text"])


def _plain_row(line: str) -> Row:
    return Row({"text": line.rstrip("\r\n")})


def _labelled_row(line: str) -> Row:
    """
    >>> _labelled_row("__label__a __label__b Some text").cells
    {'label': ['a', 'b'], 'text': 'Some text'}
    """
    pieces = _LABEL.split(line)
    labels = pieces[1::2]
    label = labels[0] if len(labels) == 1 else labels or None
    return Row({"label": label, "text": "".join(pieces[::2]).strip()})
