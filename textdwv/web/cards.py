"""What the page shows of one item."""

import re
from collections.abc import Collection
from typing import NamedTuple

from textdwv.labels import HAM, SPAM, UNSURE, is_tags, tags_of
from textdwv.model.explanation import Explanation
from textdwv.reasons import FORGED, WARNINGS
from textdwv.review.queue import Item, suggestion
from textdwv.review.session import Review
from textdwv.senders.identity import identity
from textdwv.text.document import Document
from textdwv.vectors.views import VIEWS

KEYS = "123456789"
LIKELY = 5  # Labels shown, where there are more than keys.
NEIGHBOURS = 4
COPIES = 50  # Listed on a card. Only those can be decided with it.
WORDS = 5  # For each of the two leading labels.

_PADDING = re.compile(r"\n[\s\u034f\u200b-\u200d\ufeff\xad]*\n")  # As newsletters have it.
_WRAPPED = re.compile(r"(?m)^(\w.{58,78})\n(?=[^\W\d])")  # It would be ragged on a phone.
_ADDRESSES = re.compile(r"\S*[@/.]\w\S*")
_STOP_WORDS = re.compile(
    r"\b(?:about|all|and|any|are|been|but|can|did|does|for|from|ha[ds]|have|her|here|his|how|its"
    r"|just|may|our|she|than|that|the[mny]?|their|there|this|was|were|what|when|which|will|with"
    r"|would|your?|some|not|[a-z]{1,2})\b"
)


class Choice(NamedTuple):
    label: str
    score: float
    key: str | None
    shown: bool  # Before a search.
    suggested: bool


class Keys:
    """Gives labels their keys. One that has a key keeps it when others come and go."""

    def __init__(self, review: Review) -> None:
        tags = [(tag, x.taught) for x in review.model.examples() for tag in tags_of(x.label)]
        trained = {HAM, SPAM, *(tag for tag, taught in tags if not taught)}
        self._later = dict.fromkeys(tag for tag, _ in tags if tag not in trained)
        self._keys: dict[str, str] = {}

    def choices(self, scores: dict[str, float], held: list[str], best: list[str]) -> list[Choice]:
        """Of a model that starts with more labels than keys, the likeliest get them."""
        likely = sorted(scores, key=lambda label: (label not in held, -scores[label]))
        shown = {*likely[:LIKELY], *held, *best}
        self._keys = keys = {label: key for label, key in self._keys.items() if label in scores}
        if len(scores) <= len(KEYS):
            first = sorted(scores.keys() - self._later.keys(), key=str.casefold)
            _assign(keys, [*first, *filter(scores.__contains__, self._later)], scores)
        elif not keys:
            _assign(keys := {}, [label for label in likely if label in shown], scores)
        shown.update(scores if len(scores) <= len(KEYS) else keys)
        order = [*sorted(keys, key=keys.__getitem__), *(x for x in likely if x not in keys)]
        return [Choice(x, scores[x], keys.get(x), x in shown, x in best) for x in order]


def _assign(keys: dict[str, str], labels: list[str], every: Collection[str]) -> None:
    """Where a label is a number, a digit is the key of no other label.

    >>> _assign(keys := {"spam": "2"}, ["ham", "spam", "work"], []); keys
    {'spam': '2', 'ham': '1', 'work': '3'}
    >>> _assign(keys := {}, ["0", "12", "other"], ["0", "12", "other"]); keys
    {'0': '0'}
    """
    has_numbers = any(map(str.isdecimal, every))
    for label in labels:
        free = [key for key in (f"0{KEYS}" if has_numbers else KEYS) if key not in keys.values()]
        if label not in keys and (label in free if has_numbers else free):
            keys[label] = label if has_numbers else free[0]


def card_of(review: Review, item: Item, keys: Keys) -> dict[str, object]:
    """Return the values for the template."""
    document, model, is_lesson = item.document, review.model, review.is_lesson(item.id)
    example = model.example(item.id)
    explanation = model.explain(document, top=NEIGHBOURS + bool(example))
    result = item.held_out or explanation.result
    held = tags_of(label) if (label := example.label if example else item.label) else []
    labels = [*model.labels, *held]
    if document.is_mail and not review.has_tags and set(labels) <= {HAM, SPAM}:
        labels = [HAM, SPAM]  # Also before a new model has met them both.
    scores = dict.fromkeys(labels, 0.0) | result.scores
    warnings, suggested = warnings_of(review, document), suggestion(result)
    # A hasty Enter must neither trust a phisher nor junk a letter on a guess.
    is_risky = warnings or suggested == UNSURE or (suggested, result.verdict) == (SPAM, UNSURE)
    best = held if is_lesson else [] if is_risky else tags_of(suggested)
    copies = [] if is_lesson or item.id not in review.queue.rows else review.queue.copies(item.id)
    sentences = explanation.summary[:-1] or explanation.summary  # The last says to teach it.
    near = [x for x in explanation.neighbours if x.id != item.id and (x.subject or x.excerpt)]
    return {
        "item": item,
        "verdict": result.verdict,
        "suggested": suggested,
        "held": held,
        "is_lesson": is_lesson,
        "has_tags": is_tags(suggested) or review.has_tags,
        "choices": keys.choices(scores, held, best),
        "warnings": warnings,
        # A rule on a forged address would hit its real owner.
        "address": SPAM in scores and FORGED not in warnings and identity(document).address,
        "copies": len(copies),
        "shown_copies": [copy.document for copy in copies[:COPIES]],
        "summary": " ".join(x for x in sentences if x not in warnings.values()),
        "words": {} if is_lesson else _words(explanation, document),
        "neighbours": near[:NEIGHBOURS],
    }


def warnings_of(review: Review, document: Document) -> dict[str, str]:
    """Return the sentence for each of a message's warnings."""
    found = review.model.judge().scorer.senders.find(document).reasons if document.is_mail else {}
    return {code: found[code] for code in WARNINGS if code in found}


def readable(document: Document, longest: int | None) -> str:
    text = _PADDING.sub("\n\n", document.text[:longest]).strip()
    return _WRAPPED.sub(r"\1 ", text) if document.is_mail else text


def _words(explanation: Explanation, document: Document) -> dict[str, list[str]]:
    """Return the telling words that mean something, and that are more than parts of addresses."""
    pieces = f"{document.subject} {document.text[:20_000]}".casefold().split()
    prose = " ".join(piece for piece in pieces if not _ADDRESSES.match(piece))
    words: dict[str, list[str]] = {}
    for word in explanation.words:
        parts = _STOP_WORDS.sub("", word.text).split()
        is_telling = VIEWS[word.view].wording and all(x.isalnum() and x in prose for x in parts)
        if parts and is_telling and len(words.setdefault(word.label, [])) < WORDS:
            words[word.label].append(word.text)
    return words
