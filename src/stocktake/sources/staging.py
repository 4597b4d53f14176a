"""Compares a delivery with what its source said before. A row that has not changed is not staged again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from stocktake.config.model import Table
from stocktake.core.arrays import NONE, first_occurrences, greatest
from stocktake.errors import SourceError
from stocktake.sources.delivery import Delivery
from stocktake.sources.layout import Layout, blank_policy, cells_of
from stocktake.sources.mapping import Mapper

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


def stage(delivery: Delivery, known: Known, table: Table, now: datetime) -> Staging:
    layout, rows = delivery.layout, delivery.rows
    is_snapshot = layout.settings.mode == "snapshot"
    if is_snapshot:
        rows = _one_row_a_key(rows, layout)
    exceptions = rows.filter(pl.col("fault").is_not_null())
    good = (rows.filter(pl.col("fault").is_null()) if exceptions.height else rows).drop("fault")
    good = good.join(known.records, on="key", how="left", maintain_order="left")
    listed = _carried_over(good, known, layout, table, now)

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
    if is_snapshot:
        absent = known.records.filter(~pl.col("gone"), ~pl.col("record").is_in(listed["record"].drop_nulls().implode()))
        dropped = absent.join(exceptions, on="key", how="anti")["record"]
    staged = listed["staged"]
    accepted = staged if good.height == listed.height else good["key"].is_in(listed["key"].filter(staged).implode())
    return Staging(
        listed,
        listed.filter(staged).sort("key"),
        stale.select("record", "digest"),
        dropped,
        exceptions,
        int(accepted.sum()),
    )


def guard(staging: Staging, known: Known, max_drop: float) -> None:
    """Holds a snapshot that looks cut short."""
    had, dropped = known.records.height - int(known.records["gone"].sum()), len(staging.dropped)
    if not (staging.listed.height or staging.exceptions.height) and (had or not known.records.height):
        trouble = f"is empty, and would mark all {had:,} of its records as gone" if had else "is empty"
    elif dropped > FEWEST_DROPPED and dropped > max_drop * had:
        trouble = f"would mark {dropped:,} of its {had:,} records as gone, more than max_drop ({max_drop:.0%})"
    else:
        return
    raise SourceError(f"the delivery is held: it {trouble}. If that is right, run again with --accept-drop.")


def _one_row_a_key(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Of a snapshot's rows that share a key, the newest counts. Where nothing orders them, all are exceptions."""
    if rows["key"].hash().n_unique() == rows.height:
        return rows
    repeats = pl.col("key").is_duplicated() & pl.col("key").is_not_null()
    single, repeated = rows.remove(repeats), rows.filter(repeats)
    in_files = repeated.select("key", "file").unique()
    if 2 * in_files.filter(pl.col("key").is_duplicated()).height > single.height + in_files.height:
        names = in_files["file"].unique().sort()
        raise SourceError(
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


def _carried_over(rows: pl.DataFrame, known: Known, layout: Layout, table: Table, now: datetime) -> pl.DataFrame:
    """Folds each key's rows over its stored record, for mappings in which a blank changes nothing.

    `carried` names the slots whose text is the stored record's, which a rollback needs to know.
    """
    settings = layout.settings
    keeping = {name: each for name, each in settings.fields.items() if blank_policy(each, settings) == "keep"}
    if not rows.height or (settings.mode == "snapshot" and not keeping):
        return rows.with_columns(carried=pl.lit(None, pl.String))
    stored = _restated(known.versions(rows["record"].drop_nulls().unique()), known.layouts, layout)
    seen = pl.col("observed_at")
    # A date in the future would block every later row until that day.
    stored = stored.with_columns(is_stored=True, observed_at=pl.when(seen <= now, settings.mode == "delta").then(seen))
    turns = pl.concat([stored, rows.with_columns(is_stored=False)], how="diagonal")
    turns = turns.with_columns(lot=first_occurrences(turns["key"]))
    if turns["observed_at"].count():
        # An undated row applies in its turn: after everything that came before it.
        turns = turns.sort(pl.coalesce(seen, seen.cum_max().forward_fill().over("lot")), maintain_order=True)
    lot, turn, is_stored = turns["lot"].to_numpy(), np.arange(turns.height), turns["is_stored"].to_numpy()

    def last(speaks: pl.Series | None = None) -> np.ndarray:
        at = turn if speaks is None else turn[speaks.to_numpy()]
        return greatest(lot[at], at, turns.height)

    lots = np.flatnonzero(last() != NONE)
    latest = last()[lots]
    chosen = dict.fromkeys(layout.slots.values(), latest)
    mapper = Mapper(turns, layout, settings)
    for name, mapping in keeping.items():
        spoke = last(mapper.values(mapping, table.fields[name])[0].is_not_null())[lots]
        for cell in cells_of(mapping, table.fields[name].type):
            chosen[layout.slot(cell, name) or ""] = np.where(spoke == NONE, latest, spoke)
    carried = [pl.when(pl.Series(is_stored[at])).then(pl.lit(slot)) for slot, at in chosen.items()]
    dated = last(turns["observed_at"].is_not_null())[lots]
    return (
        turns.gather(last(~turns["is_stored"])[lots])
        .select(rows.columns)
        .with_columns(
            *(turns[slot].gather(at) for slot, at in chosen.items()),
            observed_at=turns["observed_at"].gather(np.where(dated == NONE, latest, dated)),
            carried=pl.concat_str(*carried, pl.lit(None, pl.String), separator=" ", ignore_nulls=True).replace(
                "", None
            ),
        )
    )


def _restated(stored: pl.DataFrame, layouts: dict[int, Layout], current: Layout) -> pl.DataFrame:
    """Stored rows in the current layout's slots. A field that moved to another column takes its text along."""
    renamed = {
        (number, mapping.column[0]): earlier.settings.fields[name].column[0]
        for number, earlier in layouts.items()
        for name, mapping in current.settings.fields.items()
        if len(mapping.column) == 1
        and name in earlier.settings.fields
        and len(earlier.settings.fields[name].column) == 1
    }
    parts = [stored.clear().select("key", "observed_at")]
    for (number,), rows in stored.partition_by("layout", as_dict=True).items():
        earlier, slots = layouts[number], {}
        for cell, slot in current.slots.items():
            former = cell._replace(column=renamed.get((number, cell.column), cell.column))
            slots[slot] = earlier.slot(cell, cell.owner) or earlier.slot(former, cell.owner)
        parts.append(rows.select("key", "observed_at", **{slot: was for slot, was in slots.items() if was}))
    return pl.concat(parts, how="diagonal")
