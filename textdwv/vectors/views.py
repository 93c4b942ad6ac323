"""The views by name, and their features for a batch of documents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from textdwv.arrays import Ints
from textdwv.text.document import Document
from textdwv.vectors.headers import HEADERS
from textdwv.vectors.rows import Rows, Scattered
from textdwv.vectors.signs import SIGNS
from textdwv.vectors.text_views import FIELDS, GRAMS, MEANING, PREFIXES, STEMS, WORDS, fields_of
from textdwv.vectors.view import Passages, View, reach

if TYPE_CHECKING:
    from textdwv.encoders.encoder import Encoder

BATCH = 256  # Documents per pass. More gain nothing, as their arrays outgrow the cache.
BATCH_CHARACTERS = 1_600_000  # It bounds the memory that long documents take.

T = TypeVar("T")
Counts = dict[str, Rows]  # By view.

# An entry here is all that a view needs in order to be trained, stored and explained.
VIEWS: dict[str, View] = {
    "words": WORDS,
    "grams": GRAMS,
    "headers": HEADERS,
    "signs": SIGNS,
    "stems": STEMS,
    "prefixes": PREFIXES,
    "meaning": MEANING,
    "fields": FIELDS,
}


def in_batches(items: Iterable[T]) -> Iterator[list[T]]:
    items = iter(items)
    return iter(lambda: list(islice(items, BATCH)), [])


def early_views(preset: str) -> tuple[str, ...]:
    """Return the views that every model of a preset has, which are counted while reading."""
    return tuple(
        name
        for name, view in VIEWS.items()
        if preset in view.presets and not (view.dense or view.most_examples or view.records_only)
    )


def late_views(
    preset: str,
    encoder: "Encoder | None",
    is_mail: bool,
    class_size: float,
    some: Sequence[Document],
) -> list[str]:
    """Return the further views that suit a fit, now that its examples are known, with ``some``."""

    def suits(view: View) -> bool:
        if view.dense or is_mail:
            return view.dense and bool(encoder)
        if view.records_only:
            return sum(bool(fields_of(document)) for document in some) > len(some) / 10
        return 0 < class_size <= (view.most_examples or 0)

    return [name for name, view in VIEWS.items() if preset in view.presets and suits(view)]


def applying(views: Iterable[str], is_mail: bool) -> list[str]:
    return [name for name in views if is_mail or not VIEWS[name].mail_only]


def suiting(views: Iterable[str], is_mail: bool) -> tuple[str, ...]:
    """Leave out the views that a model of mail does without."""
    return tuple(name for name in views if VIEWS[name].for_mail or not is_mail)


def wording_view(views: Iterable[str]) -> str:
    return next(name for name in views if VIEWS[name].wording)


def wording(counts: Counts) -> Rows:
    return counts[wording_view(counts)]


def count_views(
    documents: Sequence[Document], views: Iterable[str], encoder: "Encoder | None" = None
) -> Counts:
    """Return the term frequencies of each view, a row per document."""
    batches = (Passages(some, encoder) for some in _by_size(documents))
    return stack_counts(
        [{name: VIEWS[name].frequencies(batch) for name in views} for batch in batches]
    )


def _by_size(documents: Sequence[Document]) -> Iterator[Sequence[Document]]:
    start = size = 0
    for end, document in enumerate(documents, 1):
        size += min(len(document.text), reach(document))
        if end - start == BATCH or size > BATCH_CHARACTERS or end == len(documents):
            yield documents[start:end]
            start, size = end, 0


def stack_counts(blocks: Sequence[Counts]) -> Counts:
    if len(blocks) == 1:
        return blocks[0]
    shared = [view for view in blocks[0] if all(view in block for block in blocks)]
    return {view: Rows.stack([block[view] for block in blocks]) for view in shared}


def take_counts(counts: Mapping[str, Rows | Scattered], rows: Ints) -> Counts:
    return {view: block.take(rows) for view, block in counts.items()}
