"""Spreads independent work over the cores. Polars and NumPy let go of the interpreter's lock while they compute."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_ROWS = 20_000
"""Below this, threads cost more than they save."""


def each(work: Callable[[Item], Result], items: Iterable[Item], *, rows: int = FEWEST_ROWS) -> dict[Item, Result]:
    """The result for each item, in order. `rows` says how large the work on one item is."""
    items = list(items)
    if rows < FEWEST_ROWS or len(items) < 2:
        return {item: work(item) for item in items}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return dict(zip(items, pool.map(work, items), strict=True))
