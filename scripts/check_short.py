"""Measure textdwv on short texts, with and without an encoder: check_short.py DIR [TABLE...]

DIR holds the unpacked public corpora. Models learn from the train halves, or from five draws of a
few examples of each label, and are tested on the test halves.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from halves import documents, print_table, source
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from timing import TEXTDWV, call, run

from textdwv import Classifier, Document, Result, read
from textdwv.encoders.encoder import Encoder
from textdwv.encoders.files import EXAMPLE
from textdwv.labels import UNSURE, tags_of

SHORT = ("banking77", "clinc150", "trec6", "sst2", "tweet_emotion")
OTHERS = ("sms", "r8", "20news")
DRAWS = 5
ENOUGH_VERDICTS = 100
RARE_SHARE = 0.1  # Of its examples that a label keeps, in both halves, to become rare.

Rows = Iterator[list[object]]


class Remembering:
    """An encoder that reads each text once, however many models ask for it."""

    def __init__(self, name: str) -> None:
        self.name, self.encoder = name, Encoder.of(name)
        self.vectors: dict[str, np.ndarray] = {}

    def encode(self, texts: list[str]) -> list[np.ndarray]:
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors.update(zip(new, self.encoder.vectors(new), strict=True))
        return [self.vectors[text] for text in texts]


class Answer(NamedTuple):
    confidence: float
    sure: bool
    right: bool


def drawn(corpus: Path, size: int | None) -> list[list[Document]]:
    """Return the train half, or some draws of ``size`` examples of each label."""
    by_label = defaultdict(list)
    for document in documents(corpus, "train"):
        by_label[document.label].append(document)
    if size is None:
        return [documents(corpus, "train")]
    return [
        [d for some in by_label.values() for d in rng.sample(some, min(size, len(some)))]
        for rng in map(random.Random, range(DRAWS))
    ]


def judged(results: Sequence[Result], test: Sequence[Document]) -> list[Answer]:
    pairs = zip(results, test, strict=True)
    return [Answer(r.confidence, r.verdict != UNSURE, r.label == d.label) for r, d in pairs]


@cache
def answers(corpus: Path, size: int | None, encoder: Remembering | None) -> list[list[Answer]]:
    test = documents(corpus, "test")
    models = (Classifier.train(train, encoder=encoder) for train in drawn(corpus, size))
    return [judged(list(model.classify(test)), test) for model in models]


def accuracy(corpus: Path, size: int | None, encoder: Remembering | None) -> float:
    return fmean(one.right for draw in answers(corpus, size, encoder) for one in draw)


def svm_ngrams(classifier: Any, train: Sequence[Document], labels: Any, corpus: Path) -> Any:
    grams = TfidfVectorizer(sublinear_tf=True, analyzer="char", ngram_range=(2, 4), min_df=2)
    model = make_pipeline(make_union(TfidfVectorizer(sublinear_tf=True), grams), classifier)
    model.fit([document.text for document in train], labels)
    return model.predict([document.text for document in documents(corpus, "test")])


def peer_accuracy(corpus: Path, size: int | None) -> float:
    truth = [document.label for document in documents(corpus, "test")]
    return fmean(
        np.mean(svm_ngrams(LinearSVC(), train, [d.label for d in train], corpus) == truth)
        for train in drawn(corpus, size)
    )


def accuracies(root: Path, encoder: Remembering, size: int | None) -> Rows:
    for name in SHORT + OTHERS:
        ours = (accuracy(root / name, size, one) for one in (None, encoder))
        yield [name, *(f"{100 * x:.1f}" for x in (peer_accuracy(root / name, size), *ours))]


def honesty(found: Sequence[Answer]) -> str:
    verdicts = [one for one in found if one.sure]
    if len(verdicts) < ENOUGH_VERDICTS:
        return "too few"
    claimed, right = fmean(v.confidence for v in verdicts), fmean(v.right for v in verdicts)
    return f"{claimed:.0%} → {right:.0%}"


def confidence(root: Path, encoder: Remembering) -> Rows:
    """Pool the draws, and also count those that are more than five points out by themselves."""
    for name in SHORT + OTHERS:
        for size in (
            (10, 50, None) if name not in ("banking77", "clinc150", "20news") else (10, None)
        ):
            row: list[object] = [name, size or "all"]
            for one in (None, encoder):
                draws = answers(root / name, size, one)
                sure = [[v.confidence - v.right for v in draw if v.sure] for draw in draws]
                out = [abs(fmean(gaps)) > 0.05 for gaps in sure if len(gaps) >= ENOUGH_VERDICTS]
                pooled = [answer for draw in draws for answer in draw]
                unsure = f"{1 - fmean(answer.sure for answer in pooled):.0%}"
                row += [unsure, honesty(pooled), f"{sum(out)} of {len(out)}"]
            yield row


def rare(root: Path, encoder: Remembering) -> Rows:
    """Make each label rare in turn, and pool the verdicts that name it."""
    for name in ("trec6", "tweet_emotion", "r8"):
        row: list[object] = [name]
        for one in (None, encoder):
            found = []
            for label in sorted({str(d.label) for d in documents(root / name, "train")}):
                rng = random.Random(0)
                train, test = (
                    [
                        d
                        for d in documents(root / name, half)
                        if d.label != label or rng.random() < RARE_SHARE
                    ]
                    for half in ("train", "test")
                )
                results = list(Classifier.train(train, encoder=one).classify(test))
                pairs = zip(results, judged(results, test), strict=True)
                found += [answer for r, answer in pairs if r.verdict == label]
            claimed, right = (fmean([v[at] for v in found] or [np.nan]) for at in (0, 2))
            row += [len(found), f"{claimed:.0%} → {right:.0%}"]
        yield row


def scope(root: Path, encoder: Remembering) -> Rows:
    corpus = root / "clinc150"
    queries = documents(corpus, "test"), list(read(corpus / "out-of-scope.jsonl"))
    for title, one in (("Without", None), ("With", encoder)):
        model = Classifier.train(documents(corpus, "train"), encoder=one)
        shares = (fmean(r.verdict == UNSURE for r in model.classify(some)) for some in queries)
        yield [title, *(f"{share:.1%}" for share in shares)]


def tags(root: Path, encoder: Remembering) -> Rows:
    for name in ("nlupp", "goemotions"):
        train, test = (documents(root / name, half) for half in ("train", "test"))
        columns = MultiLabelBinarizer()
        has = columns.fit_transform([tags_of(str(document.label)) for document in train])
        peer = svm_ngrams(OneVsRestClassifier(LinearSVC()), train, has, root / name)
        found = [columns.inverse_transform(peer)]
        for one in (None, encoder):
            found.append([r.labels for r in Classifier.train(train, encoder=one).classify(test)])
        truth = columns.transform([tags_of(str(document.label)) for document in test])
        given = map(columns.transform, found)
        yield [name, *(f"{200 * (g & truth).sum() / (g + truth).sum():.1f}" for g in given)]


def times(root: Path, encoder: Remembering) -> Rows:
    train, test = (source(root / "banking77", half).absolute() for half in ("train", "test"))
    texts = [document.text for document in documents(root / "banking77", "test")]
    with tempfile.TemporaryDirectory() as name:
        work, model = Path(name), Path(name, "model.dwv")
        commands: dict[str, list[object]] = {
            "`train`": ["train", train, "--encoder", encoder.name],
            "`train` again, with no source": ["train"],
            "`classify`": ["classify", test],
        }
        for title, arguments in commands.items():
            yield [title, run([TEXTDWV, *arguments, "--model", model], work)]
        classifier = Classifier.load(model)
        classifier.classify_one(texts[0])
        yield ["`Classifier.classify`", call(lambda: list(classifier.classify(texts)))]
        yield ["The encoder alone", call(lambda: encoder.encoder.vectors(texts))]


def coverage(root: Path, encoder: Remembering) -> Rows:
    for name in SHORT[:2]:
        train, test = (documents(root / name, half) for half in ("train", "test"))
        names = sorted({str(document.label) for document in train})
        cells = []
        for model in (
            Classifier.train(train, precision=0.97),
            Classifier.train(names, names, encoder=encoder),
        ):
            right = [x.right for x in judged(list(model.classify(test)), test) if x.sure]
            cells.append(f"{len(right) / len(test):.1%} → {np.mean(right):.1%}")
        yield [name, *cells]


def main(root: Path, encoder: Remembering, wanted: Sequence[str]) -> None:
    sides = ["svm-ngrams", "textdwv", "With the encoder"]
    honest = ["Unsure", "Confidence → right", "Draws out"]
    tables = {
        "accuracy": (["Accuracy %", *sides], accuracies(root, encoder, None)),
        "few": (["10 a label", *sides], accuracies(root, encoder, 10)),
        "confidence": (["Corpus", "A label", *honest * 2], confidence(root, encoder)),
        "rare": (["Corpus", *["Verdicts", "Confidence → right"] * 2], rare(root, encoder)),
        "scope": (["Encoder", "In scope, unsure", "Out of scope, unsure"], scope(root, encoder)),
        "coverage": (["Corpus", "--precision 0.97", "Names alone"], coverage(root, encoder)),
        "tags": (["Micro-F1 %", *sides], tags(root, encoder)),
        "time": (["banking77", "Takes"], times(root, encoder)),
    }
    if unknown := set(wanted) - tables.keys():
        raise SystemExit(f"There is no table {min(unknown)}. Choose from {', '.join(tables)}.")
    for name in wanted or tables:
        print_table(*tables[name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="By default all of them.")
    parser.add_argument("--encoder", default=EXAMPLE)
    given = parser.parse_args()
    main(given.root, Remembering(given.encoder), given.tables)
