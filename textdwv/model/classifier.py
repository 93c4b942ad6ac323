"""The library's classifier."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from textdwv.ensemble.names import COMBINERS, check_choice
from textdwv.labels import UNSURE, Spellings
from textdwv.model.arguments import label_name, label_names, several
from textdwv.model.fitting.blocks import in_batches
from textdwv.model.loading import Watcher
from textdwv.model.scoring.verdicts import Judge, Result
from textdwv.model.settings import Settings
from textdwv.model.storage import database
from textdwv.model.storage.location import ModelName, open_store
from textdwv.model.storage.store import Store
from textdwv.model.teaching import lessons as teaching
from textdwv.text.document import Document
from textdwv.text.parse import parse, parse_all

if TYPE_CHECKING:
    from textdwv.model.scoring.explanation import Explanation

Item = str | bytes | Document
AnyItem = TypeVar("AnyItem", bound=Item)


class Classifier:
    """Classifies strings, raw message bytes and documents. Threads may share one.

    >>> model = Classifier.train(
    ...     ["Lunch at noon?", "Lunch is late", "Win a prize", "Claim your prize"],
    ...     ["ham", "ham", "spam", "spam"],
    ... )
    >>> model.classify_one("A prize for you").label
    'spam'

    ``Classifier()`` is an empty model in memory, ready to `learn`.
    """

    def __init__(self, store: Store | None = None, *, auto_refit: bool = True) -> None:
        self.auto_refit = auto_refit
        self._store = store or Store(database.Database())
        self._watcher = Watcher(self._store)

    @classmethod
    def train(
        cls,
        documents: Iterable[Item],
        labels: Iterable[object] | None = None,
        *,
        jobs: int = 1,
        **settings: Any,
    ) -> Self:
        """Fit a new model in memory. Without ``labels``, each document must carry its own.

        The settings are those of the ``train`` command: ``preset``, ``resampler``, ``combiner``,
        ``members``, ``sample_size``, ``drop_weak`` and ``seed``.
        """
        from textdwv.model.fitting.training import train

        model = cls()
        pairs = _labelled(map(parse, several(documents)), labels)
        train(model._store, in_batches(pairs), settings, jobs=jobs)
        return model

    @classmethod
    def load(cls, path: ModelName = None, *, create: bool = False, auto_refit: bool = True) -> Self:
        """Open a model file, "starter", or by default the command line's own model.

        The classifier follows changes to the file, and `learn` and `forget` write to it.
        """
        store = open_store(path)
        if create and store.database.path:
            database.create(store.database.path)
        model = cls(store, auto_refit=auto_refit)
        model._watcher.scorer()
        return model

    def save(self, path: ModelName) -> None:
        """Write a copy of the model, in one step. It replaces a model, but no other file."""
        target = open_store(path).database
        if target.path and target.path != self.path:
            database.create(target.path)
            self._store.database.copy_to(target)

    @property
    def path(self) -> str | None:
        return self._store.database.path

    @property
    def labels(self) -> tuple[str, ...]:
        return self._watcher.scorer().classes

    @property
    def settings(self) -> Settings:
        return self._watcher.scorer().settings

    def judge(self, combiner: str | None = None, threshold: float | None = None) -> Judge:
        """Return the model as it is now, as a picklable function from documents to results."""
        scorer = self._watcher.scorer()
        combiner = combiner or scorer.settings.combiner
        check_choice("combiner", combiner, COMBINERS)
        return Judge(scorer, combiner, threshold)

    def classify(
        self,
        documents: Iterable[Item],
        *,
        combiner: str | None = None,
        threshold: float | None = None,
    ) -> Iterator[Result]:
        """Return a lazy stream with a result for each document, in order."""
        judge = self.judge(combiner, threshold)
        batches = map(parse_all, in_batches(several(documents)))
        return (result for batch in batches for result in judge(batch))

    def classify_one(
        self, document: Item, *, combiner: str | None = None, threshold: float | None = None
    ) -> Result:
        return self.judge(combiner, threshold)([parse(document)])[0]

    def filter(
        self,
        documents: Iterable[AnyItem],
        keep: object = "ham",
        *,
        unsure: Literal["keep", "drop"] = "keep",
        threshold: float | None = None,
    ) -> Iterator[AnyItem]:
        """Return, lazily, the documents whose verdict is ``keep``, a label or several."""
        check_choice("way to treat unsure documents", unsure, ("keep", "drop"))
        names = keep if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
        wanted = {Spellings(self.labels)(label_name(label)) for label in names}
        for label in wanted:
            check_choice("label", label, self.labels)
        wanted |= {UNSURE} if unsure == "keep" else set()
        originals, copies = tee(several(documents))
        results = self.classify(copies, threshold=threshold)
        return (item for item, row in zip(originals, results, strict=True) if row.verdict in wanted)

    def learn(self, document: Item, label: object) -> bool:
        """Teach or relabel a document, with effect at once. Say whether anything changed."""
        documents, name = [parse(document)], label_name(label)
        return self._changed(teaching.learn(self._store, documents, name, any_kind=True))

    def forget(self, document: Item) -> bool:
        """Withdraw an example and erase its text. Say whether it was one."""
        return self._changed(self._store.remove([parse(document).id]))

    def refit(self) -> None:
        """Fit again on the stored examples, now."""
        teaching.refit(self._store)
        self._watcher.invalidate()

    def explain(
        self,
        document: Item,
        *,
        combiner: str | None = None,
        threshold: float | None = None,
        top: int = 5,
    ) -> "Explanation":
        """Return the result with its ``top`` nearest examples, the votes and the telling words."""
        from textdwv.model.scoring.explanation import explain

        return explain(self._store, self.judge(combiner, threshold), parse(document), top)

    def _changed(self, count: int) -> bool:
        if count:
            if self.auto_refit:
                teaching.refit_if_due(self._store)
            self._watcher.invalidate()
        return bool(count)


def _labelled(
    documents: Iterator[Document], labels: Iterable[object] | None
) -> Iterator[tuple[Document, str]]:
    if labels is None:
        return ((document, label_name(document.label)) for document in documents)
    some = list(documents)
    return zip(some, label_names(labels, len(some)), strict=True)
