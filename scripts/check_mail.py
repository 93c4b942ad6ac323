"""Measure verdicts on mail of today: python scripts/check_mail.py DIR [CHECK...]

DIR holds the unpacked public corpora. The bundled starter has learned their test parts, so this
first builds one without them, unless --starter names one. The output is the first tables of
docs/accuracy.md.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from build_starter import build, gathered
from halves import documents, print_table

from textdwv import Classifier, Document, read, read_labelled, read_sent
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.reasons import WARNINGS
from textdwv.senders.addresses import first_address
from textdwv.text.dates import arrival
from textdwv.text.parse import parse

DRAWS = 3
OLDER = ("spamassassin", "trec07", "enron1", "enron2", "enron3", "sms", "chinese")
VERDICTS = (HAM, UNSURE, SPAM)
Rows = Iterator[list[object]]


def verdicts(model: Classifier, some: Iterable[Document]) -> str:
    counts = Counter(result.verdict for result in model.classify(some))
    return " / ".join(f"{counts[verdict]:,}" for verdict in VERDICTS) if counts else ""


def warned(model: Classifier, some: Iterable[Document]) -> int:
    return sum(not set(WARNINGS).isdisjoint(row.reasons or ()) for row in model.classify(some))


def part(corpus: Path, half: str, label: str) -> list[Document]:
    return [document for document in documents(corpus, half) if document.label == label]


def through_posts_server(document: Document) -> Document:
    """Give a message the route and the checks of the server in `posts`, in place of its own."""
    head, _, body = (document.raw or b"").partition(b"\n\n")
    signers = re.findall(rb"dkim=pass [^;]*?header\.d=([\w.-]+)", head)[:1]
    bounce = re.findall(rb"(?im)^return-path:(.*)", head)[:1]
    domain = first_address(b"".join(bounce)).address.rpartition("@")[2].encode()
    results = b"".join(b"; dkim=pass header.d=%s" % signer for signer in signers)
    own = rb"(?im)^(received|authentication-results|x-authentication-warning|dkim-filter|to):"
    head = re.sub(own + rb".*(\n[ \t].*)*\n?", b"", head).rstrip()
    fields = (
        b"Authentication-Results: mx.example.com; spf=pass smtp.mailfrom=%s%s\n"
        b"Received: from mail.%s ([198.51.100.7]) by mx.example.com with esmtps\n"
        b" (TLS1.2:ECDHE-RSA-AES256-GCM-SHA384:256) (Exim 4.95) id 1v373 for user@example.com\n"
        b"To: user@example.com\n"
    ) % (domain, results, domain)
    return parse(fields + head + b"\n\n" + body)


def starter(root: Path, base: str) -> None:
    def rows() -> Rows:
        model = Classifier.load(base)
        for name in ("posts", "recent", "notices", *OLDER):
            yield [name, *(verdicts(model, part(root / name, "test", x)) for x in (HAM, SPAM))]
        yield ["modern", verdicts(model, part(root / "modern", "test", HAM)), ""]
        yield [
            "inbox",
            *(verdicts(model, read(root / "inbox" / x)) for x in ("wanted", "unwanted")),
        ]

    print_table(["Starter", "Ham: ham / unsure / spam", "Spam"], rows())


def own_models(root: Path, base: str) -> None:
    """A mailbox's later mail, and wanted mail of kinds that it has never kept."""
    notices = documents(root / "notices", "test")
    shops = list(map(through_posts_server, part(root / "recent", "test", HAM)))

    def row(name: str, newest: int | None = None) -> list[object]:
        ham, spam = (part(root / name, "train", label) for label in (HAM, SPAM))
        spam = sorted(spam, key=arrival)[-newest:] if newest else spam
        model = Classifier.train(ham + spam, base=base)
        later = [part(root / name, "test", label) for label in (HAM, SPAM)]
        others = [notices, shops] if name == "posts" else [notices, []]
        counts = [verdicts(model, some) for some in later + others]
        return [name, f"{len(spam):,}", *counts, warned(model, later[0] + notices)]

    print_table(
        ["Model", "Its spam", "Later ham", "Later spam", "`notices`", "Shops", "Ham warned of"],
        (row(*case) for case in (("posts", None), ("posts", 40), ("recent", None))),
    )


def combiners(root: Path, base: str) -> None:
    def rows() -> Rows:
        corpus = root / "spamassassin"
        for preset in ("default", "classic"):
            for name in ("majority", "fuzzy-max", "inverse"):
                examples = documents(corpus, "train")
                model = Classifier.train(examples, preset=preset, combiner=name, base=base)
                yield [
                    preset,
                    name,
                    *(verdicts(model, part(corpus, "test", x)) for x in (HAM, SPAM)),
                ]

    print_table(["Preset", "Combiner", "Ham", "Spam"], rows())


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
    cases += [(name, size) for name in ("spamassassin", "trec07") for size in (0, 5, 20)]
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
    whole, narrow = trained_on_inbox(root, base), trained_on_inbox(root, base, "Lists", "Archive")
    parts = sorted((root / "inbox").glob("*wanted/*"), reverse=True)
    print_table(
        ["Part", "Verdicts", "Warnings", "Without Lists and Archive"],
        (
            [
                f"{path.parent.name}/{path.name}",
                verdicts(whole, read(path)),
                warned(whole, read(path)),
                verdicts(narrow, read(path)),
            ]
            for path in parts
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
            yield [name, case.name, *found]

    old = Classifier.train(documents(root / "spamassassin", "train"), base=base)
    old.auto_refit = False
    print_table(
        ["Model", "Lesson", "Other mail before, ham/unsure/spam", "After", "After a refit"],
        [*rows("inbox", trained_on_inbox(root, base)), *rows("spamassassin", old)],
    )


CHECKS: dict[str, Callable[[Path, str], None]] = {
    check.__name__: check
    for check in (starter, own_models, little_spam, inbox, corrections, combiners)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--starter", type=Path, help="one that was built --without-tests")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        untested = arguments.starter or Path(folder, "starter.dwv")
        if not arguments.starter:
            build(gathered(arguments.root, with_tests=False), untested)
        for name in arguments.checks or CHECKS:
            CHECKS[name](arguments.root, str(untested))
