"""What records' references say, heard by the lookup tables one level at a time."""

import numpy as np
import polars as pl

from stocktake.config.model import Reference
from stocktake.core.arrays import Ints, gather, positions
from stocktake.core.keys import any_given, blank_where_mapped, is_complete, key_texts, parent_ids, reference_texts
from stocktake.core.lookups import Lookups, Trail
from stocktake.core.records import Records
from stocktake.core.warnings import about_records


class Hearing:
    """Lets records add and update the rows that one of their references names."""

    def __init__(
        self,
        lookups: Lookups,
        records: Records,
        before: Records,
        reference: Reference,
        at: Ints,
        *,
        described: bool = False,
    ) -> None:
        """With `described`, fields that the referenced table has too fill its gaps, as a product's publisher does."""
        self.reference, self.at = reference, at[np.argsort(records.state[at], kind="stable")]
        self._ids = pl.Series(records.ids[self.at])
        self._texts = texts = reference_texts(records, reference, self.at)
        target = lookups.tables[reference.levels[-1]].table
        keys = key_texts(records, reference, self.at, texts).with_columns(_source=records.source[self.at])
        if described:
            keys = keys.hstack(
                [records.values(name, self.at) for name in target.own_fields if name in records.table.own_fields]
            )
        if target.unique and len(before):
            was = reference_texts(before, reference, before.positions(self._ids))
            was, now = (each.select(pl.all().str.to_lowercase()) for each in (was, texts))
            same_row = now[target.unique[0]] == was[target.unique[0]]
            keys = keys.with_columns(
                ((was[name] != now[name]) & same_row).alias(f"_corrects_{name}") for name in was.columns
            )
        self._complete = keys.select(is_complete(reference, target)).to_series()
        self.trail = Trail(lookups, reference, keys)
        self.warnings: list[pl.DataFrame] = []

    def hear(self, table: str) -> None:
        if table in self.reference.levels:
            self.trail.advance()
        if table == self.reference.levels[-1]:
            self.warnings = self._warnings()
            del self._texts, self._ids  # As large as the records, and of no more use.

    def forget(self) -> None:
        """Keeps only the warnings."""
        del self.trail, self.at

    def _warnings(self) -> list[pl.DataFrame]:
        reference, found = self.reference, self.trail.end()
        given = self._texts.select(any_given(reference.fields)).to_series()
        unlinked = found["_waiting"] if reference.is_place else self._complete & found[reference.ids[0]].is_null()
        text = pl.concat_str(pl.all(), separator=" / ", ignore_nulls=True)
        return [
            about_records(
                kind, reference.ids[0], self._ids.filter(which), self._texts.filter(which).select(text).to_series()
            )
            for kind, which in (("partial", given & ~self._complete), ("unlinked", unlinked))
            if which.any()
        ]


def feed(lookups: Lookups, records: Records, hearings: list[Hearing], former: pl.Series) -> pl.Series:
    """Takes the records of sources that feed a lookup table directly, and returns the row of each, if any.

    `hearings` are of these records' own references, and are over.
    """
    table, everyone = records.table, np.arange(len(records))
    lookup = lookups.tables[table.name]
    claims = pl.DataFrame([records.values(name, everyone, sound=True) for name in table.fields])
    claims = claims.with_columns(_source=records.source, _former=former, _at=everyone, _state=records.state)
    placeless = pl.repeat(False, len(records), eager=True)
    for hearing in hearings:
        reference, found = hearing.reference, hearing.trail.end().gather(np.argsort(hearing.at))
        claims = claims.hstack(found.select(reference.ids))
        if reference.levels == table.above:
            blanks = [blank_where_mapped(records, everyone, claims[name]) for name in reference.fields]
            placeless = found["_waiting"] | pl.Series(np.logical_or.reduce(blanks))
    if above := parent_ids(table):
        # The same record in another building is another room, not this one renamed.
        stays = lookup.rows.select(*above, _former="id").with_columns(_stays=True)
        claims = claims.join(stays, on=["_former", *above], how="left", nulls_equal=True, maintain_order="left")
        claims = claims.with_columns(_former=pl.when("_stays").then("_former"))
    claims = claims.filter(~placeless).sort("_state", maintain_order=True)
    allowed = lookup.allowed(claims)
    placed = allowed.select("_at", row=lookup.admit(allowed, direct=True))
    barred = claims.join(placed, on="_at", how="anti")
    placed = pl.concat([placed, barred.select("_at", row=lookup.find(barred)["row"])])
    lookups.used[table.name].append(placed["row"])
    return gather(placed["row"], positions(placed["_at"].to_numpy(), pl.Series(everyone)))
