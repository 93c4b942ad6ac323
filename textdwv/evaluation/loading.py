"""Sources, documents or an array, with any test examples, as one dataset."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from textdwv.errors import InputError
from textdwv.evaluation.corpus import Chunk, Corpus, read_chunks
from textdwv.evaluation.dataset import Dataset, Measurements
from textdwv.labels import Spellings, canonical, is_tags, of_tags, tags_of
from textdwv.model.arguments import as_texts, cells, for_training, label_names, several
from textdwv.model.scoring.scorer import Scorer
from textdwv.model.settings import Recipe, Settings
from textdwv.model.storage.examples import check_label_count
from textdwv.reading import labelled_shards
from textdwv.sources.labelling import Labeller
from textdwv.sources.options import Columns, ReadOptions
from textdwv.sources.tables.numeric import NumericRow, numeric_layout, read_numeric
from textdwv.sources.tally import Tally
from textdwv.text.document import Document
from textdwv.text.parse import parse
from textdwv.vectors.views import in_batches


class Side(NamedTuple):
    """The examples to train on, or those to test. Either ``chunks`` or ``rows`` is empty."""

    chunks: Sequence[Chunk] = ()
    rows: Sequence[NumericRow] = ()
    columns: Sequence[str] = ()  # Of the rows.
    n_sources: int = 1
    text_columns: Columns | None = None

    @property
    def names(self) -> list[str]:
        texts = [example.label for chunk in self.chunks for example in chunk.block.examples]
        return texts or [row.label for row in self.rows]


@dataclass(frozen=True)
class Reader:
    recipe: Recipe = field(default_factory=lambda: Settings().recipe)
    options: ReadOptions = field(default_factory=ReadOptions)
    tally: Tally = field(default_factory=Tally)
    jobs: int = 1
    progress: Callable[[str, int], None] = lambda stage, count: None

    def by_columns(self, columns: Columns | None) -> Self:
        """Return a reader that takes these columns from tables and records, as a model does."""
        return replace(self, options=replace(self.options, columns=columns or None))

    def read(self, data: Any, labels: Any = None, columns: Sequence[str] = ()) -> Side:
        """Read sources or, with ``labels``, documents or rows. ``columns`` orders a table's."""
        if isinstance(data, str | os.PathLike):
            data = [data]
        if issparse(data):
            raise InputError("Cannot evaluate a sparse matrix. Give its toarray(), or the texts.")
        items = _items(data)
        if labels is None and items and isinstance(items[0], Document):
            labels = [document.label for document in items]
        side = self._sources(items, columns) if labels is None else self._given(items, labels)
        if not side.names:
            raise InputError("Found no labelled examples. Give sources such as ham=PATH spam=PATH.")
        return side

    def _given(self, items: list[Any], labels: Any) -> Side:
        names = list(map(canonical, label_names(labels, len(items))))
        if self.options.multi_label:
            names = [of_tags(tags_of(name)) for name in names]
        if not items or not isinstance(items[0], np.ndarray | list | tuple):
            known = columns = self.options.columns
            if isinstance(known, Mapping):
                items = list(as_texts(items, lambda: known))
            else:
                items, columns = for_training(items, map(tags_of, names), known)
            blocks = in_batches(zip(map(parse, several(items)), names, strict=True))
            chunks = read_chunks(blocks, self.recipe, self.jobs, self.progress)
            return Side(chunks, text_columns=columns)
        try:
            values = np.asarray_chkfinite(items, float).reshape(len(items), -1)
        except (ValueError, TypeError) as error:
            raise InputError("Give rows of finite numbers, all of one length.") from error
        rows = [NumericRow(values[n], name, f"Example {n}") for n, name in enumerate(names)]
        return Side(rows=rows, columns=[str(n + 1) for n in range(values.shape[1])])

    def _sources(self, sources: list[Any], columns: Sequence[str]) -> Side:
        if not all(isinstance(source, str | os.PathLike | tuple) for source in sources):
            raise InputError("These examples have no labels. Give a label for each.")
        if not sources or self.options.columns or not numeric_layout(sources[0], self.options):
            shards = labelled_shards(sources, self.options, self.tally)
            chunks = read_chunks(shards, self.recipe, self.jobs, self.progress)
            return Side(chunks, n_sources=len(sources), text_columns=dict(self.tally.columns))
        labeller, rows = Labeller(self.options), []
        for source in sources:
            layout = numeric_layout(source, self.options)
            found = {name.casefold(): name for name in layout.features} if layout else {}
            columns = columns or list(found)
            if not layout or set(found) != set(columns):
                raise InputError(
                    f"{source} has other columns of numbers than the first table. "
                    "Give tables with the same header."
                )
            layout = layout._replace(features=[found[name] for name in columns])
            path = os.path.expanduser(source)
            rows += read_numeric(path, layout, labeller, self.tally.places[path])
        self.tally.matches.update(labeller.matches())
        return Side(rows=rows, columns=columns, n_sources=len(sources))


def _items(data: Any) -> list[Any]:
    """Return documents, sources, rows of numbers, or the records of a table that has text."""
    if len(getattr(data, "shape", ())) != 2:
        return list(several(data) if isinstance(data, Mapping) else cells(data, "examples"))
    rows = np.asarray(data)
    if isinstance(data, np.ndarray) and rows.shape[1] > 1:
        return list(rows)
    return list(several(data) if any(isinstance(x, str) for x in rows.flat) else rows)


def corpus_for(side: Side, models: Sequence[Scorer]) -> Corpus:
    """Return test examples for saved models, with their labels spelt as the first one does."""
    if not side.chunks:
        raise InputError("--model needs mail or text. If these are texts, give --text-column.")
    spelling, tagged = cache(Spellings(models[0].classes)), models[0].tagged
    known = [spelling(name) for model in models for name in model.classes]
    names = list(map(spelling, side.names))
    if any(model.tagged != tagged for model in models):
        raise InputError("One of the models gives tags, and the other labels. Evaluate each alone.")
    if tagged:
        names, known = [of_tags(tags_of(name)) for name in names], [of_tags(known)]
    elif any(map(is_tags, names)):
        raise InputError("These examples have tags, and the model does not. Give --single-label.")
    check_label_count(set(names))
    if {tag for name in set(names) for tag in tags_of(name)}.isdisjoint(models[0].classes):
        raise InputError(
            "The examples share no label with the model. Match them with --rename OLD=NEW."
        )
    return Corpus(side.chunks, names, known)


def dataset_of(train: Side, test: Side) -> Dataset:
    """Put the test examples after the others. Their labels take the others' spelling."""
    names = list(map(cache(Spellings()), train.names + test.names))
    check_label_count(set(names))
    if len(set(names[: len(train.names)])) < 2:
        shown = ", ".join(tags_of(names[0]))
        raise InputError(f"Every example has the label {shown!r}. Add some of a second label.")
    if test.names and len(train.columns) != len(test.columns):
        raise InputError("The test examples are not of the others' kind. Give both as texts, "
                         "or both as tables with the same columns of numbers.")  # fmt: skip
    if train.chunks:
        return Corpus([*train.chunks, *test.chunks], names)
    if any(map(is_tags, names)):
        raise InputError("Tags need mail or text, and these examples are numbers.")
    return Measurements([*train.rows, *test.rows], names)
