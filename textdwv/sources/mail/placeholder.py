"""The stub that mbsync keeps in place of a message above its ``MaxSize``."""

import re

_END = re.compile(
    rb"\n\r?\nHaving a size of [^\s,]{1,20}, this message is over the MaxSize limit\.\s+"
    rb"Flag it and sync again \(Sync mode \w{1,10}\) to fetch its real contents\.\s*"
    rb"(?:The original message is flagged as important\.\s*)?\Z"
)
_END_BYTES = 300


def is_placeholder(message: bytes) -> bool:
    """Whether mbsync's note is the whole body. A sender who imitates it has no body left."""
    note = _END.search(message, max(len(message) - _END_BYTES, 0))
    return bool(note and not re.search(rb"\n\r?\n", message[: note.start()]))
