"""When a message arrived."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import product
from math import isnan, nan

from textdwv.text.document import Document

EARLIEST = datetime(1981, 1, 1, tzinfo=UTC).timestamp()  # Unset clocks say 1970 or 1980.
CLOCK_SLACK = 86_400
MAX_DATE = 100  # Characters.

_RECEIVED = re.compile(rb"(?im)^received:(.*+(?:\n[ \t].*+)*+)")
_TWELVE_HOURS = re.compile(r"(?i)\d ?[ap]\.?m\b")
_EITHER_ORDER = re.compile(r"(?<![\d/-])(0?[1-9]|1[0-2])[/-](?!\1\b)(?:0?[1-9]|1[0-2])[/-]\d")
_WEEKDAY = re.compile(r"^[A-Za-z]+, ")
_DAYS = ("%d %b %Y", "%B %d, %Y", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def receipt(document: Document) -> bytes:
    """Return the topmost Received, which tells a second delivery from a second file."""
    field = _RECEIVED.search(document.headers)
    return b" ".join(field[1].split()) if field else b""


def arrival(document: Document) -> float:
    """Return the time of the topmost dated Received, else of Date, which spam forges, or NaN."""
    for field in _RECEIVED.finditer(document.headers):
        _, dated, stamp = field[1].rpartition(b";")
        if dated and not isnan(seconds := timestamp(stamp.decode("latin-1"))):
            return seconds
    return timestamp(document.date)


def timestamp(date: str) -> float:
    """Read a date as seconds since 1970. One that is absurd or ambiguous gives NaN.

    >>> timestamp("Tue, 5 Mar 2002 16:04 +0100"), timestamp("March 5, 2002 3:04 PM")
    (1015340640.0, 1015340640.0)
    >>> timestamp("1 Jan 1970 00:00"), timestamp("03/05/2002")
    (nan, nan)
    """
    try:
        moment = _moment(" ".join(date.split())[:MAX_DATE])
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return nan
    return seconds if EARLIEST < seconds < time.time() + CLOCK_SLACK else nan


def _moment(date: str) -> datetime:
    if _EITHER_ORDER.search(date):
        raise ValueError(date)
    if not _TWELVE_HOURS.search(date):  # The mail parser would take "PM" for a time zone.
        for parse in (parsedate_to_datetime, datetime.fromisoformat):
            with suppress(ValueError):
                return parse(date)
    for day, clock in product(_DAYS, _CLOCKS):
        with suppress(ValueError):
            return datetime.strptime(_WEEKDAY.sub("", date), day + clock)
    raise ValueError(date)
