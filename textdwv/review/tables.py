"""A review as tables: the queue, which trains once it is filled in, and the labelled source."""

from base64 import b64encode
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from heapq import nlargest
from itertools import chain
from typing import IO, Any

from textdwv.labels import UNSURE, is_tags, tags_of
from textdwv.review.queue import Item, margin, suggestion, support
from textdwv.review.session import Review
from textdwv.sources.discover import Originals, paired, shards
from textdwv.text.document import Document
from textdwv.text.parse import parse_all
from textdwv.text.records import pack
from textdwv.vectors.views import in_batches
from textdwv.writing.tables import table_writer

CELL_BYTES = 24_000  # As base64, these fit in a spreadsheet's cell of 32,767 characters.
EXCERPT = 500
ADDED = "label", "labelled_by", "label_confidence"  # The columns that a download gains.


def fields(review: Review) -> list[str]:
    doubt = ["support"] if review.suspects else ["runner_up", "margin", "copies"]
    content = ["junked", "sender", "subject", "text", "record"] if review.is_mail else ["text"]
    label = "labels" if review.has_tags else "label"
    return [label, "suggested", "confidence", *doubt, "source", "index", "id", *content]


def rows(review: Review, queued: list[tuple[Item, int]]) -> Iterator[dict[str, Any]]:
    """Yield a row for each item and its number of copies. A suspect's label is filled in."""
    judge = review.model.judge()
    for some in in_batches(queued):
        documents = [item.document for item, _ in some]
        for (item, copies), document, judged in zip(some, documents, judge(documents), strict=True):
            result, disputed = item.held_out or judged, item.label if item.held_out else None
            leaders = nlargest(2, result.scores, key=result.scores.__getitem__)
            yield {
                **dict.fromkeys(("label", "labels"), _cell(disputed or "")),
                "suggested": _cell(suggestion(result)) if result.label != UNSURE else None,
                "confidence": result.confidence,
                "runner_up": leaders[1] if len(leaders) > 1 else None,
                "margin": margin(result, judge),
                "support": support(result, disputed) if disputed else None,
                "copies": copies,
                "source": item.source,
                "index": item.position,
                "id": item.id,
                "junked": review.queue.is_junked(item.id),
                "sender": document.sender,
                "subject": document.subject,
                "text": document.text[:EXCERPT] if document.is_mail else document.text,
                "record": _packed(document) if document.is_mail else None,
            }


def write_labelled(review: Review, file: IO[bytes], format: str) -> None:
    """Write the source's rows as they are, each with a label and who gave it."""
    source, judge = review.source, review.model.judge()
    lessons = {example.id: example.label for example in review.model.examples() if example.taught}
    waiting: deque[Originals] = deque()
    with table_writer(file, format) as table:
        whole = replace(source.options, keep_columns=True, keep_text=True)
        found = shards([source.path], whole, originals=waiting)
        for documents in chain((parse_all(shard.read()) for shard in found), [[]]):
            cells = []
            for document, result in zip(documents, judge(documents), strict=True):
                given = lessons.get(document.id) or source.table_labels.get(document.id)
                guess = suggestion(result) if result.scores and document.text.strip() else None
                giver = "user" if document.id in lessons else "table" if given else "model"
                label = given or guess
                confidence = result.confidence if guess and not given else None
                cells.append((document, (label and _cell(label), label and giver, confidence)))
            for originals, some in paired(waiting, cells):
                header = originals.rows.kept_columns() if originals.rows else ()
                names = [_free(name, set(map(str.casefold, header))) for name in ADDED]
                added = [dict(zip(names, values, strict=True)) for _, values in some]
                if originals.frame:
                    table.copy(originals, range(len(some)), added)
                    if format == "csv" and originals.frame.has_mark and not file.tell():
                        file.write(BOM_UTF8)  # Excel needs it.
                else:
                    table.write([{"source": some[0][0].source, "text": some[0][0].text} | added[0]])


def _free(name: str, taken: set[str]) -> str:
    return _free(f"reviewed_{name}", taken) if name in taken else name


def _packed(document: Document) -> str:
    """Return a message's id and record in base64. A long one keeps the start of what it shows."""
    record, size = pack(document, only_zlib=True), 4 * CELL_BYTES
    while len(record) > CELL_BYTES:
        names = "text", "headers", "subject", "sender", "date", "links", "attachments"
        cut = {name: getattr(document, name)[:size] for name in names}
        record, size = pack(replace(document, parts=(), **cut), only_zlib=True), size // 2
    return b64encode(document.id.encode() + b"\0" + record).decode()


def _cell(label: str) -> str | list[str]:
    return tags_of(label) if is_tags(label) else label
