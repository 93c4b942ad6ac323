"""HTML to the text that a reader sees."""

from collections.abc import Callable, Iterable
from itertools import product, starmap
from typing import TypeVar

import turbohtml
from turbohtml import Element, Node, Text

from textdwv.text.css import Style, blends, parse_sheet, parse_style

_NEVER_SHOWN = "script,style,title,template,iframe,noembed,noframes,datalist,[hidden]"
_STYLED = "[style],[color],[bgcolor],[background],[text]"
_PAINTED = frozenset(["body", "table", "tr", "td", "th"])
# The library draws tables and lists with padding and bullets, and runs the others into their
# neighbours. As plain blocks they just end a word.
_BLOCKS = (
    *("table", "caption", "tr", "td", "th", "ul", "ol", "dir", "li", "dl", "dd", "blockquote"),
    *("center", "form", "fieldset", "legend", "option", "textarea", "marquee", "hgroup", "xmp"),
)
_PAGE: Style = {"ink": (0, 0, 0), "paper": (255, 255, 255)}
_LINK: Style = {"ink": None}  # A link does not take its parent's colour.
_MAX_COLOUR_PAIRS = 400  # With more, looking at each element is quicker than comparing them all.
_MAX_SELECTORS = 30  # Likewise.
_MEMO_CHARS = 1 << 20

T = TypeVar("T")


class _Memo(dict[str, T]):
    """Parsed CSS, which mail repeats a lot. It is bounded by size, since one key may be huge."""

    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse, self._chars = parse, 0

    def __missing__(self, css: str) -> T:
        if self._chars > _MEMO_CHARS:
            self.clear()
            self._chars = 0
        self._chars += len(css)
        self[css] = parsed = self._parse(css)
        return parsed


_styles, _sheets = _Memo(parse_style), _Memo(parse_sheet)


def html_text(html: str) -> str:
    """Return the visible text, with a paragraph for each block.

    >>> html_text("<p>wat<b>ch</b>es<div>now<i style='display:none'>here</i>")
    'watches\\n\\nnow'
    """
    page = turbohtml.parse(html, positions=False)
    rules = _sheets["".join([sheet.text for sheet in page.iter_elements("style")])]
    page.remove(_NEVER_SHOWN)
    css = {element: _declarations(element) for element in page.select(_STYLED)}
    if _may_hide([*map(_styles.__getitem__, set(css.values())), *rules.values()]):
        styles = {element: _styles[declarations] for element, declarations in css.items()}
        if rules:
            _apply_rules(page, rules, styles)
        _drop_hidden(page, {element: style for element, style in styles.items() if style})
    for element in list(page.iter_elements(_BLOCKS)):
        element.tag = "div"
    return page.to_text()


def _declarations(element: Element) -> str:
    """Return an element's own CSS, after that which its old-style attributes stand for."""
    tag, css = element.tag, element.attr("style") or ""
    if tag == "font":
        return f"color:{element.attr('color') or ''};{css}"
    if tag in _PAINTED:
        paper = "url()" if element.attr("background") else element.attr("bgcolor") or "none"
        ink = element.attr("text") if tag == "body" else ""
        return f"background:{paper};color:{ink or ''};{css}"
    return css


def _may_hide(styles: Iterable[Style]) -> bool:
    """Tell whether some nesting of these styles would hide text."""
    inks, papers = {_PAGE["ink"]}, {_PAGE["paper"]}
    for style in styles:
        if True in style.values():
            return True
        inks.add(style.get("ink"))
        papers.add(style.get("paper"))
    if len(inks) * len(papers) > _MAX_COLOUR_PAIRS:
        return True
    return any(starmap(blends, product(inks, papers)))


def _apply_rules(page: Node, rules: dict[str, Style], styles: dict[Element, Style]) -> None:
    """Add a style sheet's rules, which outrank attributes but not an element's own CSS."""
    matched: dict[tuple[str, str | None, str | None], Style] = {}
    kinds = {"[class]" if "." in key else "[id]" if "#" in key else key for key in rules}
    for element in page.select(",".join(kinds) if len(kinds) <= _MAX_SELECTORS else "*"):
        key = element.tag, element.attr("class"), element.attr("id")
        if key not in matched:
            matched[key] = _matching(rules, *key)
        if ruled := matched[key]:
            styles[element] = styles.get(element, {}) | ruled | _styles[element.attr("style") or ""]


def _matching(rules: dict[str, Style], tag: str, classes: str | None, id: str | None) -> Style:
    names = ["." + name for name in (classes or "").lower().split()]
    style = dict(rules.get(tag, ()))
    for name in [*names, "#" + id.lower()] if id else names:
        style.update(rules.get(name, ()))
        style.update(rules.get(tag + name, ()))
    return style


def _drop_hidden(page: Node, styles: dict[Element, Style]) -> None:
    for link in page.select("a[href]"):
        styles[link] = _LINK | styles.get(link, {})
    computed: dict[Node | None, Style] = {None: _PAGE}
    for element, own in styles.items():
        if own.get("gone"):
            element.extract()
        elif own.get("transparent"):
            element.text = " "
        else:
            style = _computed(element, styles, computed)
            if style.get("tiny"):
                _blank(element, styles, "")
            elif style.get("invisible") or blends(style["ink"], style["paper"]):
                _blank(element, styles, " ")  # Unseen letters still leave a gap.


def _computed(node: Node | None, styles: dict, computed: dict[Node | None, Style]) -> Style:
    """Return a node's style with all that it inherits, visiting no ancestor twice."""
    path = []
    while node is not None and node not in computed:
        path.append(node)
        node = node.parent
    style = computed[node]
    for node in reversed(path):
        computed[node] = style = style | styles[node] if node in styles else style
    return style


def _blank(element: Element, styles: dict[Element, Style], gap: str) -> None:
    """Replace an element's text, apart from that of descendants with a style of their own."""
    pending = list(element.children)
    while pending:
        node = pending.pop()
        if isinstance(node, Text):
            node.data = gap
        elif node not in styles:
            pending.extend(node.children)
