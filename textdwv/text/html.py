"""HTML to the text and the links that a reader sees."""

import turbohtml
from stringzilla import count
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
_READ_ATTRIBUTES = ("style", "class", "id", "href", "color", "bgcolor", "text", "size", "hidden")
_CHECKED_FROM = 1 << 27  # Tags times characters. A smaller page cannot grow enough to matter.


def read_html(html: str) -> tuple[str, list[Link]]:
    """Return the visible text, with a paragraph for each block, and the visible links.

    >>> read_html("<p>wat<b>ch</b>es<div>now<i style='display:none'>here</i>")
    ('watches\\n\\nnow', [])
    """
    try:
        page = _parse(html)
        doubtful = take_hidden(page)
    except LimitError:
        return read_unstyled(html)
    if doubtful:
        page = Element("div", children=[*page.select(":root"), *map(_as_block, doubtful)])
    links = []
    for element in list(page.iter_elements((*_BLOCKS, "a", "area"))):
        if (tag := element.tag) == "a":
            text = element.text.strip()
            if text or element.find("img"):
                links.append(anchor_link(element.attr("href") or "", text))
        elif tag == "area":
            links.append(anchor_link(element.attr("href") or "", ""))
        else:
            if tag == "form":
                links.append(anchor_link(element.attr("action") or "", ""))
            element.tag = "div"
    return page.to_text(), links


def _as_block(node: Node) -> Element:
    return Element("div", children=[node])


def _parse(html: str) -> Node:
    """Stop at a page that would outgrow its markup: parsers copy each tag that is left open."""
    tags = count(html, "<")
    if tags > MAX_STYLED_TAGS:
        raise LimitError
    page = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    if tags * len(html) > _CHECKED_FROM:
        room = 4 * len(html)
        for element in page.iter_elements():
            room -= 4 + sum(len(element.attr(name) or "") for name in _READ_ATTRIBUTES)
            if room < 0:
                raise LimitError
    return page


def read_unstyled(html: str) -> tuple[str, list[Link]]:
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
