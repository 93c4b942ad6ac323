"""When two spellings are one label, the labels that have a meaning of their own, and tags."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

from textdwv.errors import InputError

HAM = "ham"
SPAM = "spam"
JUNK = "junk"
UNSURE = "unsure"
SENT = "\x02sent"  # The user's own mail, which says whom they know and is no example.

_TAG = "\x01"  # Before each tag, so that a list of tags travels wherever a label does.
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def _tidy(name: str) -> str:
    name = normalize("NFC", name.strip())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(name)) else name


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Return what all spellings of a label, or of a folder's name, have in common.

    >>> key(" Work") == key("work"), key("Rec\\u0327us") == key("reçus"), key("1.0") == key("1")
    (True, True, True)
    """
    folded = _tidy(normalize("NFKC", name)).casefold()
    return folded.removesuffix(".") or folded


def canonical(label: str) -> str:
    """Return the form in which a label is stored.

    >>> [canonical(label) for label in (" Junk", "SPAM", "Ham", "Receipts", "2.0")]
    ['Junk', 'spam', 'ham', 'Receipts', '2']
    """
    if is_tags(label):
        return of_tags(tags_of(label))
    if not key(label):
        raise InputError("A label cannot be empty. Give every example a name for its class.")
    if key(label) == UNSURE:
        raise InputError(f"The label '{label}' is reserved for verdicts. Choose another name.")
    return key(label) if key(label) in (HAM, SPAM) else _tidy(label)


def of_mail(label: str) -> str:
    """Junk mail is spam. On plain text, "junk" is a label like any other."""
    return SPAM if key(label) == JUNK else label


class Spellings:
    """Gives each label the spelling in which it was first met. To a filter, junk is spam.

    >>> spelling = Spellings(["Receipts", "ham"])
    >>> spelling("receipts"), spelling("Junk"), spelling("Work"), spelling("WORK")
    ('Receipts', 'spam', 'Work', 'Work')
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._spelt = {tag: tag for label in known for tag in tags_of(label)}
        self._by_key = {key(tag): tag for tag in reversed(self._spelt)}
        if HAM in self._spelt or SPAM in self._spelt:
            self._by_key.setdefault(JUNK, SPAM)

    def __call__(self, label: str) -> str:
        if is_tags(label):
            return of_tags(map(self, tags_of(label)))
        if label not in self._spelt:
            name = canonical(label)
            self._spelt[label] = self._by_key.setdefault(key(name), name)
        return self._spelt[label]


def of_tags(tags: Iterable[str]) -> str:
    """Return the label of a document that has all these tags, or none.

    >>> tags_of(of_tags(["b", " a", "b"])), tags_of(of_tags([])), tags_of("plain")
    (['a', 'b'], [], ['plain'])
    """
    return _TAG + _TAG.join(sorted({canonical(tag.replace(_TAG, " ")) for tag in tags}))


def is_tags(label: str) -> bool:
    return label.startswith(_TAG)


def tags_of(label: str) -> list[str]:
    return list(filter(None, label.split(_TAG))) if is_tags(label) else [label]
