"""What ``serve`` does for a client of either protocol: judge and teach, with a log line each."""

import re
from collections.abc import Sequence

from textdwv.delivery.log import Log, log_line
from textdwv.delivery.models import OpenModel
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Result
from textdwv.text.controls import without_controls
from textdwv.text.document import Document
from textdwv.text.parse import parse_all

_MESSAGE_ID = re.compile(rb"\nmessage-id:\s*(\S+)", re.IGNORECASE)


class Service:
    """``user`` is a client's own word for whom it asks, or empty."""

    def __init__(self, site: Classifier, threshold: float | None, log: Log) -> None:
        self.threshold, self._log = threshold, log
        self.site = OpenModel(site, threshold, self.say)

    def say(self, line: str) -> None:
        self._log.add([without_controls(" ".join(line.split()))])

    def classify(self, items: Sequence[str | bytes], users: Sequence[str]) -> list[Result]:
        """Judge each text or message for its user, all in one batch."""
        documents = parse_all(items)
        results = self.site.judge()(documents)
        self._log.add(
            _line(document, user, verdict=result.verdict, confidence=f"{result.confidence:.3f}")
            for document, user, result in zip(documents, users, results, strict=True)
        )
        return results

    def classifier(self, user: str) -> Classifier:
        return self.site.classifier

    def learn(self, documents: Sequence[Document], labels: Sequence[str], user: str) -> int:
        """Return how many documents changed, once they are on disk."""
        changed = sum(map(self.site.classifier.learn, documents, labels))
        self._log.add(
            _line(document, user, lesson=label)
            for document, label in zip(documents, labels, strict=True)
        )
        return changed

    def forget(self, documents: Sequence[Document], user: str) -> int:
        changed = sum(map(self.site.classifier.forget, documents))
        self._log.add(_line(document, user, lesson="forget") for document in documents)
        return changed


def _line(document: Document, user: str, **event: object) -> str:
    """Name a document as ``forget --id`` and a mail server's log do, and by nothing it says."""
    found = _MESSAGE_ID.search(b"\n" + document.headers)
    message_id = found[1].decode(errors="replace") if found else ""
    return log_line(**event, user=user, id=document.id, message_id=message_id)
