"""Run a file's parser in a child process, with limits on its memory and time.

A small PDF or workbook can make its library take gigabytes or abort, and PDFium must not be called
from two threads. One child serves all files, one at a time, and is replaced if it dies.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock
from typing import Any, TypeVar
from weakref import finalize

from textdwv.errors import InputError, UnreadableError

MEMORY_MB, MEMORY_MB_PER_MB = 600, 100  # A large workbook takes up to 40 times its size,
SECONDS, SECONDS_PER_MB = 3, 3  # and under a second of processor time for each MB.

Result = TypeVar("Result")


def isolated(
    function: Callable[..., Result], path: str, *arguments: object, format: str, remedy: str
) -> Result:
    """Return ``function(path, *arguments)``. ``remedy`` is for a file that is past the limits."""
    size = os.path.getsize(path) / 2**20
    memory, seconds = int(MEMORY_MB + MEMORY_MB_PER_MB * size), SECONDS + SECONDS_PER_MB * size
    try:
        result, error = _child(os.getpid()).call((function, (path, *arguments), memory, seconds))
    except (EOFError, OSError, pickle.UnpicklingError):
        raise UnreadableError(
            f"Cannot read it as {format} within the limits of {memory:,} MB and {seconds:.0f} s. "
            + remedy
        ) from None
    if isinstance(error, str):
        raise UnreadableError(f"Cannot read it as {format}: {error.rstrip('.')}. Save it again.")
    if error:
        raise error
    return result


class _Child:
    def __init__(self) -> None:
        self._lock = Lock()
        self._process: Any = None

    def call(self, request: object) -> Any:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
                self._process = Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | settings,
                )  # fmt: skip
                self._stop = finalize(self, _stop, self._process)
            try:
                self._process.stdin.write(pickle.dumps(request))
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except BaseException:  # After Ctrl-C too, or the next call would get this answer.
                self._stop()
                raise


@cache
def _child(pid: int) -> _Child:
    """A forked process must not share its parent's child."""
    return _Child()


def _stop(process: Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments, memory, seconds = pickle.load(sys.stdin.buffer)
        _limit(memory << 20, seconds)
        try:
            answer: tuple[object, object] = function(*arguments), None
        except MemoryError:
            return
        except Exception as error:  # Each library has its own kinds.
            answer = None, error if isinstance(error, InputError) else str(error) or repr(error)
        pickle.dump(answer, answers)
        answers.flush()


def _limit(memory: int, seconds: float) -> None:
    with suppress(ImportError, ValueError):  # Windows has no limits, and the user's may be lower.
        import resource

        signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal ends the process.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        highest = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory, highest))


if __name__ == "__main__":
    _serve()
