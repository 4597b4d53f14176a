"""Writes a delivery into staging. A load commits whole, with its cursor, or not at all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import polars as pl

from stocktake.config.model import CHILD, PARENT, Source, Table
from stocktake.core.arrays import gather, positions
from stocktake.core.plan import Edit
from stocktake.core.records import newest
from stocktake.engine.jobs import Job
from stocktake.engine.register import RECORDS, Feed, Register
from stocktake.engine.summary import Load
from stocktake.errors import SourceError
from stocktake.sources.delivery import Delivery, Reader
from stocktake.sources.files import digest
from stocktake.sources.impressions import first_impressions
from stocktake.sources.layout import Layout, cells_of
from stocktake.sources.staging import Known, Staging, guard, guard_columns, stage
from stocktake.store import current, reach, schema
from stocktake.store.sightings import Sightings

_MOST_NAMED = 50_000


class OvertakenError(Exception):
    """Another job changed the source's records after this one had compared its delivery with them."""


class Loader:
    def __init__(self, register: Register, source: Source) -> None:
        self.register, self.store, self.source = register, register.store, source
        self.table: Table = register.all_tables[source.settings.table]
        self.feed = register.feeds.get(source.name)
        if self.feed and self.feed.layout and self.feed.source.settings.table != self.table.name:
            raise SourceError(
                f"it has fed {self.feed.source.settings.table}, and cannot now feed {self.table.name}. "
                f"Give it another name, or first run `stocktake source forget {source.name}`."
            )
        self.number = self.feed.number if self.feed else 0  # A new source is numbered when it commits.
        self.layouts = self.feed.layouts if self.feed else {}
        self.mine = {"source": pl.Series([self.number])}
        self.exceptions = self.store.read(schema.EXCEPTIONS, only=self.mine)
        self._known: Known | None = None

    @cached_property
    def reading(self) -> str:
        """A digest of all that has a say in which rows and cells are read, and how."""
        facts = []
        for source in (self.source, *self.register.declared.parts_of(self.source.name)):
            settings, fields = source.settings, self.register.all_tables[source.settings.table].fields
            facts.append(
                (
                    settings.meaning(but=["max_drop"]),
                    settings.selection,
                    [fields[name].type for name in settings.fields],
                )
            )
        return digest(repr(facts).encode())

    def history_of(self, table: schema.Stored) -> pl.DataFrame:
        """All versions of the source's lines, each with whether a load wrote it, and whether that is `undone`."""
        undone = self.register.undone.implode()
        loads = self.register.commits.filter(kind="load")["number"].implode()
        since = pl.col("since")
        return self.store.history(table, only=self.mine).with_columns(
            undone=since.is_in(undone), original=since.is_in(loads)
        )

    @cached_property
    def reader(self) -> Reader:
        remembered = self.layouts[self.feed.layout].conventions if self.feed and self.feed.layout else {}
        layout = Layout.of(self.source.settings, self.table, self.layouts.values())
        return Reader(replace(layout, conventions=remembered), self.table)

    def deliver_cells(self, cells: pl.DataFrame) -> Delivery:
        return self.reader.deliver(cells)

    def known(self, keys: pl.Series | None = None) -> Known:
        """The stored records: at least those with these keys, and by default all."""
        if self._known is None:
            said = self.feed.said if self.feed else schema.said(self.number, [])
            columns = ["record", "key", "gone", "layout", "digest"]
            only = None if keys is None or len(keys) > _MOST_NAMED else {"key": keys.drop_nulls().unique()}

            # It must not hold the loader, or the whole delivery would wait for the garbage collector.
            versions = partial(reach.versions, self.store, said, self.number, list(said.columns), current())
            self._known = Known(
                self.store.read(said, columns, only=only) if self.feed else said.empty().select(columns),
                self.layouts,
                versions,
            )
        return self._known

    def stage(self, delivery: Delivery, *, guarded: bool) -> Load:
        """Compares the delivery with what is stored, for `commit` to write."""
        known = self.known(None if delivery.may_drop else delivery.rows["key"])
        load = self.took(delivery, stage(delivery, known, self.table, self.register.now), guarded=guarded)
        if guarded and delivery.layout.is_whole:
            self._guard_optional_columns(delivery)
        if not any(each.settings.fields == delivery.layout.settings.fields for each in self.layouts.values()):
            load.notes += first_impressions(self.source.name, delivery, self.table)
        return load

    def _guard_optional_columns(self, delivery: Delivery) -> None:
        """An export that is made with fewer columns than the last must not take their values away unasked."""
        lacking = {
            slot: cell.column
            for cell, slot in delivery.layout.slots.items()
            if cell.column in self.reader.optional and not delivery.rows[slot].count()
        }
        if self.feed and delivery.rows.height and (slots := [slot for slot in lacking if slot in self.feed.slots]):
            counts = ", ".join(f"count({slot}) as {slot}" for slot in slots)
            had = self.store.database.query(
                f"select {counts} from {self.feed.said.name} where {current()} and not gone"
            )
            guard_columns({lacking[slot]: had[slot].item() for slot in slots})

    def took(self, delivery: Delivery, staging: Staging, *, guarded: bool) -> Load:
        if guarded and delivery.may_drop:
            may_be_empty = not delivery.layout.is_whole or self.source.name != self.source.owner
            guard(staging, self.known(), self.source.settings.max_drop, may_be_empty=may_be_empty)
        self.delivery, self.staging = delivery, staging
        rows, filtered, held = delivery.rows.height, len(delivery.filtered), staging.exceptions.height
        counts = (rows + filtered, rows - staging.accepted - held, staging.accepted, filtered, held)
        return Load(self.source.name, "loaded", *counts, len(staging.dropped))

    def has_more_to_write(self) -> bool:
        """Whether the records own rows that have changed."""
        return False

    def write_more(self, feed: Feed, records: pl.Series, commit: int) -> None:
        """Writes those, given the id of each listed record."""

    def would_change(self) -> bool:
        staging = self.staging
        if not self.feed or staging.staged.height or len(staging.dropped) or self.has_more_to_write():
            return True
        listed = staging.listed.select("record", "observed_at")
        only = None if listed.height > _MOST_NAMED else {"record": listed["record"]}
        moved = self._moved(listed, self.store.read(schema.sightings(self.number), only=only))
        return bool(moved.height or self._held(self.delivery, staging, []))

    def commit(self, job: Job, files: Sequence[str] = ()) -> int:
        """Returns the commit's number. The earlier exceptions of `files` are superseded."""
        store, delivery, staging = self.store, self.delivery, self.staging
        with store.database.transaction():
            commit = store.next_commit()
            now = self.register.again().feeds.get(self.source.name)
            if (now and (now.since, len(now.layouts))) != (self.feed and (self.feed.since, len(self.layouts))):
                raise OvertakenError
            feed = self._with_layout(delivery.layout)
            listed = self._write_records(feed, staging, commit)
            if self.has_more_to_write():
                ids = staging.listed.select("key").join(listed, on="key", how="left", maintain_order="left")
                self.write_more(feed, ids["record"], commit)
            observed_at, moved = self._write_sightings(listed, commit, delivery.layout)
            held = self._held(delivery, staging, files)
            store.write(schema.EXCEPTIONS, held, commit)
            changed = bool(staging.accepted or len(staging.dropped) or moved or held or self.has_more_to_write())
            # A cursor moves with every full comparison, which must not keep a dead feed from being overdue.
            is_idle = self.source.settings.database and not changed
            delivered_at = (is_idle and self.feed and self.feed.delivered_at) or self.register.now
            line = (self.number, feed.layout, delivered_at, newest(observed_at, self.register.now))
            state = pl.DataFrame([line], schema.FEEDS.columns, orient="row")
            store.write(schema.FEEDS, Edit(state, state), commit)
            store.record_commit(commit, job.id, "load", changed=changed)
        job.warnings += [found.with_columns(source=pl.lit(self.source.name)) for found in delivery.warnings]
        return commit

    def _with_layout(self, layout: Layout) -> Feed:
        text = layout.to_json()
        number = next((number for number, each in self.layouts.items() if each.to_json() == text), None)
        if number is None:
            number, self.number = self.store.take("(layouts)"), self.number or self.store.take("(sources)")
            line = (number, self.number, self.source.name, text)
            self.store.append(schema.LAYOUTS, pl.DataFrame([line], schema.LAYOUTS.columns, orient="row"))
        feed = Feed(self.number, self.source, self.layouts | {number: layout}, number, None, None, 0)
        varied = [
            layout.slot(cell, name) or ""
            for name, mapping in layout.settings.fields.items()
            if self.table.fields[name].identifies
            for cell in cells_of(mapping, "text")
        ]
        said, *owned = feed.stored
        sightings = schema.sightings(self.number), schema.earlier_sightings(self.number)
        self.store.ensure([replace(said, varied=("key", *varied)), *owned, *sightings])
        return feed

    def reserve(self, key: str, commit: int) -> int:
        """The id that the record with this key will have when it arrives, so that a decision can be about it now."""
        feed = self.feed or self._with_layout(self.reader.layout)
        line = self._with_record_ids(feed, pl.DataFrame({"key": [key], "record": pl.Series([None], dtype=pl.Int64)}))
        self.store.write(feed.said, Edit(line.clear(), line.with_columns(gone=True, layout=max(feed.layouts))), commit)
        self.store.write(feed.said, Edit(line, line.clear()), commit)
        return int(line["record"][0])

    def _write_records(self, feed: Feed, staging: Staging, commit: int) -> pl.DataFrame:
        """Stages the new, changed and dropped records. Returns `record` and `observed_at` of all that are listed."""
        store, known, now = self.store, self.known(), self.register.now
        staged = self._with_record_ids(feed, staging.staged)
        superseded = pl.concat([staged["record"].filter(staged["layout"].is_not_null()), staging.dropped])
        earlier = store.read(feed.said, ["record", "first_seen"], only={"record": superseded})
        first_seen = gather(earlier["first_seen"], positions(earlier["record"].to_numpy(), staged["record"]))
        staged = staged.with_columns(
            gone=False,
            layout=pl.lit(feed.layout, pl.Int32),
            first_seen=pl.coalesce(first_seen, pl.min_horizontal("observed_at", now)),
            listed_at=now,
        )
        dropped = known.versions(staging.dropped).with_columns(
            gone=True, listed_at=pl.lit(self.feed and self.feed.delivered_at, staged["listed_at"].dtype)
        )
        store.write(feed.said, Edit(earlier, staged), commit)
        store.write(feed.said, Edit(earlier.clear(), dropped), commit)
        store.overwrite(feed.said, "digest", staging.stale)
        columns = ["record", "key", "observed_at"]
        return pl.concat([staging.listed.select(columns).filter(~staging.listed["staged"]), staged.select(columns)])

    def _with_record_ids(self, feed: Feed, staged: pl.DataFrame) -> pl.DataFrame:
        if self.feed and staged["record"].has_nulls():
            # A record that was rolled back or forgotten comes back as itself, with the decisions about it.
            new = {"key": staged["key"].filter(staged["record"].is_null())}
            ended = self.store.history(feed.said, ["key", "record"], only=new, where="until is not null").unique()
            staged = staged.update(ended, on="key", maintain_order="left")
        is_new = staged["record"].is_null().cast(pl.Int64)
        first = self.store.take(RECORDS, int(is_new.sum()))
        return staged.with_columns(pl.col("record").fill_null(is_new.cum_sum() + (first - 1)))

    def _moved(self, listed: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
        was = gather(seen["observed_at"], positions(seen["record"].to_numpy(), listed["record"]))
        moved = listed.filter(pl.col("observed_at").ne_missing(was))
        return moved.drop_nulls() if self.source.settings.mode == "delta" else moved

    def _write_sightings(self, listed: pl.DataFrame, commit: int, layout: Layout) -> tuple[pl.Series, int]:
        """Returns the observations of all listed records, and how many of them moved."""
        sightings = Sightings(self.store, self.number)
        now = sightings.now()
        moved = self._moved(listed, now)
        after = sightings.move(now, moved, commit)
        if moved.height and now.height:
            sightings.trim()
        return (listed if layout.is_whole else after)["observed_at"], moved.height

    def _held(self, delivery: Delivery, staging: Staging, files: Sequence[str]) -> Edit:
        """A snapshot supersedes all earlier exceptions; anything less those of the same file, key or text."""
        slots = {
            cell.column: slot for cell, slot in delivery.layout.slots.items() if cell.column not in (CHILD, PARENT)
        }
        text = [pl.lit(f"{column}=") + pl.col(slot) for column, slot in slots.items()]
        held = staging.exceptions.select(
            source=pl.lit(self.number, pl.Int32),
            file="file",
            row="row",
            key="key",
            reason="fault",
            text=pl.concat_str(*text, pl.lit(None, pl.String), separator="; ", ignore_nulls=True),
        )
        superseded = self.exceptions
        if not delivery.layout.is_whole:
            superseded = superseded.filter(
                pl.col("file").is_in(files)
                | pl.col("key").is_in(staging.listed["key"].implode())
                | pl.col("text").is_in(held["text"].implode())
            )
        return Edit.between(superseded, held)
