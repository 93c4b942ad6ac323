"""Style sheets to rules.

A rule that depends on the screen, or has a selector of an unusual kind, may or may not apply.
Wrongly dropping text is the worse mistake, so such a rule only makes its properties unknown.
"""

import re
from typing import NamedTuple

from textdwv.text.css import ALL, BLANKS, Style, parse_style, without_strings
from textdwv.text.limits import MAX_CSS_CHARS, LimitError

_BRACE = re.compile(r"([{}])")
_BEFORE_RULE = re.compile(r"(?:\s++|<!--|-->|@[^;]*+;)*+", re.ASCII)
_FOR_SCREENS = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)", re.ASCII | re.IGNORECASE)
_NEVER = re.compile(r"@(?:media\s+print$|font-face|page|list|[\w-]*keyframes)", re.IGNORECASE)
_UNFOLLOWED = re.compile(r"@namespace|@import[^;]{,20}data:", re.IGNORECASE)
_NAME = r"-?[a-zA-Z_][\w-]*+"
_COMPOUND = rf"(?:(?:\*|{_NAME})(?:[.#]{_NAME}){{,4}}+|(?:[.#]{_NAME}){{1,4}}+)"
# Longer chains can take a selector engine too long.
_SELECTOR = re.compile(rf"{_COMPOUND}(?:(?:\s*+>\s*+|\s++){_COMPOUND}){{,2}}+", re.ASCII)
_STEP = re.compile(rf"[.#]?{_NAME}", re.ASCII)
_BRACKETS = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]")
_COMBINATOR = re.compile(r"[\s>+~]")
_HIGHEST = (99, 0, 0)


class Rule(NamedTuple):
    specificity: tuple[int, ...]
    order: int
    selector: str  # Empty if the rule is taken to match all that have its subject.
    style: Style


class Sheet(NamedTuple):
    # Both go by the subject of a selector: a tag, ".class" or "#id" that a match must have, or "*".
    rules: dict[str, list[Rule]]
    settings: dict[tuple[str, object], set[str]]  # The subjects for which each is made.


def parse_sheets(sheets: tuple[tuple[str, bool], ...]) -> Sheet:
    """Join a page's sheets, each given with whether it certainly applies.

    >>> parse_sheets((("p .a { display: none } @media print { b { color: red } }", True),)).rules
    {'.a': [Rule(specificity=(0, 1, 1), order=0, selector='p .a', style={'gone': True})]}
    """
    if sum(len(css) for css, _ in sheets) > MAX_CSS_CHARS:
        raise LimitError
    joined = Sheet({}, {})
    blocks = (block for css, certain in sheets for block in _blocks(css, certain))
    for order, (prelude, style, certain) in enumerate(blocks):
        # Commas and blanks in brackets part nothing. One invalid selector voids the whole list.
        selectors = [s.strip(BLANKS) for s in _BRACKETS.sub(":", prelude).split(",")]
        if not (certain and all(map(_SELECTOR.fullmatch, selectors))):
            certain, style = False, {key: None for key in style if style[key] is not True}
        for selector in selectors if style else ():
            subject = _subject(selector)
            rank = _specificity(selector) if certain else _HIGHEST
            rule = Rule(rank, order, selector if certain else "", style)
            joined.rules.setdefault(subject.lower(), []).append(rule)
            for name, value in style.items():
                joined.settings.setdefault((name.lstrip("!"), value), set()).add(subject)
    return joined


def _blocks(css: str, certain: bool) -> list[tuple[str, Style, bool]]:
    """Return each rule's selectors and style, and whether its conditions certainly hold."""
    emptied, is_plain = without_strings(css)
    is_plain = is_plain and not _UNFOLLOWED.search(css)
    # A comment parts two names, but is not the blank that stands for a descendant.
    certain = certain and not re.search(r"[\w*]/\*(?:[^*]{,200}+\*)+?/[\w.#]", css)
    pieces = _BRACE.split(emptied)
    blocks = []
    within: list[bool | None] = [certain]  # None where nothing applies.
    in_rule = False
    for before, brace, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        if brace == "}":
            is_plain = (
                is_plain
                and len(within) > 1
                and (in_rule or within[-1] is None or not before.strip())
            )
            within, in_rule = within[:-1] or within, False
            continue
        prelude = _BEFORE_RULE.sub("", before, count=1).rstrip(BLANKS)
        is_plain = is_plain and not in_rule and len(within) < 10
        applies = within[-1]
        if applies is None or _NEVER.match(prelude):
            applies = None
        elif prelude.startswith("@"):
            applies = applies and bool(_FOR_SCREENS.fullmatch(prelude))
        else:
            in_rule = True
            blocks.append((prelude, parse_style(after), applies))
        within = [*within[-10:], applies]
    return blocks if is_plain else [*blocks, ("*", {ALL: None}, False)]


def _subject(selector: str) -> str:
    last = _COMBINATOR.split(selector)[-1].partition(":")[0]
    steps = _STEP.findall(last) if _SELECTOR.fullmatch(last) else []
    return steps[-1] if steps else "*"


def _specificity(selector: str) -> tuple[int, ...]:
    ids, classes = selector.count("#"), selector.count(".")
    return ids, classes, len(_STEP.findall(selector)) - ids - classes
