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
        self._broken_at: float | None = None

    def judge(self) -> Judge:
        """Return the model as it is now or, failing that, as it last was."""
        if self._broken_at is None or time.monotonic() > self._broken_at + RETRY_SECONDS:
            try:
                self._judge = self.classifier.judge(threshold=self._threshold)
                self._broken_at = None
            except Exception as error:
                if self._broken_at is None:
                    self._warn(f"{described(error)} Going on with the model as last read.")
                self._broken_at = time.monotonic()
        return self._judge
