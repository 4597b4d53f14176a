"""Settings for a process that is Stocktake's alone. A program that imports it keeps its own."""

import ctypes
import gc
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def tune() -> None:
    """Call it before Polars and NumPy are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy starts threads for algebra that is never used.
    gc.set_threshold(200_000)  # Importing makes many objects and no garbage.
    # Each step frees large arrays that the next needs again. Reusing them halves the page faults of a run.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:1000,muzzy_decay_ms:0")
    if sys.platform != "linux":
        return
    os.environ.setdefault("POLARS_THP", "1")  # Huge pages.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 4 << 20), (_TRIM_THRESHOLD, 512 << 20)):
            mallopt(option, value)
