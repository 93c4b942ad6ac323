"""Header fields, which may be folded over several lines (RFC 5322, section 2.2)."""

import re

VALUE = rb".*+(?:\n[ \t].*+)*+"  # The rest of a line, and the lines that continue it.
_FIELDS = re.compile(rb"(?:[!-9;-~]++[ \t]*+:%b\n?)*+" % VALUE)


class Named:
    r"""The fields with some names, in any letter case. Each name is a regular expression.

    The methods take a header block alone, with LF or CRLF line ends. Values come as they were
    written: with their folds, their leading blank and any last CR.

    >>> block = b"To: ann,\n bob\nX-Note: hi\nTO: cy\n"
    >>> Named("to", "cc").first(block), Named("x-.+?").without(block)
    ({b'to': b' ann,\n bob'}, b'To: ann,\n bob\nTO: cy\n')
    """

    def __init__(self, *names: str) -> None:
        initials = "".join({name[0] for name in names})  # Most lines fail at the first letter.
        start = f"\n(?=[{initials}])({'|'.join(names)})[ \t]*+:".encode()
        self._pattern = re.compile(b"%b(%b)" % (start, VALUE), re.IGNORECASE)

    def all(self, block: bytes) -> list[tuple[bytes, bytes]]:
        """Return each field's name, as it was written, and its value, from the top down."""
        return self._pattern.findall(b"\n" + block)

    def first(self, block: bytes) -> dict[bytes, bytes]:
        """Return the topmost value under each name, which is put in lower case."""
        return {name.lower(): value for name, value in reversed(self.all(block))}

    def topmost(self, block: bytes) -> bytes | None:
        """Return the value of the first field that has any of the names."""
        found = self._pattern.search(b"\n" + block)
        return found[2] if found else None

    def without(self, block: bytes) -> bytes:
        """Return the block less these fields."""
        return self._pattern.sub(b"", b"\n" + block)[1:]


def end_of_fields(data: bytes, start: int = 0) -> int:
    r"""Return where the run of fields that begins at ``start`` ends.

    >>> end_of_fields(b"To: ann,\n bob\nHello")
    14
    """
    found = _FIELDS.match(data, start)
    return found.end() if found else start
