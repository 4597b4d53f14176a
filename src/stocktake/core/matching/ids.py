"""Stable ids: they go with the heir, come back after a merge is undone, and are never given to another."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stocktake.core.arrays import NONE, Bools, Ints, marked


@dataclass(frozen=True)
class Ids:
    row: Ints
    """Each record's row, or NONE where its group may not have one."""
    merged: pl.DataFrame
    """Rows of `row` and `survivor` for the ids that ended in a merge."""
    next_id: int


def assign_ids(group: Ints, former_ids: Ints, heirs: Ints, lost: pl.DataFrame, may_insert: Bools, next_id: int) -> Ids:
    """`former_ids` ascend; `lost` has rows of `at`, `row` and `founder` for ids that records lost in merges."""
    of_group = np.full(len(group), NONE)
    bequeathed = (heirs != NONE) & (former_ids > 0)
    ids, heir = former_ids[bequeathed], group[heirs[bequeathed]]
    of_group[heir[::-1]] = ids[::-1]  # The last write wins, so the heir of several keeps the oldest.
    ended = of_group[heir] != ids
    merged = pl.DataFrame({"row": ids[ended], "survivor": of_group[heir[ended]]})

    # An id returns to the part whose record had it first. A part that is offered several takes its own.
    claims = lost.with_columns(group=group[lost["at"].to_numpy()])
    claims = claims.filter(of_group[claims["group"].to_numpy()] == NONE).sort(~pl.col("founder"), "row", "group")
    while claims.height:
        granted = claims.unique("row", keep="first", maintain_order=True).unique("group", keep="first")
        of_group[granted["group"].to_numpy()] = granted["row"].to_numpy()
        claims = claims.remove(pl.col("row").is_in(granted["row"].implode()))
        claims = claims.remove(pl.col("group").is_in(granted["group"].implode()))

    new = np.flatnonzero((of_group == NONE) & marked(group[may_insert], len(group)))
    of_group[new] = np.arange(next_id, next_id + len(new))
    return Ids(of_group[group], merged, next_id + len(new))


def merged_after(merged: pl.DataFrame, ids: Ids, lost: pl.DataFrame, was: pl.Series) -> pl.DataFrame:
    """Where every merged id leads now: it follows the records that had it first. `was` is each record's last row."""
    rows = pl.DataFrame({"row": was, "survivor": ids.row}).filter(pl.col("survivor") != NONE)
    left = rows.filter(pl.col("row") != pl.col("survivor"))
    ended = pl.concat([ids.merged, left]).unique("row", keep="first")

    at = lost["at"].to_numpy()
    founders = lost.with_columns(was=was.gather(at), now=ids.row[at]).filter("founder", pl.col("now") != NONE)
    founders = founders.join(merged, left_on=["row", "was"], right_on=["row", "survivor"], how="semi")
    moved = founders.sort(pl.col("now") != pl.col("was"), "at").select("row", survivor="now")

    def not_in_use(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(~np.isin(rows["row"].to_numpy(), ids.row, kind="table")) if rows.height else rows

    onward = merged.with_columns(survivor=survivors(merged["survivor"], not_in_use(ended)))
    return not_in_use(pl.concat([ended, moved, onward]).unique("row", keep="first"))


def survivors(rows: pl.Series, merged: pl.DataFrame) -> pl.Series:
    return rows.replace(merged["row"], merged["survivor"]) if merged.height else rows
