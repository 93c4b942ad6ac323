"""The queue as the rows of a table, which trains once its labels are filled in."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nlargest
from itertools import islice
from typing import Any

from textdwv.labels import UNSURE, is_tags, tags_of
from textdwv.review.doubt import margin, suggestion, support
from textdwv.review.session import Review
from textdwv.review.source import Batch
from textdwv.text.document import Document
from textdwv.text.records import pack
from textdwv.vectors.views import in_batches

CELL_BYTES = 24_000  # As base64, these fit in a spreadsheet's cell of 32,767 characters.
EXCERPT = 500


def fields(suspects: bool, is_mail: bool, has_tags: bool) -> list[str]:
    doubt = ["support"] if suspects else ["runner_up", "margin", "copies"]
    content = ["junked", "sender", "subject", "text", "record"] if is_mail else ["text"]
    return [
        "labels" if has_tags else "label",
        "suggested",
        "confidence",
        *doubt,
        "source",
        "index",
        "id",
        *content,
    ]


def rows(review: Review, batches: Iterable[Batch]) -> Iterator[dict[str, Any]]:
    """Read everything, and yield a row for each item in order. A suspect's label is filled in."""
    for batch in batches:
        review.add(batch)
    judge = review.model.judge()
    for some in in_batches(islice(review.queue.in_order(), review.limit)):
        documents = [item.document() for item, _ in some]
        for (item, copies), document, judged in zip(some, documents, judge(documents), strict=True):
            result = item.held_out or judged
            leaders = nlargest(2, result.scores, key=result.scores.__getitem__)
            yield {
                **dict.fromkeys(("label", "labels"), _cell(item.disputed or "")),
                "suggested": _cell(suggestion(result)) if result.label != UNSURE else None,
                "confidence": result.confidence,
                "runner_up": leaders[1] if len(leaders) > 1 else None,
                "margin": margin(result, judge),
                "support": support(result, item.disputed) if item.disputed else None,
                "copies": copies,
                "source": item.source,
                "index": item.position,
                "id": item.id,
                "junked": item.junked,
                "sender": document.sender,
                "subject": document.subject,
                "text": document.text[:EXCERPT] if document.is_mail else document.text,
                "record": _packed(item.record, document) if document.is_mail else None,
            }


def _packed(record: bytes, document: Document) -> str:
    """Return a message's id and record in base64. A long one keeps the start of what it shows."""
    size = 4 * CELL_BYTES
    while len(record) > CELL_BYTES:
        names = "text", "headers", "subject", "sender", "date", "links", "attachments"
        cut = {name: getattr(document, name)[:size] for name in names}
        record, size = pack(replace(document, parts=(), **cut)), size // 2
    return b64encode(document.id.encode() + b"\0" + record).decode()


def _cell(label: str) -> str | list[str]:
    return tags_of(label) if is_tags(label) else label
