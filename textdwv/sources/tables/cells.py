"""A table's rows, and what their cells and the names of their columns suggest."""

import re
from collections.abc import Sequence
from typing import NamedTuple

SAMPLE_ROWS = 1000

BODY_NAMES = {"text", "body", "message", "content"}
OTHER_TEXT_NAMES = {
    "email", "mail", "sms", "msg", "sentence", "review", "comment", "description", "tweet",
    "document", "nachricht", "inhalt", "texte", "texto", "mensaje", "testo", "текст",
}  # fmt: skip
SUBJECT_NAMES = {"subject", "title", "headline", "betreff", "objet", "asunto", "oggetto"}
LABEL_NAMES = {
    "label", "labels", "class", "category", "target", "spam", "junk", "type", "topic", "tag",
    "intent", "sentiment", "folder", "classification", "kategorie", "klasse", "catégorie",
    "classe", "categoría", "categoria", "etiqueta",
}  # fmt: skip
TAG_NAMES = {"labels", "tags", "categories", "topics", "intents"}


class Row(NamedTuple):
    cells: dict[str, object]
    surplus: str = ""  # What follows the last column, separators included.
    error: str | None = None


def words(name: str) -> list[str]:
    """Split a column's name.

    >>> words("isSpam"), words(" E-mail_Text ")
    (['is', 'spam'], ['email', 'text'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().replace("e-mail", "email")
    return re.findall(r"[^\W_]+", spaced)


def is_known_name(name: str) -> bool:
    parts = words(name[:80])
    known = BODY_NAMES | OTHER_TEXT_NAMES | SUBJECT_NAMES | LABEL_NAMES | TAG_NAMES
    return 0 < len(parts) <= 2 and parts[-1] in known


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*", cell))


def is_ham_or_spam(cell: str) -> bool:
    return cell.strip().casefold() in ("ham", "spam")


def repeats(cells: Sequence[str]) -> bool:
    """Whether a column holds a few short values over and over, as labels do."""
    values = {cell.strip().casefold() for cell in cells}
    return 0 < len(values) <= 0.7 * len(cells) and max(map(len, values)) <= 60


def as_text(cell: object) -> str:
    """Return a JSON value as a CSV file would hold it."""
    if isinstance(cell, list):
        return "\n".join(map(as_text, cell))
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
