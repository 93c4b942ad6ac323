"""The JSON API of ``serve --http``."""

import asyncio
import json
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
from textdwv.model.storage.database import READ_ONLY
from textdwv.text.parse import parse_all
from textdwv.web.guards import json_error
from textdwv.web.queries import Query, QueryReader

PUBLIC = frozenset({"/classify", "/health", "/openapi.json"})  # The rest teach or quote examples.
MAX_EXPLAINED = 100
CALLS = "POST to /classify, /explain, /learn or /forget, or GET /health or /openapi.json."

Done = Callable[[Response], None]


def application(service: Service, timeout: float) -> Starlette:
    api = _Api(service, QueryReader(timeout))
    app = Starlette(
        routes=[
            Route("/classify", api.endpoint(api.classify), methods=["POST"]),
            Route("/explain", api.endpoint(api.explain), methods=["POST"]),
            Route("/learn", api.endpoint(api.learn), methods=["POST"]),
            Route("/forget", api.endpoint(api.forget), methods=["POST"]),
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
        self, call: Callable[[Query, Done], None]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            async with self._reader.read(request) as query:
                response: asyncio.Future[Response] = asyncio.Future()
                call(query, partial(_settle, response))
                return await response

        return respond

    def classify(self, query: Query, done: Done) -> None:
        self._batcher.classify(query, done, query.is_small and self._service.is_ready(query.user))
        # This runs after the other requests that have arrived, which so join the batch.
        asyncio.get_running_loop().call_soon(self._batcher.answer_waiting)

    def _results(self, queries: Sequence[Query]) -> list[Response]:
        items = [item for query in queries for item in query.items]
        users = [query.user for query in queries for _ in query.items]
        results = iter(self._service.classify(items, users))
        return [
            _json(results=[next(results).as_dict() | {"index": n} for n in range(len(query.items))])
            for query in queries
        ]

    def explain(self, query: Query, done: Done) -> None:
        if len(query.items) > MAX_EXPLAINED:
            raise HTTPException(413, f"At most {MAX_EXPLAINED} texts are explained at a time.")

        def work() -> Response:
            model, threshold = self._service.classifier(query.user), self._service.threshold
            records = [model.explain(item, threshold=threshold).as_dict() for item in query.items]
            return _json(results=[row | {"index": n} for n, row in enumerate(records)])

        self._batcher.aside(work, done)

    def learn(self, query: Query, done: Done) -> None:
        labels = query.labels()

        def work() -> Response:
            documents = parse_all(query.items)
            changed = self._service.learn(documents, labels, query.user)
            return _json(changed=changed, ids=[document.id for document in documents])

        self._teach(work, done)

    def forget(self, query: Query, done: Done) -> None:
        ids = query.ids()

        def work() -> Response:
            return _json(changed=self._service.forget(parse_all(query.items), query.user, ids))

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
