"""What a message's flags say of the user's will. Flags have their IMAP names, in lower case."""

from collections.abc import Set

from textdwv.labels import HAM, SPAM

FLAGGED = "\\flagged"
# RFC 9051 has the names with "$". Thunderbird and Apple Mail write the others.
KEYWORDS = {"$junk": SPAM, "junk": SPAM, "$notjunk": HAM, "notjunk": HAM, "nonjunk": HAM}

_NEUTRAL = {"\\recent", "\\deleted", "junk", "junkrecorded"}
# Servers set other keywords that start with "$", such as $HasAttachment, on their own.
_USERS_OWN = ("$notjunk", "$forwarded", "$label", "$mailflagbit", "$important", "$mdnsent")


def keyword_label(flags: Set[str]) -> str:
    """Return spam or ham if the keywords agree on one, else "".

    >>> [keyword_label(flags) for flags in ({"$junk"}, {"nonjunk", "a"}, {"$junk", "$notjunk"})]
    ['spam', 'ham', '']
    """
    said = {KEYWORDS[flag] for flag in flags & KEYWORDS.keys()}
    return said.pop() if len(said) == 1 else ""


def says_not_junk(flags: Set[str]) -> bool:
    return any(KEYWORDS.get(flag) == HAM for flag in flags)


def is_marked(flags: Set[str]) -> bool:
    r"""Whether the user has read, starred, answered or tagged a message.

    >>> [is_marked({flag}) for flag in ("\\seen", "todo", "$label1", "$hasattachment", "$junk")]
    [True, True, True, False, False]
    """
    return any(flag.startswith(_USERS_OWN) or flag[0] != "$" for flag in flags - _NEUTRAL)
