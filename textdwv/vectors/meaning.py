"""The view of a document's meaning: the vector that a sentence encoder gives it."""

from textdwv.text.document import Document
from textdwv.text.passage import MAX_CHARACTERS, untagged_subject
from textdwv.vectors.rows import Rows
from textdwv.vectors.view import Passages, View


def encoded_text(document: Document) -> str:
    """Return the subject and body as written, since an encoder may read capitals and accents."""
    text = "\n".join(filter(None, [untagged_subject(document), document.text[:MAX_CHARACTERS]]))
    return text.encode(errors="replace").decode()


def _vectors(batch: Passages) -> Rows:
    assert batch.encoder
    ids, texts = [d.id for d in batch.documents], list(map(encoded_text, batch.documents))
    return Rows.of_dense(batch.encoder.recalled(ids, texts))


MEANING = View(
    _vectors, (0.8, 2.5, 1.0, 1.0), (0.3, 2.5, 2.2, 0.4), presets=("default", "classic"), dense=True
)
