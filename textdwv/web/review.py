"""The review page. Each action is a form that redirects, so a reload repeats nothing."""

from collections.abc import Collection
from datetime import datetime
from functools import partial
from io import BytesIO
from math import isnan
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import HAM, SPAM, of_tags, tags_of
from textdwv.model import refit
from textdwv.review.session import Outcome, Review
from textdwv.review.tables import write_labelled
from textdwv.sources.folder import split_name
from textdwv.text.controls import without_controls
from textdwv.text.dates import timestamp
from textdwv.web import cards, guards
from textdwv.writing.tables import format_of

MAX_FORM_BYTES = 64 << 10
MAX_LABEL = 100  # Characters of a new label.
MAX_CHARACTERS = 20_000  # Of a text, until the user asks for the rest.
PAGE_ROWS = 50
PAGES = ("/", "/junked", "/lessons")
ACTIONS = ("/teach", "/skip", "/unskip", "/more", "/undo", "/withdraw")
STATIC = {f"/static/{name}" for name in ("review.css", "review.js", "icon.svg")}


def application(review: Review, token: str) -> ASGIApp:
    site = _Site(review, token)
    routes = [
        *(Route(path, site.page) for path in PAGES),
        Route("/download", site.download),
        *(Route(path, site.action, methods=["POST"]) for path in ACTIONS),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    failure = partial(_error_page, link=site.link)
    handlers: Any = dict.fromkeys([HTTPException, TextdwvError, Exception], failure)
    app = Starlette(routes=routes, exception_handlers=handlers)
    return guards.Guard(app, token, public=STATIC, refusal=_error_page)


class _Site:
    def __init__(self, review: Review, token: str) -> None:
        self.review, self.token, self.keys = review, token, cards.Keys(review)
        self.notice: dict[str, object] = {}  # What the last action did, for the next page.

    def link(self, path: str, **query: object) -> str:
        return f"{path}?{urlencode({'token': self.token} | {k: v for k, v in query.items() if v})}"

    def page(self, request: Request) -> Response:
        review, path, query = self.review, request.url.path, request.query_params
        view = {"find": query.get("find", "").strip(), "page": _number(query.get("page", ""))}
        with review.attended():
            reading = review.reading  # Asked first, or the last batch could be missed.
            opened = review.item(query.get("open", ""))
            if opened or path == "/":
                item = opened or review.current()
                template, card = "queue.html", item and cards.card_of(review, item, self.keys)
                values = {"card": card, "opened": opened}
            else:
                template, values = "list.html", self._listing(path, view)
            notice, self.notice = self.notice, {}
            last, counts = review.last_decision(), review.queue.counts()
            page = _TEMPLATES.get_template(template).render(
                values, review=review, reading=reading, notice=notice, last=last, counts=counts,
                path=path, view=view, link=self.link, token=self.token,
            )  # fmt: skip
        return HTMLResponse(page)

    def _listing(self, path: str, view: dict[str, Any]) -> dict[str, Any]:
        """Return one page of the junked mail or the lessons that have every word of a search."""
        review, words = self.review, view["find"].casefold().split()

        def has(*texts: str | None) -> bool:
            return all(map(" ".join(filter(None, texts)).casefold().__contains__, words))

        if path == "/junked":
            found, rules = list[Any](review.queue.junked()), []
        else:
            found = [x for x in review.model.examples()[::-1] if x.taught]
            rules = [rule for rule in review.model.senders.list() if has(*rule)]
        if words:
            found = [x for x in found if has(x.label, (d := x.document).subject, d.sender, d.text)]
        pages = -(-len(found) // PAGE_ROWS)
        view["page"] = page = max(1, min(view["page"], pages))
        rows = found[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]
        return {"rows": rows, "found": len(found), "pages": pages, "rules": rules}

    def download(self, request: Request) -> Response:
        source, file = self.review.source, BytesIO()
        format = format_of(source.name) or "csv"
        write_labelled(self.review, file, format)
        name = quote(f"{split_name(source.name)[0]}-labelled.{format}", errors="replace")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return Response(file.getvalue(), headers=headers, media_type="application/octet-stream")

    async def action(self, request: Request) -> Response:
        body, query = await guards.limited_body(request, MAX_FORM_BYTES), request.query_params
        form = QueryParams(parse_qsl(body.decode(errors="replace")))
        await run_in_threadpool(self._act, request.url.path, form)
        back = query["back"] if query.get("back") in PAGES else "/"
        address = self.link(back, find=query.get("find"), page=query.get("page"))
        return RedirectResponse(address, 303)

    def _act(self, path: str, form: QueryParams) -> None:
        with self.review.attended():
            try:
                self.notice = {"action": path, "outcome": _carry_out(self.review, path, form)}
                refit.detach(self.review.model.store)  # A fit on a thread would slow every key.
            except (TextdwvError, OSError) as error:
                self.notice = {"failure": described(error)}


def _carry_out(review: Review, path: str, form: QueryParams) -> Outcome | None:
    ids = [form.get("id", ""), *form.getlist("copy")]
    if path == "/teach":
        label = _label(form, review.model.labels)
        return review.teach(ids, label, form.get("rule", ""), "relabel" in form)
    if path == "/undo":
        return review.undo(_number(form.get("number", "")))
    if path == "/withdraw":
        return review.withdraw_rule(form["sender"]) if "sender" in form else review.withdraw(ids[0])
    if path == "/skip":
        review.skip(ids)
    elif path == "/unskip":
        review.return_skipped()
    else:
        review.queue.offers_all = True
    return None


def _number(text: str) -> int:
    return int(text[:20]) if text.isdecimal() else 0


def _label(form: QueryParams, known: Collection[str]) -> str:
    if rule := form.get("rule"):
        return HAM if rule == "allow" else SPAM
    names = form.getlist("tag") if "tags" in form else [form.get("label", "")]
    for name in set(names).difference(known):
        if len(name) > MAX_LABEL or without_controls(name) != name:
            raise InputError(f"A new label takes up to {MAX_LABEL} characters, and no controls.")
    return of_tags(names) if "tags" in form else names[0]


def _error_page(request: HTTPConnection, error: Exception, **values: object) -> Response:
    error = error if isinstance(error, HTTPException) else HTTPException(500, described(error))
    page = _TEMPLATES.get_template("error.html").render(values, error=error)
    return HTMLResponse(page, error.status_code, error.headers)


def _day(date: str) -> str:
    seconds = timestamp(date)
    return date[:40] if isnan(seconds) else f"{datetime.fromtimestamp(seconds):%d %b %Y, %H:%M}"


def _opening(text: str, length: int) -> str:
    text = " ".join(text[: 10 * length].split())
    return text if len(text) <= length else f"{text[:length].rstrip()}…"


def _harmless(value: object) -> object:
    """Keep a sender from reordering the text around theirs. Escaping comes after this."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return without_controls(str(value)) if plain else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_harmless,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    max_label=MAX_LABEL, longest=MAX_CHARACTERS, warnings_of=cards.warnings_of
)
_TEMPLATES.filters.update(
    number="{:,}".format,
    percent="{:.0%}".format,
    counted=lambda count, one, many: f"{count:,} {one if count == 1 else many}",
    label=lambda label: ", ".join(tags_of(label)) or "no tags",
    wrappable=lambda name: Markup("_<wbr>").join(without_controls(name).split("_")),
    day=_day,
    opening=_opening,
    readable=cards.readable,
)
