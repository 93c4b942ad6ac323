"""The few CSS properties that decide whether text can be seen.

A value hides text only if it is certainly valid. Any other value counts as one that shows it.
"""

import re
from functools import lru_cache
from typing import Any

# A style holds only what was set. A name that starts with "!" was marked as important.
#   gone, faded, invisible, tiny, away   True where that hides text
#   ink, paper                           the colours of text and background
#   picture                              None where an image covers the paper
Style = dict[str, Any]  # None stands for an unknown value.
Colour = tuple[int, ...]  # Red, green and blue; nothing for a transparent one.

INHERIT = "inherit"
BLANKS = " \t\n\r\f"

_TINY_PIXELS = 3  # Smaller letters are specks.
_FAR_PIXELS = -500  # Layouts nudge boxes by less than this.
_SAME_COLOUR = 24  # The largest difference in a channel at which text cannot be made out.
_PIXELS = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945}
_OTHER_UNITS = ("", "em", "rem", "ex", "ch", "%", "vw", "vh", "vmin", "vmax")
_OFFSETS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")
_SIZES = ("height", "max-height", "width", "max-width")

_NUMBER = r"(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})"
_LENGTH = re.compile(rf"([-+]?{_NUMBER})([a-z%]*)")
_FAMILY = r'(?:""|(?!inherit|initial|unset|revert|default)[a-z][a-z-]*+)'
_FONT = re.compile(
    rf"(?:(?:normal|bold|italic) )?(\S+?)(?:/{_NUMBER}(?:px|em|%)?)? {_FAMILY}(?:, ?{_FAMILY})*+"
)
_HEX = re.compile(r"#([\da-f]{6}|[\da-f]{3})")
_RGB = re.compile(rf"rgba?\( ?(\d{{1,3}}), ?(\d{{1,3}}), ?(\d{{1,3}})(?:, ?({_NUMBER}))? ?\)")
_FOLLOWED = (*_OFFSETS, *_SIZES, "overflow", "display", "visibility", "opacity", "color")
_DECLARATION = re.compile(
    rf";[{BLANKS}]*+({'|'.join(_FOLLOWED)}|font(?:-size)?|background(?:-color|-image)?)"
    rf"[{BLANKS}]*+:[{BLANKS}]*+([^;]{{,200}}+)(?=([^;]?))"
)
_IMPORTANT = re.compile(rf"![{BLANKS}]*+important$")
_OPAQUE = re.compile(r"""/\*.*?(?:\*/|\Z)|"[^"\n]*+"|'[^'\n]*+'""", re.DOTALL)


def without_strings(css: str) -> str:
    """Empty the comments and strings, which hold no syntax whatever they look like."""
    return _OPAQUE.sub(lambda found: " " if found[0][0] == "/" else '""', css)


def parse_style(css: str) -> Style:
    """Reduce CSS declarations to a style. ``doubts`` tells whether this reading can be trusted.

    >>> parse_style("COLOR: #fff !important; font-size: 1px; border: 0")
    {'!ink': (255, 255, 255), 'tiny': True}
    """
    if "/*" in css:
        css = without_strings(css)
    style: Style = {}
    for declaration in _DECLARATION.findall(";" + css.encode("ascii", "replace").lower().decode()):
        style |= _declared(*declaration)
    if style.pop("clips", False) & style.pop("flat", False):
        style["away"] = True
    return style


@lru_cache(maxsize=8192)
def _declared(name: str, value: str, more: str) -> Style:
    value, important = ("?", 1) if more else _IMPORTANT.subn("", value.rstrip(BLANKS))
    value = value.rstrip(BLANKS)
    if name == "overflow":
        return {"clips": value == "hidden"}
    if name in _SIZES:
        return {"flat": True} if _pixels(value) <= 1 and value != "1%" else {}
    return {"!" * important + key: setting for key, setting in _settings(name, value).items()}


def _settings(name: str, value: str) -> Style:
    match name:
        case "display":
            return {"gone": value == "none"}
        case "visibility":
            return {"invisible": value in ("hidden", "collapse")}
        case "opacity":
            number, unit = _length(value)
            return {"faded": unit in ("", "%") and number < (10 if unit else 0.1)}
        case "font":
            font = _FONT.fullmatch(without_strings(value))
            return {"tiny": _is_tiny(font[1]) if font else False}
        case "font-size":
            return {"tiny": _is_tiny(value)}
        case "color":
            return {"ink": colour(value)}
        case "background" | "background-color":
            paper = () if (name, value) == ("background", "none") else colour(value)
            # An unknown shorthand may hold an image, which a later colour does not remove.
            picture = {"picture": None} if paper is None and name == "background" else {}
            return {"paper": INHERIT if paper == () else paper} | picture
        case "background-image" if value != "none":
            return {"picture": None}
    return {"away": True} if name in _OFFSETS and _pixels(value) <= _FAR_PIXELS else {}


def _length(value: str) -> tuple[float, str]:
    length = _LENGTH.fullmatch(value)
    return (float(length[1]), length[2]) if length else (16, "unknown")


def _pixels(value: str) -> float:
    """Return a length roughly."""
    number, unit = _length(value)
    return number * _PIXELS.get(unit, 16 if "em" in unit else 1)


def _is_tiny(size: str) -> bool | str:
    """Browsers enlarge tiny letters, unless their size is zero or absolute."""
    number, unit = _length(size)
    if unit in _PIXELS:
        return 0 <= number * _PIXELS[unit] < _TINY_PIXELS
    if number == 0:
        return unit in _OTHER_UNITS
    return INHERIT if size == INHERIT or 0 < number <= {"em": 1, "%": 100}.get(unit, 0) else False


def colour(value: str) -> Colour | None:
    """Return a colour that is opaque or transparent, or else None."""
    if digits := _HEX.fullmatch(value):
        short = len(digits[1]) == 3
        return tuple(bytes.fromhex("".join(digit * (1 + short) for digit in digits[1])))
    if call := _RGB.fullmatch(value):
        alpha = float(call[4] or 1)
        channels = tuple(min(int(channel), 255) for channel in call.groups()[:3])
        return () if alpha < 0.1 else channels if alpha > 0.95 else None
    if value.isalpha():
        from webcolors import name_to_rgb

        try:
            return () if value == "transparent" else tuple(name_to_rgb(value))
        except ValueError:
            pass
    return None


def blends(ink: Colour | None, paper: Colour | None) -> bool:
    """Tell whether text of one colour is lost on a background of another."""
    if not ink or not paper:
        return ink == ()
    most = _SAME_COLOUR
    return (
        abs(ink[0] - paper[0]) <= most
        and abs(ink[1] - paper[1]) <= most
        and abs(ink[2] - paper[2]) <= most
    )
