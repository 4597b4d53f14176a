"""The stored register as one moment sees it: the model with people's aliases, its sources, and their records."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl

from stocktake.config.lookup_strings import with_lookup_rules
from stocktake.config.mappings import Mapping
from stocktake.config.model import MANUAL, MEASUREMENTS, Model, Source, Table
from stocktake.core import parallel
from stocktake.core.arrays import detached, sorted_by_text
from stocktake.core.decisions import Decisions
from stocktake.core.plan import Part
from stocktake.core.records import INDEX, Records, state
from stocktake.core.rows import StoredRows
from stocktake.engine.hanging.lending import with_lent
from stocktake.sources import lookup_strings
from stocktake.sources.layout import Layout
from stocktake.sources.mapping import Mapper
from stocktake.store import Store, current, reach, schema
from stocktake.store.schema import Stored

CONSOLIDATION = "consolidation"
"""The kind of commit after which the register is in step with all that came before it."""
RECORDS = "(records)"
"""The counter that numbers the records of all sources."""
MANY_RECORDS = 1_000_000
"""From this many, memory is worth a little time."""


@dataclass(frozen=True)
class Feed:
    """A source that has been loaded."""

    number: int
    source: Source
    layouts: dict[int, Layout]
    layout: int | None
    """That of its last delivery; None once all its deliveries are rolled back or forgotten."""
    delivered_at: datetime | None
    newest: datetime | None
    since: int

    @cached_property
    def item_slots(self) -> list[str]:
        return list({slot: None for layout in self.layouts.values() for slot in layout.slots.values()})

    @property
    def has_samples(self) -> bool:
        return self.source.settings.table == MEASUREMENTS

    @property
    def slots(self) -> list[str]:
        """The text that each record keeps."""
        return schema.SERIES if self.has_samples else [] if self.source.is_listing else self.item_slots

    @cached_property
    def items(self) -> Stored:
        """The rows that a listing source's records own."""
        return schema.samples(self.number) if self.has_samples else schema.items(self.number, self.item_slots)

    @property
    def stored(self) -> list[Stored]:
        """The tables with all that it said."""
        return [self.said, *[self.items] * self.source.is_listing, *[schema.hours(self.number)] * self.has_samples]

    @cached_property
    def said(self) -> Stored:
        return schema.said(self.number, self.slots)

    @property
    def overdue_at(self) -> datetime | None:
        after = self.source.overdue_after
        return self.delivered_at + after if self.delivered_at and after else None

    @property
    def quiet_before(self) -> datetime | None:
        return self.newest and self.newest - self.source.settings.quiet_after


class Register:
    """Reads lazily and remembers. After a commit, take `again()`."""

    def __init__(self, store: Store, declared: Model, now: datetime) -> None:
        self.store, self.declared, self.now = store, declared, now
        self._parts: dict[str, dict[Part, Stored]] = {}

    def again(self) -> Register:
        return Register(self.store, self.declared, self.now)

    def learn(self) -> None:
        """Reads now what each of several threads would otherwise read for itself."""
        _ = self.commits, self.undone, self.all_tables

    @cached_property
    def commits(self) -> pl.DataFrame:
        return self.store.read(schema.COMMITS).sort("number")

    @cached_property
    def undone(self) -> pl.Series:
        return self.store.read(schema.UNDONE)["commit"]

    @cached_property
    def counters(self) -> dict[str, int]:
        return self.store.counters()

    @cached_property
    def through(self) -> int:
        """The last consolidation. What was staged after it is pending."""
        return self.commits.filter(kind=CONSOLIDATION).select(pl.max("number")).item() or 0

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.store.read(schema.DECISIONS), self.store.read(schema.CONCERNED))

    @cached_property
    def all_tables(self) -> dict[str, Table]:
        aliases = self.decisions.made.filter(kind="alias").sort("id").select("field", "subject", "value").rows()
        declared = self.declared.tables | self.declared.hanging
        return {name: _with_aliases(self._with_lookups(table), aliases) for name, table in declared.items()}

    def _with_lookups(self, table: Table) -> Table:
        rules: dict[str, list[str]] = {"strong": [], "weak": []}
        for feed in self.feeds_of(table):
            if (lookups := feed.source.settings.lookups) and feed.layout:
                for strength, texts in rules.items():
                    given, remembered = getattr(lookups, strength), feed.layouts[feed.layout].conventions
                    texts.append(remembered.get(lookup_strings.convention(strength), "") if given is None else given)
        return with_lookup_rules(table, **rules) if rules["strong"] else table

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Those that hang on no other."""
        return {name: table for name, table in self.all_tables.items() if not table.hangs}

    @property
    def collections(self) -> dict[str, Table]:
        return {name: self.all_tables[name] for name in self.declared.collections}

    def table_of(self, feed: Feed) -> Table:
        return self.all_tables[feed.source.settings.table]

    def parent_of(self, feed: Feed) -> Feed | None:
        """The source of the records that a listing source's lists hang on."""
        return self.feeds.get(feed.source.settings.parent[0].source or "") if feed.source.is_listing else None

    @property
    def main(self) -> Table:
        """The table that a REF, a report or a summary means unless it says otherwise."""
        return self.tables["assets"]

    def part(self, part: Part, table: Table) -> Stored:
        if table.name not in self._parts:
            self._parts[table.name] = schema.parts(table)
        return self._parts[table.name][part]

    def stored_rows(
        self, table: Table, only: dict[str, pl.Series] | None = None, as_of: int | None = None
    ) -> StoredRows:
        parts = (self.part("rows", table), self.part("unpinned", table))
        return StoredRows(*(self.store.read(part, only=only, as_of=as_of) for part in parts))

    @cached_property
    def feeds(self) -> dict[str, Feed]:
        """In rank order. A source that has left the project file ranks last, and keeps the settings that it had."""
        layouts: dict[tuple[str, int], dict[int, Layout]] = {}
        for number, source, name, text in self.store.read(schema.LAYOUTS).sort("id").iter_rows():
            layouts.setdefault((name, source), {})[number] = Layout.from_json(text)
        states = self.store.history(schema.FEEDS, where=current()).rows_by_key("source", named=True, unique=True)
        feeds, declared = [], self.declared.sources | self.declared.parts
        for (name, number), its_layouts in layouts.items():
            last = states.get(number, {})
            settings = its_layouts[last.get("layout") or max(its_layouts)].settings
            source = declared.get(name)
            if source is None or source.settings.table != settings.table:
                # What a person leaves out is not blank, so every level of a place counts as unmapped.
                settings = settings.model_copy(update={"fields": {}}) if name == MANUAL else settings
                source = Source(name, len(declared) + number, settings)
            if settings.table in self.declared.tables | self.declared.hanging:
                state_of = (last.get("layout"), last.get("delivered_at"), last.get("newest"), last.get("since", 0))
                feeds.append(Feed(number, source, its_layouts, *state_of))
        return {feed.source.name: feed for feed in sorted(feeds, key=lambda feed: feed.source.rank)}

    def may_leave_unplaced(self, table: Table) -> bool:
        """A matched table that takes inserts gives every record a row."""
        inserts = table.insert and all(feed.source.settings.insert for feed in self.feeds_of(table))
        return table.is_lookup or table.hangs or not inserts

    def unplaced(self, table: Table) -> pl.DataFrame:
        """The members that have no row."""
        members = self.part("members", table)
        return self.store.read(members, where='"row" is null') if self.may_leave_unplaced(table) else members.empty()

    def feeds_of(self, table: Table) -> list[Feed]:
        return [feed for feed in self.feeds.values() if feed.source.settings.table == table.name]

    @cached_property
    def sources(self) -> dict[int, Source]:
        return {feed.number: feed.source for feed in self.feeds.values()}

    @cached_property
    def silent(self) -> frozenset[str]:
        """The sources whose newest observation lags the project's, and which count as quiet as a whole."""
        newest = {
            name: feed.newest for name, feed in self.feeds.items() if feed.newest and not self.table_of(feed).hangs
        }
        lags = {name: max(newest.values()) - its for name, its in newest.items()}
        return frozenset(name for name, lag in lags.items() if lag > self.feeds[name].source.settings.quiet_after)

    def records(
        self,
        table: Table,
        only: pl.DataFrame | None = None,
        where: str = current(),
        *,
        with_values: bool = True,
        lent_as_of: int | None = None,
    ) -> Records:
        """The table's records, or those named by `record` and `source` in `only`, with their mappings applied."""
        in_all = self.counters.get(RECORDS, 0)
        wanted = {
            feed.source.name: only if only is None else only.filter(source=feed.number)["record"]
            for feed in self.feeds_of(table)
        }

        def of_feed(name: str) -> Records:
            feed = self.feeds[name]
            slots = feed.slots if with_values else []
            columns = ["record", "key", "gone", "layout", *slots]
            rows = reach.versions(self.store, feed.said, feed.number, columns, where, wanted[name])
            if rows.is_empty():
                return Records.concat(table, [])
            rows = sorted_by_text(rows, "key")
            rows = detached(rows, slots) if only is None and in_all >= MANY_RECORDS else rows
            index = rows.select(
                "record",
                source=feed.number,
                state=state(pl.col("gone"), pl.col("observed_at"), feed.quiet_before),
                observed_at="observed_at",
                fresh=(pl.col("since") > self.through) & ~pl.col("gone"),
            )
            said = (
                with_lent(self, feed, rows["key"], self.statements(feed, table, rows), lent_as_of)
                if with_values
                else {}
            )
            return Records(table, {feed.number: feed.source}, index.cast(INDEX), said)

        names = [name for name, records in wanted.items() if records is None or len(records)]
        parts = parallel.each(of_feed, names, rows=in_all)
        return Records.concat(table, (parts.pop(name) for name in names))

    def statements(self, feed: Feed, table: Table, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        numbers = rows["layout"].unique()
        if len(numbers) == 1:
            mapper, mappings = self.reading(feed, table, numbers[0], rows)
            in_fields = mapper.statements(mappings, table)
            return in_fields | lookup_strings.clues(mapper, table, in_fields)
        found: dict[str, list[pl.DataFrame]] = {}
        for number in numbers:
            at = (rows["layout"] == number).arg_true().cast(pl.Int64)
            for name, said in self.statements(feed, table, rows.gather(at)).items():
                found.setdefault(name, []).append(said.with_columns(at=at.gather(said["at"])))
        return {name: pl.concat(parts).sort("at", maintain_order=True) for name, parts in found.items()}

    def reading(self, feed: Feed, table: Table, number: int, rows: pl.DataFrame) -> tuple[Mapper, dict[str, Mapping]]:
        """How rows of one layout are read today. A field whose new column they lack is read as it was then."""
        layout, settings = feed.layouts[number], feed.source.settings
        wanted = layout.settings.fields if feed.source.name == MANUAL else settings.fields
        mappings = {
            name: mapping if layout.can_map(mapping) else layout.settings.fields.get(name)
            for name, mapping in wanted.items()
        }
        conventions = feed.layouts[feed.layout or number].conventions | layout.conventions
        # A convention that was declared then, and is not now, still says how these rows are written.
        declared = {
            name: getattr(settings, name) or getattr(layout.settings, name) for name in ("date_order", "decimal_mark")
        }
        mapper = Mapper(rows, replace(layout, conventions=conventions), settings.model_copy(update=declared))
        return mapper, {name: mapping for name, mapping in mappings.items() if mapping and name in table.fields}


def _with_aliases(table: Table, aliases: list[tuple[str, str, str]]) -> Table:
    fields = dict(table.fields)
    for name, spelling, alias in aliases:
        if name in fields:
            folded, meant = spelling.lower(), dict(fields[name].aliases).get(alias.lower(), alias)
            # A name that is itself a spelling stands for its own name, unless this alias turns that one round.
            alias = alias if meant.lower() in (folded, alias.lower()) else meant
            known = {each: alias if target.lower() == folded else target for each, target in fields[name].aliases}
            fields[name] = replace(fields[name], aliases=tuple((known | {folded: alias, alias.lower(): alias}).items()))
    return replace(table, fields=fields) if aliases else table
