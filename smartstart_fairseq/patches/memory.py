"""Process-wide memory settings. Only commands apply them, never an importing program."""

import ctypes
import gc
import os
import platform
from functools import cache

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


@cache
def tune_memory_use() -> None:
    gc.freeze()  # a full collection would traverse every object of torch and fairseq
    # oneDNN compiles a kernel for each shape, and two caches keep 1,024 of them. Shapes change
    # with every batch, so that is gigabytes that are never reused. Both are read on first use.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
    # glibc returns each large tensor to the kernel, which must zero its pages again for the next
    # one. That takes a quarter of an update on a CPU.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
