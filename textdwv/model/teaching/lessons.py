"""Turn documents into lessons. Teaching needs no NumPy."""

from collections.abc import Sequence

from textdwv.errors import InputError
from textdwv.labels import Spellings, is_tags, of_tags, tags_of
from textdwv.model.settings import Settings
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import Store
from textdwv.sources.mail.state import is_placeholder
from textdwv.text.document import Document


def teachable(document: Document) -> bool:
    if document.raw and is_placeholder(document.raw):
        return False
    return bool(
        document.text.strip() or document.subject or document.headers or document.attachments
    )


def learn(
    store: Store, documents: Sequence[Document], labels: str | Sequence[str], any_kind: bool = False
) -> int:
    """Give documents a label, or one each, and return how many of them that changed.

    ``any_kind`` lets a few plain texts into a model of mail, or the reverse.
    """
    for document in documents:
        if not teachable(document):
            name = document.source or "The document"
            raise InputError(f"{name} is empty or cannot be read, so there is nothing to learn.")
    stored = store.labels()
    names = map(Spellings(stored), [labels] * len(documents) if isinstance(labels, str) else labels)
    examples = [Example.of(*pair, taught=True) for pair in zip(documents, names, strict=True)]
    if any(map(is_tags, stored)):
        examples = [e._replace(label=of_tags(tags_of(e.label))) for e in examples]
    elif stored and any(is_tags(example.label) for example in examples):
        raise InputError("This model gives each document one label. For tags, train another.")
    if stored and (encoder := Settings.stored(store.facts(), store.encoder).encoder):
        from textdwv.model.embedding import embedded

        examples = embedded(examples, encoder)
    return store.add(examples, any_kind)
