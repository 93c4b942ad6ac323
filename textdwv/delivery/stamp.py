"""A result as SpamAssassin's points and headers, spliced into the message's own bytes."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

from textdwv.labels import SPAM
from textdwv.model.scoring.odds import log_odds, needed
from textdwv.model.scoring.verdicts import Result

REQUIRED = 5.0  # SpamAssassin's default, which existing rules assume.
MIN_POINTS, MAX_POINTS = -10.0, 20.0
MAX_LABEL_CHARS = 100  # Encoded, this still fits a header line of 998 bytes.

_PLAIN_LABEL = re.compile(r"(?!.*=\?)[ -~]+")


class Stamp(NamedTuple):
    verdict: str
    points: float  # At least REQUIRED if, and only if, the verdict is spam.
    reasons: Sequence[str] = ()

    @classmethod
    def of(cls, result: Result, threshold: float | None = None) -> Self:
        """Count a point for each unit of log-odds, from REQUIRED where spam begins."""
        margin = log_odds(result.scores.get(SPAM, 0.0)) - log_odds(needed(SPAM, threshold))
        low, high = (REQUIRED, MAX_POINTS) if result.verdict == SPAM else (MIN_POINTS, 4.9)
        points = min(max(round((REQUIRED + margin) * 10) / 10, low), high)
        return cls(result.verdict, points, result.reasons or ())

    @property
    def is_spam(self) -> bool:
        return self.verdict == SPAM

    @property
    def symbols(self) -> str:
        """The verdict and the reasons as names of SpamAssassin's tests.

        >>> Stamp("Lists/Python", 0.0, ["deceptive-link"]).symbols
        'TEXTDWV_LISTS_PYTHON,TEXTDWV_DECEPTIVE_LINK'
        """
        names = self.verdict[:MAX_LABEL_CHARS], *self.reasons
        return ",".join("TEXTDWV_" + re.sub("[^A-Z0-9]", "_", name.upper()) for name in names)

    def headers(self) -> list[str]:
        status = f"{'Yes' if self.is_spam else 'No'}, score={self.points} required={REQUIRED}"
        flag = ["X-Spam-Flag: YES"] if self.is_spam else []
        return [
            *flag,
            f"X-Spam-Status: {status} tests={self.symbols}",
            f"X-Spam-Level: {'*' * int(self.points)}",
            f"X-Textdwv-Verdict: {header_value(self.verdict)}",
        ]

    def onto(self, message: bytes) -> bytes:
        """Return the message with these headers first, and earlier ones renamed X-Original-*."""
        newline = b"\r" if b"\n" not in message and b"\r" in message else b"\n"
        opening, blank_line, earlier = _patterns(newline)
        blank = blank_line.search(message)
        end = blank.end() if blank else len(message)
        start = match.end() if (match := opening.match(message, 0, end)) else 0
        fields = message[start:end]
        line_end = b"\r\n" if fields.partition(b"\n")[0].endswith(b"\r") else b"\n"
        ours = "\n".join([*self.headers(), ""]).encode()
        ours = ours.replace(b"\n", line_end if newline == b"\n" else newline)
        renamed = earlier.sub(b"X-Original-", fields)
        return b"".join([message[:start], ours, renamed, message[end:]])


def header_value(label: str) -> str:
    r"""Return any label as one line of ASCII, in RFC 2047's encoding if need be.

    >>> header_value("Reçus"), header_value("a\r\nBcc: b")
    ('=?utf-8?b?UmXDp3Vz?=', 'a  Bcc: b')
    """
    label = "".join(c if c.isprintable() else " " for c in label[:MAX_LABEL_CHARS])
    if _PLAIN_LABEL.fullmatch(label):
        return label
    from email.header import Header

    return Header(label, "utf-8").encode(linesep="")


@cache
def _patterns(newline: bytes) -> list[re.Pattern[bytes]]:
    """Match what stays before our headers, the end of the block, and the "X-" of our names."""
    patterns = [
        # An envelope line comes first, and a stray continuation line must not continue ours.
        rb"(?:>?From (?![ \t]*+:)[^\n]*+\n)*+(?:[ \t][^\n]*+\n)*+",
        rb"(?<![^\n])\r*\n",
        rb"(?i)(?<![^\n])x-(?=(?:spam-(?:flag|status|level)|textdwv-verdict)[ \t]*+:)",
    ]
    return [re.compile(pattern.replace(rb"\n", newline)) for pattern in patterns]
