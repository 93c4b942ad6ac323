"""Measure how far verdicts can be trusted: python scripts/check_trust.py DIR [CHECK...]

DIR holds the unpacked public corpora. The output is the tables of docs/accuracy.md.
"""

import argparse
import pickle
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean

import numpy as np
from halves import CORPORA, documents, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from textdwv import Classifier, Document, Result, read, read_labelled

DRAWS = 5


@cache
def trained(corpus: Path) -> Classifier:
    model = Classifier.train(documents(corpus, "train"), jobs=2)
    model.auto_refit = False
    return model


def percent(flags: Iterable[bool]) -> str:
    return f"{100 * mean(flags):.2f}%"


def with_label(some: Sequence[Document], label: str) -> list[Document]:
    return [document for document in some if document.label == label]


def mistakes(model: Classifier, some: Sequence[Document]) -> list[Document]:
    return [d for d, row in zip(some, model.classify(some), strict=True) if row.label != d.label]


def calibration_error(rows: Sequence[Result], test: Sequence[Document]) -> float:
    """Return the mean gap between confidence and accuracy, over ten bins of confidence."""
    confidence = np.array([row.confidence for row in rows])
    right = np.array([row.label == d.label for row, d in zip(rows, test, strict=True)])
    return float(
        np.abs(np.bincount((confidence * 9.999).astype(int), confidence - right)).sum() / len(rows)
    )


def verdicts(root: Path) -> None:
    def row(name: str) -> list[object]:
        test = documents(root / name, "test")
        rows = list(trained(root / name).classify(test))
        pairs = list(zip(rows, test, strict=True))
        flagged = [r.verdict == "spam" for r, d in pairs if d.label == "ham"]
        return [
            name,
            sum(r.label != d.label for r, d in pairs),
            sum(r.verdict not in (d.label, "unsure") for r, d in pairs),
            f"{sum(flagged)} of {len(flagged):,}" if flagged else "",
            percent(r.verdict == "unsure" for r in rows),
            f"{100 * calibration_error(rows, test):.1f}%",
        ]

    header = ["Corpus", "Wrong labels", "Wrong verdicts", "Ham called spam", "Unsure"]
    print_table([*header, "Calibration error"], map(row, CORPORA))


def few_examples(root: Path) -> None:
    def text(document: Document) -> str:
        return f"{document.headers.decode('latin-1')}\n{document.text}"

    def row(name: str, size: int) -> list[object]:
        train, test = documents(root / name, "train"), documents(root / name, "test")
        ours, theirs, flagged = [], [], []
        for seed in range(DRAWS):
            shuffled = random.Random(seed).sample(train, len(train))
            labels = sorted({str(document.label) for document in train})
            some = [document for label in labels for document in with_label(shuffled, label)[:size]]
            model = Classifier.train(some, base="none")  # The starter has seen spamassassin.
            pairs = list(zip(model.classify(test), test, strict=True))
            ours.append(sum(r.label != d.label for r, d in pairs))
            flagged += [r.verdict == "spam" for r, d in pairs if d.label == "ham"]
            svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))
            svm.fit(list(map(text, some)), [document.label for document in some])
            theirs.append(int(sum(svm.predict(list(map(text, test))) != [d.label for d in test])))
        return [
            name,
            size,
            round(mean(ours)),
            round(mean(theirs)),
            percent(flagged) if flagged else "",
        ]

    print_table(
        ["Corpus", "Examples per label", "Errors", "Linear SVM's errors", "Ham called spam"],
        (row(name, size) for name in ("spamassassin", "sms", "r8") for size in (1, 10, 50, 200)),
    )


def resent(raw: bytes) -> bytes:
    """Return a message with a new Message-ID, date and recipient, and its middle line changed."""
    head, _, body = raw.partition(b"\n\n")
    head = re.sub(rb"(?im)^(message-id|date|to):.*(\n[ \t].*)*\n?", b"", head).rstrip()
    head += b"\nMessage-ID: <2@example.org>\nDate: 1 Jan 2027 09:00 +0000\nTo: other@example.org"
    lines = body.split(b"\n")
    lines[len(lines) // 2] = b"This line is different in the second copy."
    return head + b"\n\n" + b"\n".join(lines)


def lessons(root: Path) -> None:
    model, test = trained(root / "spamassassin"), documents(root / "spamassassin", "test")
    before, wrong = list(model.classify(test)), mistakes(model, test)
    half, rest = wrong[::2], [d for d in test if d not in wrong[::2]]
    rows: list[list[object]] = [["Errors on the other mail, untaught", len(wrong) - len(half)]]
    for document in half:
        model.learn(document, document.label)
    rows.append([f"The same, after teaching {len(half)} mistakes", len(mistakes(model, rest))])
    for document in wrong:
        model.learn(document, document.label)
    for name, change in (("Taught mistakes", bytes), ("Their near copies", resent)):
        found = list(zip(model.classify(change(d.raw or b"") for d in wrong), wrong, strict=True))
        for field in ("label", "verdict"):
            right = sum(getattr(row, field) == document.label for row, document in found)
            rows.append([f"{name} with the right {field}", f"{right} of {len(wrong)}"])
    for document in wrong:
        model.forget(document)
    changed = sum(old != new for old, new in zip(before, model.classify(test), strict=True))
    print_table(["Lessons", "Result"], [*rows, ["Rows that differ after forgetting", changed]])


def newsletter(root: Path) -> None:
    """Spam that opens with the text of a newsletter, before and after that is taught as ham."""
    maildir = root / "inbox" / "Maildir"
    model = Classifier.train(read_labelled(maildir))
    model.auto_refit = False
    lesson = max(with_label(documents(root / "recent", "train"), "ham"), key=lambda d: len(d.text))
    spam = [
        replace(d, text=f"{lesson.text}\n{d.text}") for d in read(root / "inbox/unwanted/old-spam")
    ]
    found = [sum(row.verdict == "ham" for row in model.classify(spam))]
    for change in (lambda: model.learn(lesson, "ham"), model.refit):
        change()
        found.append(sum(row.verdict == "ham" for row in model.classify(spam)))
    print_table(["Spam", "Called ham", "After the lesson", "After a refit"], [[len(spam), *found]])


def corrections(root: Path) -> None:
    """Correct a model of a third of banking77 on 600 of its mistakes on the rest."""
    train, test = documents(root / "banking77", "train"), documents(root / "banking77", "test")
    shuffled = random.Random(0).sample(train, len(train))
    first, rest = shuffled[: len(train) // 3], shuffled[len(train) // 3 :]
    model = Classifier.train(first)
    wrong = mistakes(model, rest)[:600]
    models = {"None": model, "`train`": Classifier.train(first + wrong)}
    for name, refits in (("`learn`", True), ("`learn`, never refitted", False)):
        models[name] = taught = pickle.loads(pickle.dumps(model))
        taught.auto_refit = refits
        for document in wrong:
            taught.learn(document, document.label)
    print_table(
        [f"{len(wrong)} corrections by", "Accuracy"],
        ([name, f"{1 - len(mistakes(m, test)) / len(test):.2%}"] for name, m in models.items()),
    )


CHECKS: dict[str, Callable[[Path], None]] = {
    check.__name__: check for check in (verdicts, few_examples, lessons, newsletter, corrections)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    arguments = parser.parse_args()
    for name in arguments.checks or CHECKS:
        CHECKS[name](arguments.root)
