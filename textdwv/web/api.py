"""The JSON API of ``serve --http``: its calls, and the forms and limits of their requests."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib.resources import files
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import textdwv
from textdwv.delivery.service import Service
from textdwv.delivery.serving import BULKY_BYTES, MAX_BUFFERED_BYTES, SMALL_BYTES, Batcher
from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import Spellings, of_tags, tags_of
from textdwv.model.arguments import as_texts, check_new_label
from textdwv.model.scoring.verdicts import Result
from textdwv.model.storage.database import READ_ONLY
from textdwv.sources.raw import MAX_MESSAGE_BYTES
from textdwv.text.parse import parse_all
from textdwv.web.guards import json_error, limited_body

PUBLIC = frozenset({"/classify", "/health", "/openapi.json"})  # The rest teach or quote examples.
MAX_JSON_BYTES = 8 << 20  # JSON is parsed on the event loop, and can grow fortyfold.
MAX_TEXTS, MAX_EXPLAINED = 10_000, 100
MAX_LABEL_CHARS = 200
SMALL_TEXTS = 64  # More than these are a batch of their own.
NEIGHBOURS, MAX_NEIGHBOURS = 5, 100
FROM_ADDRESS: dict[str, Any] = {"threshold": float, "top": int, "new_label": "true".__eq__}
CALLS = "POST to /classify, /explain, /learn or /forget, or GET /health or /openapi.json."


class Query(NamedTuple):
    documents: Sequence[Any]  # Texts, records or one message.
    options: dict[str, Any]  # From the address and the JSON object.
    user: str
    is_small: bool
    threshold: float | None
    top: int | None


Done = Callable[[Response], None]


def application(service: Service, timeout: float) -> Starlette:
    api = _Api(service, timeout)
    routes = [
        api.route("/classify", api.classify, "threshold", "top"),
        api.route("/explain", api.explain, "threshold", "top"),
        api.route("/learn", partial(api.teach, api.learn), "label", "labels", "new_label"),
        api.route("/forget", partial(api.teach, api.forget), "ids"),
        Route("/health", api.health),
        Route("/openapi.json", _description),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _error})
    app.router.redirect_slashes = False
    return app


class _Api:
    def __init__(self, service: Service, timeout: float) -> None:
        self._service, self._timeout = service, timeout
        self._held = 0  # The bytes of all the requests that await an answer.

    @cached_property
    def _batcher(self) -> Batcher[Query, Response]:
        return Batcher(self._results, self._refuse, asyncio.get_running_loop().call_soon_threadsafe)

    def route(self, path: str, call: Callable[[Query, Done], None], *names: str) -> Route:
        """``names`` are the fields that the call takes, beside "texts" and "user"."""

        async def respond(request: Request) -> Response:
            kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            is_mail = kind == "message/rfc822"
            limit = MAX_MESSAGE_BYTES if is_mail else MAX_JSON_BYTES
            size = min(int(request.headers.get("content-length", limit)), limit)
            if size > BULKY_BYTES and self._held + size > MAX_BUFFERED_BYTES:
                raise HTTPException(503, "The server is busy with large requests. Try again soon.")
            self._held += size
            try:
                body = await self._body(request, limit)
                fields = ["texts"] * (not is_mail) + ["user", *names]
                query = _query(body, is_mail, dict(request.query_params), fields)
                response: asyncio.Future[Response] = asyncio.Future()
                call(query, partial(_settle, response))
                return await response
            except InputError as error:
                return self._refuse(error)
            finally:
                self._held -= size

        return Route(path, respond, methods=["POST"])

    async def _body(self, request: Request, limit: int) -> bytes:
        if request.headers.get("content-encoding", "identity") != "identity":
            raise HTTPException(415, "The body is compressed. Send it as it is.")
        try:
            async with asyncio.timeout(self._timeout):
                return await limited_body(request, limit)
        except TimeoutError:
            message = f"The request took over {self._timeout:g} s to arrive. Send it again."
            raise HTTPException(408, message, {"Connection": "close"}) from None

    def classify(self, query: Query, done: Done) -> None:
        self._batcher.classify(query, done, query.is_small and self._service.is_ready(query.user))
        # This runs after the other requests that have arrived, which so join the batch.
        asyncio.get_running_loop().call_soon(self._batcher.answer_waiting)

    def _results(self, queries: Sequence[Query]) -> list[Response]:
        texts = [text for query in queries for text in self._texts(query)]
        users = [query.user for query in queries for _ in query.documents]
        thresholds = [query.threshold for query in queries for _ in query.documents]
        results = iter(self._service.classify(texts, users, thresholds))
        return [
            _json(results=[_row(next(results), n, query.top) for n in range(len(query.documents))])
            for query in queries
        ]

    def _texts(self, query: Query) -> list[str | bytes]:
        site = self._service.site
        return list(as_texts(query.documents, lambda: site.judge().scorer.settings.columns or {}))

    def explain(self, query: Query, done: Done) -> None:
        if len(query.documents) > MAX_EXPLAINED:
            raise HTTPException(413, f"At most {MAX_EXPLAINED} texts are explained at a time.")

        def work() -> Response:
            model = self._service.classifier(query.user)
            threshold = self._service.threshold if query.threshold is None else query.threshold
            top = min(query.top or NEIGHBOURS, MAX_NEIGHBOURS)
            explain = partial(model.explain, threshold=threshold, top=top)
            records = [explain(text).as_dict() for text in self._texts(query)]
            return _json(results=[row | {"index": n} for n, row in enumerate(records)])

        self._batcher.aside(work, done)

    def teach(self, lesson: Callable[[Query], Response], query: Query, done: Done) -> None:
        if not self._service.can_learn:
            raise HTTPException(409, READ_ONLY)
        self._batcher.aside(partial(lesson, query), done, lesson=True)

    def learn(self, query: Query) -> Response:
        scorer = self._service.classifier(query.user).judge().scorer
        labels, documents = _labels(query, scorer.tagged), parse_all(self._texts(query))
        holds_mail = scorer.fit.memory.senders is not None or scorer.base is not None
        if scorer.classes and any(document.is_mail != holds_mail for document in documents):
            raise InputError(
                "This model holds mail. Send a message, with Content-Type: message/rfc822."
                if holds_mail
                else "This model holds plain text. Send 'texts', and no message."
            )
        if query.options.get("new_label") is not True:
            spelt = map(Spellings(scorer.classes), labels)
            for tag in {tag for label in spelt for tag in tags_of(label)}:
                check_new_label(tag, scorer.classes, "new_label: true")
        changed = self._service.learn(documents, labels, query.user)
        return _json(changed=changed, ids=[document.id for document in documents])

    def forget(self, query: Query) -> Response:
        documents, ids = parse_all(self._texts(query)), query.options.get("ids", [])
        return _json(changed=self._service.forget(documents, query.user, ids))

    async def health(self, request: Request) -> Response:
        if fault := self._service.site.fault():
            raise HTTPException(503, f"{fault} Verdicts come from the model as last read.")
        return _json(status="ok", version=textdwv.__version__)

    def _refuse(self, error: Exception) -> Response:
        if isinstance(error, InputError):
            return _json(400, error=str(error))
        self._service.say(described(error))
        if isinstance(error, TextdwvError):
            return _json(503, error=str(error))
        return _json(500, error="The server failed. See its log.")


def _query(body: bytes, is_mail: bool, options: dict[str, Any], names: Sequence[str]) -> Query:
    if not body:
        raise InputError("The body is empty. Send JSON or a message.")
    for name in options.keys() & FROM_ADDRESS:
        with suppress(ValueError):
            options[name] = FROM_ADDRESS[name](options[name])
    options |= {} if is_mail else _json_object(body)
    for name in options.keys() - names:
        raise InputError(f"Unknown field {name[:40]!r}. This call takes {', '.join(names)}.")
    documents: Sequence[Any] = [body] if is_mail else []
    if not is_mail and ("texts" in options or "ids" not in options):
        documents = _list(options, "texts", str, dict)
    if "ids" in options and not all(id.isascii() for id in _list(options, "ids", str)):
        raise InputError("One of the 'ids' is not ASCII. Give them as /learn does.")
    user, threshold, top = options.get("user", ""), options.get("threshold"), options.get("top")
    if not isinstance(user, str):
        raise InputError("'user' must be a string.")
    if threshold is not None and not (type(threshold) in (int, float) and 0 <= threshold <= 1):
        raise InputError("'threshold' must be a number from 0 to 1.")
    if top is not None and not (type(top) is int and top > 0):
        raise InputError("'top' must be a whole number from 1 up.")
    is_small = len(body) <= SMALL_BYTES and len(documents) <= SMALL_TEXTS
    return Query(documents, options, user, is_small, threshold, top)


def _json_object(body: bytes) -> dict[str, object]:
    advice = 'Send {"texts": [...]}, or a message with Content-Type: message/rfc822.'
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON: {error}. {advice}") from None
    if not isinstance(fields, dict):
        raise InputError(f"The body is no JSON object. {advice}")
    return fields


def _list(options: dict[str, object], name: str, *kinds: type) -> list[Any]:
    given = options.get(name)
    if not isinstance(given, list) or not set(kinds).issuperset(map(type, given)):
        raise InputError(f"Give '{name}', a list of strings{' or records' * (dict in kinds)}.")
    if len(given) > MAX_TEXTS:
        raise HTTPException(413, f"Send at most {MAX_TEXTS:,} {name} at a time.")
    return given


def _labels(query: Query, has_tags: bool) -> list[str]:
    """Return a label for each document. As for ``learn``, commas part the tags in a string."""
    given, count = query.options.get("labels"), len(query.documents)
    if "label" in query.options:
        given = [query.options["label"]] * count if given is None else None
    if not isinstance(given, list) or len(given) != count:
        raise InputError("Give either a 'label' for all texts, or 'labels' with one for each.")
    if has_tags:
        given = [[*filter(str.strip, x.split(","))] if isinstance(x, str) else x for x in given]
    return [of_tags(map(_name, x)) if isinstance(x, list) else _name(x) for x in given]


def _name(label: object) -> str:
    if not isinstance(label, str | int | float) or label != label or not str(label).isprintable():
        raise InputError("A label is a printable string or a number, and tags are a list of those.")
    if len(str(label)) > MAX_LABEL_CHARS:
        raise InputError(f"A label has over {MAX_LABEL_CHARS} characters. Give a shorter one.")
    return str(label)


def _row(result: Result, index: int, top: int | None) -> dict[str, object]:
    row = result.as_dict() | {"index": index}
    return row | {"scores": dict(Counter(result.scores).most_common(top))} if top else row


def _settle(future: asyncio.Future[Response], response: Response) -> None:
    if not future.cancelled():
        future.set_result(response)


def _json(code: int = 200, /, **fields: object) -> Response:
    """Escape all but ASCII, since a text may hold half of a surrogate pair."""
    return Response(json.dumps(fields) + "\n", code, media_type="application/json")


async def _description(request: Request) -> Response:
    description = files("textdwv.web") / "openapi.json"
    return Response(description.read_bytes(), media_type="application/json")


async def _error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code in (404, 405):
        error.detail += f". {CALLS}"
    return json_error(request, error)
