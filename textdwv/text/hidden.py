"""Taking out of a page what its styles hide.

Only a browser knows where each box ends up. So text that is certainly hidden is dropped, and text
that is only likely to be hidden goes to the end of the page, where it counts for least.
"""

from typing import Any

from turbohtml import Element, Node, Text

from textdwv.text.cascade import PAGE, UNSHOWN, Cascade, Setting
from textdwv.text.css import blends
from textdwv.text.doubts import Doubt, Doubts

_SPECIAL = frozenset([*UNSHOWN, "iframe", "noembed", "noframes", "template"])
_OWN_SIZE_AND_INK = _SPECIAL | {"table"}
# What could undo each way of hiding a whole box.
_BOX_DOUBTS = {"gone": Doubt.ALL, "faded": Doubt.PAINT, "away": Doubt.ANY}


def take_hidden(page: Node) -> list[Node]:
    """Remove hidden elements and text. Return those that might be seen after all."""
    special = list(page.iter_elements(_SPECIAL))
    sheets = [element for element in special if element.tag == "style"]
    cascade = Cascade(page, [sheet for sheet in sheets if not sheet.closest("template")])
    doubtful: list[Node] = []
    if suspects := cascade.suspects():
        doubtful = _Hiding(page, cascade).take(suspects)
    can_reveal = not cascade.settings.isdisjoint([("gone", False), ("gone", None)])
    for element in special:
        if element.tag == "template" and element.attr("shadowrootmode"):
            doubtful.append(Text(element.text))
        if can_reveal and element.tag in UNSHOWN and cascade.own(element)["gone"] is False:
            element.tag = "div"
        else:
            element.extract()
    return doubtful


class _Hiding:
    def __init__(self, page: Node, cascade: Cascade) -> None:
        self._page, self._cascade = page, cascade
        # What takes each one's place, and its doubt.
        self._texts: dict[Text, tuple[str, Doubt]] = {}
        self._boxes: dict[Element, Doubt] = {}

    def take(self, suspects: list[tuple[Element, Setting]]) -> list[Node]:
        for element, setting in suspects:
            if len(element) and element.tag not in UNSHOWN:
                self._examine(element, *setting)
        if not self._texts and not self._boxes:
            return []
        doubts = Doubts(self._page, self._cascade)
        dropped = {element for element, doubt in self._boxes.items() if doubt not in doubts}
        doubtful: list[Node] = []
        for text, (gap, doubt) in self._texts.items():
            if doubt in doubts and not text.data.isspace() and dropped.isdisjoint(text.ancestors):
                doubtful.append(Text(text.data))
            text.data = gap
        doubtful += [e for e in self._boxes if e not in dropped and dropped.isdisjoint(e.ancestors)]
        for element, box_doubt in self._boxes.items():
            if box_doubt != Doubt.ALL and element.tag != "html":
                element.insert_before(Text(" "))
            element.extract()
        return doubtful

    def _examine(self, element: Element, name: str, value: Any) -> None:
        """See whether a setting that an element may have hides anything."""
        cascade = self._cascade
        if name in _BOX_DOUBTS:
            own = cascade.own(element)
            if hiding := next(filter(own.get, _BOX_DOUBTS), None):
                self._boxes[element] = _BOX_DOUBTS[hiding]
            return
        for parent, text in self._under(element, name):
            if name in PAGE:
                paper = cascade.paper(parent)
                is_possible = name == "paper" or blends(value, paper)
                if is_possible and blends(cascade.inherited(parent, "ink"), paper):
                    self._texts.setdefault(text, (" ", Doubt.LAYOUT))
            elif cascade.inherited(parent, name) is True:
                self._texts[text] = ("", Doubt.PAINT) if name == "tiny" else (" ", Doubt.ALL)

    def _under(self, element: Element, name: str) -> list[tuple[Element, Text]]:
        """Return the texts that may take a property from this element, each with its parent."""
        with_blanks = name == "tiny" and element.tag not in ("td", "div")  # They may split a word.
        closed = _SPECIAL if name == "invisible" else _OWN_SIZE_AND_INK
        found: list[Any] = []
        pending, steps = [*element.children[::-1]], 0
        while pending:
            node = pending.pop()
            steps += 1
            if type(node) is Text:
                if with_blanks or not node.data.isspace():
                    found.append((node.parent, node))
            elif type(node) is Element and len(node) and node.tag not in closed:
                pending += node.children[::-1]
        self._cascade.spend(steps)
        return found
