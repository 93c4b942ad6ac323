"""The JSON API of ``serve --http``."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from importlib.resources import files

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import textdwv
from textdwv.delivery.service import Service
from textdwv.delivery.serving import Batcher
from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import Spellings, tags_of
from textdwv.model.arguments import as_texts, check_new_label
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.scoring.verdicts import Result
from textdwv.model.storage.database import READ_ONLY
from textdwv.text.document import Document
from textdwv.text.parse import parse_all
from textdwv.web.guards import json_error
from textdwv.web.queries import Query, QueryReader

PUBLIC = frozenset({"/classify", "/health", "/openapi.json"})  # The rest teach or quote examples.
JUDGING, TEACHING = ("threshold", "top"), ("label", "labels", "new_label")
MAX_EXPLAINED = 100
NEIGHBOURS, MAX_NEIGHBOURS = 5, 100
CALLS = "POST to /classify, /explain, /learn or /forget, or GET /health or /openapi.json."

Done = Callable[[Response], None]


def application(service: Service, timeout: float) -> Starlette:
    api = _Api(service, QueryReader(timeout))
    app = Starlette(
        routes=[
            Route("/classify", api.endpoint(api.classify, *JUDGING), methods=["POST"]),
            Route("/explain", api.endpoint(api.explain, *JUDGING), methods=["POST"]),
            Route("/learn", api.endpoint(api.learn, *TEACHING), methods=["POST"]),
            Route("/forget", api.endpoint(api.forget, "ids"), methods=["POST"]),
            Route("/health", api.health),
            Route("/openapi.json", _description),
        ],
        exception_handlers={HTTPException: _error},
    )
    app.router.redirect_slashes = False
    return app


class _Api:
    def __init__(self, service: Service, reader: QueryReader) -> None:
        self._service, self._reader = service, reader

    @cached_property
    def _batcher(self) -> Batcher[Query, Response]:
        return Batcher(self._results, self._refuse, asyncio.get_running_loop().call_soon_threadsafe)

    def endpoint(
        self, call: Callable[[Query, Done], None], *names: str
    ) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            async with self._reader.read(request, names) as query:
                response: asyncio.Future[Response] = asyncio.Future()
                call(query, partial(_settle, response))
                return await response

        return respond

    def classify(self, query: Query, done: Done) -> None:
        self._batcher.classify(query, done, query.is_small and self._service.is_ready(query.user))
        # This runs after the other requests that have arrived, which so join the batch.
        asyncio.get_running_loop().call_soon(self._batcher.answer_waiting)

    def _results(self, queries: Sequence[Query]) -> list[Response]:
        items = [item for query in queries for item in self._items(query)]
        users = [query.user for query in queries for _ in query.items]
        thresholds = [query.threshold for query in queries for _ in query.items]
        results = iter(self._service.classify(items, users, thresholds))
        return [
            _json(results=[_row(next(results), n, query.top) for n in range(len(query.items))])
            for query in queries
        ]

    def _items(self, query: Query) -> list[str | bytes]:
        site = self._service.site
        return list(as_texts(query.items, lambda: site.judge().scorer.settings.columns or {}))

    def explain(self, query: Query, done: Done) -> None:
        if len(query.items) > MAX_EXPLAINED:
            raise HTTPException(413, f"At most {MAX_EXPLAINED} texts are explained at a time.")

        def work() -> Response:
            model = self._service.classifier(query.user)
            threshold = self._service.threshold if query.threshold is None else query.threshold
            top = min(query.top or NEIGHBOURS, MAX_NEIGHBOURS)
            explain = partial(model.explain, threshold=threshold, top=top)
            records = [explain(item).as_dict() for item in self._items(query)]
            return _json(results=[row | {"index": n} for n, row in enumerate(records)])

        self._batcher.aside(work, done)

    def learn(self, query: Query, done: Done) -> None:
        labels = query.labels()

        def work() -> Response:
            documents = parse_all(self._items(query))
            scorer = self._service.classifier(query.user).judge().scorer
            _check_kind(scorer, documents)
            if query.options.get("new_label") is not True:
                for tag in {
                    tag
                    for label in map(Spellings(scorer.classes), labels)
                    for tag in tags_of(label)
                }:
                    check_new_label(tag, scorer.classes, "new_label: true")
            changed = self._service.learn(documents, labels, query.user)
            return _json(changed=changed, ids=[document.id for document in documents])

        self._teach(work, done)

    def forget(self, query: Query, done: Done) -> None:
        ids = query.ids()

        def work() -> Response:
            documents = parse_all(self._items(query))
            return _json(changed=self._service.forget(documents, query.user, ids))

        self._teach(work, done)

    def _teach(self, work: Callable[[], Response], done: Done) -> None:
        if not self._service.can_learn:
            raise HTTPException(409, READ_ONLY)
        self._batcher.aside(work, done, lesson=True)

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


def _row(result: Result, index: int, top: int | None) -> dict[str, object]:
    row = result.as_dict() | {"index": index}
    return row | {"scores": dict(Counter(result.scores).most_common(top))} if top else row


def _check_kind(scorer: Scorer, documents: Sequence[Document]) -> None:
    holds_mail = scorer.fit.memory.senders is not None or scorer.base is not None
    if scorer.classes and any(document.is_mail != holds_mail for document in documents):
        raise InputError(
            "This model holds mail. Send a message, with Content-Type: message/rfc822."
            if holds_mail
            else "This model holds plain text. Send 'texts', and no message."
        )


def _settle(future: asyncio.Future[Response], response: Response) -> None:
    if not future.cancelled():
        future.set_result(response)


def _json(code: int = 200, /, **fields: object) -> Response:
    """Escape all but ASCII, since a text may hold half of a surrogate pair."""
    return Response(json.dumps(fields) + "\n", code, media_type="application/json")


async def _description(request: Request) -> Response:
    return Response(
        files("textdwv.web").joinpath("openapi.json").read_bytes(), media_type="application/json"
    )


async def _error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code in (404, 405):
        error.detail += f". {CALLS}"
    return json_error(request, error)
