"""When each record was observed. That moves on every row every day, so it is kept apart, and its past is bounded."""

from dataclasses import dataclass

import polars as pl

from stocktake.core.arrays import positions
from stocktake.store import Store, among, current
from stocktake.store.schema import earlier_sightings, sightings

MOST_KEPT = 1_000_000
"""Earlier observations of one source. Those that the last load replaced are kept however many they are."""


@dataclass(frozen=True)
class Sightings:
    store: Store
    source: int

    def now(self) -> pl.DataFrame:
        return self.store.read(sightings(self.source))

    def versions(self) -> pl.DataFrame:
        return pl.concat([self.store.read(earlier_sightings(self.source)), self.now()], how="diagonal")

    def as_of(self, commit: int) -> str:
        """A query for `record` and `observed_at`."""
        return f"""
            select record, observed_at from {sightings(self.source).name} where since <= {commit:d}
            union all
            select record, observed_at from {earlier_sightings(self.source).name} where {current(commit)}
            """

    def move(self, now: pl.DataFrame, moved: pl.DataFrame, commit: int) -> pl.DataFrame:
        """`moved` has `record` and a new `observed_at`. Returns all observations as they are afterwards."""
        if moved.is_empty():
            return now
        table, number = sightings(self.source), pl.lit(commit, pl.Int64)
        moved = moved.select("record", "observed_at", since=number)
        stays = positions(moved["record"].to_numpy(), now["record"]) < 0
        after = pl.concat([now.filter(stays), moved])
        most = moved.height > stays.sum()
        frames: dict[str, object] = {}
        replaced = (
            f"not {among('record', now['record'].filter(stays), frames)}"
            if most
            else among("record", moved["record"], frames)
        )
        self.store.database.execute(
            f"""
            insert into {earlier_sightings(self.source).name} (record, observed_at, since, until)
            select record, observed_at, since, {commit:d} from {table.name} where {replaced}
            """,
            **frames,
        )
        if most:
            self.store.replace(table, after)  # Far cheaper than changing most rows.
        else:
            self.store.replace(table, moved, by="record")
        return after

    def trim(self) -> None:
        table = earlier_sightings(self.source).name
        loads = self.store.database.query(
            f"select until, count(*) as replaced from {table} group by until order by until desc"
        )
        surplus = loads.filter(pl.col("replaced").cum_sum() > MOST_KEPT, pl.col("until") < pl.max("until"))
        if surplus.height:
            self.store.database.execute(f"delete from {table} where until <= {surplus['until'][0]:d}")
