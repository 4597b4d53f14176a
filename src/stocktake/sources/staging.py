"""Compares a delivery with what its source said before. A row that has not changed is not staged again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from stocktake.config.model import Table
from stocktake.core.arrays import NONE, gather, positions, run_starts, sorted_by_text, text_positions
from stocktake.errors import HeldError
from stocktake.sources.delivery import Delivery
from stocktake.sources.folding import folded, keeping_fields, restated
from stocktake.sources.layout import Layout

FEWEST_DROPPED = 10
"""Dropping no more records than this never holds a snapshot."""


@dataclass(frozen=True)
class Known:
    """What is stored of a source."""

    records: pl.DataFrame
    """`record`, `key`, `gone`, `layout` and `digest` of each."""
    layouts: dict[int, Layout]
    versions: Callable[[pl.Series], pl.DataFrame]
    """The whole stored rows of these records, with `observed_at`."""


@dataclass(frozen=True)
class Staging:
    listed: pl.DataFrame
    """A row for each key: `record` (null if new), the slots, `digest`, `carried`, and whether it is `staged`."""
    staged: pl.DataFrame
    """Those that are staged, in the order of their keys."""
    stale: pl.DataFrame
    """`record` and `digest` for unchanged records whose stored digest is out of date."""
    dropped: pl.Series
    exceptions: pl.DataFrame
    accepted: int

    @property
    def is_empty(self) -> bool:
        return not (self.listed.height or self.exceptions.height)


def stage(delivery: Delivery, known: Known, table: Table, now: datetime) -> Staging:
    layout, rows = delivery.layout, delivery.rows
    is_snapshot = layout.settings.mode == "snapshot"
    if is_snapshot:
        rows = _one_row_a_key(rows, layout)
    exceptions = rows.filter(pl.col("fault").is_not_null())
    good = (rows.filter(pl.col("fault").is_null()) if exceptions.height else rows).drop("fault")
    if known.records.height:
        at = text_positions(known.records["key"], good["key"])
        good = good.hstack([gather(column.rechunk(), at) for column in known.records.drop("key")])
    else:
        good = good.hstack(known.records.drop("key").clear(good.height))
    listed = good.with_columns(carried=pl.lit(None, pl.String))
    if good.height and (keeping_fields(layout) or not is_snapshot):
        stored = restated(known.versions(good["record"].drop_nulls().unique()), known.layouts, layout)
        listed = folded(good, stored, layout, table, now)

    slots = list(layout.slots.values())
    digest = listed.select(slots).hash_rows().reinterpret(signed=True) if slots else pl.lit(0, pl.Int64)
    serving = [number for number, earlier in known.layouts.items() if earlier.serves(layout)]
    comparable = (~pl.col("gone") & pl.col("layout").is_in(serving)).fill_null(False)
    listed = listed.with_columns(comparable=comparable, missed=pl.col("digest") != digest, digest=digest)
    # A digest is only a cache: it changes with the version of Polars, so a miss is checked against the text.
    missed = listed.filter("comparable", "missed")
    stale = missed.clear()
    if missed.height:
        stale = missed.join(known.versions(missed["record"]), on=["record", *slots], how="semi", nulls_equal=True)
    listed = listed.with_columns(
        staged=~pl.col("comparable") | pl.col("missed") & ~pl.col("record").is_in(stale["record"].implode())
    )

    dropped = known.records["record"].clear()
    if delivery.may_drop:
        is_unlisted = positions(listed["record"].drop_nulls().to_numpy(), known.records["record"]) == NONE
        absent = known.records.filter(~pl.col("gone"), is_unlisted)
        absent = absent if layout.is_whole else absent.filter(pl.col("key").is_in(delivery.excluded.implode()))
        dropped = absent.remove(pl.col("key").is_in(pl.concat([exceptions["key"], delivery.spared]).implode()))[
            "record"
        ]
    staged = listed["staged"]
    accepted = staged if good.height == listed.height else good["key"].is_in(listed["key"].filter(staged).implode())
    return Staging(
        listed,
        sorted_by_text(listed.filter(staged), "key"),
        stale.select("record", "digest"),
        dropped,
        exceptions,
        int(accepted.sum()),
    )


def listing(lists: pl.DataFrame, known: Known, exceptions: pl.DataFrame, spared: pl.Series, *, whole: bool) -> Staging:
    """For records that only stand for a list or a series, and so change only by coming and going."""
    listed = lists.join(known.records, on="key", how="left", maintain_order="left")
    listed = listed.with_columns(staged=pl.col("gone").fill_null(True), digest=0)
    absent = known.records.filter(
        whole, ~pl.col("gone"), ~pl.col("key").is_in(pl.concat([lists["key"], spared.drop_nulls()]).implode())
    )
    staged = sorted_by_text(listed.filter("staged"), "key")
    return Staging(
        listed, staged, staged.clear().select("record", "digest"), absent["record"], exceptions, staged.height
    )


def guard(staging: Staging, known: Known, max_drop: float, *, may_be_empty: bool) -> None:
    """Holds a snapshot that looks cut short."""
    had, dropped = known.records.height - int(known.records["gone"].sum()), len(staging.dropped)
    is_empty = not (may_be_empty or staging.listed.height or staging.exceptions["key"].count())
    if is_empty and (had or not (known.records.height or staging.exceptions.height)):
        trouble = "has no row with a key" if staging.exceptions.height else "is empty"
        trouble += f", and would mark all {had:,} of its records as gone" if had else ""
    elif dropped > FEWEST_DROPPED and dropped > max_drop * had:
        trouble = f"would mark {dropped:,} of its {had:,} records as gone, more than max_drop ({max_drop:.0%})"
    else:
        return
    raise _held(trouble)


def guard_columns(lacking: dict[str, int]) -> None:
    """Holds a snapshot that lacks columns, given how many records have a value in each."""
    if lost := {column: count for column, count in lacking.items() if count > FEWEST_DROPPED}:
        named = " or ".join(f'"{column}"' for column in lost)
        raise _held(f"has nothing in {named}, which {max(lost.values()):,} of its records had")


def _held(trouble: str) -> HeldError:
    return HeldError(f"the delivery is held: it {trouble}. If that is right, run again with --accept-drop.")


def _one_row_a_key(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Of a snapshot's rows that share a key, the newest counts. Where nothing orders them, all are exceptions."""
    if run_starts(np.sort(rows["key"].hash().to_numpy())).all():
        return rows
    repeats = pl.col("key").is_duplicated() & pl.col("key").is_not_null()
    single, repeated = rows.remove(repeats), rows.filter(repeats)
    in_files = repeated.select("key", "file").unique()
    if 2 * in_files.filter(pl.col("key").is_duplicated()).height > single.height + in_files.height:
        names = in_files["file"].unique().sort()
        raise HeldError(
            f"the delivery is held: its files ({', '.join(names[:3])}{', …' if len(names) > 3 else ''}) mostly repeat "
            'each other\'s keys. If each is a whole export, set files = "newest"; if they are updates, mode = "delta".'
        )
    seen, said = pl.col("observed_at"), pl.struct("fault", *layout.slots.values())
    contends = seen.is_null().any().over("key") | (seen == seen.max().over("key"))
    repeated = repeated.with_columns(contends=contends)
    clash = (said.filter("contends").n_unique().over("key") > 1) | pl.col("fault").is_not_null().any().over("key")
    reason = pl.format("{} rows have this key and differ, with no observed_at to order them", pl.len().over("key"))
    repeated = repeated.with_columns(fault=pl.coalesce("fault", pl.when(clash).then(reason))).drop("contends")
    agreed = repeated.filter(pl.col("fault").is_null()).sort(
        seen, descending=True, nulls_last=True, maintain_order=True
    )
    return pl.concat([single, agreed.unique("key", keep="first"), repeated.filter(pl.col("fault").is_not_null())])
