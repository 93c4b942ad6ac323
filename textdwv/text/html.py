"""HTML to the text and the links that a reader sees.

Only a browser knows for certain what a page hides. So text that seems hidden is set apart and never
dropped, and a rough reading of the CSS is enough.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import turbohtml
from turbohtml import Element, Node, Text, TokenType

from textdwv.text.document import Link
from textdwv.text.limits import MAX_SELECTOR_TESTS, MAX_STYLED_TAGS
from textdwv.text.links import anchor_link

# The library draws tables and lists with padding and bullets, and runs the others into their
# neighbours. As plain blocks they just end a word.
_BLOCKS = (
    *("table", "caption", "tr", "td", "th", "ul", "ol", "dir", "li", "dl", "dd", "blockquote"),
    *("center", "form", "fieldset", "legend", "option", "textarea", "marquee", "hgroup", "xmp"),
)
_BREAKS = frozenset([*_BLOCKS, "br", "hr", "p", "div", "pre", "dt", *(f"h{n}" for n in "123456")])
_NO_TEXT = (
    *("head", "title", "style", "script", "datalist", "rp", "iframe", "noembed", "noframes"),
    "template",
)
_COPIED = "a,b,big,code,em,font,i,nobr,s,small,strike,strong,tt,u"  # By parsers, if left open.
_READ_ATTRIBUTES = ("style", "class", "id", "href", "color", "bgcolor", "text")
_MAX_GROWTH = 1 << 28  # Tags times characters. Past it, what was copied is measured.


def read_html(html: str, tags: int | None = None) -> tuple[str, str, list[Link]]:
    """Return the text that shows, with a paragraph for each block, the hidden text and the links.

    ``tags`` is how many the page has at most, where they have been counted already.

    >>> read_html("<p>wat<i style='display:none'>here</i><b>ch</b>es<div>now")
    ('watches\\n\\nnow', 'here', [])
    """
    tags = html.count("<") if tags is None else tags
    page = _parse(html, tags)
    if page is None:
        return _read_unstyled(html)
    sheets, shadows = [], []
    for element in list(page.iter_elements(_NO_TEXT)):
        if element.tag == "style" and "print" not in (element.attr("media") or "").lower():
            sheets.append(element.text)
        elif element.tag == "template" and element.attr("shadowrootmode"):
            shadows.append(element.text)
        element.extract()
    anchors = list(page.iter_elements(("a", "area", "form")))  # The hidden ones too.
    hidden = _take_hidden(_styles(page, "".join(sheets), tags))
    links = []
    for element in anchors:
        if (tag := element.tag) != "a":
            links.append(anchor_link(element.attr("href" if tag == "area" else "action") or "", ""))
        elif len(element):
            links.append(anchor_link(element.attr("href") or "", element.text))
    for element in page.iter_elements(_BLOCKS):
        element.tag = "div"
    return page.to_text(), " ".join(" ".join(hidden + shadows).split()), links


def _parse(html: str, tags: int) -> Element | None:
    """Refuse a page that would outgrow its markup: parsers copy each tag that is left open."""
    if tags > MAX_STYLED_TAGS:
        return None
    page = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    if tags * len(html) > _MAX_GROWTH:
        room = 4 * len(html)
        for element in page.iter_elements(_COPIED.split(",")):
            room -= 4 + sum(len(element.attr(name) or "") for name in _READ_ATTRIBUTES)
            if room < 0:
                return None
    return page.select_one("html")


def _read_unstyled(html: str) -> tuple[str, str, list[Link]]:
    """Read a page that is too large to build, tag by tag. Nothing in it counts as hidden."""
    pieces, links, tag = [], [], None
    for token in turbohtml.tokenize(html):
        if token.type is TokenType.TEXT:
            if tag not in ("script", "style"):
                pieces.append(token.data or "")
            continue
        tag = token.tag if token.type is TokenType.START_TAG else None
        if token.tag in _BREAKS:
            pieces.append("\n")
        elif tag == "a":
            links.append(anchor_link(token.attr("href") or "", ""))
    return "".join(pieces), "", links


# What is set on an element: "color" and "background", and True or False for each way of hiding.
Style = dict[str, Any]

_WHOLE = frozenset(["display", "opacity", "position"])  # These hide all descendants.
_WHITE, _BLACK, _TRANSPARENT = (5, 5, 5), (0, 0, 0), "transparent"


def _styles(page: Element, sheet: str, tags: int) -> dict[Element, Style]:
    """Return the elements' styles: by attribute, then by the sheet's rules, then inline."""
    styles: dict[Element, Style] = {}
    for element in page.select("[hidden],font[color],body[text],[bgcolor],[background]"):
        styles[element] = _of_attributes(element)
    for selector, style in _rules(sheet[:_MAX_SHEET_CHARS])[: MAX_SELECTOR_TESTS // (tags + 1)]:
        for element in page.select(selector):
            styles[element] = styles.get(element, {}) | style
    for element in page.select("[style]"):
        if style := _of_css((element.attr("style") or "")[:_MAX_STYLE_CHARS]):
            styles[element] = styles[element] | style if element in styles else style
    return styles


def _take_hidden(styles: dict[Element, Style]) -> list[str]:
    """Remove the elements and texts that seem hidden, and return their text."""
    backgrounds = {style.get("background") for style in styles.values()}
    blending = (backgrounds | {_WHITE, _TRANSPARENT}) - {None}
    gaps: dict[Node, str] = {}  # What takes the place of each.
    for element, style in styles.items():
        for name, value in style.items():
            if name == "color":
                if value not in blending:
                    continue
                if value != _TRANSPARENT and value != _background(element, styles):
                    continue
            elif value is not True:
                continue
            gap = "" if name in ("display", "font-size") else " "
            inside = [element] if name in _WHOLE else _inheriting(element, name, styles)
            gaps.update(dict.fromkeys(inside, gap))
    for node, gap in gaps.items():
        node.replace_with(Text(gap))
    return [" ".join(node.strings) if type(node) is Element else node.text for node in gaps]


def _background(element: Element, styles: dict[Element, Style]) -> object:
    node: Any = element
    while node is not None:
        if node in styles and "background" in styles[node]:
            return styles[node]["background"]
        node = node.parent
    return _WHITE


def _inheriting(element: Element, name: str, styles: dict[Element, Style]) -> Iterator[Node]:
    """Yield the texts that take a property from this element."""
    own = {"color", "background"} if name == "color" else {name}
    pending = [*element.children[::-1]]
    while pending:
        node = pending.pop()
        if type(node) is Text and not node.data.isspace():
            yield node
        elif type(node) is Element and own.isdisjoint(styles.get(node, ())):
            # A link has a colour of its own, and a class may have a rule that is not followed.
            is_restyled = node.attr("class") or (name, node.tag) == ("color", "a")
            pending += () if is_restyled else node.children[::-1]


def _of_attributes(element: Element) -> Style:
    style: Style = {}
    if element.attr("hidden") is not None:
        style["display"] = True
    if color := element.attr("color") or element.attr("text"):
        style["color"] = _shade(color[:_MAX_VALUE_CHARS].lower())
    if background := element.attr("bgcolor"):
        style["background"] = _shade(background[:_MAX_VALUE_CHARS].lower())
    if element.attr("background"):
        style["background"] = None
    return style


_MAX_SHEET_CHARS, _MAX_STYLE_CHARS, _MAX_VALUE_CHARS = 64_000, 1500, 60  # They bound the caches.
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
# A block of rules that may not apply, or else a rule.
_RULE = re.compile(
    r"\s*+@(?!import|charset|media\s++(?:all|screen)\s*+\{)(?:[^{}]*+\{(?:[^{}]++|\{[^{}]*+\})*+)?"
    r"|([^{};]++)(?:\{([^{}]*+)\})?"
)
_COMPOUND = r"(?:\*|[.#]?[a-zA-Z_][\w-]*+)(?:[.#][a-zA-Z_][\w-]*+){,3}+"
_SELECTOR = re.compile(rf"\s*+{_COMPOUND}(?:(?:\s*+>\s*+|\s++){_COMPOUND}){{,2}}+\s*+", re.ASCII)
_LENGTH = re.compile(r"(-?\d*\.?\d+)([a-z%]*)")
_PIXELS = {"": 1, "px": 1, "pt": 1.33, "%": 0.16}  # Any other unit counts as an em.
_RGB = re.compile(r"rgba?\(\s*(\d+)[\s,]+(\d+)[\s,]+(\d+)\s*(?:[,/]\s*(\d*\.?\d+))?\s*\)")
_HEX = re.compile(r"#?([\da-f]{6})|#([\da-f]{3})")
_NAMED = {"black": _BLACK} | dict.fromkeys(
    ("white", "snow", "ivory", "azure", "ghostwhite", "whitesmoke", "floralwhite"), _WHITE
)


@lru_cache(maxsize=256)  # A newsletter keeps its sheet.
def _rules(sheet: str) -> list[tuple[str, Style]]:
    """Return the rules that may hide text or paint behind it, and that have plain selectors."""
    rules = []
    sheet = _COMMENT.sub(" ", sheet).replace("<!--", " ").replace("-->", " ")
    for selectors, css in _RULE.findall(sheet):
        style = _of_css(css[:_MAX_STYLE_CHARS])
        if "background" in style or not {True, _WHITE, _TRANSPARENT}.isdisjoint(style.values()):
            rules += [(one, style) for one in selectors.split(",") if _SELECTOR.fullmatch(one)]
    return rules


@lru_cache(maxsize=16384)
def _of_css(css: str) -> Style:
    """Reduce declarations to a style.

    >>> _of_css("COLOR: #fff !important; color: red; font-size: 1px; border: 0")
    {'color': (5, 5, 5), 'font-size': True}
    """
    declarations = (_COMMENT.sub("", css) if "/*" in css else css).split(";")
    if "!" in css:
        declarations += [important for important in declarations if "!" in important]
    style = dict(filter(None, map(_setting, declarations)))
    if style.pop("clipped", False) & style.pop("flat", False):
        style["position"] = True
    return style


@lru_cache(maxsize=8192)
def _setting(declaration: str) -> tuple[str, Any] | None:
    name, _, value = declaration.partition("!")[0].lower().partition(":")
    name, value = name.strip(), value.strip()[:_MAX_VALUE_CHARS]
    length = _LENGTH.match(value)
    pixels = float(length[1]) * _PIXELS.get(length[2], 16) if length else float("nan")
    shows_through = name.startswith("background") and value in ("none", _TRANSPARENT)
    if shows_through or value == "inherit":
        return None
    match name:
        case "display":
            return name, value == "none"
        case "visibility":
            return name, value in ("hidden", "collapse")
        case "opacity":
            return name, pixels < 0.1
        case "font" | "font-size":
            return "font-size", 0 <= pixels < 3
        case "color":
            return name, _shade(value)
        case "background" | "background-color" | "background-image":
            return "background", _shade(value)
        case "overflow":
            return "clipped", value == "hidden"
        case "height" | "max-height" | "width" | "max-width" if pixels <= 1:
            return "flat", True
        case "left" | "top" | "margin-left" | "margin-top" | "text-indent" if pixels <= -500:
            return "position", True  # Layouts nudge boxes by less.
    return None


@lru_cache(maxsize=1024)
def _shade(color: str) -> tuple[int, ...] | str | None:
    """Round a colour to six levels a channel, so that those which look alike are equal.

    >>> _shade("#fefefe"), _shade("rgb(0, 0, 128)"), _shade("navy"), _shade("url(sky.png)")
    ((5, 5, 5), (0, 0, 3), 'navy', None)
    """
    if digits := _HEX.fullmatch(color):
        channels = [*bytes.fromhex(digits[1] or "".join(digit * 2 for digit in digits[2]))]
    elif call := _RGB.fullmatch(color):
        if float(call[4] or 1) < 0.1:
            return _TRANSPARENT
        channels = [min(int(channel), 255) for channel in call.groups()[:3]]
    else:
        return _NAMED.get(color, color) if color.isalpha() else None
    return tuple([round(channel / 51) for channel in channels])
