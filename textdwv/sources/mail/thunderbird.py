"""The true state of Thunderbird's copies of IMAP mail, from the Mork index beside each folder.

The copies themselves all look read, and they stay there after a message has moved.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from textdwv.fields import Named
from textdwv.sources.mail.state import mozilla_state
from textdwv.sources.raw import State

Cells = dict[bytes, bytes]

_MESSAGES = b"ns:msg:db:row:scope:msgs:all"
_TOKEN = re.compile(
    rb"\((?:[^\\)]++|\\.)*+\)|//[^\n]*|@\$\$[{}][^@]*@|!\s*\w+|\w+(?::\^?\w+)?|[<>{}\[\]-]", re.S
)
_CELL = re.compile(rb"\(\s*(\^?)([^\s=^]+)\s*([=^])(.*)\)", re.S)
_ESCAPE = re.compile(rb"\\\r?\n|\\(.)|\$([0-9A-F]{2})", re.S)
_MESSAGE_ID = Named("message-id")


def states_in(index: str) -> Callable[[bytes], State] | None:
    """Return a function from a message's header to its state, if this is an IMAP folder's index."""
    with open(index, "rb") as file:
        data = file.read()
    column = re.search(rb"\((\w+)\s*=UIDValidity\)", data)
    if not column or not re.search(rb"\(\^%b[=^]" % column[1], data):  # A local folder's has none.
        return None
    states = {
        row.get(b"message-id", b""): mozilla_state(row.get(b"flags", b""))._replace(
            junk=row.get(b"junkscore") == b"100"
        )
        for row in _message_rows(data)
    }

    def state(header: bytes) -> State:
        name = (_MESSAGE_ID.topmost(header) or b"").strip().lstrip(b"<").partition(b">")[0]
        return states.get(name, State(deleted=True)) if name else State(unread=True)

    return state


def _message_rows(data: bytes) -> list[Cells]:
    """Replay the file: dictionaries in <>, tables in {} and rows in []. A minus cuts or clears."""
    names: Cells = {}
    values: Cells = {}
    rows: dict[bytes, Cells] = defaultdict(dict)
    listed: set[bytes] = set()  # The rows of table 1, which is the folder's list of messages.
    inside, previous, minus, cut = b"", b"", False, False
    dictionary, row, table = values, Cells(), (b"", b"")
    for token in _TOKEN.findall(data):
        if token in b"<{[":
            inside, cut, minus = inside + token, minus, False
            dictionary = values if inside == b"<" else dictionary
        elif token in b">}]":
            inside = inside[:-1]
        elif token == b"-":
            minus = True
            continue
        elif cell := _CELL.match(token):
            is_named, key, sign, value = cell.groups()
            if inside == b"<<":
                dictionary = names if value == b"c" else values
            elif inside == b"<":
                dictionary[key] = _unescaped(value)
            elif inside in (b"[", b"{["):
                value = values.get(value, b"") if sign == b"^" else _unescaped(value)
                row[names.get(key, b"") if is_named else key] = value
            minus = False
        elif token[:1].isalnum() and inside in (b"{", b"[", b"{["):
            number, _, scope = token.partition(b":")
            scope = names.get(scope[1:], scope) or (table[1] if inside != b"[" else b"")
            if previous == b"{":
                table = number, scope
                if minus and table == (b"1", _MESSAGES):
                    listed.clear()
            else:
                row = rows[number] if scope == _MESSAGES else {}
                if minus and inside != b"{":
                    row.clear()
                if inside != b"[" and table == (b"1", _MESSAGES):
                    is_cut = minus if inside == b"{" else cut
                    (listed.discard if is_cut else listed.add)(number)
            minus = False
        previous = token
    return [rows[number] for number in sorted(listed)]


def _unescaped(value: bytes) -> bytes:
    return _ESCAPE.sub(lambda m: bytes([int(m[2], 16)]) if m[2] else m[1] or b"", value)
