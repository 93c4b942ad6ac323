"""Style sheets to rules.

A rule that depends on the screen, or has a selector of an unusual kind, may or may not apply.
Wrongly dropping text is the worse mistake, so such a rule only makes its properties unknown.
"""

import re
from operator import itemgetter
from typing import NamedTuple

from textdwv.text.css import BLANKS, Style, parse_style, without_strings
from textdwv.text.limits import MAX_CSS_CHARS, LimitError

# A rule with its declarations, which the end of the sheet also closes, or else a lone brace.
_PIECE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|([{}]))")
_BALANCED = re.compile(
    r"""(?:[^()\[\]"']++|\((?:[^()\[\]]++|\([^()\[\]]*+\))*+\)|\[[^()\[\]]*+\])*+"""
)
_COMMENT_IN_SELECTOR = re.compile(r"/\*(?<=[\w*]/\*)[^*]*+\*/[\w.#]|/\*(?<=[\w*]/\*)[^*]*+\*(?!/)")
_BEFORE_RULE = re.compile(r"(?:\s++|<!--|-->|@[^;]*+;)*+", re.ASCII)
_FOR_SCREENS = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)", re.ASCII | re.IGNORECASE)
_NEVER = re.compile(r"@(?:media\s+print$|font-face|page|list|[\w-]*keyframes)", re.IGNORECASE)
_UNFOLLOWED = re.compile(r"@(?i:namespace|import[^;]{,20}data:)")
_NAME = r"-?[a-zA-Z_][\w-]*+"
_COMPOUND = rf"(?:(?:\*|{_NAME})(?:[.#]{_NAME}){{,4}}+|(?:[.#]{_NAME}){{1,4}}+)"
# Longer chains can take a selector engine too long.
_SELECTOR = re.compile(rf"{_COMPOUND}(?:(?:\s*+>\s*+|\s++){_COMPOUND}){{,2}}+", re.ASCII)
_STEP = re.compile(rf"[.#]?{_NAME}", re.ASCII)
_BRACKETS = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]")
_COMBINATOR = re.compile(r"[\s>+~]")
_HIGHEST = (99, 0, 0)


# Its specificity, order, selector and style. With no selector it matches all that have its subject.
Rule = tuple[tuple[int, ...], int, str, Style]


class Sheet(NamedTuple):
    # Both go by the subject of a selector: a tag, ".class" or "#id" that a match must have, or "*".
    rules: dict[str, list[Rule]]
    settings: dict[tuple[str, object], set[str]]  # The subjects for which each is made.
    declarations: str  # Of all the rules, followed or not.
    is_plain: bool  # No escape, nesting or stray bracket leaves the rules' bounds in doubt.


def parse_sheets(sheets: tuple[tuple[str, bool], ...]) -> Sheet:
    """Join a page's sheets, each given with whether it certainly applies.

    >>> parse_sheets((("p .a { display: none } @media print { b { color: red } }", True),)).rules
    {'.a': [((0, 1, 1), 0, 'p .a', {'gone': True})]}
    """
    if sum(len(css) for css, _ in sheets) > MAX_CSS_CHARS:
        raise LimitError
    blocks: list[tuple[str, str, bool]] = []
    is_plain = all([_add_blocks(css, certain, blocks) for css, certain in sheets])  # noqa: C419
    joined = Sheet({}, {}, ";".join([block[1] for block in blocks]), is_plain)
    for order, (prelude, declarations, certain) in enumerate(blocks):
        if style := parse_style(declarations):
            _add_rules(joined, prelude, order, style, certain)
    return joined


def _add_blocks(css: str, certain: bool, blocks: list[tuple[str, str, bool]]) -> bool:
    """Add each rule's selectors and declarations, and whether its conditions certainly hold.

    Return whether the sheet is plain.
    """
    is_plain = "\\" not in css and not _UNFOLLOWED.search(css)
    # A comment parts two names, but is not the blank that stands for a descendant.
    certain = certain and not _COMMENT_IN_SELECTOR.search(css)
    within: list[bool | None] = [certain]  # None where nothing applies.
    for before, declarations, brace in _PIECE.findall(without_strings(css) + "}"):
        if brace == "}":
            is_plain = is_plain and (len(within) == 1 or not before.strip())
            within.pop()
            within = within or [False]  # A stray brace voids the next rule.
            continue
        prelude = (
            _BEFORE_RULE.sub("", before, count=1) if ";" in before or "--" in before else before
        )
        prelude, applies = prelude.strip(BLANKS), within[-1]
        is_plain = is_plain and bool(_BALANCED.fullmatch(prelude))
        if prelude[:1] == "@" and brace:
            never = applies is None or _NEVER.match(prelude)
            within.append(None if never else applies and bool(_FOR_SCREENS.fullmatch(prelude)))
        elif brace:  # Rules in a rule.
            is_plain = False
            within.append(False)
        elif applies is not None and prelude[:1] != "@":
            blocks.append((prelude, declarations, applies))
    return is_plain


def _add_rules(sheet: Sheet, prelude: str, order: int, style: Style, certain: bool) -> None:
    # Commas and blanks in brackets part nothing. One invalid selector voids the whole list.
    if "(" in prelude or "[" in prelude:
        prelude = _BRACKETS.sub(":", prelude)
    selectors = [_read_selector(s.strip(BLANKS)) for s in prelude.split(",")]
    if not (certain and all(map(itemgetter(0), selectors))):
        style = {key: None for key in style if style[key] is not True}
        selectors = [("", subject, _HIGHEST) for _, subject, _ in selectors if style]
    for selector, subject, specificity in selectors:
        sheet.rules.setdefault(subject.lower(), []).append((specificity, order, selector, style))
    subjects = [subject for _, subject, _ in selectors]
    for name, value in style.items():
        sheet.settings.setdefault((name.lstrip("!"), value), set()).update(subjects)


def _read_selector(selector: str) -> tuple[str, str, tuple[int, ...]]:
    """Return the selector if it is of a usual kind, its subject and its specificity."""
    if _SELECTOR.fullmatch(selector):
        steps = _STEP.findall(selector)
        ids, classes = selector.count("#"), selector.count(".")
        subject = "*" if selector[-1] == "*" else steps[-1]
        return selector, subject, (ids, classes, len(steps) - ids - classes)
    last = _COMBINATOR.split(selector)[-1].partition(":")[0]
    steps = _STEP.findall(last) if _SELECTOR.fullmatch(last) else []
    return "", steps[-1] if steps else "*", _HIGHEST
