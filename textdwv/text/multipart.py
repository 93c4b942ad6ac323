"""Splitting a multipart body with fast-mail-parser, and salvaging one that it cannot split."""

import re

from fast_mail_parser import MimeStructureError, ParseError, PyLazyMimePart, parse_email_tree

from textdwv.text.limits import MAX_DEPTH, LimitError

# Some fields are hidden from the library, so that it leaves the bytes of their parts alone. It
# refuses damaged base64, drops 8-bit bytes from quoted-printable, and has no limit on the memory
# that it spends on enclosed messages, digests or a field's parameters.
_SHORT = rb".{,2000}+(?:\n[ \t].{,500}+){,30}+(?!.|\n[ \t])"
_NO_ENCLOSURE = rb"\s{,9}+(?:text/|image/|application/|audio/|video/|multipart/[a-ce-z])"
_WITHHELD = re.compile(
    rb"\n(?=content-(?:transfer-encoding|type:(?!%b%b)|disposition:(?!%b)))"
    % (_NO_ENCLOSURE, _SHORT, _SHORT),
    re.IGNORECASE,
)
TOO_DEEP = f"MIME parts nested more than {MAX_DEPTH} deep"
_PREFIX = "x-withheld-"
_MARK = b"\n" + _PREFIX.encode()
_OPENING = re.compile(rb"\n--\S.*+(?=\n(?:%b)?content-)" % _PREFIX.encode(), re.IGNORECASE)
_DASHED_LINE = re.compile(rb"\n--\S.*+(?=(\n[\w-]++:)?)")
_TWINS = ["text/plain", "text/html"]
_FLAT_BOUNDARY = b"=_salvaged_="


def split(content_type: str, body: bytes) -> PyLazyMimePart | None:
    """Return the tree of parts, or None if the body does not keep to its declared boundaries."""
    tree = _parse(content_type.encode(), _withheld(body))
    return tree if tree and _is_whole(tree) else None


def split_flat(body: bytes) -> list[PyLazyMimePart]:
    """Return the parts that start at anything like a boundary, whatever was declared.

    Plain text straight before HTML is taken for its alternative, and left out.
    """
    delimiter = b"\n--" + _FLAT_BOUNDARY
    body = _withheld(body)
    openings = {line.rstrip() for line in _OPENING.findall(body)}

    def redraw(match: re.Match[bytes]) -> bytes:
        line = match[0].rstrip()
        if line in openings:
            return delimiter if match[1] else delimiter + b"\n"  # A part that has no fields.
        return b"" if line.removesuffix(b"--") in openings else match[0]

    body = _DASHED_LINE.sub(redraw, body)
    tree = _parse(b'multipart/mixed; boundary="%b"' % _FLAT_BOUNDARY, body + delimiter + b"--")
    parts = [part for part in tree.children if not is_container(part)] if tree else []
    kinds = [part.content_type for part in parts]
    return [part for at, part in enumerate(parts) if kinds[at : at + 2] != _TWINS]


def _withheld(body: bytes) -> bytes:
    """Rename the withheld fields. None follows the last colon, so a last attachment is skipped."""
    end = body.find(b"\n\n", body.rfind(b":") + 1) + 1 or len(body)
    return b"".join([_WITHHELD.sub(_MARK, b"\n" + body[:end]), memoryview(body)[end:]])


def _parse(content_type: bytes, body: bytes) -> PyLazyMimePart | None:
    try:
        return parse_email_tree(b"Content-Type: %b\n%b" % (content_type, body), mode="lazy")
    except MimeStructureError as error:
        raise LimitError(TOO_DEEP) from error
    except ParseError:
        return None


def _is_whole(part: PyLazyMimePart) -> bool:
    children = part.children
    return bool(children) and all(_is_whole(child) for child in children if is_container(child))


def is_container(part: PyLazyMimePart) -> bool:
    return part.encoded_size is None


def fields_of(part: PyLazyMimePart) -> dict[str, str]:
    """Return the first value of each of a part's fields, by lower-case name."""
    headers = part.headers.items()
    return {name.lower().rstrip().removeprefix(_PREFIX): values[0] for name, values in headers}


def content_of(part: PyLazyMimePart) -> bytes:
    """Return a part's body as it was sent."""
    content = (part.content or b"").removeprefix(_MARK[1:]).replace(_MARK, b"\n")
    if any("content-" in name.lower() for name in part.headers):
        return content
    # Text that follows its boundary with no blank line has been taken for fields.
    lines = [f"{name}: {values[0]}".removesuffix(": ") for name, values in part.headers.items()]
    return "\n".join([*lines, ""]).encode() + content
