"""Signs that a page uses CSS that is not followed, and that can bring hidden text to light."""

import re
from enum import Enum

from turbohtml import Node

from textdwv.text.cascade import PAGE, Cascade, Memo
from textdwv.text.css import INHERIT, without_strings


class Doubt(Enum):
    """What it would take to show a hidden text. Whatever can do one can also do those above it."""

    ANY = "Nothing: only the layout knows where it is."
    LAYOUT = "Moving it off its background."
    PAINT = "Painting or scaling it in another way."
    ALL = "Changing any property."


def _properties(names: str) -> re.Pattern[str]:
    return re.compile(rf";\s*+(?:-webkit-)?(?:{names})[\w-]*+\s*+:(?!\s*+none\b)")


_PROPERTIES = {
    Doubt.LAYOUT: _properties(
        r"(?:m..-|line-)?(?:height|width|block-size|inline-size)|text-indent|float|white-space"
        r"|margin|display|column|font(?!-)"
    ),
    Doubt.PAINT: _properties(
        r"position|(?:text|box)-shadow|(?:backdrop-)?filter|mix-blend|text-(?:fill|stroke|emph)"
        r"|background-clip|zoom|transform|scale|translate|rotate|offset|grid|color-scheme"
        r"|font-size-adjust|initial-letter|display(?=\s*+:\s*+contents)|margin(?=[\w-]*+\s*+:[^;]{,60}-)"
    ),
    Doubt.ALL: _properties("animation|all(?!\\w)"),
}
_MARKUP = {
    Doubt.PAINT: "meta[name=color-scheme i]",
    Doubt.ALL: "link[href^='data:' i],template[shadowrootmode],[popover]",
}
_OTHER_PAPER = "img,hr,[background],mark,button,select,textarea,input,dialog"
_INNER = r"""[^()\[\]{};"'\\]++|"[^";\\\n]*+"|'[^';\\\n]*+'"""
# No escape, string or bracket changes where a declaration ends.
_PLAIN = re.compile(rf"(?:{_INNER}|;|\((?:{_INNER}|\((?:{_INNER})*+\))*+\)|\[(?:{_INNER})*+\])*+")


def _raised_by(css: str) -> set[Doubt]:
    css = ";" + (without_strings(css) if "/*" in css else css).lower()
    raised = {doubt for doubt, pattern in _PROPERTIES.items() if pattern.search(css)}
    return raised if _PLAIN.fullmatch(css) else raised | {Doubt.ALL}


_raised = Memo(_raised_by)


class Doubts:
    """The doubts that a page raises. Each is looked for only once it is asked about."""

    def __init__(self, page: Node, cascade: Cascade) -> None:
        self._page, self._cascade = page, cascade
        self._known = {Doubt.ANY: True}
        own = _raised[cascade.sheet.declarations]
        self._by_css = own.union(*map(_raised.__getitem__, cascade.inline))

    def __contains__(self, doubt: Doubt) -> bool:
        if doubt not in self._known:
            self._known[doubt] = self._is_raised(doubt)
        return self._known[doubt]

    def _is_raised(self, doubt: Doubt) -> bool:
        if doubt is Doubt.LAYOUT:  # It matters only if there is other paper to land on.
            return Doubt.PAINT in self or (doubt in self._by_css and self._has_other_paper())
        if doubt in self._by_css or self._page.select_one(_MARKUP[doubt]):
            return True
        return Doubt.ALL in self if doubt is Doubt.PAINT else not self._cascade.sheet.is_plain

    def _has_other_paper(self) -> bool:
        papers = {value for name, value in self._cascade.settings if name in ("paper", "picture")}
        return bool(papers - {PAGE["paper"], INHERIT} or self._page.select_one(_OTHER_PAPER))
