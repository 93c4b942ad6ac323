"""The view of a document's meaning: the vector that a sentence encoder gives it."""

from textdwv.text.document import HIDDEN, Document
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import MAX_MAIL_CHARACTERS, Passages, View, untagged_subject


def encoded_text(document: Document) -> str:
    """Return the subject and body as written, since an encoder may read capitals and accents."""
    body = document.text.partition(HIDDEN)[0][:MAX_MAIL_CHARACTERS]
    text = "\n".join(filter(None, [untagged_subject(document), body]))
    return text.encode(errors="replace").decode()


def _vectors(batch: Passages) -> Rows:
    assert batch.encoder
    ids, texts = [d.id for d in batch.documents], list(map(encoded_text, batch.documents))
    return Rows.of_dense(batch.encoder.recalled(ids, texts))


MEANING = View(
    _vectors, (0.8, 2.5, 1.0, 1.0), (0.3, 2.5, 2.2, 0.4), presets=("default", "classic"), dense=True
)
