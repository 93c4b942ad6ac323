"""A corpus's documents, written out in the forms that the programs read."""

import json
import random
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from halves import source

from peers.learner import read_mbox


def is_mail(corpus: Path) -> bool:
    return source(corpus, "test").is_dir()


class Sample:
    """The "train" or "test" half, in a fixed random order, which online learners need."""

    def __init__(self, corpus: Path, half: str, limit: int | None = None, times: int = 1) -> None:
        path = source(corpus, half)
        if not path.exists():
            raise SystemExit(f"There is no {path}. corpora/README.md gives the layout.")
        self.is_mail = is_mail(corpus)
        if self.is_mail:
            boxes = sorted(path.glob("*.mbox"))
            pairs = [(message, box.stem) for box in boxes for message in read_mbox(box)]
        else:
            rows = list(map(json.loads, path.read_bytes().splitlines()))
            if "label" not in rows[0]:
                raise SystemExit(f"{path} has no 'label'. The peers take one label a document.")
            pairs = [(row["text"].encode(errors="replace"), str(row["label"])) for row in rows]
        random.Random(0).shuffle(pairs)
        self.documents = [document for document, _ in pairs[:limit]] * times
        self.labels = [label for _, label in pairs[:limit]] * times
        self._folder = TemporaryDirectory()
        self.folder = Path(self._folder.name)

    def __len__(self) -> int:
        return len(self.labels)

    def pairs(self) -> Iterable[tuple[bytes, str]]:
        return zip(self.documents, self.labels, strict=True)

    @cached_property
    def unlabelled(self) -> Path:
        """One mbox or JSON Lines file."""
        if self.is_mail:
            return _write_mbox(self.folder / "all.mbox", self.documents)
        rows = ({"text": text.decode()} for text in self.documents)
        return _write_rows(self.folder / "all.jsonl", rows)

    @cached_property
    def labelled(self) -> Path:
        """A folder with an mbox for each label, or one JSON Lines file."""
        if not self.is_mail:
            rows = ({"text": text.decode(), "label": label} for text, label in self.pairs())
            return _write_rows(self.folder / "labelled.jsonl", rows)
        (folder := self.folder / "labelled").mkdir()
        for name in set(self.labels):
            messages = (message for message, label in self.pairs() if label == name)
            _write_mbox(folder / f"{name}.mbox", messages)
        return folder


def _write_rows(path: Path, rows: Iterable[dict[str, str]]) -> Path:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def _write_mbox(path: Path, messages: Iterable[bytes]) -> Path:
    with path.open("wb") as mbox:
        for message in messages:
            mbox.write(b"From a@example.org Thu Jan  1 00:00:00 2004\n")
            mbox.write(re.sub(rb"(?m)^(?=>*From )", b">", message).removesuffix(b"\n") + b"\n\n")
    return path
