"""Where a server's requests are answered: quick ones in batches, and slow ones beside its loop."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

SMALL_BYTES = 64 << 10  # Reading more, if it is made to be awkward, would keep others waiting.
MAX_BUFFERED_BYTES = 256 << 20  # Of all requests and replies.
BULKY_BYTES = 256 << 10  # Only a larger transfer gives way when memory is short.
BATCH = 32  # Larger batches are hardly cheaper per message, and keep the first one waiting.

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Batcher(Generic[Request, Reply]):
    """Gives every request one reply, whatever fails. All calls, also of ``done``, are the loop's.

    ``answer`` replies to several requests at once, ``refuse`` words a failure, and ``on_loop``
    lets another thread hand a call to the loop.
    """

    def __init__(
        self,
        answer: Callable[[Sequence[Request]], list[Reply]],
        refuse: Callable[[Exception], Reply],
        on_loop: Callable[[Callable[[], None]], object],
    ) -> None:
        self._answer, self._refuse, self._on_loop = answer, refuse, on_loop
        self.waiting: list[tuple[Request, Callable[[Reply], None]]] = []
        self._slow, self._lessons = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def classify(self, request: Request, done: Callable[[Reply], None], quick: bool) -> None:
        if quick:
            self.waiting.append((request, done))
        else:
            self.aside(lambda: self._answer([request])[0], done)

    def answer_waiting(self) -> None:
        """Answer the next batch. The loop calls this once it has read what it can."""
        if batch := self.waiting[:BATCH]:
            del self.waiting[:BATCH]
            requests, callbacks = zip(*batch, strict=True)
            for done, reply in zip(callbacks, self._replies(requests), strict=True):
                done(reply)

    def aside(
        self, work: Callable[[], Reply], done: Callable[[Reply], None], lesson: bool = False
    ) -> None:
        """Work on a thread. Lessons have their own, in order, as they may wait for a writer."""

        def run() -> None:
            try:
                reply = work()
            except Exception as error:
                reply = self._refuse(error)
            self._on_loop(lambda: done(reply))

        (self._lessons if lesson else self._slow).submit(run)

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        """If a batch fails, only the culprit gets an error."""
        try:
            return self._answer(requests)
        except Exception as error:
            if len(requests) == 1:
                return [self._refuse(error)]
        return [reply for request in requests for reply in self._replies([request])]
