"""Identifiers as small integers, so that the steps and vetoes compare numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from stocktake.config.model import Rule
from stocktake.core import parallel
from stocktake.core.arrays import Bools, Ints, first_occurrences, greatest, least, marked, spans, varying
from stocktake.core.matching.identifiers import Identifiers, one_side, scope_of
from stocktake.core.records import Records


@dataclass(frozen=True, eq=False)
class Holdings:
    """Which owners, be they records or groups, hold which values. A value is the position of its text."""

    owner: Ints
    value: Ints
    owners: int
    texts: pl.Series

    @cached_property
    def low(self) -> Ints:
        return least(self.owner, self.value, self.owners)

    @cached_property
    def high(self) -> Ints:
        return greatest(self.owner, self.value, self.owners)

    def spanning(self, group: Ints) -> Holdings:
        """The rows whose value lies in several groups, which are the only ones that can join anything."""
        keep = varying(self.value, group.take(self.owner), len(self.texts))
        return Holdings(self.owner[keep], self.value[keep], self.owners, self.texts)

    def of_groups(self, group: Ints, wanted: Bools) -> Holdings:
        """The holdings of the groups of the wanted records."""
        keep = wanted[self.owner]
        return Holdings(group[self.owner[keep]], self.value[keep], self.owners, self.texts)

    def has(self, owners: Ints) -> Bools:
        return self.high[owners] >= 0

    def agree(self, left: Ints, right: Ints) -> Bools:
        """Whether each pair shares a value."""
        both = self.has(left) & self.has(right)
        agree: Bools = both & (self.low[left] == self.low[right])
        several = (self.low[left] != self.high[left]) | (self.low[right] != self.high[right])
        unsure = np.flatnonzero(both & several & ~agree)
        if len(unsure):
            agree[unsure] = self._overlap(left[unsure], right[unsure])
        return agree

    def differ(self, left: Ints, right: Ints) -> Bools:
        """Whether each pair both have values and share none."""
        return self.has(left) & self.has(right) & ~self.agree(left, right)

    @cached_property
    def _pairs(self) -> Ints:
        return np.sort(self.owner.astype(np.int64) << 32 | self.value)

    def _overlap(self, left: Ints, right: Ints) -> Bools:
        sides = np.stack([left, right]).astype(np.int64)
        starts = np.searchsorted(self._pairs, sides << 32)
        counts = np.searchsorted(self._pairs, sides + 1 << 32) - starts
        # Walking the smaller set keeps one large group against many small ones linear.
        small, column = counts.argmin(axis=0), np.arange(len(left))
        pair, row = spans(starts[small, column], counts[small, column])
        wanted = sides[1 - small, column][pair] << 32 | self._pairs[row] & 0xFFFFFFFF
        found = self._pairs[np.searchsorted(self._pairs, wanted).clip(max=len(self._pairs) - 1)] == wanted
        return marked(pair[found], len(left))


@dataclass(frozen=True)
class Clue:
    """One rule's values. For a rule with a host name, `values` has the short names."""

    rule: Rule
    values: Holdings
    full: Holdings | None
    one_side: Bools | None

    @property
    def steps(self) -> list[Holdings]:
        return [self.full, self.values] if self.full else [self.values]

    def usable(self, holdings: Holdings, eligible: Bools) -> tuple[Ints, Ints]:
        """The values that may join the eligible records, and the records that hold them."""
        keep = eligible[holdings.owner]
        value, record = holdings.value[keep], holdings.owner[keep]
        if self.one_side is not None:
            keep = marked(value[self.one_side[record]], len(holdings.texts))[value]
            value, record = value[keep], record[keep]
        return value, record


@dataclass(frozen=True)
class Evidence:
    records: Records
    strong: list[Clue]
    weak: list[Clue]
    names: Clue | None
    adapters: Clue | None
    catalog: Ints
    scoped: list[tuple[Holdings, Holdings]]
    """For each rule with a scope, its values and those of the scope."""

    @classmethod
    def of(cls, identifiers: Identifiers) -> Evidence:
        records = identifiers.records
        catalogs = sorted({source.settings.catalog for source in records.sources.values()})
        catalog = records.by_source(lambda source: catalogs.index(source.settings.catalog))

        def holdings(rows: pl.DataFrame, column: str) -> Holdings:
            rows = rows.select("at", column).drop_nulls()
            at, texts = rows["at"].to_numpy(), rows[column]
            compared = pl.Series(catalog[at]).cast(pl.String) + ":" + texts if len(catalogs) > 1 else texts
            return Holdings(at, first_occurrences(compared), len(records), texts)

        def clue(rule: Rule) -> Clue:
            rows = identifiers.by_rule[rule]
            full = holdings(rows, "full") if "full" in rows else None
            return Clue(rule, holdings(rows, "value"), full, one_side(records, rule) if rule.one_side else None)

        clues = parallel.each(clue, identifiers.by_rule, rows=len(records))
        strong = [clues[rule] for rule in records.table.rules if rule.strong]
        weak = [clues[rule] for rule in records.table.rules if not rule.strong]
        names, adapters = (clues[rule] if rule else None for rule in (identifiers.names, identifiers.adapters))
        scoped = [(each.values, clues[scope].values) for each in strong if (scope := scope_of(each.rule))]
        return cls(records, strong, weak, names, adapters, catalog, scoped)
