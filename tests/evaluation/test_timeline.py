from datetime import UTC, datetime
from math import isnan, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textdwv.evaluation.splits import in_order
from textdwv.text.dates import arrival, timestamp
from textdwv.text.parse import parse

MOMENT = datetime(2002, 3, 25, 15, 4, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "date",
    [
        "Mon, 25 Mar 2002 15:04:00 +0000 (UTC)",
        "25 mar 02 10:04 EST",
        "Mon Mar 25 15:04:00 2002",
        "Monday, 25-Mar-02 15:04:00 GMT",
        "Monday, March 25, 2002 3:04 PM",
        "Mon, 25 Mar 2002 03:04:00 PM",
        "2002-03-25T16:04:00+01:00",
        "2002/03/25 15:04",
        "25.03.2002 15:04",
        "3/25/2002 3:04 pm",
        "25/03/2002 15:04",
    ],
)
def test_spellings_of_a_date(date):
    assert timestamp(date) == MOMENT


def test_dotted_dates_start_with_the_day():
    assert timestamp("05.03.2002") == timestamp("5 Mar 2002 00:00")


@pytest.mark.parametrize(
    "date", ["", "soon", "15:04", "1 Jan 1970 00:00", "1 Jan 2999 00:00", "03/05/2002", "9" * 500]
)
def test_absurd_and_ambiguous_dates_are_missing(date):
    assert isnan(timestamp(date))


@given(st.text("0123456789 :/.-+,TZPMarJn()", max_size=40))
def test_no_date_raises(date):
    seconds = timestamp(date)
    assert isnan(seconds) or seconds > 0


def test_the_topmost_dated_received_outranks_date():
    mail = (
        b"Received: by nobody\nRECEIVED: from a (b; c)\n by d;\n\t25 Mar 2002 15:04 +0000\n"
        b"Received: from e; 1 Jan 2001 00:00 +0000\nDate: 1 Jan 2000 00:00 +0000\n\nHello\n"
    )
    assert arrival(parse(mail)) == MOMENT
    assert arrival(parse(b"Date: 25 Mar 2002 15:04 +0000\n\nHello\n")) == MOMENT


@pytest.mark.parametrize(
    ("times", "labels", "expected"),
    [
        ([1, nan, 9, 2, 7], [0, 0, 0, 1, 1], [0, 3, 1, 4, 2]),
        ([nan] * 4, [0, 1, 1, 0], [0, 1, 2, 3]),
        ([nan] * 6, [0, 0, 0, 0, 1, 1], [0, 4, 1, 2, 5, 3]),
        ([5] * 4, [0, 0, 1, 1], [0, 2, 1, 3]),
        ([1, 2, 3, nan, nan, nan], [0, 0, 0, 1, 1, 1], [0, 3, 1, 4, 2, 5]),
    ],
    ids=["one undated", "input order", "sorted by label", "equal dates", "a label undated"],
)
def test_order(times, labels, expected):
    assert in_order(np.array(times, float), np.array(labels), 1)[0].tolist() == expected
