"""Keep BLAS to one thread while fitting.

The matrices are small, and on a busy machine more threads take several times as long.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import threadpool_limits

_lock, _limit = Lock(), ExitStack()
_fits = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of several fits at once lifts it."""
    global _fits
    with _lock:
        if not _fits:
            _limit.enter_context(threadpool_limits(1, user_api="blas"))
        _fits += 1
    try:
        yield
    finally:
        with _lock:
            _fits -= 1
            if not _fits:
                _limit.close()
