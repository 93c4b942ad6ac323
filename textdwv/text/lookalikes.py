"""Turning letters that pose as Latin into Latin, while real words in other scripts stay."""

import re
import unicodedata
from functools import lru_cache

# Letters of alphabets, so that a word ends where Chinese, Japanese or Korean starts.
_WORD = re.compile(r"((?:[^\W\d_\u2e80-\ua4cf\uac00-\ud7ff]|[\U0001f150-\U0001f189])+)")
_ROUGH = frozenset("бвгикмнптшьяαβγεηικνρστυχω")  # Alike enough only beside other disguises.
_STAND_INS = {"ǫ": "q", "ғ": "f"}  # What small-capital generators write for these two.
_EVERYDAY = frozenset("ıəɛɔɓɗɣɩʋ")  # Latin letters of Turkish, Azeri and African languages.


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
    if letter in _STAND_INS:
        return _STAND_INS[letter]
    from disarm import normalize_confusables

    twin = normalize_confusables(letter)
    accented = _is_ordinary(letter) and unicodedata.decomposition(letter)
    return twin if len(twin) == 1 and twin.isascii() and twin.isalpha() and not accented else letter


@lru_cache(maxsize=8192)
def _script(letter: str) -> str:
    name = unicodedata.name(letter, "")
    return "LATIN" if "LATIN" in name or _is_ordinary(letter) else name.partition(" ")[0]


def _is_mixed(word: str) -> bool:
    """Tell whether a word mixes scripts, or has Latin letters that no language spells with."""
    scripts = set(map(_script, word))
    return len(scripts) > 1 or ("LATIN" in scripts and not all(map(_is_ordinary, word)))


def _is_foreign(word: str) -> bool:
    """Tell whether a word has a letter that is like no Latin one."""
    return any(_twin(letter) == letter and not _is_ordinary(letter) for letter in word)


def to_latin(text: str) -> str:
    """Respell words that mix scripts, and those wholly in look-alikes if the text is Latin.

    >>> to_latin("а frее сору") == "a free copy", to_latin("а это сор") == "а это сор"
    (True, True)
    """
    pieces = _WORD.split(text)
    words = set(pieces[1::2])
    unusual = {word for word in words if not word.isascii() and not all(map(_is_ordinary, word))}
    mixed = set(filter(_is_mixed, unusual))
    if not mixed and (unusual == words or not all(map(_ROUGH.isdisjoint, unusual))):
        return text
    foreign = set(filter(_is_foreign, unusual))
    disguised = mixed - foreign
    if len(disguised) > len(foreign):
        disguised = words - foreign
    elif not foreign:
        disguised = unusual
    respelt = {word: "".join(map(_twin, word)) for word in disguised if not word.isascii()}
    return "".join([respelt.get(piece, piece) for piece in pieces])
