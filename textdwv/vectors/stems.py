"""Porter stems, for the textbook pipeline. Importing this module loads NLTK, which is slow."""

import re
from functools import lru_cache

from nltk.stem.porter import PorterStemmer

_WORD = re.compile(r"\w\w+")
_stem = lru_cache(maxsize=1 << 17)(PorterStemmer().stem)


def stemmed(text: bytes) -> bytes:
    """Reduce each word of two or more letters to its stem, and drop the rest.

    >>> stemmed(b"connected, a connection!")
    b'connect connect'
    """
    return " ".join(map(_stem, _WORD.findall(text.decode()))).encode()
