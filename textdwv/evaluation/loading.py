"""Sources, documents or an array, with any test examples, as one dataset."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from textdwv.errors import InputError
from textdwv.evaluation.corpus import Chunk, Corpus, Dataset, read_chunk
from textdwv.evaluation.dataset import Measurements
from textdwv.labels import Spellings, canonical, is_tags, of_tags, tags_of
from textdwv.model.arguments import as_texts, cells, for_training, label_names, several
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage.examples import check_label_count
from textdwv.parallel import ordered_map
from textdwv.reading import labelled_shards
from textdwv.sources.labelling import Labeller
from textdwv.sources.options import ReadOptions
from textdwv.sources.tables.numeric import NumericRow, numeric_layout, read_numeric
from textdwv.sources.tally import Tally
from textdwv.text.document import Document
from textdwv.text.parse import parse
from textdwv.vectors.views import in_batches


@dataclass
class Reader:
    """Collects texts in ``chunks``, or numbers in ``rows``. A second read keeps the columns."""

    recipe: Recipe = field(default_factory=lambda: Settings().recipe)
    options: ReadOptions = field(default_factory=ReadOptions)
    tally: Tally = field(default_factory=Tally)
    jobs: int = 1
    progress: Callable[[str, int], None] = lambda stage, count: None

    def __post_init__(self) -> None:
        self.chunks: list[Chunk] = []
        self.rows: list[NumericRow] = []
        self.n_sources = 1  # Of the last read.
        self._features: list[str] = []  # The columns of the first table of numbers.

    @property
    def names(self) -> list[str]:
        """Return each example's label, as it was spelt."""
        texts = [example.label for chunk in self.chunks for example in chunk.block.examples]
        return texts + [row.label for row in self.rows]

    def read(self, data: Any, labels: Any = None) -> "Reader":
        """Add sources or, with ``labels``, documents or rows."""
        if issparse(data):
            raise InputError("Cannot evaluate a sparse matrix. Give its toarray(), or the texts.")
        items: list[Any] = [data] if isinstance(data, str | os.PathLike) else _items(data)
        if labels is None and items and isinstance(items[0], Document):
            labels = [document.label for document in items]
        before, self.n_sources = len(self.names), len(items) if labels is None else 1
        if labels is None:
            self._read_sources(items)
        else:
            self._read_given(items, labels)
        if len(self.names) == before:
            raise InputError("Found no labelled examples. Give sources such as ham=PATH spam=PATH.")
        return self

    def _read_given(self, items: list[Any], labels: Any) -> None:
        names = list(map(canonical, label_names(labels, len(items))))
        if self.options.multi_label:
            names = [of_tags(tags_of(name)) for name in names]
        if items and isinstance(items[0], np.ndarray | list | tuple):
            try:
                values = np.asarray_chkfinite(items, float).reshape(len(items), -1)
            except (ValueError, TypeError) as error:
                raise InputError("Give rows of finite numbers, all of one length.") from error
            self.rows += [NumericRow(values[n], x, f"Example {n}") for n, x in enumerate(names)]
            self._features = [str(n + 1) for n in range(values.shape[1])]
            return
        if isinstance(known := self.options.columns, Mapping):
            items = list(as_texts(items, lambda: known))
        else:
            items, columns = for_training(items, map(tags_of, names), known)
            self.options = replace(self.options, columns=columns or None)
        self._count(in_batches(zip(map(parse, several(items)), names, strict=True)))

    def _read_sources(self, sources: list[Any]) -> None:
        if not all(isinstance(source, str | os.PathLike | tuple) for source in sources):
            raise InputError("These examples have no labels. Give a label for each.")
        if not sources or self.options.columns or not numeric_layout(sources[0], self.options):
            self._count(labelled_shards(sources, self.options, self.tally))
            self.options = replace(self.options, columns=dict(self.tally.columns) or None)
            return
        labeller = Labeller(self.options)
        for source in sources:
            layout = numeric_layout(source, self.options)
            found = {name.casefold(): name for name in layout.features} if layout else {}
            self._features = self._features or list(found)
            if not layout or set(found) != set(self._features):
                raise InputError(
                    f"{source} has other columns of numbers than the first table. "
                    "Give tables with the same header."
                )
            layout = layout._replace(features=[found[name] for name in self._features])
            path = os.path.expanduser(source)
            self.rows += read_numeric(path, layout, labeller, self.tally.places[path])
        self.tally.matches.update(labeller.matches())

    def like(self, model: Settings) -> "Reader":
        """Return a new reader, which takes tables and records as that model does.

        It counts only words, which is enough to find the copies.
        """
        options = replace(self.options, columns=model.columns or None, labelling=model.labelling)
        return replace(self, options=options, recipe=self.recipe._replace(views=("words",)))

    def _count(self, batches: Iterable[Any]) -> None:
        for chunk in ordered_map(partial(read_chunk, self.recipe), batches, self.jobs):
            self.chunks.append(chunk)
            self.progress("Reading", len(chunk.origins))

    def dataset(self, n_train: int | None = None) -> Dataset:
        """Those after the first ``n_train`` are to be tested. All take the first's spellings."""
        names = list(map(cache(Spellings()), self.names))
        check_label_count(set(names))
        if (self.chunks and self.rows) or len({len(row.values) for row in self.rows}) > 1:
            raise InputError("The test examples are not of the others' kind. Give both as texts, "
                             "or both as tables with the same columns of numbers.")  # fmt: skip
        if len(set(names[:n_train])) < 2:
            shown = ", ".join(tags_of(names[0]))
            raise InputError(f"Every example has the label {shown!r}. Add some of a second label.")
        if self.chunks:
            return Corpus(self.chunks, names)
        if any(map(is_tags, names)):
            raise InputError("Tags need mail or text, and these examples are numbers.")
        return Measurements(self.rows, names)

    def corpus_for(self, models: Sequence[Scorer]) -> Corpus:
        """Return test examples for saved models, with their labels spelt as the first one does."""
        if not self.chunks:
            raise InputError("--model needs mail or text. If these are texts, give --text-column.")
        spelling, tagged = cache(Spellings(models[0].classes)), models[0].tagged
        known = [spelling(name) for model in models for name in model.classes]
        names = list(map(spelling, self.names))
        if any(model.tagged != tagged for model in models):
            raise InputError("One model gives tags, and the other labels. Evaluate each alone.")
        if tagged:
            names, known = [of_tags(tags_of(name)) for name in names], [of_tags(known)]
        elif any(map(is_tags, names)):
            raise InputError(
                "These examples have tags, and the model has none. Give --single-label, "
                "or another --label-column."
            )
        check_label_count(set(names))
        tags = {tag for name in set(names) for tag in tags_of(name)}
        for model, role in zip(models, ("model", "old model"), strict=False):
            if tags.isdisjoint(map(spelling, model.classes)):
                raise InputError(
                    f"The examples share no label with the {role}. "
                    "Name another, or match them with --rename OLD=NEW."
                )
        return Corpus(self.chunks, names, known)


def _items(data: Any) -> list[Any]:
    """Return documents, sources, rows of numbers, or the records of a table that has text."""
    if len(getattr(data, "shape", ())) != 2:
        return list(several(data) if isinstance(data, Mapping) else cells(data, "examples"))
    rows = np.asarray(data)
    if isinstance(data, np.ndarray) and rows.shape[1] > 1:
        return list(rows)
    return list(several(data) if any(isinstance(x, str) for x in rows.flat) else rows)
