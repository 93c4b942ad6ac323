"""Answer spamd requests from a model. Every request gets a reply, whatever fails."""

import time
from collections.abc import Callable, Sequence

from textdwv.delivery.spamd.protocol import Refusal, Request, Status, success, verdict_reply
from textdwv.delivery.stamp import Stamp
from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import HAM, SPAM
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge
from textdwv.text.parse import parse_all

RETRY_SECONDS = 1  # Between attempts to read a broken model.


class Service:
    def __init__(
        self,
        classifier: Classifier,
        threshold: float | None,
        allow_tell: bool,
        warn: Callable[[str], None],
    ) -> None:
        self._classifier, self._threshold = classifier, threshold
        self._allow_tell, self._warn = allow_tell, warn
        self._judge = classifier.judge(threshold=threshold)
        self._broken_at: float | None = None

    def classify(self, requests: Sequence[Request]) -> list[bytes]:
        """Judge the requests as one batch. If that fails, only the culprit gets an error."""
        try:
            messages = [request.message() for request in requests]
            results = self._current_judge()(parse_all(messages))
            return [
                verdict_reply(request.head, message, result, Stamp.of(result, self._threshold))
                for request, message, result in zip(requests, messages, results, strict=True)
            ]
        except Exception as error:
            if len(requests) == 1:
                return [self._failure(error)]
        return [reply for request in requests for reply in self.classify([request])]

    def tell(self, request: Request) -> bytes:
        """Learn or forget. The reply follows only once the change is on disk."""
        try:
            return success(self._told(request))
        except Exception as error:
            return self._failure(error)

    def _told(self, request: Request) -> list[str]:
        if not self._allow_tell:
            raise Refusal(Status.EX_NOPERM, "Learning needs 'textdwv serve --allow-tell'")
        fields = request.head.fields
        learn, forget = ("local" in fields.get(name, "") for name in ("set", "remove"))
        label = fields.get("message-class")
        if (learn and forget) or (learn and label not in (SPAM, HAM)):
            raise Refusal(Status.EX_PROTOCOL, "Give Set with a class of spam or ham, or Remove")
        if learn and self._classifier.learn(request.message(), label):
            return ["DidSet: local"]
        if forget and self._classifier.forget(request.message()):
            return ["DidRemove: local"]
        return []

    def _current_judge(self) -> Judge:
        """Return the model as it is now or, while its file is broken, as it last was."""
        if self._broken_at is None or time.monotonic() > self._broken_at + RETRY_SECONDS:
            try:
                self._judge = self._classifier.judge(threshold=self._threshold)
                self._broken_at = None
            except Exception as error:
                if self._broken_at is None:
                    self._warn(f"{described(error)} Going on with the model as last read.")
                self._broken_at = time.monotonic()
        return self._judge

    def _failure(self, error: Exception) -> bytes:
        if isinstance(error, Refusal):
            return error.reply
        self._warn(described(error))
        status = Status.EX_TEMPFAIL if isinstance(error, TextdwvError) else Status.EX_SOFTWARE
        if isinstance(error, InputError):
            status = Status.EX_DATAERR
        return Refusal(status, "See the server's log").reply
