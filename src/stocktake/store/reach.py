"""Queries that narrow a consolidation to what changed records can reach."""

from datetime import datetime

import polars as pl

from stocktake.config.model import Table
from stocktake.core.arrays import gather, positions
from stocktake.core.records import GONE, QUIET
from stocktake.store import Store, among, current
from stocktake.store.schema import Stored, parts, sightings
from stocktake.store.sql import quoted

_MOST_NAMED = 100_000
MOST_ROUNDS = 8
"""Past this many steps outward, taking the whole table is cheaper."""


def rows_in_reach(store: Store, table: Table, rows: pl.Series, tokens: pl.Series) -> pl.Series | None:
    """The rows, and all that share a token with them or with the given ones, step by step. None if that goes on."""
    name, reached, frontier = quoted(parts(table)["tokens"].name), rows.unique(), rows.unique()
    for _ in range(MOST_ROUNDS):
        tokens = pl.concat([tokens, store.read(parts(table)["tokens"], ["token"], only={"row": frontier})["token"]])
        frames: dict[str, object] = {}
        holders = f'select distinct "row" from {name} where until is null and {among("token", tokens.unique(), frames)}'
        found = store.database.query(holders, **frames).to_series()
        frontier, tokens = found.filter(~found.is_in(reached.implode())), tokens.clear()
        if frontier.is_empty():
            return reached
        reached = pl.concat([reached, frontier])
    return None


def restated(store: Store, table: Table, quiet_before: dict[int, datetime | None]) -> pl.Series:
    """The rows with a record of these sources that has gone quiet, or has been heard from again."""
    members = parts(table)["members"]
    was_quiet = store.read(
        members, ["record", "row"], only={"source": pl.Series(list(quiet_before))}, where=f"state = {QUIET}"
    )
    lagging = [
        store.read(sightings(source), ["record"], where=f"observed_at < '{limit.isoformat()}'")["record"]
        for source, limit in quiet_before.items()
        if limit
    ]
    is_quiet = pl.concat([was_quiet["record"].clear(), *lagging])
    newly = is_quiet.filter(~is_quiet.is_in(was_quiet["record"].implode()))
    fell_silent = store.read(members, ["row"], only={"record": newly}, where=f"state <> {GONE}")["row"]
    return pl.concat([fell_silent, was_quiet.remove(pl.col("record").is_in(is_quiet.implode()))["row"]])


def timed_rows(store: Store, table: Table, sources: list[int], after: int) -> pl.Series:
    """The rows whose values hang on which record is newer, and of which one has been observed again."""
    timed = store.read(parts(table)["rows"], ["id"], where="_timed")["id"]
    members = store.read(parts(table)["members"], ["record", "source", "row"], only={"row": timed})
    moved = (
        store.read(
            sightings(source),
            ["record"],
            only={"record": members.filter(source=source)["record"]},
            where=f"since > {after:d}",
        )
        for source in sources
    )
    return members.join(pl.concat(moved), on="record", how="semi")["row"]


def lost_ids(store: Store, table: Table, decided: pl.Series) -> pl.DataFrame:
    """`record`, `row` and `founder`: the records that were in each lost row at its end, and which came first.

    A row is lost if it was merged, or if it was removed while a decision is about it: it is among `decided`.
    """
    stored = parts(table)
    frames: dict[str, object] = {}
    alive = store.read(stored["rows"], ["id"], only={"id": decided})["id"]
    lost = pl.concat([store.read(stored["merged"], ["row"])["row"], decided.filter(~decided.is_in(alive.implode()))])
    return store.database.query(
        f"""
        with stays as (
            select record, "row", min(since) as joined, max(until) as parted
            from {quoted(stored["members"].name)}
            where {among('"row"', lost.unique(), frames)}
            group by record, "row"
        ), last_stays as (
            select *, max(parted) over (partition by "row") as ended from stays
        )
        select record, "row", joined = min(joined) over (partition by "row") as founder
        from last_stays where parted = ended
        """,
        **frames,
    )


def versions(
    store: Store, said: Stored, source: int, columns: list[str], where: str, records: pl.Series | None
) -> pl.DataFrame:
    """A source's stored rows, with `since` and each record's `observed_at`."""
    only = None if records is None else {"record": records}
    rows = store.history(said, [*columns, "since"], only=only, where=where)
    is_most = rows.height > _MOST_NAMED or (records is None and where == current())
    seen = store.read(
        sightings(source), ["record", "observed_at"], only=None if is_most else {"record": rows["record"]}
    )
    return rows.with_columns(
        observed_at=gather(seen["observed_at"], positions(seen["record"].to_numpy(), rows["record"]))
    )
