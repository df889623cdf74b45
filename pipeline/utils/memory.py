"""Keeping the peak of memory low while a library copies many large arrays."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# The settings' numbers in glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_MB = 1 << 20


@contextmanager
def large_blocks_returned() -> Iterator[None]:
    """Give each freed block of a megabyte or more back to the system at once.

    Linux's usual allocator, glibc, keeps freed blocks of up to 32 MB for reuse. An aligned copy
    of an array does not fit into the gap that the last array left, so the gaps add up.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    set_option = ctypes.CDLL(None).mallopt
    set_option(_MMAP_THRESHOLD, _MB)
    try:
        yield
    finally:
        # glibc no longer adapts a threshold that was set. These are the highest that it adapts to.
        set_option(_MMAP_THRESHOLD, 32 * _MB)
        set_option(_TRIM_THRESHOLD, 64 * _MB)
