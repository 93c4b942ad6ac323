"""The peers that are Python libraries: python learner.py NAME train|classify|select FILE [LABEL]

This runs as a process of its own, and is timed whole. So that no peer pays for another's start-up,
it imports nothing of textdwv's, and each library only when it is used.
"""

import email
import html
import json
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from itertools import compress
from pathlib import Path

LEARNERS = ("fasttext", "fasttext-raw", "bagged-1nn", "svm", "svm-ngrams")
FIELDS = (
    "Subject", "From", "To", "Cc", "Reply-To", "Return-Path", "Sender", "List-Id", "Received",
    "Message-ID", "Content-Type", "X-Mailer", "User-Agent",
)  # fmt: skip
MODEL = Path("model")
PREFIX = "__label__"

Predict = Callable[[list[str]], list[int]]


def read_mbox(path: Path) -> list[bytes]:
    """Return the messages of an mboxrd file."""
    _, *entries = (b"\n" + path.read_bytes().removesuffix(b"\n")).split(b"\nFrom ")
    return [re.sub(rb"\n>(?=>*From )", b"\n", entry).partition(b"\n")[2] for entry in entries]


def read_texts(path: Path) -> list[str]:
    if path.suffix == ".mbox":
        return list(map(text_of, read_mbox(path)))
    return [json.loads(line)["text"] for line in path.read_bytes().splitlines()]


def text_of(raw: bytes) -> str:
    """Return a message's main header fields and its text parts. Of HTML's tags, links remain."""
    message, lines = email.message_from_bytes(raw), []
    for name in FIELDS:
        for value in message.get_all(name, []):
            words = [(str(value), None)]
            with suppress(HeaderParseError):
                words = decode_header(value)
            lines.append(" ".join(_decoded(*word) for word in words))
    for part in message.walk():
        if part.get_content_maintype() == "text":
            text = _decoded(part.get_payload(decode=True), part.get_content_charset())
            if part.get_content_subtype() == "html":
                text = html.unescape(re.sub(r"<[^<>]*>", _links, text))
            lines.append(text)
    return "\n".join(lines)


def _decoded(data: object, charset: str | None) -> str:
    if not isinstance(data, bytes):
        return str(data or "")
    with suppress(LookupError, ValueError):
        return data.decode(charset or "utf-8")
    return data.decode("latin-1")


def _links(tag: re.Match[str]) -> str:
    return " ".join(["", *re.findall(r"""https?://[^\s"'<>]+""", tag[0]), ""])


def fit_sklearn(name: str, texts: list[str], targets: list[int]) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union

    vectorizer = TfidfVectorizer(sublinear_tf=True)
    if name == "svm-ngrams":
        grams = TfidfVectorizer(sublinear_tf=True, analyzer="char", ngram_range=(2, 4), min_df=2)
        vectorizer = make_union(vectorizer, grams)
    if name == "bagged-1nn":
        from sklearn.ensemble import BaggingClassifier
        from sklearn.neighbors import KNeighborsClassifier

        model = BaggingClassifier(KNeighborsClassifier(1, metric="cosine"), 15, random_state=0)
    else:
        from sklearn.svm import LinearSVC

        model = LinearSVC(random_state=0)
    MODEL.write_bytes(pickle.dumps(make_pipeline(vectorizer, model).fit(texts, targets)))


def fasttext_line(name: str, text: str) -> str:
    """Prepare a text as fastText's tutorial does. The raw kind is quicker, and less accurate."""
    if name == "fasttext-raw":
        return text.replace("\n", " ") + "\n"
    return " ".join(re.findall(r"[^\W_]+|[^\w\s]", text.lower())) + "\n"


def fit_fasttext(name: str, texts: list[str], targets: list[int]) -> None:
    import fasttext

    with open("lines.txt", "w", encoding="utf-8") as lines:
        for text, target in zip(texts, targets, strict=True):
            lines.write(f"{PREFIX}{target} {fasttext_line(name, text)}")
    width = min(max(2 * len(set(targets)), 10), 100)
    settings = {"wordNgrams": 2, "lr": 1.0, "dim": width, "thread": 2, "verbose": 0}
    settings["epoch"] = int(os.environ.get("FASTTEXT_EPOCHS", 50))
    fasttext.train_supervised("lines.txt", **settings).save_model(str(MODEL))


def load(name: str) -> Predict:
    if not name.startswith("fasttext"):
        return pickle.loads(MODEL.read_bytes()).predict
    import fasttext

    # The wrapper round this call fails under NumPy 2.
    predict = fasttext.load_model(str(MODEL)).f.predict
    return lambda texts: [
        int(predict(fasttext_line(name, text), 1, 0.0, "strict")[0][1].removeprefix(PREFIX))
        for text in texts
    ]


def select(predict: Predict, path: Path, wanted: int) -> None:
    """Stream the rows with one label to standard output, in their own format."""

    def kept(texts: list[str]) -> list[bool]:
        return [target == wanted for target in predict(texts)]

    if path.suffix == ".parquet":
        from pyarrow.parquet import ParquetFile, ParquetWriter

        table = ParquetFile(path)
        with ParquetWriter(sys.stdout.buffer, table.schema_arrow) as writer:
            for rows in table.iter_batches(10_000):
                writer.write_batch(rows.filter(kept(rows["text"].to_pylist())))
        return
    with path.open("rb") as file:
        while lines := file.readlines(2**20):
            texts = [json.loads(line)["text"] for line in lines]
            sys.stdout.buffer.writelines(compress(lines, kept(texts)))


def main(name: str, step: str, path: str, keep: str = "") -> None:
    labels = json.loads(Path("labels.json").read_text())  # Of the training documents, in order.
    classes = sorted(set(labels))
    if step == "train":
        fit = fit_fasttext if name.startswith("fasttext") else fit_sklearn
        fit(name, read_texts(Path(path)), list(map(classes.index, labels)))
    elif step == "classify":
        print(json.dumps([classes[target] for target in load(name)(read_texts(Path(path)))]))
    else:
        select(load(name), Path(path), classes.index(keep))


if __name__ == "__main__":
    main(*sys.argv[1:])
