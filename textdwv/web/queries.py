"""The requests of the JSON API: their forms and their limits."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from textdwv.delivery.serving import BULKY_BYTES, MAX_BUFFERED_BYTES, SMALL_BYTES
from textdwv.errors import InputError
from textdwv.labels import of_tags
from textdwv.sources.raw import MAX_MESSAGE_BYTES
from textdwv.web.guards import limited_body

MAX_JSON_BYTES = 8 << 20  # JSON is parsed on the loop, and can grow fortyfold.
MAX_TEXTS = 10_000
MAX_LABEL_CHARS = 200
SMALL_TEXTS = 64  # More than these are a batch of their own.


@dataclass(frozen=True, slots=True)
class Query:
    items: Sequence[Any]  # Texts, records or one message.
    options: dict[str, object]  # From the address and the JSON object.
    user: str
    is_small: bool
    threshold: float | None
    top: int | None

    def ids(self) -> list[str]:
        ids = _list(self.options, "ids") if "ids" in self.options else []
        if not all(id.isascii() for id in ids):
            raise HTTPException(400, "One of the 'ids' is not ASCII. Give them as /learn does.")
        return ids

    def labels(self) -> list[str]:
        """Return a label for each item."""
        given = self.options.get("labels")
        if given is None and "label" in self.options:
            given = [self.options["label"]] * len(self.items)
        if not isinstance(given, list) or len(given) != len(self.items):
            raise HTTPException(400, "Give a 'label' for all texts, or 'labels' with one for each.")
        try:
            return [of_tags(map(_name, x)) if isinstance(x, list) else _name(x) for x in given]
        except InputError as error:
            raise HTTPException(400, str(error)) from None


class QueryReader:
    """Reads requests, and bounds the time and memory that they take."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._held = timeout, 0

    @asynccontextmanager
    async def read(self, request: Request, names: Sequence[str]) -> AsyncIterator[Query]:
        """``names`` are the fields that the call takes, beside "texts" and "user"."""
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        is_mail = kind == "message/rfc822"
        limit = MAX_MESSAGE_BYTES if is_mail else MAX_JSON_BYTES
        size = min(int(request.headers.get("content-length", limit)), limit)
        if size > BULKY_BYTES and self._held + size > MAX_BUFFERED_BYTES:
            raise HTTPException(503, "The server is busy with large requests. Try again shortly.")
        self._held += size
        try:
            body = await self._body(request, limit)
            yield _query(body, is_mail, dict(request.query_params), ("texts", "user", *names))
        finally:
            self._held -= size

    async def _body(self, request: Request, limit: int) -> bytes:
        if request.headers.get("content-encoding", "identity") != "identity":
            raise HTTPException(415, "The body is compressed. Send it as it is.")
        try:
            async with asyncio.timeout(self._timeout):
                return await limited_body(request, limit)
        except TimeoutError:
            message = f"The request took over {self._timeout:g} s to arrive. Send it again."
            raise HTTPException(408, message, {"Connection": "close"}) from None


def _query(body: bytes, is_mail: bool, options: dict[str, Any], names: Sequence[str]) -> Query:
    if not body:
        raise HTTPException(400, "The body is empty. Send JSON or a message.")
    for name in options.keys() & {"threshold", "top", "new_label"}:  # The address has only text.
        with suppress(ValueError, RecursionError):
            options[name] = json.loads(options[name])
    options |= {} if is_mail else _json_object(body)
    for name in options.keys() - names:
        raise HTTPException(
            400, f"Unknown field {name[:40]!r}. This call takes {', '.join(names)}."
        )
    items: Sequence[Any] = [body]
    if not is_mail:
        items = [] if "ids" in options and "texts" not in options else _list(options, "texts")
    user, threshold, top = options.get("user", ""), options.get("threshold"), options.get("top")
    if not isinstance(user, str):
        raise HTTPException(400, "'user' must be a string.")
    if threshold is not None and not (type(threshold) in (int, float) and 0 <= threshold <= 1):
        raise HTTPException(400, "'threshold' must be a number from 0 to 1.")
    if top is not None and not (type(top) is int and top > 0):
        raise HTTPException(400, "'top' must be a whole number from 1 up.")
    is_small = len(body) <= SMALL_BYTES and len(items) <= SMALL_TEXTS
    return Query(items, options, user, is_small, threshold, top)


def _json_object(body: bytes) -> dict[str, object]:
    advice = 'Send {"texts": [...]}, or a message with Content-Type: message/rfc822.'
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON: {error}. {advice}") from None
    if not isinstance(fields, dict):
        raise HTTPException(400, f"The body is no JSON object. {advice}")
    return fields


def _list(options: dict[str, object], name: str) -> list[Any]:
    given, takes_records = options.get(name), name == "texts"
    kinds = {str, dict} if takes_records else {str}
    if not isinstance(given, list) or not kinds.issuperset(map(type, given)):
        raise HTTPException(
            400, f"Give '{name}', a list of strings{' or records' * takes_records}."
        )
    if len(given) > MAX_TEXTS:
        raise HTTPException(
            413, f"The request has over {MAX_TEXTS:,} {name}. Send fewer at a time."
        )
    return given


def _name(label: object) -> str:
    if not isinstance(label, str | int | float) or label != label or not str(label).isprintable():
        raise InputError("A label is a printable string or a number, and tags are a list of those.")
    if len(str(label)) > MAX_LABEL_CHARS:
        raise InputError(f"A label has over {MAX_LABEL_CHARS} characters. Give a shorter one.")
    return str(label)
