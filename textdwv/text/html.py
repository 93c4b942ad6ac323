"""HTML to the text and the links that a reader sees."""

import turbohtml
from turbohtml import Element, Node, TokenType

from textdwv.text.document import Link
from textdwv.text.hidden import take_hidden
from textdwv.text.limits import MAX_STYLED_TAGS, LimitError
from textdwv.text.links import anchor_link

# The library draws tables and lists with padding and bullets, and runs the others into their
# neighbours. As plain blocks they just end a word.
_BLOCKS = (
    *("table", "caption", "tr", "td", "th", "ul", "ol", "dir", "li", "dl", "dd", "blockquote"),
    *("center", "form", "fieldset", "legend", "option", "textarea", "marquee", "hgroup", "xmp"),
)
_BREAKS = frozenset([*_BLOCKS, "br", "hr", "p", "div", "pre", "dt", *(f"h{n}" for n in "123456")])
_COPIED = (
    *("a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong"),
    *("tt", "u"),
)
_READ_ATTRIBUTES = ("style", "class", "id", "href", "color", "bgcolor", "text", "size", "hidden")
_MAX_GROWTH = 1 << 28  # Tags times characters. Past it, what was copied is measured.


def read_html(html: str, tags: int | None = None) -> tuple[str, list[Link]]:
    """Return the visible text, with a paragraph for each block, and the visible links.

    ``tags`` is how many the page has at most, where they have been counted already.

    >>> read_html("<p>wat<b>ch</b>es<div>now<i style='display:none'>here</i>")
    ('watches\\n\\nnow', [])
    """
    try:
        page = _parse(html, html.count("<") if tags is None else tags)
        doubtful = take_hidden(page)
    except LimitError:
        return _read_unstyled(html)
    if doubtful:
        page = root = page.select_one("html") or Element("html")
        root.extend([Element("div", children=[node]) for node in doubtful])
    links = []
    for element in page.iter_elements(("a", "area", "form")):
        if (tag := element.tag) != "a":
            links.append(anchor_link(element.attr("href" if tag == "area" else "action") or "", ""))
        elif (text := element.text.strip()) or element.find("img"):
            links.append(anchor_link(element.attr("href") or "", text))
    for element in page.iter_elements(_BLOCKS):
        element.tag = "div"
    return page.to_text(), links


def _parse(html: str, tags: int) -> Node:
    """Stop at a page that would outgrow its markup: parsers copy each tag that is left open."""
    if tags > MAX_STYLED_TAGS:
        raise LimitError
    page = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    if tags * len(html) > _MAX_GROWTH:
        room = 4 * len(html)
        for element in page.iter_elements(_COPIED):
            room -= 4 + sum(len(element.attr(name) or "") for name in _READ_ATTRIBUTES)
            if room < 0:
                raise LimitError
    return page


def _read_unstyled(html: str) -> tuple[str, list[Link]]:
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
    return "".join(pieces), links
