"""The styles of a page's elements. Few elements matter, so each is worked out only on demand."""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property, lru_cache
from itertools import compress
from operator import itemgetter
from typing import Any, Generic, TypeVar

from turbohtml import Element, Namespace, Node

from textdwv.text.css import INHERIT, Colour, Style, blends, colour, parse_style
from textdwv.text.limits import MAX_STYLE_STEPS, LimitError
from textdwv.text.sheets import Rule, parse_sheets

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
Setting = tuple[str, Any]
Source = str | tuple[str | None, ...]

PAGE: Style = {"ink": (0, 0, 0), "paper": (255, 255, 255)}
# Hidden by browsers' own style sheet, which a page can overrule.
UNSHOWN = ("head", "title", "style", "script", "datalist", "rp")

_APART: Style = {"ink": None, "paper": None, "tiny": False}
_BY_TAG: dict[str, Style] = {
    **{tag: {"gone": True} for tag in UNSHOWN},
    **{tag: {"tiny": False} for tag in ("h1", "h2", "h3", "big")},
    **dict.fromkeys(("button", "select", "option", "optgroup", "textarea"), _APART),
    **dict.fromkeys(("svg", "math", "mark", "dialog", "legend", "caption"), _APART),
    "table": {"ink": None, "tiny": False},  # In an old-style page, it inherits neither.
}
_PAINTED = frozenset(["body", "table", "tbody", "thead", "tfoot", "tr", "td", "th", "marquee"])
_PAINTERS = ",".join(
    ["[bgcolor],[background],[style*=background i]", *(t for t in _BY_TAG if "paper" in _BY_TAG[t])]
)
_BOXES = _PAINTED | {"html", "div", "p"}  # Their backgrounds lie behind all that is in them.
_IMPORTANT = frozenset(
    ["!gone", "!faded", "!invisible", "!tiny", "!away", "!ink", "!paper", "!picture"]
)
_MAX_COLOUR_PAIRS = 400  # With more, looking at each element is quicker than comparing them all.
_MAX_SUBJECTS = 30  # Likewise.
_SELECTION_STEPS = 100  # What one search of the page counts as.
_RANK = itemgetter(0, 1)
_MEMO_CHARS = 1 << 21
_order = lru_cache(maxsize=1024)(str)  # Any fixed order will do.


class Memo(dict[K, T], Generic[K, T]):
    """Parsed CSS, which mail repeats a lot. It is bounded by size, since one key may be huge."""

    def __init__(self, parse: Callable[[K], T]) -> None:
        self._parse, self._chars = parse, 0

    def __missing__(self, css: K) -> T:
        if self._chars > _MEMO_CHARS:
            self.clear()
            self._chars = 0
        self._chars += len(str(css))
        self[css] = parsed = self._parse(css)
        return parsed


def _old_colour(attribute: str) -> Any:
    value = attribute.encode("ascii", "replace").decode().lower()
    return colour(value) or (colour("#" + value) if len(value) == 6 else None)


def _of_source(source: Source) -> frozenset[Setting]:
    """Return all that an element with this CSS, or these old-style attributes, may set."""
    if isinstance(source, str):
        return frozenset([(name.lstrip("!"), value) for name, value in _styles[source].items()])
    ink, paper, text, hidden = source
    settings = [("ink", _colours[value]) for value in (ink, text) if value]
    settings += [("paper", _colours[paper])] if paper else []
    return frozenset(settings if hidden is None else [*settings, ("gone", True)])


_styles, _sheets, _colours = Memo(parse_style), Memo(parse_sheets), Memo(_old_colour)
_possible = Memo(_of_source)


class Cascade:
    def __init__(self, page: Node, sheets: list[Element]) -> None:
        self._page, self._steps = page, 0
        self._own: dict[Node, Style] = {}
        self._papers: dict[Element, Colour | None] = {}
        self.sheet = _sheets[tuple([(sheet.text, _applies(sheet)) for sheet in sheets])]
        inline = page.select("[style]")
        marked = page.select("[color],[bgcolor],[text],[hidden]")
        self._styled = inline + marked
        self.spend(len(self._styled))
        css = [element.attr("style") or "" for element in inline]
        marks = [
            (e.attr("color"), e.attr("bgcolor"), e.attr("text"), e.attr("hidden")) for e in marked
        ]
        self.inline = set(css)
        self._sources: list[Source] = [*css, *marks]
        distinct: set[Source] = self.inline.union(marks)
        self._kinds = {source: _possible[source] for source in distinct}
        self.settings = frozenset(self.sheet.settings).union(*self._kinds.values())

    def suspects(self) -> list[tuple[Element, Setting]]:
        """Return the elements at which hiding may start, each with a setting that may do it."""
        hiding = _hiding(self.settings)
        if not hiding:
            return []
        ways = {
            source: sorted(kind & hiding, key=_order)
            for source, kind in self._kinds.items()
            if not hiding.isdisjoint(kind)
        }
        pairs = compress(
            zip(self._styled, self._sources, strict=True), map(ways.get, self._sources)
        )
        found = [(element, way) for element, source in pairs for way in ways[source]]
        for way in sorted(hiding.intersection(self.sheet.settings), key=_order):
            matches = self._page.select(_any_of(self.sheet.settings[way]))
            self.spend(len(matches) + _SELECTION_STEPS)
            found += [(element, way) for element in matches]
        return found

    def own(self, element: Element) -> Style:
        """Return what is set on an element itself: by tag, attribute, rule and then inline CSS."""
        if (style := self._own.get(element)) is not None:
            return style
        style = _by_markup(element)
        if self.sheet.rules:
            self._add_rules(element, style)
        if css := element.attr("style"):
            style |= _styles[css]
        if not _IMPORTANT.isdisjoint(style):
            style |= {name[1:]: style[name] for name in _IMPORTANT.intersection(style)}
        if "picture" in style:
            style["paper"] = None
        self._own[element] = style
        return style

    def _add_rules(self, element: Element, style: Style) -> None:
        by_subject, classes = self.sheet.rules, element.attr("class") or ""
        subjects = ["*", element.tag.lower()]
        if classes:
            subjects += ["." + name for name in set(classes.lower().split())]
        if id := element.attr("id"):
            subjects.append("#" + id.lower())
        rules: list[Rule] = []
        for subject in subjects:
            rules += by_subject.get(subject, ())
        self.spend(len(rules) + len(classes) // 16)
        for _, _, selector, declared in sorted(rules, key=_RANK):
            if not selector or element.matches(selector):
                style |= declared

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STYLE_STEPS:
            raise LimitError

    def inherited(self, element: Element, name: str) -> Any:
        """Return a property of the text that is directly in an element."""
        node: Node | None = element
        while isinstance(node, Element):
            self.spend(1)
            if (value := self.own(node).get(name, INHERIT)) != INHERIT:
                return value
            node = node.parent
        return PAGE.get(name)

    def paper(self, element: Element) -> Colour | None:
        """Return the colour behind the text that is directly in an element."""
        if element not in self._papers:
            self._papers[element] = self._find_paper(element)
        return self._papers[element]

    def _find_paper(self, element: Element) -> Colour | None:
        node: Node | None = element
        while isinstance(node, Element) and (node := node.closest(self._painters)) is not None:
            self.spend(1)
            if (value := self.own(node).get("paper", INHERIT)) != INHERIT:
                return value if node.tag in _BOXES or node == element else None
            node = node.parent
        return PAGE["paper"]

    @cached_property
    def _painters(self) -> str:
        """A selector for all that may have a background. Most elements need no look."""
        ruled = self.sheet.settings.items()
        subjects = [s for (name, _), some in ruled if name in ("paper", "picture") for s in some]
        return ",".join([_PAINTERS, _any_of(set(subjects))]) if subjects else _PAINTERS


@lru_cache(maxsize=256)
def _hiding(settings: frozenset[Setting]) -> frozenset[Setting]:
    """Return those that turn on a way of hiding, the inks that blend with some paper, and the
    papers that blend with the page's own ink."""
    inks = [value for name, value in settings if name == "ink"]
    papers = [value for name, value in settings if name == "paper" and value != INHERIT]
    papers.append(PAGE["paper"])
    if len(inks) * len(papers) <= _MAX_COLOUR_PAIRS:
        inks = [ink for ink in inks for paper in papers if blends(ink, paper)]
    hiding = [setting for setting in settings if setting[1] is True]
    hiding += [("paper", paper) for paper in papers if blends(PAGE["ink"], paper)]
    return frozenset(hiding + [("ink", ink) for ink in inks])


def _any_of(subjects: Collection[str]) -> str:
    return ",".join(subjects) if len(subjects) <= _MAX_SUBJECTS else "*"


def _applies(sheet: Element) -> bool:
    return sheet.attr("title") is None and (
        (sheet.attr("media") or "all").lower() in ("all", "screen")
        and (sheet.attr("type") or "text/css").lower() == "text/css"
    )


def _by_markup(element: Element) -> Style:
    tag = element.tag
    style = _BY_TAG[tag].copy() if tag in _BY_TAG else {}
    if tag in _PAINTED:
        if paper := element.attr("bgcolor"):
            style["paper"] = _colours[paper]
        if element.attr("background"):
            style["picture"] = None
        if tag == "body" and (ink := element.attr("text")):
            style["ink"] = _colours[ink]
    elif tag == "font":
        if ink := element.attr("color"):
            style["ink"] = _colours[ink]
        if element.attr("size"):
            style["tiny"] = False
    elif tag == "a" and element.attr("href") is not None:
        style["ink"] = None
    hidden = element.attr("hidden")
    if hidden is not None and hidden.lower() != "until-found":
        style["gone"] = element.namespace == Namespace.HTML and tag != "marquee"
    return style
