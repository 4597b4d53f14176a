"""Consolidates one lookup table, such as products, from its own feeds and from the references to it."""

import numpy as np
import polars as pl

from stocktake.config.model import Table
from stocktake.core import warnings
from stocktake.core.arrays import gather, positions
from stocktake.core.hearing import Hearing, feed
from stocktake.core.lookup import Lookup
from stocktake.core.lookups import Lookups
from stocktake.core.plan import MEMBER, Plan
from stocktake.core.records import Records
from stocktake.core.rows import plan_lookup
from stocktake.engine.basis import Basis
from stocktake.engine.register import Register
from stocktake.engine.request import Request


class LookedUp:
    def __init__(self, register: Register, table: Table, request: Request, basis: Basis) -> None:
        self.register, self.table, self.request, name = register, table, request, table.name
        self.hears_all = basis.rules_changed or request.withdrawal
        self.stored = register.stored_rows(table)
        self.keys = keys = register.store.read(register.part("keys", table))
        if name in request.forgotten_keys:
            keys = keys.remove(pl.col("key").is_in(request.forgotten_keys[name].implode()))
        derived = request.amend(table, self.stored.as_derived)
        self.lookup = Lookup(table, derived, keys, register.counters.get(name, 1), register.sources)
        if request.full or name in request.revalue:
            self.lookup.touched.append(derived["id"] if request.full else request.revalue[name])
        if basis.rules_changed:
            self.lookup.reopen()
        ids = derived["id"]
        self.doubted = ids if basis.touches("keys", name) else request.doubted.get(name, ids.clear())
        """The rows that go unless something still leads to them."""
        self.hearings: list[Hearing] = []
        self._fed: tuple[pl.DataFrame, Records, pl.Series] | None = None
        self._planned: tuple[int, int] | None = None

    def listen(self, lookups: Lookups) -> None:
        """Reads the sources that feed this table directly. Their rows without a place are tried again."""
        register, feeds = self.register, self.register.feeds_of(self.table)
        if not feeds:
            return
        members = register.store.read(register.part("members", self.table))
        if self.hears_all or members["row"].has_nulls() or any(each.since > register.through for each in feeds):
            records = register.records(self.table)
            row = gather(members["row"], positions(members["record"].to_numpy(), records.index["record"]))
            heard = records.index["fresh"] | row.is_null() | self.hears_all
            self._fed, some, nobody = (
                (members, records, heard),
                records.take(heard.to_numpy()),
                Records.concat(self.table, []),
            )
            self.hearings = [
                Hearing(lookups, some, nobody, each, np.arange(len(some))) for each in self.table.references
            ]

    def update(self, plan: Plan, lookups: Lookups, hearings: list[Hearing]) -> None:
        if self.table.name in self.request.revalue:
            self.lookup.learn(lookups.shown(self.table.name, self.request.revalue[self.table.name]))
        if self._fed:
            self._feed(plan, lookups, *self._fed)
        for hearing in hearings:
            hearing.hear(self.table.name)
        if not self.hears_all:
            self.plan(plan, lookups)

    def _feed(self, plan: Plan, lookups: Lookups, members: pl.DataFrame, records: Records, heard: pl.Series) -> None:
        at = positions(members["record"].to_numpy(), records.index["record"])
        row = gather(members["row"], at)
        if heard.any():
            # A row that several records share is not any one's to rename.
            alone = gather(members.select(pl.when(pl.struct("source", "row").is_unique()).then("row")).to_series(), at)
            some = records.take(heard.to_numpy())
            row = row.scatter(heard.arg_true(), feed(lookups, some, self.hearings, alone.filter(heard)))
            plan.warnings += warnings.about_values(some)
        placed = records.index.select("record", "source", "state", row=row)
        plan.edit("members", self.table.name, members, placed.match_to_schema(MEMBER, missing_columns="insert"))

    def plan(self, plan: Plan, lookups: Lookups) -> None:
        """Done again at the end only if pins or defaults have added to the table since."""
        state = (len(self.lookup.touched), self.lookup.keys.height)
        if state != self._planned:
            plan_lookup(plan, lookups, self.table.name, self.stored, self.keys)
            self._planned = state
