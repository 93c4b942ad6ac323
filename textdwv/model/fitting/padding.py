"""Spam padded with innocent text, for the combiner to practise on.

A sender can append any text, and cannot so easily change who sent a message or by which route.
A combiner that has met padded spam gives the headers enough weight to see through it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

from textdwv.labels import SPAM
from textdwv.model.storage.examples import Example
from textdwv.text.document import Document

EVERY = 3  # One spam in so many is padded. More cost accuracy on plain mail.
MOST = 80  # Per fold. Many more would outweigh the few real mistakes that there are to learn from.
INNOCENT_CHARACTERS = range(500, 10_000)


def padded_spam(examples: Sequence[Example]) -> list[Document]:
    """Append other examples' text to some of the spam among these examples."""
    spam = [example for example in examples if example.label == SPAM][EVERY - 1 :: EVERY][:MOST]
    others = [example for example in examples if example.label != SPAM][: 2 * len(spam)]
    texts = [example.document().text for example in others]
    paddings = cycle([text for text in texts if len(text) in INNOCENT_CHARACTERS])
    return [
        replace(document, text=f"{document.text}\n{padding}")
        for document, padding in zip(map(Example.document, spam), paddings, strict=False)
    ]
