"""Makes a long-lived process give freed memory back. Where the C library is not glibc, nothing happens."""

from __future__ import annotations

import ctypes
import gc
import sys

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # mallopt(3)
_SLACK_BLOCKS = 2000
_LIBC = ctypes.CDLL(None)


def keep_small() -> None:
    """Call before any thread starts."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 128 << 10)  # fixed: by default it grows, and big buffers then stay
    gc.freeze()  # so that a collection does not go through every module


class Trimmer:
    def __init__(self) -> None:
        self._fewest_blocks = 0

    def trim(self) -> None:
        """Where the objects have not grown in number, there is no garbage worth a collection."""
        if sys.getallocatedblocks() > self._fewest_blocks + _SLACK_BLOCKS:
            gc.collect()
            self._fewest_blocks = sys.getallocatedblocks()
        self._fewest_blocks = min(self._fewest_blocks, sys.getallocatedblocks())
        if hasattr(_LIBC, "malloc_trim"):
            _LIBC.malloc_trim(0)
