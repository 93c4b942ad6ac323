"""Measure verdicts on mail of today: python scripts/check_mail.py DIR [CHECK...]

DIR holds the unpacked public corpora. The bundled starter has learned their test parts, so this
first builds one without them. The output is the first tables of docs/accuracy.md.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from build_starter import build, gathered
from halves import documents, print_table

from textdwv import Classifier, Document, read, read_labelled, read_sent
from textdwv.labels import HAM, SPAM, UNSURE

DRAWS = 5
VERDICTS = (HAM, UNSURE, SPAM)
Rows = Iterator[list[object]]


def verdicts(model: Classifier, some: Iterable[Document]) -> list[object]:
    counts = Counter(result.verdict for result in model.classify(some))
    return [f"{counts[verdict]:,}" for verdict in VERDICTS]


def part(corpus: Path, half: str, label: str) -> list[Document]:
    return [document for document in documents(corpus, half) if document.label == label]


def starter(root: Path, base: str) -> None:
    def rows() -> Rows:
        model = Classifier.load(base)
        for name in ("recent", "trec07", "enron1", "enron2", "enron3", "sms", "chinese"):
            yield [
                name,
                *(n for x in (HAM, SPAM) for n in verdicts(model, part(root / name, "test", x))),
            ]
        yield ["modern", *verdicts(model, part(root / "modern", "test", HAM)), "", "", ""]
        halves = (read(root / "inbox" / kind) for kind in ("wanted", "unwanted"))
        yield ["inbox", *(count for some in halves for count in verdicts(model, some))]

    print_table(["Starter", *(f"{x} as {y}" for x in ("Ham", "Spam") for y in VERDICTS)], rows())


def little_spam(root: Path, base: str) -> None:
    def row(name: str, size: int | None) -> list[object]:
        ham, spam = (part(root / name, "train", label) for label in (HAM, SPAM))
        test, counts = documents(root / name, "test"), Counter[tuple[object, str]]()
        errors = 0
        for seed in range(DRAWS if size else 1):
            some = spam if size is None else random.Random(seed).sample(spam, size)
            model = Classifier.train(ham + some, base=base)
            found = list(zip(test, model.classify(test), strict=True))
            counts.update((document.label, result.verdict) for document, result in found)
            errors += sum(document.label != result.label for document, result in found)
        cells = [f"{errors / (DRAWS if size else 1):.0f}"]
        for label, verdict in ((HAM, SPAM), (HAM, UNSURE), (SPAM, SPAM), (SPAM, HAM)):
            count, total = counts[label, verdict], sum(counts[label, x] for x in VERDICTS)
            cells.append(f"{count / total:.2%}" if size else f"{count:,} of {total:,}")
        return [name, "All" if size is None else size, *cells]

    cases: list[tuple[str, int | None]] = [("recent", None), ("recent", 20), ("recent", 0)]
    cases += [(name, size) for name in ("spamassassin", "trec07") for size in (0, 5, 20, 50)]
    header = [
        "Corpus",
        "Spam examples",
        "Wrong labels",
        "Ham called spam",
        "Ham unsure",
        "Spam caught",
        "Spam called ham",
    ]
    print_table(header, (row(*case) for case in cases))


def trained_on_inbox(root: Path, base: str, *exclude: str) -> Classifier:
    maildir = root / "inbox" / "Maildir"
    examples = read_labelled(maildir, exclude=exclude)
    model = Classifier.train(examples, sent=read_sent(maildir), base=base)
    model.auto_refit = False
    return model


def inbox(root: Path, base: str) -> None:
    models = trained_on_inbox(root, base), trained_on_inbox(root, base, "Lists", "Archive")
    print_table(
        ["Part", *VERDICTS, *(f"{verdict}, narrow" for verdict in VERDICTS)],
        (
            [
                f"{path.parent.name}/{path.name}",
                *(n for m in models for n in verdicts(m, read(path))),
            ]
            for path in sorted((root / "inbox").glob("*wanted/*"), reverse=True)
        ),
    )


def corrections(root: Path, base: str) -> None:
    def rows(name: str, model: Classifier) -> Rows:
        for case in sorted((root / "inbox" / "lessons").iterdir()):
            files = sorted(case.rglob("*.eml"))
            taught = [file for file in files if file.name == "lesson.eml"] or files[:5]
            lessons, others = list(read(*taught)), list(read(*sorted({*files} - {*taught})))
            found = [verdicts(model, others)]
            model.learn(lessons, HAM if case.name == "rescue" else SPAM)
            found.append(verdicts(model, others))
            model.refit()
            found.append(verdicts(model, others))
            model.forget(lessons)
            model.refit()
            yield [name, case.name, *("/".join(map(str, counts)) for counts in found)]

    old = Classifier.train(documents(root / "spamassassin", "train"), base=base)
    old.auto_refit = False
    print_table(
        ["Model", "Lesson", "Other mail before, ham/unsure/spam", "After", "After a refit"],
        [*rows("inbox", trained_on_inbox(root, base)), *rows("spamassassin", old)],
    )


CHECKS: dict[str, Callable[[Path, str], None]] = {
    check.__name__: check for check in (starter, little_spam, inbox, corrections)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        untested = Path(folder, "starter.dwv")
        build(gathered(arguments.root, with_tests=False), untested)
        for name in arguments.checks or CHECKS:
            CHECKS[name](arguments.root, str(untested))
