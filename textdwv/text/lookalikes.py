"""Turning letters that pose as Latin into Latin, while real words in other scripts stay."""

import re
import unicodedata
from collections import Counter
from enum import Enum, auto
from functools import lru_cache

# Letters of alphabets, so that a word ends where Chinese, Japanese or Korean starts.
_WORD = re.compile(r"((?:[^\W\d_\u2e80-\ua4cf\uac00-\ud7ff]|[\U0001f150-\U0001f189])+)")
_ROUGH = frozenset("бвгикмнптшьяαβγεηικνρστυχω")  # Alike enough only beside other disguises.
_EVERYDAY = frozenset("ıəɛɔɓɗɣɩʋ")  # Latin letters of Turkish, Azeri and African languages.


class _Kind(Enum):
    LATIN = auto()
    FOREIGN = auto()  # Has a letter that is like no Latin one.
    DISGUISED = auto()  # Mixes scripts, or has Latin letters that no language spells with.
    AMBIGUOUS = auto()  # Wholly in one other script's look-alikes.


def could_pass_for_latin(character: str) -> bool:
    """Tell, without loading the confusables, whether a character deserves a closer look."""
    return not _is_ordinary(character) and bool(_WORD.match(character))


def _is_ordinary(letter: str) -> bool:
    return letter < "\u0250" or "\u1e00" <= letter <= "\u1eff" or letter in _EVERYDAY


@lru_cache(maxsize=8192)
def _twin(letter: str) -> str:
    """Return the ASCII letter that this one passes for (UTS #39), or else the same letter."""
    if letter < "\u0180" and letter != "ı":
        return letter
    from disarm import normalize_confusables

    twin = normalize_confusables(letter)
    accented = _is_ordinary(letter) and unicodedata.decomposition(letter)
    return twin if len(twin) == 1 and twin.isascii() and twin.isalpha() and not accented else letter


def _script(letter: str) -> str:
    name = unicodedata.name(letter, "")
    return "LATIN" if "LATIN" in name or _is_ordinary(letter) else name.partition(" ")[0]


def _kind(word: str) -> _Kind:
    unusual = [letter for letter in set(word) if not _is_ordinary(letter)]
    if not unusual:
        return _Kind.LATIN
    if any(_twin(letter) == letter for letter in unusual):
        return _Kind.FOREIGN
    scripts = set(map(_script, set(word)))
    return _Kind.DISGUISED if len(scripts) > 1 or "LATIN" in scripts else _Kind.AMBIGUOUS


def to_latin(text: str) -> str:
    """Respell disguised words, and ambiguous ones where the rest of the text is Latin.

    >>> to_latin("а frее сору") == "a free copy", to_latin("а это сор") == "а это сор"
    (True, True)
    """
    pieces = _WORD.split(text)
    kinds = {word: _Kind.LATIN if word.isascii() else _kind(word) for word in set(pieces[1::2])}
    counts = Counter(kinds.values())
    evasive = counts[_Kind.DISGUISED] > counts[_Kind.FOREIGN]
    only_latin = counts[_Kind.LATIN] and not counts[_Kind.FOREIGN]
    respelt = {
        word: "".join(map(_twin, word))
        for word, kind in kinds.items()
        if kind is _Kind.DISGUISED
        or (evasive and kind is not _Kind.FOREIGN)
        or (only_latin and kind is _Kind.AMBIGUOUS and _ROUGH.isdisjoint(word))
    }
    return "".join([respelt.get(piece, piece) for piece in pieces]) if respelt else text
