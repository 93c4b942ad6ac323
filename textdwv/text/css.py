"""The few CSS properties that decide whether text can be seen."""

import re
from functools import lru_cache
from typing import Any

from textdwv.text.limits import MAX_CSS_CHARS

# A style holds only what was set: "gone", "transparent", "invisible" and "tiny" are true or
# false; "ink" and "paper" are the colours of text and background, None where they are unknown.
Style = dict[str, Any]
Colour = tuple[int, ...]

_TINY_PIXELS = 3  # Smaller letters are specks.
_FAR_PIXELS = -500  # Layouts nudge boxes by less than this.
_SAME_COLOUR = 24  # The largest difference in a channel at which text cannot be made out.
_PIXELS = {"pt": 4 / 3, "em": 16, "rem": 16, "ex": 8, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}
_OFFSETS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")
_LENGTH = re.compile(r"([-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+))([a-z%]*)")
_FONT_SIZE = re.compile(r"(?<![^\s])(?:0|[\d.]++[a-z%]++)(?![^\s/])")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_FOR_SCREENS = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)")
_SELECTOR = re.compile(r"(?:[a-z][a-z0-9]*+)?[.#][\w-]++|[a-z][a-z0-9]*+")
_HEX = re.compile(r"#?([\da-f]{6}|[\da-f]{3})")
_RGB = re.compile(r"rgba?\(([^)]{,80})\)")


def _pixels(value: str, default: float = 16) -> float:
    length = _LENGTH.match(value)
    return float(length[1]) * _PIXELS.get(length[2], 1) if length else default


def _alpha(value: str) -> float:
    number = _LENGTH.match(value)
    return float(number[1]) / (100 if number[2] == "%" else 1) if number else 1


def _colour(value: str) -> Colour | None:
    """Return red, green and blue; nothing for a transparent colour; None for an unknown one."""
    if value.isalpha():
        from webcolors import name_to_rgb

        try:
            return () if value in ("transparent", "none") else tuple(name_to_rgb(value))
        except ValueError:
            pass
    if digits := _HEX.fullmatch(value):
        return tuple(bytes.fromhex(digits[1] if len(digits[1]) == 6 else _doubled(digits[1])))
    if (call := _RGB.match(value)) and len(numbers := _LENGTH.findall(call[1])) >= 3:
        alpha = _alpha("".join(numbers[3])) if len(numbers) > 3 else 1
        if alpha < 0.1:
            return ()
        if alpha > 0.9:
            return tuple(round(float(n) * (2.55 if unit else 1)) for n, unit in numbers[:3])
    return None


def _doubled(digits: str) -> str:
    return "".join(digit * 2 for digit in digits)


@lru_cache(maxsize=1024)
def blends(ink: Colour | None, paper: Colour | None) -> bool:
    """Tell whether text of one colour is lost on a background of another."""
    if not ink or not paper:
        return ink == ()
    return all(abs(a - b) <= _SAME_COLOUR for a, b in zip(ink, paper, strict=True))


def parse_style(declarations: str) -> Style:
    """Reduce CSS declarations to a style.

    >>> parse_style("COLOR: #fff !important; font-size: 1px; border: 0")
    {'tiny': True, 'ink': (255, 255, 255)}
    """
    declarations = _COMMENT.sub("", declarations[:MAX_CSS_CHARS].lower()).replace("!important", "")
    pairs = (declaration.partition(":") for declaration in declarations.split(";"))
    values = {name.strip(): value.strip() for name, _, value in pairs}
    style: Style = {}
    if "display" in values:
        style["gone"] = values["display"] == "none"
    if _is_out_of_view(values):
        style["gone"] = True
    if "opacity" in values and _alpha(values["opacity"]) < 0.1:
        style["transparent"] = True  # No descendant can undo it.
    if "visibility" in values:
        style["invisible"] = values["visibility"] in ("hidden", "collapse")
    if "font" in values:
        size = _FONT_SIZE.search(values["font"])
        style["tiny"] = bool(size and _pixels(size[0]) < _TINY_PIXELS)
    if size_value := values.get("font-size"):
        tiny = _pixels(size_value) < _TINY_PIXELS
        if tiny or not re.search(r"(?:\dem|%|inherit)$", size_value):  # Or it follows its parent.
            style["tiny"] = tiny
    if values.get("color", "inherit") not in ("inherit", "none", ""):
        style["ink"] = _colour(values["color"])
    for name, value in values.items():
        if name in ("background", "background-color") and (paper := _colour(value)) != ():
            style["paper"] = paper
    if "(" in values.get("background-image", ""):
        style["paper"] = None
    return style


def _is_out_of_view(values: dict[str, str]) -> bool:
    """Tell whether a box is far off the screen, or clips its content to nothing."""
    for name, value in values.items():
        if name in _OFFSETS and _pixels(value) <= _FAR_PIXELS:
            return name not in _OFFSETS[:3] or values.get("position", "static") != "static"
    return "hidden" in values.get("overflow", "") and any(
        _pixels(values.get(name, "")) <= 1
        for name in ("height", "max-height", "width", "max-width")
    )


def parse_sheet(sheet: str) -> dict[str, Style]:
    """Return the style of each selector of the forms "p", ".note", "#top" and "p.note".

    A rule that depends on an element's context or on the screen may or may not apply. Wrongly
    dropping text is the worse mistake, so such a rule hides nothing. If it may reveal text, it
    makes that property unknown for the last element that its selector names.

    >>> parse_sheet(".a { display: none } @media print { .b { display: none } }")
    {'.a': {'gone': True}}
    """
    rules: dict[str, Style] = {}
    possible: dict[str, Style] = {}
    pieces = _BRACE.split(_COMMENT.sub("", sheet[:MAX_CSS_CHARS].lower()))
    depth = skipped_from = 0
    for before, brace, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        if brace == "}":
            skipped_from = 0 if depth <= skipped_from else skipped_from
            depth = max(depth - 1, 0)
            continue
        depth += 1
        selectors = before.rpartition(";")[2].strip()
        if selectors.startswith("@"):
            if not skipped_from and not _FOR_SCREENS.fullmatch(selectors):
                skipped_from = depth
        elif not skipped_from and (style := parse_style(after)):
            for selector in selectors.split(","):
                _add_rule(selector.strip(), style, rules, possible)
    return {key: possible.get(key, {}) | rules.get(key, {}) for key in possible | rules}


def _add_rule(
    selector: str, style: Style, rules: dict[str, Style], possible: dict[str, Style]
) -> None:
    if _SELECTOR.fullmatch(selector):
        rules.setdefault(selector, {}).update(style)
    elif last := _SELECTOR.match(selector.replace(">", " ").rpartition(" ")[2]):
        revealing = [name for name, value in style.items() if value is not True]
        possible.setdefault(last[0], {}).update(dict.fromkeys(revealing))
