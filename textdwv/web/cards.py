"""What the page shows of one item."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from textdwv.labels import HAM, SPAM, UNSURE, is_tags, tags_of
from textdwv.model.explanation import Explanation
from textdwv.model.scoring.verdicts import Result
from textdwv.model.summary import Neighbour
from textdwv.review.doubt import suggestion
from textdwv.review.items import Item
from textdwv.review.session import Review, worded
from textdwv.text.document import Document
from textdwv.vectors.views import VIEWS

MAX_CHARACTERS = 20_000
KEYS = "123456789"
LIKELY = 5  # Labels shown, where there are more than keys.
NEIGHBOURS = 4
WORDS = 5  # For each of the two leading labels.

_BLANK_LINES = re.compile(
    r"\n[\s\u034f\u200b-\u200d\ufeff\xad]*\n"
)  # Newsletters are padded with them.
_WRAPPED = re.compile(r"(?m)^(\w.{58,78})\n(?=[^\W\d])")  # It would be ragged on a phone.
_WORDS = re.compile(r"\w[\w ]+\w")  # Punctuation and the shortest words tell a reader nothing.


class Choice(NamedTuple):
    label: str
    score: float
    key: str | None  # Only a label with a key is shown before a search.
    suggested: bool


@dataclass(frozen=True)
class Card:
    item: Item
    document: Document
    result: Result
    held: list[str]  # The label, or the tags, that it has now.
    copies: int
    has_tags: bool
    choices: list[Choice]
    summary: str
    words: dict[str, list[str]]  # By the label that they speak for.
    neighbours: list[Neighbour]

    @property
    def text(self) -> str:
        text = _BLANK_LINES.sub("\n\n", self.document.text[:MAX_CHARACTERS]).strip()
        return _WRAPPED.sub(r"\1 ", text) if self.document.is_mail else text

    @property
    def unshown(self) -> int:
        return max(0, len(self.document.text) - MAX_CHARACTERS)

    @property
    def place(self) -> str:
        if self.item.handle or not self.item.source:
            return ""
        return f"{os.path.basename(self.item.source)}, no. {self.item.position + 1:,}"


def card_of(review: Review, item: Item) -> Card:
    document = item.document()
    example = review.model.example(item.id)
    explanation = review.model.explain(document, top=NEIGHBOURS + bool(example))
    result = item.held_out or explanation.result
    label = example.label if example else item.disputed
    held = tags_of(label) if label else []
    labels = [*review.model.labels, *held]
    if document.is_mail and not review.has_tags and set(labels) <= {HAM, SPAM}:
        labels = [HAM, SPAM]  # Also before a new model has met them both.
    scores = dict.fromkeys(labels, 0.0) | result.scores
    suggested = suggestion(result)
    if suggested == SPAM and result.verdict == UNSURE:
        suggested = UNSURE  # A hasty Enter must not junk a letter on a guess.
    # The model's own reasons for a suspect would rest on the very label that is in doubt.
    summary, words = _dispute(item, result) if item.disputed else _reasons(explanation)
    return Card(
        item=item,
        document=document,
        result=result,
        held=held,
        copies=review.queue.count_copies(item.id),
        has_tags=is_tags(suggested) or review.has_tags,
        choices=choices(scores, [] if suggested == UNSURE else tags_of(suggested), held),
        summary=summary,
        words=words,
        neighbours=[
            neighbour
            for neighbour in explanation.neighbours
            if neighbour.id != item.id and (neighbour.subject or neighbour.excerpt)
        ][:NEIGHBOURS],
    )


def choices(scores: dict[str, float], suggested: list[str], held: list[str]) -> list[Choice]:
    """Give few labels the same key on every item, and among many, give keys to the likeliest.

    >>> [(c.label, c.key) for c in choices({"spam": 0.6, "ham": 0.4}, ["spam"], [])]
    [('ham', '1'), ('spam', '2')]
    >>> [(c.label, c.key) for c in choices({"1": 0.6, "0": 0.4}, ["1"], [])]
    [('0', '0'), ('1', '1')]
    """
    if len(scores) <= len(KEYS):
        labels = keyed = sorted(scores, key=str.casefold)
    else:
        labels = sorted(scores, key=lambda label: (label not in held, -scores[label]))
        keyed = [x for n, x in enumerate(labels) if n < LIKELY or x in suggested or x in held]
    keys = dict(zip(keyed, keyed if scores.keys() <= {"0", *KEYS} else KEYS, strict=False))
    return [Choice(label, scores[label], keys.get(label), label in suggested) for label in labels]


def _reasons(explanation: Explanation) -> tuple[str, dict[str, list[str]]]:
    words: dict[str, list[str]] = {}
    for word in explanation.words:
        readable = VIEWS[word.view].wording and _WORDS.fullmatch(word.text)
        if readable and len(words.setdefault(word.label, [])) < WORDS:
            words[word.label].append(word.text)
    sentences = explanation.summary[:-1] or explanation.summary  # The last says to teach it.
    return " ".join(sentences), words


def _dispute(item: Item, result: Result) -> tuple[str, dict[str, list[str]]]:
    given, suggested = worded(item.disputed or ""), worded(suggestion(result))
    return f"It is labelled {given}, but a model fitted without it says {suggested}.", {}
