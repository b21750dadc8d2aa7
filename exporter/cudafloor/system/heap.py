"""Makes a long-lived process give freed memory back. Where the C library is not glibc, nothing happens."""

from __future__ import annotations

import ctypes
import gc

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # mallopt(3)
_LIBC = ctypes.CDLL(None)


def keep_small() -> None:
    """Call before any thread starts."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 128 << 10)  # fixed: by default it grows, and big buffers then stay
    gc.freeze()  # so that a collection does not go through every module


def trim() -> None:
    gc.collect()
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
