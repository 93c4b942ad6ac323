"""The models that ``serve`` holds open: the site's, and each user's lessons standing on it."""

import time
from collections.abc import Callable

from textdwv.errors import described
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge

RETRY_SECONDS = 1  # Between attempts to read a broken model.


class OpenModel:
    """A classifier that goes on judging while its file is broken."""

    def __init__(
        self, classifier: Classifier, threshold: float | None, warn: Callable[[str], None]
    ) -> None:
        self.classifier, self._threshold, self._warn = classifier, threshold, warn
        self._judge = classifier.judge(threshold=threshold)
        self._fault, self._retry_at = "", 0.0

    def judge(self) -> Judge:
        """Return the model as it is now or, failing that, as it last was."""
        if time.monotonic() >= self._retry_at:
            try:
                self._judge = self.classifier.judge(threshold=self._threshold)
                self._fault = ""
            except Exception as error:
                if not self._fault:
                    self._warn(f"{described(error)} Going on with the model as last read.")
                self._fault, self._retry_at = described(error), time.monotonic() + RETRY_SECONDS
        return self._judge

    def fault(self) -> str:
        """Return why the file cannot be read now, if so."""
        self.judge()
        return self._fault
