"""Run one function over a stream of work, here, in local processes or on a Dask cluster."""

import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from textdwv.errors import InputError, TextdwvError, needs_extra

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Output = TypeVar("Output")

AHEAD = 4  # Tasks in flight per worker: enough to keep it busy, few enough to bound memory.
CLUSTER_TASK = 4  # Items in one task, since scheduling it takes some ten milliseconds.
CONNECT_SECONDS = 10

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
_USUAL_COLLECTION = gc.get_threshold()[0]
_installed: dict[str, Callable[[Any], Any]] = {}  # In a worker: the functions that it was sent.


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[Output]:
    """Yield ``function(item)`` in order. The function, and all it holds, reaches a worker once."""
    items = iter(items)
    first = list(islice(items, jobs if jobs > 1 else 0))
    if len(first) < 2 and not scheduler:
        yield from map(function, chain(first, items))
        return
    from concurrent.futures import BrokenExecutor, Future

    key, items = f"textdwv-{os.urandom(8).hex()}", chain(first, items)
    pool = _cluster(scheduler, key, function) if scheduler else _local(len(first), key, function)
    running: deque[Future[list[Output]]] = deque()
    with pool as (executor, workers):
        try:
            while task := list(islice(items, CLUSTER_TASK if scheduler else 1)):
                running.append(executor.submit(_call, key, task))
                while running and (len(running) >= AHEAD * workers or running[0].done()):
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        except BrokenExecutor as error:
            raise TextdwvError(
                "A worker process died, perhaps for lack of memory. Try fewer --jobs."
            ) from error
        finally:
            for future in running:
                future.cancel()


def _call(key: str, task: list[Any]) -> list[Any]:
    return list(map(_installed[key], task))


@contextmanager
def _local(jobs: int, key: str, function: Callable[..., Any]) -> Iterator[tuple["Executor", int]]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Forked workers share the function's arrays with their parent, and need import nothing.
    context = get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(jobs, context, _start_worker, (key, function)) as executor:
        yield executor, jobs


def _start_worker(key: str, function: Callable[..., Any]) -> None:
    _installed[key] = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    _start_child()


@contextmanager
def forked(work: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Work in a copy of this process until it gets SIGTERM. Yield the function that sends it."""
    from multiprocessing import get_context

    def run() -> None:
        _start_child()
        work()

    child = get_context("fork").Process(target=run)
    child.start()
    try:
        yield child.terminate
    finally:
        child.terminate()
        child.join()


def _start_child() -> None:
    gc.freeze()  # A collection would touch, and so copy, every page shared with the parent.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _cluster(
    address: str, key: str, function: Callable[..., Any]
) -> Iterator[tuple["Executor", int]]:
    with needs_extra("dask", "--scheduler"):
        from distributed import Client, WorkerPlugin

    class Install(WorkerPlugin):
        """The scheduler gives a plugin to each worker once, also to one that joins later."""

        def setup(self, worker: object) -> None:
            from textdwv import parallel  # The worker's own module, not a pickled copy.

            parallel._installed[key] = function
            parallel._suit_batches(True)

        def teardown(self, worker: object) -> None:
            from textdwv import parallel

            parallel._installed.pop(key, None)
            parallel._suit_batches(bool(parallel._installed))

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        client.register_plugin(Install(), name=key)
        try:
            yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
        finally:
            client.unregister_worker_plugin(key)


def _suit_batches(running: bool) -> None:
    """While a worker runs our batches, let it keep their memory and collect garbage seldom.

    Dask has glibc return free memory at once, and fetching it again takes a quarter of the time.
    """
    from ctypes import CDLL

    gc.set_threshold(200_000 if running else _USUAL_COLLECTION)
    if sys.platform == "linux" and (mallopt := getattr(CDLL(None), "mallopt", None)):
        usual = int(os.environ.get("MALLOC_TRIM_THRESHOLD_", 128 << 10))
        mallopt(_M_TRIM_THRESHOLD, 128 << 20 if running else usual)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20 if running else 128 << 10)


_lock, _limit = Lock(), ExitStack()
_fits = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of several fits at once lifts it."""
    from threadpoolctl import threadpool_limits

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
