"""Undoing disguised spellings: invisible characters, styled letters, and look-alikes of Latin."""

import re
import unicodedata
from functools import lru_cache

_ASCII = bytes(range(128))
# Ideographs, kana and Hangul syllables need no work, and are too many to look at one by one.
_SETTLED = "[\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3]+"  # Slow to compile.
# Unicode's default-ignorable and format characters, controls, surrogates, lines through letters.
UNSEEN = (
    "\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u0332-\u0337\u034f\u0600-\u0605\u061c\u06dd\u070f"
    "\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U000110bd\U000110cd"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_UNSEEN = re.compile(f"[{UNSEEN}]+")
_SEEN_ASCII = bytes([*range(9, 14), *range(28, 127)])
# Composing takes quadratic time in a run of marks. UAX #15 lets real text have 30.
_MARKS = re.compile(r"([^\w\0-\x7f]{30})[^\w\0-\x7f]+")
_LUNATE_SIGMAS = "ϲϹ"  # They pass for "c", which their compatibility forms do not.


def without_unseen(text: str) -> str:
    """Remove the characters that take up no room."""
    rest = text.encode(errors="surrogatepass").translate(None, _SEEN_ASCII)  # Quicker to search.
    return _UNSEEN.sub("", text) if _UNSEEN.search(rest.decode(errors="surrogatepass")) else text


def fold(text: str) -> str:
    """Undo spellings that differ to a program but not to a reader, and lower the case.

    >>> fold("ＦＲＥＥ V\\u200biаgrа, ᴄʜᴇᴀᴘ 𝐩𝐢𝐥𝐥𝐬"), fold("Привет, Zoë")
    ('free viagra, cheap pills', 'привет, zoë')
    """
    if text.isascii():
        return text.lower()
    unusual = text.encode(errors="surrogatepass").translate(None, _ASCII)
    combines = suspect = False
    for character in set(re.sub(_SETTLED, "", unusual.decode(errors="surrogatepass"))):
        plain, is_mark, is_suspect = _examine(character)
        if plain != character:
            text = text.replace(character, plain)
        combines |= is_mark
        suspect |= is_suspect
    if combines:
        text = unicodedata.normalize("NFC", _MARKS.sub(r"\1", text))
    return (to_latin(text) if suspect else text).lower()


@lru_cache(maxsize=8192)
def _examine(character: str) -> tuple[str, bool, bool]:
    """Return a character's plain form, and whether that may combine or pass for Latin.

    NFKC is applied to each distinct character, which is many times faster than to a whole text.
    """
    category = unicodedata.category(character)
    if category == "Cf" or _UNSEEN.match(character):
        return "", False, False
    if category == "Cc":
        return " ", False, False
    plain = character if character in _LUNATE_SIGMAS else unicodedata.normalize("NFKC", character)
    combines = any(unicodedata.category(c)[0] == "M" or "\u1100" <= c <= "\u11ff" for c in plain)
    return plain, combines, any(map(could_pass_for_latin, plain))


# Letters of alphabets, so that a word ends where Chinese, Japanese or Korean starts.
_WORD = r"((?:[^\W\d_\u2e80-\ua4cf\uac00-\ud7ff]|[\U0001f150-\U0001f189])+)"  # Slow to compile.
_ROUGH = frozenset("бвгикмнптшьяαβγεηικνρστυχω")  # Only roughly like Latin letters.
_STAND_INS = {"ǫ": "q", "ғ": "f"}  # What small-capital generators write for these two.
_EVERYDAY = frozenset("ıəɛɔɓɗɣɩʋ")  # Latin letters of Turkish, Azeri and African languages.


def could_pass_for_latin(character: str) -> bool:
    """Tell, without loading the confusables, whether a character deserves a closer look."""
    return not _is_ordinary(character) and bool(re.match(_WORD, character))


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
    pieces = re.split(_WORD, text)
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
