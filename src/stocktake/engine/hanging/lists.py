"""Loads a collection. Each parent's list is a record, and only the items that differ are written."""

from dataclasses import replace

import numpy as np
import polars as pl

from stocktake.config.model import PARENT
from stocktake.core import collections, parallel
from stocktake.core.arrays import NONE, Bools, Ints, first_rows, gather, lacking, last_positions, marked, positions
from stocktake.core.plan import Edit
from stocktake.engine.hanging.items import item_values
from stocktake.engine.loader import Loader
from stocktake.engine.register import Feed
from stocktake.engine.summary import Load
from stocktake.sources.delivery import Delivery
from stocktake.sources.formats import spelled_out
from stocktake.sources.staging import Staging, listing

_ITEMS = "(items)"
_AT_ONCE = 983_040
"""Items that are spelled out at a time: a whole number of DuckDB's row groups."""
_SPREAD = np.int64(0x2545F4914F6CDD1D)


class ListLoader(Loader):
    _lists: pl.DataFrame | None = None
    """Where the parents' rows say which lists there are, so that one can be empty."""

    def from_arrays(self, cells: pl.DataFrame, parents: Delivery, refused: pl.Series) -> Delivery:
        """`cells` has a list in each slot. Of several rows of one parent, the latest that has the array counts."""
        slots = [column.slot for column in self.reader.columns if column.name != PARENT]
        rows = parents.rows.select("file", "row", "fault", "key", "observed_at").hstack(
            cells.select(slots).gather(parents.at)
        )
        rows = rows.filter(pl.col("fault").is_null(), pl.coalesce(*slots, None).is_not_null())
        if self.source.settings.mode == "snapshot":
            rows = rows.remove(pl.col("key").is_in(refused.implode()))
        seen = pl.col("observed_at")
        if not rows["key"].is_unique().all():
            in_turn = pl.coalesce(seen, seen.cum_max().forward_fill().over("key"))
            rows = rows.sort(in_turn, maintain_order=True).unique("key", keep="last", maintain_order=True)
        if self.source.settings.mode == "delta" and rows["observed_at"].count():
            known = self.known(rows["key"])
            stored = known.versions(known.records["record"]).filter(seen <= self.register.now).select("key", was=seen)
            rows = rows.join(stored, on="key", how="left", maintain_order="left").remove(seen < pl.col("was"))
        self._lists = rows.select("file", "row", "key", "observed_at")
        (key,) = (column.slot for column in self.reader.columns if column.name == PARENT)
        items = rows.select("file", "row", "fault", *slots, pl.col("key").alias(key))
        items = items.explode(slots).filter(pl.coalesce(slots).is_not_null()) if slots else items.clear()
        return self.reader.deliver(items).as_window()

    def stage(self, delivery: Delivery, *, guarded: bool) -> Load:
        delivery = replace(delivery, rows=delivery.rows.with_columns(broken=pl.col("fault").is_not_null()))
        rows = delivery.rows.with_columns(fault=pl.coalesce("fault", self._lacks_a_key(delivery)))
        faulty, spared = (
            rows.filter(pl.col("fault").is_not_null()),
            pl.concat([rows.filter("broken")["key"].cast(pl.String), delivery.spared]),
        )
        items = rows.filter(pl.col("fault").is_null()) if faulty.height else rows
        first, number = first_rows(items.select("key"))
        if (lists := self._lists) is None:
            lists = spelled_out(items.select("file", "row", "key", "observed_at").gather(first))
            if items["observed_at"].count():
                lists = lists.update(
                    spelled_out(items.group_by("key").agg(pl.max("observed_at"))), on="key", maintain_order="left"
                )
        else:
            places = items.select("key").gather(first).join(lists.with_row_index("at"), on="key", maintain_order="left")
            number = places["at"].to_numpy().astype(np.int32)[number]
        known = self.known(None if delivery.layout.is_whole else lists["key"])
        staging = listing(
            lists,
            known,
            spelled_out(faulty).unique(["file", "row"], keep="first"),
            spared,
            whole=delivery.layout.is_whole,
        )
        # A row that is cut or shifted may be any of its list's, so that list loses none.
        is_whole = ~lists["key"].is_in(spared.implode()).to_numpy() & (
            self._lists is not None or delivery.layout.is_whole
        )
        self._compare(delivery, staging, items.with_columns(list=number), is_whole)
        load = self.took(delivery, staging, guarded=guarded)
        unchanged = load.read - load.filtered - load.exceptions - self._new.height
        return replace(load, accepted=self._new.height, unchanged=unchanged, gone=len(self._ended))

    def _lacks_a_key(self, delivery: Delivery) -> pl.Expr:
        mapper, mappings = self.reader.mapper(delivery.rows, delivery.layout.conventions), self.source.settings.fields
        named = [name for name in self.table.key if name in mappings]
        # A version says nothing without its product.
        named = [name for name in named if self.table.reference_of(name)] or named
        blanks = (
            each.is_null() for name in named for each in mapper.texts(mappings[name], self.table.fields[name]).values()
        )
        return pl.when(pl.all_horizontal(blanks)).then(pl.lit(f"it has no {' or '.join(named)}"))

    def _compare(self, delivery: Delivery, staging: Staging, items: pl.DataFrame, is_whole: Bools) -> None:
        """Finds the items that are new, and the stored ones that end. `is_whole` says which lists leave none out."""
        layout, feed = delivery.layout, self.feed
        slots = list(layout.slots.values())
        if not is_whole.all():
            items = self._last_of_each_key(items, delivery, is_whole)
        said, starts = items.select(*slots, _=pl.col("list") * 0), range(0, items.height, _AT_ONCE)
        parts = parallel.each(lambda start: spelled_out(said.slice(start, _AT_ONCE)).hash_rows(), starts)
        digest = pl.concat([pl.Series([], dtype=pl.UInt64), *parts.values()]).reinterpret(signed=True)
        self._new = items.select("file", "row", "list", *slots, digest=digest)
        self._ended, self._stale = pl.Series("item", [], pl.Int64), pl.DataFrame()
        if feed is None:
            return
        record = staging.listed["record"]
        only = None if layout.is_whole else {"record": record.drop_nulls()}
        stored = self.store.read(feed.items, ["item", "record", "digest", "layout"], only=only)
        listed = np.append(record.is_not_null().arg_true().to_numpy().astype(np.int64), NONE)
        stored = stored.with_columns(list=listed[positions(record.drop_nulls().to_numpy(), stored["record"])])
        serving = [number for number, earlier in self.layouts.items() if earlier.serves(layout)]
        theirs, ours = (each["digest"].to_numpy() + each["list"].to_numpy() * _SPREAD for each in (stored, self._new))
        comparable = (stored["layout"].is_in(serving) & (stored["list"] != NONE)).to_numpy()
        sides = {"stored": (theirs, ours), "given": (ours, theirs[comparable])}
        unmatched = parallel.each(lambda side: lacking(*sides[side]), sides, rows=len(ours))
        missed, new = stored.filter(~comparable | unmatched["stored"]), self._new.filter(unmatched["given"])

        # A digest is only a cache, so a miss is checked against the text.
        rivals = missed.filter(pl.col("list").is_in(new["list"].unique().implode()))
        texts = self.store.read(feed.items, only={"item": rivals["item"]}).join(
            rivals.select("item", "list"), on="item"
        )
        texts = texts.with_columns(pl.lit(None, pl.String).alias(slot) for slot in slots if slot not in texts.columns)
        on, rivalled = ["list", *slots], spelled_out(new.filter(pl.col("list").is_in(texts["list"].unique().implode())))
        same = (
            texts.filter(pl.col("layout").is_in(serving))
            .drop("digest")
            .join(rivalled.select(*on, "digest").unique(), on=on, nulls_equal=True)
        )
        self._stale, self._new = (
            same.select("item", "digest"),
            new.join(same, on=["list", "digest"], how="anti", maintain_order="left"),
        )
        ends = missed["record"].is_in(staging.dropped.implode()) | pl.Series(
            np.append(is_whole, False)[missed["list"].to_numpy()]
        )
        replaced = self._replaced(feed, texts.filter(~is_whole[texts["list"].to_numpy()]), delivery)
        ended = pl.concat([missed["item"].filter(ends), replaced])
        self._ended = ended.filter(~ended.is_in(same["item"].implode()))

    def _values(self, items: pl.DataFrame, delivery: Delivery) -> pl.DataFrame:
        feed = Feed(self.number, self.source, {1: delivery.layout}, 1, None, None, 0)
        return item_values(self.register, feed, self.table, items.with_columns(layout=1), self.table.key)[1]

    def _identities(self, values: pl.DataFrame, lists: pl.Series) -> Ints:
        rank = collections.keys(values, self.table)[0] + 1
        identities: Ints = lists.to_numpy() * (rank.max(initial=0) + np.int64(1)) + rank
        return identities

    def _last_of_each_key(self, items: pl.DataFrame, delivery: Delivery, is_whole: Bools) -> pl.DataFrame:
        """Among updates, the latest counts."""
        if items["observed_at"].count():
            items = items.sort("observed_at", maintain_order=True)
        identity = self._identities(self._values(items, delivery), items["list"])
        return items.filter(
            is_whole[items["list"].to_numpy()] | marked(last_positions(identity, identity), items.height)
        )

    def _replaced(self, feed: Feed, stored: pl.DataFrame, delivery: Delivery) -> pl.Series:
        """The stored items whose keys new ones have."""
        if stored.is_empty():
            return stored["item"]
        values = [
            item_values(self.register, feed, self.table, stored, self.table.key)[1],
            self._values(self._new, delivery),
        ]
        identity = self._identities(pl.concat(values), pl.concat([stored["list"], self._new["list"].cast(pl.Int64)]))
        return stored["item"].filter(np.isin(identity[: stored.height], identity[stored.height :]))

    def has_more_to_write(self) -> bool:
        return bool(self._new.height or len(self._ended))

    def write_more(self, feed: Feed, records: pl.Series, commit: int) -> None:
        first = self.store.take(_ITEMS, self._new.height)
        new = self._new.with_columns(
            item=pl.int_range(first, first + self._new.height),
            record=gather(records, self._new["list"].to_numpy()),
            layout=pl.lit(feed.layout, pl.Int32),
            said_in=pl.lit(commit, pl.Int64),
        )
        self.store.write(feed.items, Edit(self._ended.to_frame("item"), new.clear()), commit)
        for part in parallel.ahead(map(spelled_out, new.iter_slices(_AT_ONCE))):
            self.store.append(feed.items, part, commit)
        self.store.overwrite(feed.items, "digest", self._stale)
