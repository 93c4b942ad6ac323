"""The library's classifier."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, tee
from os import PathLike, fspath
from threading import Thread
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from textdwv.ensemble.names import COMBINERS, check_choice
from textdwv.errors import InputError
from textdwv.labels import SENT, of_tags, tags_of
from textdwv.model.arguments import (
    as_texts,
    for_training,
    is_list,
    is_single,
    label_name,
    label_names,
    several,
)
from textdwv.model.loading import Watcher, export
from textdwv.model.scoring.verdicts import Judge, Result
from textdwv.model.selection import Wanted
from textdwv.model.settings import Settings
from textdwv.model.storage.database import Database
from textdwv.model.storage.examples import Example
from textdwv.model.storage.store import ModelName, Store, open_store
from textdwv.sources.options import Columns
from textdwv.text.document import Document
from textdwv.text.parse import parse, parse_all
from textdwv.vectors.views import in_batches

if TYPE_CHECKING:
    from textdwv.model.explanation import Explanation
    from textdwv.model.teaching import Rules, StoredExample

Text = str | bytes | Document | Mapping[str, Any]  # A string, a message, a document or a record.
AnyText = TypeVar("AnyText", bound=Text)

USER_PAGE_BYTES = 1024  # For a file that holds a few lessons, and no fit.


class Classifier:
    """Classifies strings, raw message bytes, documents and records. Threads may share one.

    >>> model = Classifier.train(
    ...     ["Lunch at noon?", "Lunch is late", "Win a prize", "Claim your prize"],
    ...     ["ham", "ham", "spam", "spam"],
    ... )
    >>> model.classify_one("A prize for you").label
    'spam'

    ``Classifier()`` is an empty model in memory, ready to `learn`.
    """

    def __init__(
        self,
        store: Store | None = None,
        *,
        auto_refit: bool = True,
        over: "Classifier | None" = None,
    ) -> None:
        self.auto_refit = auto_refit and not over
        self.store = store or Store(Database())
        self._watcher: Watcher = Watcher(self.store, over._watcher if over else None)

    def __getstate__(self) -> dict[str, Any]:
        """A file is pickled as its path. The revision makes a cache see that it has changed."""
        return vars(self) | {"_pickled_at": self.revision}

    @classmethod
    def train(
        cls,
        documents: Iterable[Text],
        labels: Iterable[object] | None = None,
        *,
        sent: Iterable[Text] = (),
        multi_label: bool = False,
        columns: Iterable[str] | None = None,
        jobs: int = 1,
        **settings: Any,
    ) -> Self:
        """Fit a new model in memory. Without ``labels``, each document must carry its own.

        ``sent`` is the user's own mail. The settings are those of the ``train`` command. A list
        of labels is a document's tags, as is a single one under ``multi_label``. Of records and
        frames the model reads and remembers the ``columns``, by default all.
        """
        from textdwv.model.training import train

        model, found = cls(), dict[str, str]()
        if labels is not None:
            labels = label_names(labels, len(documents := list(several(documents))))
            documents, found = for_training(documents, map(tags_of, map(str, labels)), columns)
        pairs = _labelled(documents, labels)
        if first := next(pairs, None):
            pairs, found = chain([first], pairs), found or dict(first[0].columns or {})
        if multi_label:
            pairs = ((document, of_tags(tags_of(label))) for document, label in pairs)
        pairs = chain(pairs, ((parse(item), SENT) for item in several(sent)))
        train(model.store, in_batches(pairs), settings, jobs=jobs, columns=found)
        return model

    @classmethod
    def load(
        cls,
        path: ModelName = None,
        *,
        create: bool = False,
        auto_refit: bool = True,
        over: "Classifier | None" = None,
        encoder: Any = None,
    ) -> Self:
        """Open a model file, "starter", or by default the command line's own model.

        The classifier follows changes to the file, and `learn` and `forget` write to it. With
        ``over``, the file holds one user's lessons and senders, and that model does the rest.
        ``encoder`` is the object that the model was trained with, or the new place of its folder.
        """
        store = open_store(path)
        if encoder is not None:
            store.encoder = Settings().changed(encoder=encoder).encoder
        if over:
            store.database.page_bytes = USER_PAGE_BYTES
        if create:
            store.database.create()
        model = cls(store, auto_refit=auto_refit, over=over)
        model._watcher.scorer()
        return model

    def save(self, path: ModelName) -> None:
        """Write a copy of the model, in one step. It replaces a model, but no other file."""
        target = open_store(path).database
        if target.path and target.path != self.path:
            self.store.database.copy_to(target)

    def export(self, path: str | PathLike[str]) -> None:
        """Write a read-only copy that classifies alike, and holds no example's text."""
        export(self.store, self._watcher.scorer(), fspath(path))

    @property
    def path(self) -> str | None:
        return self.store.database.path

    @property
    def read_only(self) -> bool:
        return self.store.database.read_only

    @property
    def revision(self) -> list[Any]:
        """Plain values that change with every fit, lesson and sender rule."""
        return self._watcher.revision()

    @property
    def labels(self) -> tuple[str, ...]:
        return self._watcher.scorer().classes

    @property
    def settings(self) -> Settings:
        return self._watcher.scorer().settings

    @property
    def columns(self) -> Columns:
        """Those of the table that it was trained on, each with its role: "text" or "field"."""
        return dict(self.settings.columns or {})

    @property
    def senders(self) -> "Rules":
        from textdwv.model.teaching import Rules

        return Rules(self.store, self._watcher.invalidate)

    def judge(self, combiner: str | None = None, threshold: float | None = None) -> Judge:
        """Return the model as it is now, as a picklable function from documents to results."""
        scorer = self._watcher.scorer()
        combiner = combiner or scorer.settings.combiner
        check_choice("combiner", combiner, COMBINERS)
        return Judge(scorer, combiner, threshold)

    def classify(
        self,
        documents: Iterable[Text],
        *,
        combiner: str | None = None,
        threshold: float | None = None,
    ) -> Iterator[Result]:
        """Return a lazy stream with a result for each document, in order."""
        judge = self.judge(combiner, threshold)
        batches = map(parse_all, in_batches(self._items(documents)))
        return (result for batch in batches for result in judge(batch))

    def classify_one(
        self, document: Text, *, combiner: str | None = None, threshold: float | None = None
    ) -> Result:
        return self.judge(combiner, threshold)([self._parsed(document)])[0]

    def filter(
        self,
        documents: Iterable[AnyText],
        keep: Any = "ham",
        *,
        unsure: Literal["keep", "drop"] = "keep",
        threshold: float | None = None,
    ) -> Iterator[AnyText]:
        """Return, lazily, the documents whose verdict is ``keep``, or that have that tag.

        ``keep`` is a label or several. With a ``threshold``, a score that reaches it is enough.
        """
        check_choice("way to treat unsure documents", unsure, ("keep", "drop"))
        wanted = Wanted.of(keep, self.labels, unsure == "keep", threshold)
        originals, copies = tee(several(documents))
        pairs = zip(originals, self.classify(copies, threshold=threshold), strict=True)
        return (item for item, result in pairs if wanted.takes(result))

    def explain(
        self,
        document: Text,
        *,
        combiner: str | None = None,
        threshold: float | None = None,
        top: int = 5,
    ) -> "Explanation":
        """Return the result with its ``top`` nearest examples, the votes and the telling words."""
        from textdwv.model.explanation import explain

        return explain(self.store, self.judge(combiner, threshold), self._parsed(document), top)

    def learn(self, document: Text | Iterable[Text], label: Any = None) -> int:
        """Teach or relabel a document, with effect at once, and say whether anything changed.

        Several documents take one label, a label each, or their own. Then count the changes.
        """
        from textdwv.model import teaching

        if single := is_single(document):
            some, labels = [self._parsed(document)], [label]
        else:
            some = list(self._items(document))
            labels = label if is_list(label) else [label] * len(some)
        pairs = list(_labelled(some, None if label is None else labels))
        found = [document for document, _ in pairs]
        count = self._changed(teaching.learn(self.store, found, [name for _, name in pairs], True))
        return bool(count) if single else count

    def forget(self, document: Text | Iterable[Text] = (), *, id: str | Iterable[str] = ()) -> int:
        """Withdraw examples, given themselves or their ids, and erase their text. As `learn`."""
        from textdwv.reading import teachable

        single = is_single(document) or isinstance(id, str)
        found = parse_all(self._items([document] if is_single(document) else document))
        ids = [*([id] if isinstance(id, str) else id), *(d.id for d in found + teachable(found))]
        try:
            count = self._changed(self.store.remove(ids))
        finally:
            self._watcher.invalidate()
        return bool(count) if single else count

    def note_sent(self, documents: Iterable[Text]) -> bool:
        """Remember whom these messages of the user's were for, and their ids, but no text."""
        from textdwv.senders.contacts import written_to

        written = written_to(map(parse, several(documents)))
        changed = bool(written) and self.store.add_written(written)
        self._watcher.invalidate()
        return changed

    def examples(self) -> list["StoredExample"]:
        """Return the stored examples, oldest first."""
        from textdwv.model.teaching import StoredExample

        return StoredExample.all_in(self.store)

    def example(self, id: str) -> "StoredExample | None":
        """Return one example with its text, which `restore` can put back after a change."""
        from textdwv.model.teaching import StoredExample

        found = self.store.example(id)
        return StoredExample.of(found) if found else None

    def restore(self, example: "StoredExample") -> None:
        if not (example.document.text or example.document.headers or example.document.subject):
            raise InputError(f"Example {example.id} was forgotten before its text was read.")
        stored = Example.of(example.document, example.label, example.taught)
        self._changed(self.store.add([stored._replace(added=example.added)], True, force=True))

    def refit(self) -> None:
        """Fit again on the stored examples, now."""
        from textdwv.model import refit

        refit.now(self.store)
        self._watcher.invalidate()

    def _items(self, documents: Any) -> Iterable[Any]:
        return as_texts(documents, lambda: self.columns)

    def _parsed(self, document: Any) -> Document:
        if getattr(document, "ndim", 0) == 1 and hasattr(document, "to_dict"):  # A row of pandas.
            document = document.to_dict()
        return parse(*self._items([document]) if isinstance(document, Mapping) else [document])

    def _changed(self, count: int) -> int:
        from textdwv.model import refit

        self._watcher.invalidate()
        if count and self.auto_refit:
            if self.path is None or count > refit.BULK:
                if refit.is_due(self.store):
                    self.refit()
            elif refit.claim(self.store):
                import textdwv.model.training  # noqa: F401  # Too late once the program ends.

                Thread(target=refit.while_due, args=[self.store], name="textdwv-refit").start()
        return count


def _labelled(
    documents: Iterable[Any], labels: Iterable[object] | None
) -> Iterator[tuple[Document, str]]:
    """Pair what teaching takes of each document with its label."""
    from textdwv.reading import teachable

    found: Iterable[Document] = map(parse, several(documents))
    if labels is None:
        pairs: Iterable[tuple[Document, str]] = ((d, label_name(d.label)) for d in found)
    else:
        some = list(found)
        pairs = zip(some, label_names(labels, len(some)), strict=True)
    return ((inner, label) for d, label in pairs for inner in (teachable([d]) if d.raw else [d]))
