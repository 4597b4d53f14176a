"""Small vectorised building blocks over arrays of positions."""

from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

_WORTH_PACKING = 10_000

NONE = -1
"""Stands for "no position" in an array of positions."""


def least(labels: Ints, values: Ints, size: int) -> Ints:
    """The smallest value of each label; the type's maximum where a label has none."""
    result = np.full(size, np.iinfo(values.dtype).max, values.dtype)
    np.minimum.at(result, labels, values)
    return result


def greatest(labels: Ints, values: Ints, size: int) -> Ints:
    """The largest value of each label; NONE where a label has none."""
    result = np.full(size, NONE, values.dtype)
    np.maximum.at(result, labels, values)
    return result


def marked(at: Ints, size: int) -> Bools:
    result = np.zeros(size, bool)
    result[at] = True
    return result


def varying(labels: Ints, values: Ints, size: int) -> Bools:
    """For each position, whether its label has several values."""
    any_one = np.empty(size, values.dtype)
    any_one[labels] = values
    return marked(labels[values != any_one.take(labels)], size).take(labels)


def best(labels: Ints, at: Ints, merit: Ints, size: int) -> Ints:
    """For each label, the position with the lowest merit, or NONE."""
    wins = merit == least(labels, merit, size)[labels]
    result = np.full(size, NONE)
    result[labels[wins]] = at[wins]
    return result


def run_starts(ordered: Ints) -> Bools:
    """Whether each member of a sorted array is the first of its kind."""
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def spans(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Every position in the given spans, after the number of its span."""
    span = np.repeat(np.arange(len(starts)), counts)
    return span, np.arange(len(span)) + (starts - (np.cumsum(counts) - counts))[span]


def gather(values: pl.Series, at: Ints) -> pl.Series:
    """The values at the positions, and null for NONE."""
    if not values.count() or (len(at) and at[0] == NONE and at.max() == NONE):
        return nulls(values, len(at))
    # Indexing skips the query engine, which `Series.gather` starts for each call.
    return values[pl.Series(at).cast(pl.UInt32, strict=False)]


def filtered(rows: pl.DataFrame, keep: Bools) -> pl.DataFrame:
    """Column by column, which for a narrow frame takes a fraction of the time of a query."""
    mask = pl.Series(keep)
    return pl.DataFrame([column.filter(mask) for column in rows])


def detached(rows: pl.DataFrame, texts: list[str]) -> pl.DataFrame:
    """With copies of these columns. A text that came from a database keeps its whole batch in memory."""
    return rows.with_columns(pl.col(texts) + "")


def nulls(like: pl.Series, size: int) -> pl.Series:
    """They take no room."""
    return pl.Series(like.name, [None], like.dtype).new_from_index(0, size)


def positions(ids: Ints, wanted: pl.Series) -> Ints:
    """Where each wanted id stands among distinct `ids`, or NONE."""
    if not (len(ids) and wanted.count()):
        return np.full(len(wanted), NONE)
    asked = (wanted.fill_null(NONE) if wanted.has_nulls() else wanted).to_numpy()
    size = int(ids.max(initial=0)) + 2
    if 50 * (len(ids) + len(asked)) < size:
        order = np.argsort(ids)
        at: Ints = order[np.searchsorted(ids, asked, sorter=order).clip(max=len(ids) - 1)]
        at[ids[at] != asked] = NONE
        return at
    # Ids come from counters, so a table with a place for each is small.
    table: Ints = np.full(size, NONE, np.int32)
    table[ids] = np.arange(len(ids), dtype=np.int32)
    return table.take(asked.clip(NONE, size - 1))


def sorted_by_text(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Comparing the first eight bytes in which the texts differ, as a number, settles most of the order quickly."""
    texts = rows[column]
    if len(texts) < _WORTH_PACKING or texts.is_sorted():
        return rows if texts.is_sorted() else rows.sort(column)
    alike = sum(1 for _ in takewhile(bool, map(eq, str(texts.min()), str(texts.max()), strict=False)))
    start = texts.str.slice(alike, 8).str.pad_end(8, "\0").cast(pl.Binary).bin.head(8)
    return rows.sort(start.bin.reinterpret(dtype=pl.UInt64, endianness="big"), column)


def first_occurrences(values: pl.Series | pl.DataFrame) -> Ints:
    """For each value or row, the position at which it first occurs: an exact code that is cheap to compare."""
    rows = values.to_frame("value") if isinstance(values, pl.Series) else values
    # One sort of hashes, with the position in the low bits, is several times faster than grouping text.
    bits, everyone = np.uint64(max(rows.height - 1, 1).bit_length()), np.arange(rows.height, dtype=np.uint32)
    packed = rows.hash_rows().to_numpy() >> bits
    packed <<= bits
    packed |= everyone
    packed.sort()
    position = (packed & (np.uint64(1) << bits) - np.uint64(1)).astype(np.int32)
    packed >>= bits
    starts = np.flatnonzero(run_starts(packed.view(np.int64)))
    first = np.empty(rows.height, np.int32)
    first[position] = np.repeat(position[starts], np.diff(starts, append=rows.height))
    # A hash is no proof: values that only collided are coded again, by their text.
    is_repeat = first != everyone
    earlier = first[is_repeat]
    differ = [ours.ne_missing(gather(rows[ours.name], earlier)).to_numpy() for ours in filtered(rows, is_repeat)]
    if np.any(differ):
        collided = np.flatnonzero(is_repeat)[np.any(differ, axis=0)]
        strays = rows.gather(collided).with_columns(_at=collided)
        first[collided] = strays.select(pl.min("_at").over(rows.columns)).to_series().to_numpy()
    return first


def text_positions(texts: pl.Series, wanted: pl.Series) -> Ints:
    """Where each wanted text stands among distinct `texts`, or NONE."""
    first = first_occurrences(pl.concat([texts, wanted], rechunk=True))[len(texts) :]
    return np.where(first < len(texts), first, NONE)


def first_rows(frame: pl.DataFrame) -> tuple[Ints, Ints]:
    """Where each distinct row of texts first occurs, and for each row, the number of its distinct row."""
    code, size, rows = np.zeros(frame.height, np.int64), 1, np.arange(frame.height, dtype=np.int32)
    for column in frame if frame.height else ():
        # Categories are numbered among those of all columns, so each column's are numbered again from zero.
        given = (column.cast(pl.Categorical).to_physical() + 1).fill_null(0).to_numpy()
        used = np.cumsum(marked(given, int(given.max()) + 1), dtype=np.int32) - 1
        if (width := int(used[-1]) + 1) > 1:
            if size * width >= 2**62:
                code, size = first_occurrences(pl.Series(code)).astype(np.int64), frame.height
            code *= width
            code += used[given]
            size *= width
    if size <= 4 * frame.height:
        first: Ints = np.empty(size, np.int32)
        first[code[::-1]] = rows[::-1]
        first = first[code]
    else:
        first = first_occurrences(pl.Series(code))
    is_first = first == rows
    return rows[is_first], (np.cumsum(is_first, dtype=np.int32) - 1)[first]


def lacking(values: Ints, others: Ints) -> Bools:
    """Which values are not among the others. Where few are not, this takes a fraction of a hash table's time."""
    if not len(others):
        return np.ones(len(values), bool)
    ours, theirs = np.sort(values), np.sort(others)
    unmatched = ours[theirs.take(np.searchsorted(theirs, ours), mode="clip") != ours]
    return pl.Series(values).is_in(pl.Series(unmatched).implode()).to_numpy()


def last_positions(ids: Ints, wanted: Ints) -> Ints:
    """Where each wanted id last stands among `ids`, or NONE. Neither has one below zero."""
    if not (len(ids) and len(wanted)):
        return np.full(len(wanted), NONE)
    size = int(max(ids.max(), wanted.max())) + 1
    if size <= 4 * (len(ids) + len(wanted)):
        table: Ints = np.full(size, NONE, np.int32)
        table[ids] = np.arange(len(ids), dtype=np.int32)
        return table[wanted]
    order = np.argsort(ids, kind="stable")
    at = order[np.searchsorted(ids[order], wanted, "right") - 1]
    return np.where(ids[at] == wanted, at, NONE)


def connect(left: Ints, right: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    """Connected components of the edges, in a logarithmic number of rounds.

    Returns each node's smallest fellow, then the nodes that were absorbed and the edge that absorbed each.
    """
    root = np.arange(size)
    absorbed, through = [root[:0]], [root[:0]]
    edge = np.arange(len(left))
    while (apart := left != right).any():
        if not apart.all():
            left, right, edge = left[apart], right[apart], edge[apart]
        high, low = np.maximum(left, right), np.minimum(left, right)
        offers = low.astype(np.int64) << 32 | edge
        taken = offers == least(high, offers, size)[high]
        hooked = high[taken]
        root[hooked] = low[taken]
        absorbed.append(hooked)
        through.append(edge[taken])
        _shorten(root, hooked)
        left, right = root[left], root[right]
    nodes = np.concatenate(absorbed)
    _shorten(root, nodes)
    return root, nodes, np.concatenate(through)


def _shorten(parent: Ints, nodes: Ints) -> None:
    while len(nodes):
        grandparent = parent[parent[nodes]]
        moves = grandparent != parent[nodes]
        parent[nodes] = grandparent
        nodes = nodes[moves]
