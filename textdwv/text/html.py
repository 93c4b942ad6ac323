"""HTML to the text that a reader sees."""

from collections.abc import Callable
from typing import TypeVar

import turbohtml
from turbohtml import Element, Node, Text

from textdwv.text.css import Style, blends, parse_sheet, parse_style
from textdwv.text.document import Link
from textdwv.text.limits import MAX_MARKUP_BYTES, MAX_TAGS, LimitError
from textdwv.text.links import anchor_link

_NEVER_SHOWN = ("script", "style", "title", "template", "iframe", "noembed", "noframes", "datalist")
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


def read_html(html: str) -> tuple[str, list[Link]]:
    """Return the visible text, with a paragraph for each block, and the visible links.

    >>> read_html("<p>wat<b>ch</b>es<div>now<i style='display:none'>here</i>")
    ('watches\\n\\nnow', [])
    """
    page = turbohtml.parse(html, positions=False)
    unseen = list(page.iter_elements(_NEVER_SHOWN))
    rules = _sheets["".join([element.text for element in unseen if element.tag == "style"])]
    for element in unseen + page.select("[hidden]"):
        element.extract()
    styles = _own_styles(page)
    if (styles or rules) and (suspects := _suspects([*styles.values(), *rules.values()])):
        if rules := _relevant(rules, suspects):
            _apply_rules(page, rules, styles)
        _drop_hidden(styles, suspects)
    links = _links(page)
    for element in list(page.iter_elements(_BLOCKS)):
        element.tag = "div"
    return page.to_text(), links


def _links(page: Node) -> list[Link]:
    links = []
    for element in page.iter_elements(("a", "area", "form")):
        text = element.text if element.tag == "a" else ""
        if text.strip() or element.tag != "a" or element.find("img"):
            links.append(anchor_link(element.attr("href") or element.attr("action") or "", text))
    return links


def _check_size(elements: int, chars: int) -> None:
    """Stop at a page that outgrows its markup: HTML parsers copy each tag that is left open."""
    if elements > MAX_TAGS or chars > MAX_MARKUP_BYTES:
        raise LimitError("HTML with too many tags left open")


def _own_styles(page: Node) -> dict[Element, Style]:
    styles, chars = {}, 0
    for element in page.select(_STYLED):
        css = _declarations(element)
        if style := _styles[css]:
            styles[element] = style
        if (chars := chars + len(css)) > MAX_MARKUP_BYTES:
            break
    _check_size(len(styles), chars)
    return styles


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


def _suspects(styles: list[Style]) -> set[tuple[str, object]]:
    """Return the settings that could start hiding text, given every style of a page.

    They are those that turn on a way of hiding, each ink that blends with some paper, and each
    paper that blends with the page's own ink.
    """
    settings = {setting for style in styles for setting in style.items()}
    inks = [value for name, value in settings if name == "ink"]
    papers = [_PAGE["paper"], *[value for name, value in settings if name == "paper"]]
    if len(inks) * len(papers) <= _MAX_COLOUR_PAIRS:
        inks = [ink for ink in inks for paper in papers if blends(ink, paper)]
    return {
        *[setting for setting in settings if setting[1] is True],
        *[("ink", ink) for ink in inks],
        *[("paper", paper) for paper in papers if blends(_PAGE["ink"], paper)],
    }


def _relevant(rules: dict[str, Style], suspects: set[tuple[str, object]]) -> dict[str, Style]:
    """Keep the rules that set a suspect property. Most set only a harmless font size."""
    names = {name for name, _ in suspects}
    if not names.isdisjoint(_PAGE):
        names.update(_PAGE)
    return {key: style for key, style in rules.items() if not names.isdisjoint(style)}


def _apply_rules(page: Node, rules: dict[str, Style], styles: dict[Element, Style]) -> None:
    """Add a style sheet's rules, which outrank attributes but not an element's own CSS."""
    matched: dict[tuple[str, str, str], Style] = {}
    chars = 0
    kinds = {"[class]" if "." in key else "[id]" if "#" in key else key for key in rules}
    for element in page.select(",".join(kinds) if len(kinds) <= _MAX_SELECTORS else "*"):
        key = element.tag, element.attr("class") or "", element.attr("id") or ""
        _check_size(len(styles), chars := chars + len(key[1]) + len(key[2]))
        if key not in matched:
            matched[key] = _matching(rules, *key)
        if ruled := matched[key]:
            styles[element] = styles.get(element, {}) | ruled | _styles[element.attr("style") or ""]


def _matching(rules: dict[str, Style], tag: str, classes: str, id: str) -> Style:
    names = ["." + name for name in classes.lower().split()]
    style = dict(rules.get(tag, ()))
    for name in [*names, "#" + id.lower()] if id else names:
        style.update(rules.get(name, ()))
        style.update(rules.get(tag + name, ()))
    return style


def _drop_hidden(styles: dict[Element, Style], suspects: set[tuple[str, object]]) -> None:
    """Blank hidden text, working down from each element that might start hiding it."""
    computed: dict[Node, Style] = {}
    pending = [element for element, own in styles.items() if not suspects.isdisjoint(own.items())]
    seen = set(pending)
    while pending:
        element = pending.pop()
        style = _computed(element, styles, computed)
        _check_size(len(computed), 0)
        if styles.get(element, {}).get("gone"):
            element.extract()
        elif (gap := _gap(style)) is not None:
            for child in element.children:
                if isinstance(child, Text):
                    child.data = gap
                elif isinstance(child, Element) and child not in seen:
                    pending.append(child)


def _gap(style: Style) -> str | None:
    """Return what a reader sees in place of text in this style, or None if they see the text."""
    if style.get("tiny"):
        return ""
    unseen = style.get("invisible") or style.get("transparent")
    return " " if unseen or blends(style["ink"], style["paper"]) else None


def _computed(element: Element, styles: dict[Element, Style], computed: dict[Node, Style]) -> Style:
    """Return an element's style with all that it inherits, visiting no ancestor twice."""
    path, style = [element], _PAGE
    for ancestor in element.ancestors:
        if ancestor in computed:
            style = computed[ancestor]
            break
        if isinstance(ancestor, Element):
            path.append(ancestor)
    for node in reversed(path):
        if node.tag == "a" and "href" in node.attrs:
            style = style | _LINK
        computed[node] = style = style | styles[node] if node in styles else style
    return style
