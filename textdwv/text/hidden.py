"""Taking out of a page what its styles hide.

Only a browser knows where each box ends up. So text that is certainly hidden is dropped, and text
that is only likely to be hidden goes to the end of the page, where it counts for least.
"""

from collections.abc import Iterator

from turbohtml import Element, Node, Text

from textdwv.text.cascade import PAGE, UNSHOWN, Cascade, Setting
from textdwv.text.css import ALL, INHERIT, LAYOUT, PAINT, blends

_SPECIAL = (*UNSHOWN, "iframe", "noembed", "noframes", "template")
_BOX_DOUBTS = {"gone": ALL, "faded": PAINT, "away": None}  # What could undo each. None is anything.
_OTHER_PAPER = "img,hr,[background],mark,button,select,textarea,input,dialog"
# Markup that styles a page in ways that are not followed.
_UNFOLLOWED = "link[href^='data:' i],template[shadowrootmode],[popover]"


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
        self._texts: dict[Text, tuple[str, str]] = {}  # What takes each one's place, and its doubt.
        self._boxes: dict[Element, str | None] = {}  # Each one's doubt. None stands for any.

    def take(self, suspects: dict[Element, frozenset[Setting]]) -> list[Node]:
        for element, settings in suspects.items():
            if element.tag not in UNSHOWN:
                for name in sorted({name for name, _ in settings}):
                    self._examine(element, name)
        if not self._texts and not self._boxes:
            return []
        doubts = self._doubts()
        dropped = {element for element, doubt in self._boxes.items() if doubt not in doubts}
        doubtful: list[Node] = []
        for text, (gap, doubt) in self._texts.items():
            if doubt in doubts and not text.data.isspace() and dropped.isdisjoint(text.ancestors):
                doubtful.append(Text(text.data))
            text.data = gap
        doubtful += [e for e in self._boxes if e not in dropped and dropped.isdisjoint(e.ancestors)]
        for element, box_doubt in self._boxes.items():
            if box_doubt != ALL and element.tag != "html":
                element.insert_before(Text(" "))
            element.extract()
        return doubtful

    def _examine(self, element: Element, name: str) -> None:
        """See whether one property of an element hides anything."""
        cascade = self._cascade
        if name in _BOX_DOUBTS:
            own = cascade.own(element)
            if hiding := [doubt for way, doubt in _BOX_DOUBTS.items() if own.get(way)]:
                self._boxes[element] = hiding[0]
            return
        for parent, text in self._under(element, name):
            if name not in PAGE:
                self._texts[text] = ("", PAINT) if name == "tiny" else (" ", ALL)
            elif blends(cascade.colour(parent, "ink"), cascade.colour(parent, "paper")):
                self._texts.setdefault(text, (" ", LAYOUT))

    def _under(self, element: Element, name: str) -> Iterator[tuple[Element, Text]]:
        """Yield the texts that take a hiding value from this element, each with its parent."""
        own = self._cascade.own
        with_blanks = name == "tiny" and element.tag not in ("td", "div")  # They may split a word.
        pending = [(element, iter(element))]
        while pending:
            parent, children = pending[-1]
            for child in children:
                if isinstance(child, Text):
                    if not with_blanks and child.data.isspace():
                        continue
                elif not isinstance(child, Element) or not len(child) or child.tag in _SPECIAL:
                    continue
                elif child.tag == "table" and name != "invisible":
                    continue  # It takes neither size nor ink.
                if own(element).get(name) in (None, False, INHERIT):
                    return
                if isinstance(child, Text):
                    yield parent, child
                elif own(child).get(name, INHERIT) == INHERIT:
                    pending.append((child, iter(child)))
                    break
            else:
                pending.pop()

    def _doubts(self) -> set[str | None]:
        """Return the page's doubts. Each takes in the lesser ones."""
        settings = self._cascade.settings
        if (ALL, None) in settings or self._page.select_one(_UNFOLLOWED):
            return {None, LAYOUT, PAINT, ALL}
        if (PAINT, None) in settings or self._page.select_one("meta[name=color-scheme i]"):
            return {None, LAYOUT, PAINT}
        if (LAYOUT, None) in settings:  # It matters only if there is other paper to land on.
            papers = {value for name, value in settings if name in ("paper", "picture")}
            if papers - {PAGE["paper"], INHERIT} or self._page.select_one(_OTHER_PAPER):
                return {None, LAYOUT}
        return {None}
