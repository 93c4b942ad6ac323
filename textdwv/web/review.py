"""The review page. Each action is a form that redirects, so a reload repeats nothing."""

from collections.abc import Awaitable, Callable, Collection
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlencode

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
from textdwv.labels import canonical, of_tags
from textdwv.review.session import Notice, Review, worded
from textdwv.text.controls import without_controls
from textdwv.web import guards
from textdwv.web.cards import card_of

MAX_FORM_BYTES = 64 << 10
MAX_LABEL = 100  # Characters of a new label.
PAGE_LESSONS = 50
PAGES = ("/", "/junked", "/lessons")
STATIC = {f"/static/{name}" for name in ("review.css", "review.js", "icon.svg")}
HEADINGS = {401: "This page needs its token", 403: "Not allowed", 404: "There is no such page"}


def application(review: Review, token: str) -> ASGIApp:
    site = _Site(review, token)
    actions: dict[str, Callable[[QueryParams], None]] = {
        "/teach": lambda form: review.teach(form.get("id", ""), _label(form, review.model.labels)),
        "/skip": lambda form: review.skip(form.get("id", "")),
        "/unskip": lambda form: review.return_skipped(),
        "/undo": lambda form: review.undo(form.get("id", "")),
        "/withdraw": lambda form: (
            review.withdraw_rule(form["sender"])
            if "sender" in form
            else review.withdraw(form.get("id", ""))
        ),
        "/reinstate": lambda form: review.reinstate(),
    }
    routes = [
        Route("/", site.queue),
        Route("/junked", site.queue),
        Route("/lessons", site.lessons),
        *(Route(path, site.acting(action), methods=["POST"]) for path, action in actions.items()),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    handlers: Any = dict.fromkeys([HTTPException, TextdwvError, Exception], site.failure)
    app = Starlette(routes=routes, exception_handlers=handlers)
    return guards.Guard(app, token, public=STATIC, refusal=_error_page)


class _Site:
    def __init__(self, review: Review, token: str) -> None:
        self.review, self.token = review, token

    def link(self, path: str, **query: object) -> str:
        return f"{path}?{urlencode({'token': self.token} | {k: v for k, v in query.items() if v})}"

    def queue(self, request: Request) -> Response:
        review = self.review
        with review.attended():
            reading = review.reading  # Asked first, or the last batch could be missed.
            item = review.current(junked=request.url.path == "/junked")
            return self._page(
                request,
                "queue.html",
                card=item and card_of(review, item),
                last=review.last_decision(),
                reading=reading,
                fault=review.fault,
                notes=review.source.notes,
                total=len(review.queue.items),
                limit=review.limit,
                at_limit=review.at_limit,
                max_label=MAX_LABEL,
            )

    def lessons(self, request: Request) -> Response:
        review, find = self.review, request.query_params.get("find", "").strip()
        with review.attended():
            lessons, rules = review.lessons(find), review.rules(find)
            pages = -(-len(lessons) // PAGE_LESSONS)
            asked = request.query_params.get("page", "")[:9]
            page = max(1, min(int(asked) if asked.isdecimal() else 1, pages))
            return self._page(
                request,
                "lessons.html",
                lessons=lessons[(page - 1) * PAGE_LESSONS : page * PAGE_LESSONS],
                found=len(lessons),
                rules=rules,
                is_mail=any(lesson.sender for lesson in lessons[:PAGE_LESSONS]),
                pages=pages,
                view={"find": find, "page": page},
                can_reinstate=review.can_reinstate,
                token=self.token,
            )

    def acting(self, action: Callable[[QueryParams], None]) -> Callable[..., Awaitable[Response]]:
        def act(form: QueryParams) -> None:
            with self.review.attended():
                try:
                    action(form)
                except (TextdwvError, OSError) as error:
                    self.review.notice = Notice(described(error), failed=True)

        async def endpoint(request: Request) -> Response:
            body = await guards.limited_body(request, MAX_FORM_BYTES)
            await run_in_threadpool(act, QueryParams(parse_qsl(body.decode(errors="replace"))))
            query = request.query_params
            back = query["back"] if query.get("back") in PAGES else "/"
            return RedirectResponse(
                self.link(back, find=query.get("find"), page=query.get("page")), 303
            )

        return endpoint

    def failure(self, request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            error = HTTPException(500, described(error))
        return _error_page(request, error, link=self.link)

    def _page(self, request: Request, template: str, **values: object) -> Response:
        review, source = self.review, self.review.source
        notice, review.notice = review.notice, Notice()
        shared = {"name": source.name, "suspects": review.suspects, "counts": review.queue.counts()}
        page = _TEMPLATES.get_template(template)
        return HTMLResponse(
            page.render(shared | values, notice=notice, path=request.url.path, link=self.link)
        )


def _label(form: QueryParams, known: Collection[str]) -> str:
    names = form.getlist("tag") if "tags" in form else [form.get("label", "")]
    for name in set(names).difference(known):
        if len(name) > MAX_LABEL or without_controls(name) != name:
            raise InputError(f"A new label takes up to {MAX_LABEL} characters, and no controls.")
    return of_tags(names) if "tags" in form else canonical(names[0])


def _error_page(request: HTTPConnection, error: HTTPException, **values: object) -> Response:
    heading = HEADINGS.get(error.status_code, "That did not work")
    page = _TEMPLATES.get_template("error.html").render(
        values, heading=heading, message=error.detail
    )
    return HTMLResponse(page, error.status_code, error.headers)


def _day(date: str) -> str:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return date[:40]
    return f"{moment.day} {moment:%b %Y, %H:%M}"


def _breakable(label: str) -> Markup:
    """Let a long name such as card_not_working wrap between its words."""
    return Markup("_<wbr>").join(without_controls(worded(label)).split("_"))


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
_TEMPLATES.filters.update(
    number="{:,}".format, percent="{:.0%}".format, label=_breakable, worded=worded, day=_day
)
