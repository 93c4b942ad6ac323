"""Have the C library reuse one batch's memory for the next."""

import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
LARGE_BYTES = 32 << 20  # The most that glibc raises its threshold to by itself (mallopt(3)).


def keep_freed_memory() -> None:
    """Stop glibc from handing each batch's arrays back to the system.

    That costs a tenth of a run by default, and half of one under the settings of a Dask worker.
    """
    from ctypes import CDLL

    if sys.platform == "linux" and (mallopt := getattr(CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, LARGE_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * LARGE_BYTES)
