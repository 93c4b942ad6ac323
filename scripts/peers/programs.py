"""The classifiers that run as commands. Writing their input is not timed."""

import json
import sys
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from timing import TEXTDWV, Usage, run

from peers import learner
from peers.samples import Sample


class Program(ABC):
    needs_mail = False

    def __init__(self, name: str, work: Path) -> None:
        self.name, self.work, self.output = name, work, work / "output"

    def running(self) -> AbstractContextManager[None]:
        """Keep the program's servers up, if it has any."""
        return nullcontext()

    @abstractmethod
    def train(self, examples: Sample) -> Usage: ...

    @abstractmethod
    def classify(self, test: Sample) -> Usage: ...

    @abstractmethod
    def labels(self) -> list[str]:
        """Return the last ``classify``'s labels, at the program's default decision."""

    def _spam_from(self, threshold: float) -> list[str]:
        scores = map(float, self.output.read_text().split())
        return ["spam" if score >= threshold else "ham" for score in scores]


class Textdwv(Program):
    @property
    def model(self) -> Path:
        return self.work / "model.dwv"

    def train(self, examples: Sample) -> Usage:
        return self.command("train", examples.labelled)

    def classify(self, test: Sample, *options: str) -> Usage:
        return self.command("classify", test.unlabelled, *options)

    def select(self, path: Path, keep: str) -> Usage:
        return self.command("select", path, "--keep", keep, "--unsure", "drop")

    def labels(self) -> list[str]:
        return [json.loads(row)["label"] for row in self.output.read_bytes().splitlines()]

    def command(self, *arguments: object, stdin: bytes = b"") -> Usage:
        command = [TEXTDWV, *arguments, "--model", self.model]
        return run(command, self.work, stdin, output=self.output)


class Learner(Program):
    def train(self, examples: Sample) -> Usage:
        (self.work / "labels.json").write_text(json.dumps(examples.labels))
        return self._step("train", examples.unlabelled)

    def classify(self, test: Sample) -> Usage:
        return self._step("classify", test.unlabelled)

    def select(self, path: Path, keep: str) -> Usage:
        return self._step("select", path, keep)

    def labels(self) -> list[str]:
        return json.loads(self.output.read_text())

    def _step(self, *arguments: object) -> Usage:
        command = [sys.executable, learner.__file__, self.name, *arguments]
        return run(command, self.work, output=self.output)


class Bogofilter(Program):
    """Its built-in parameters, with every example registered, in one process."""

    needs_mail = True

    def train(self, examples: Sample) -> Usage:
        ham, spam = (
            self.command(f"--register-{label}", "-M", "-I", examples.labelled / f"{label}.mbox")
            for label in ("ham", "spam")
        )
        return Usage(ham.wall + spam.wall, (ham.cpu or 0) + (spam.cpu or 0), spam.megabytes)

    def classify(self, test: Sample) -> Usage:
        return self.command("-TT", "-M", "-I", test.unlabelled)

    def labels(self) -> list[str]:
        return self._spam_from(0.99)  # Its own spam_cutoff.

    def command(self, *options: object, stdin: bytes = b"") -> Usage:
        command = ["bogofilter", "--no-config-file", "--bogofilter-dir", ".", *options]
        return run(command, self.work, stdin, ok=(0, 1, 2), output=self.output)  # The verdicts.


class Crm114(Program):
    """OSB on a message's first 16,000 bytes. One pass learns those not yet right by 10 pR."""

    needs_mail = True

    def train(self, examples: Sample) -> Usage:
        return self._judge(examples, examples.labels)

    def classify(self, test: Sample) -> Usage:
        return self._judge(test, ["none"] * len(test))

    def labels(self) -> list[str]:
        return self._spam_from(0.0001)  # The least positive pR that it prints.

    def _judge(self, sample: Sample, labels: list[str]) -> Usage:
        for number, message in enumerate(sample.documents):
            (self.work / f"{number}.eml").write_bytes(message[:16_000])
        queue = "".join(f"{number}.eml {label}\n" for number, label in enumerate(labels))
        command = ["crm", Path(__file__).with_name("osb.crm")]
        return run(command, self.work, queue.encode(), output=self.output)
