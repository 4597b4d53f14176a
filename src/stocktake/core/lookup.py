"""One lookup table, such as products: its rows are found by their unique field first, and by composite key second."""

from dataclasses import dataclass, field

import polars as pl

from stocktake.config.model import MANUAL, Source, Table
from stocktake.core.arrays import NONE, nulls, positions
from stocktake.core.keys import composite_key, dormant, is_unique, unique_key
from stocktake.core.lookup_values import attributes, updates

_FEW_AMONG_MANY = 10


@dataclass
class Lookup:
    """A working copy. *Claims* are rows of the table's columns, best first, with `_source` and `_may_insert`."""

    table: Table
    rows: pl.DataFrame
    """With `_by_<field>`, the source of each value."""
    keys: pl.DataFrame
    next_id: int
    sources: dict[int, Source]
    touched: list[pl.Series] = field(default_factory=list)
    """The rows that may differ from what is stored."""
    reassigned: list[int] = field(default_factory=list)
    """The rows that lost a key to another row."""
    has_learnt: bool = False
    """Whether it has been given a key."""

    def __post_init__(self) -> None:
        # A stored value without a source is a default, and must not stand in the way of a real one.
        defaults = [
            name for name, spec in self.table.own_fields.items() if name not in self.table.unique + self.table.key
        ]
        if self.rows.height:
            self.rows = self.rows.with_columns(
                pl.when(pl.col(f"_by_{name}").is_not_null()).then(name) for name in defaults
            )

    def reopen(self) -> None:
        """After a change of rules the best claim overrules what a row holds. Negated, a source ranks below all."""
        self.rows = self.rows.with_columns(-pl.col("^_by_.*$"))

    def drop(self, ids: pl.Series) -> None:
        """Drops these rows, and ends what `reopen` began."""
        self.touched.append(self.rows["id"])
        self.rows = self.rows.remove(pl.col("id").is_in(ids.implode())).with_columns(pl.col("^_by_.*$").abs())
        self.keys = self.keys.with_columns(
            pl.when(pl.col("row").is_in(ids.implode())).then(dormant(pl.col("key"))).otherwise("key")
        )
        self.keys = self.keys.unique("key", keep="last", maintain_order=True)

    def learn(self, rows: pl.DataFrame) -> None:
        """Lets the names that people gave to rows find them too."""
        found = self._keyed(rows).with_columns(row=rows["id"])
        for kind in ("unique", "composite"):
            self._remember(
                found.filter(pl.col(f"by_{kind}").is_null()).select("row", key=kind).drop_nulls().unique("key")
            )

    def find(self, claims: pl.DataFrame) -> pl.DataFrame:
        """Each claim's `row`, and whether it is `waiting`: its first key found nothing, and might later."""
        found = self._keyed(claims)
        fits = pl.col("unique").is_null() | ~self._has_unique(pl.col("by_composite"), found["by_composite"])
        first = pl.when(pl.col("unique").is_null()).then("by_composite").otherwise("by_unique")
        return found.select(
            row=pl.coalesce("by_unique", pl.when(fits).then("by_composite")),
            waiting=first.is_null() & pl.coalesce("unique", "composite").is_not_null(),
        )

    def allowed(self, claims: pl.DataFrame) -> pl.DataFrame:
        """The claims of the sources that may touch this table, with whether each `_may_insert`."""
        gate, source = self.table.added_by, pl.col("_source")
        barred = [number for number, each in self.sources.items() if gate and not getattr(each.settings, gate)]
        by_hand = [number for number, each in self.sources.items() if each.name == MANUAL]
        dependent = [
            number
            for number, each in self.sources.items()
            if not each.settings.insert and each.settings.table == self.table.name
        ]
        may_insert = source.is_null() | source.is_in(by_hand) | (self.table.insert & ~source.is_in(dependent))
        return claims.remove(source.is_in(barred)).with_columns(_may_insert=may_insert)

    def admit(self, claims: pl.DataFrame, *, direct: bool = False) -> pl.Series:
        """Adds the rows and keys that the claims need, lets them update rows, and returns each claim's row.

        `direct` claims come from a feed of this very table, and may name their `_former` row.
        """
        former = claims["_former"] if direct else pl.lit(None, pl.Int64)
        found = self._keyed(claims).with_columns(former=former, may_insert=claims["_may_insert"])
        others = self._further_keys(claims) if direct else pl.DataFrame(schema={"claim": pl.UInt32, "key": pl.String})
        found = self._released(found, claims["_source"]) if direct and self.table.unique else found
        found = self._place_by_composite(self._place_by_unique(found, others))
        self._hand_over(others.join(found, on="claim").select("key", "row").drop_nulls())
        added = found.select(id="row").filter(positions(self.rows["id"].to_numpy(), found["row"]) == NONE).drop_nulls()
        if (added := added.unique().sort("id")).height:
            self.rows = pl.concat([self.rows, added], how="diagonal")
            self.touched.append(added["id"])
        may_change = pl.col("id").is_not_null() if self.table.update else pl.col("id").is_in(added["id"].implode())
        speaking = claims.with_columns(id=found["row"]).filter(may_change)
        self._update(speaking, direct=direct)
        return found["row"]

    def _released(self, found: pl.DataFrame, source: pl.Series) -> pl.DataFrame:
        """An address that its list no longer gives to the row that it leads to is free for somebody else."""
        name, row = self.table.unique[0], pl.col("by_unique")
        held = self.rows.select(by_unique="id", held=unique_key(pl.col(name)), holder=pl.col(f"_by_{name}").abs())
        renamed = found.select(by_unique="former", stated="unique").drop_nulls().unique("by_unique")
        current = found.join(held, on="by_unique", how="left", maintain_order="left").join(
            renamed, on="by_unique", how="left", maintain_order="left"
        )
        is_free = (
            current.select(
                (pl.coalesce("stated", "held") != pl.col("unique"))
                & (pl.col("holder") == source)
                & row.ne_missing(pl.col("former"))
            )
            .to_series()
            .fill_null(False)
        )
        self.reassigned += found["by_unique"].filter(is_free).to_list()
        return found.with_columns(by_unique=pl.when(~is_free).then(row))

    def with_keys(self, claims: pl.DataFrame) -> pl.DataFrame:
        """Claims that are both admitted and found need their keys spelled only once."""
        unique = unique_key(pl.col(self.table.unique[0])) if self.table.unique else pl.lit(None, pl.String)
        return claims.with_columns(_unique=unique, _composite=composite_key(self.table))

    def _keyed(self, claims: pl.DataFrame) -> pl.DataFrame:
        keys = claims if "_unique" in claims.columns else self.with_keys(claims)
        found = keys.select(unique="_unique", composite="_composite").with_row_index("claim")
        return found.with_columns(
            by_unique=self._rows_of(found["unique"]), by_composite=self._rows_of(found["composite"])
        )

    def _rows_of(self, keys: pl.Series) -> pl.Series:
        if not (keys.count() and self.keys.height):
            return nulls(self.keys["row"], len(keys))
        known = self.keys
        if len(keys) < known.height / _FEW_AMONG_MANY:  # A join would put all that are known into a hash table.
            known = known.filter(pl.col("key").is_in(keys.implode()))
        return keys.to_frame("key").join(known, on="key", how="left", maintain_order="left")["row"]

    def _has_unique(self, row: pl.Expr, candidates: pl.Series) -> pl.Expr:
        if not (self.table.unique and candidates.count()):
            return pl.lit(False)
        return row.is_in(self.keys.filter(is_unique(pl.col("key")))["row"].implode())

    def _further_keys(self, claims: pl.DataFrame) -> pl.DataFrame:
        rows = claims.with_row_index("_claim")
        parts = [
            (rows.explode(name) if self.table.fields[name].type == "set" else rows).select(
                claim="_claim", key=unique_key(pl.col(name))
            )
            for name in self.table.unique[1:]
            if name in claims.columns
        ]
        further = pl.concat([pl.DataFrame(schema={"claim": pl.UInt32, "key": pl.String}), *parts]).drop_nulls().unique()
        return further.filter(pl.col("key").is_unique())  # A mailbox that two people share names neither.

    def _place_by_unique(self, found: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        """A new unique value takes its record's former row, or a row that nobody else could mean, or a new one."""
        new = found.filter(pl.col("unique").is_not_null(), pl.col("by_unique").is_null())
        if not new.height:
            return found.with_columns(row="by_unique")
        further = others.with_columns(by_further=self._rows_of(others["key"])).remove(
            self._is_fed(pl.col("by_further"))
        )
        new = new.join(further.group_by("claim").agg(pl.min("by_further")), on="claim", how="left")
        vacant = pl.when(~self._has_unique(pl.col("by_composite"), new["by_composite"])).then("by_composite")
        subjects = (
            new.with_columns(candidate=pl.coalesce("by_further", vacant))
            .group_by("unique")
            .agg(pl.min("claim", "former", "candidate"), pl.any("may_insert"))
            .sort("claim")
        )
        sole = pl.when(pl.col("candidate").is_unique()).then("candidate")
        subjects = self._numbered(subjects.with_columns(row=pl.coalesce("former", sole)), "unique")
        self._remember(subjects.select("row", key="unique").drop_nulls())
        placed = found.join(subjects.select("unique", "row"), on="unique", how="left", maintain_order="left")
        return placed.with_columns(row=pl.coalesce("by_unique", "row"))

    def _place_by_composite(self, found: pl.DataFrame) -> pl.DataFrame:
        """A new composite key names the one row that has it. Where several do, claims without more get their own."""
        bare = pl.col("unique").is_null()
        new = found.filter(
            pl.col("composite").is_not_null(), pl.col("by_composite").is_null(), bare | pl.col("row").is_not_null()
        )
        if not new.height:
            return found.with_columns(row=pl.when(bare).then("by_composite").otherwise("row"))
        subjects = (
            new.with_columns(former=pl.when(bare).then("former"), may_insert=bare & pl.col("may_insert"))
            .group_by("composite")
            .agg(pl.min("claim", "former", "row"), pl.any("may_insert"), last=pl.max("row"))
            .sort("claim")
        )
        shared = self.keys.filter(pl.col("row").is_null())["key"].implode()
        sole = pl.when(pl.col("row") == pl.col("last"), ~pl.col("composite").is_in(shared)).then("row")
        subjects = self._numbered(subjects.with_columns(row=pl.coalesce(sole, "former")), "composite")
        self._remember(subjects.filter(pl.coalesce("row", "last").is_not_null()).select("row", key="composite"))
        placed = found.join(subjects.select("composite", new="row"), on="composite", how="left", maintain_order="left")
        return placed.with_columns(row=pl.when(bare).then(pl.coalesce("by_composite", "new")).otherwise("row"))

    def _numbered(self, subjects: pl.DataFrame, key: str) -> pl.DataFrame:
        earlier = self._rows_of(subjects.select(dormant(pl.col(key))).to_series())
        is_free = pl.Series(positions(self.rows["id"].to_numpy(), earlier) == NONE) & earlier.is_first_distinct()
        subjects = subjects.with_columns(row=pl.coalesce("row", pl.when("may_insert", is_free).then(earlier)))
        is_new = (subjects["row"].is_null() & subjects["may_insert"]).cast(pl.Int64)
        number = pl.when(is_new == 1).then(is_new.cum_sum() + (self.next_id - 1))
        self.next_id += int(is_new.sum())
        return subjects.with_columns(row=pl.coalesce("row", number))

    def _remember(self, keys: pl.DataFrame) -> None:
        if keys.height:
            self.has_learnt = True
            self.keys = pl.concat([self.keys.join(keys, on="key", how="anti"), keys.select("key", "row")])

    def _is_fed(self, row: pl.Expr) -> pl.Expr:
        """Whether a row's unique value came from a feed of this table, so that it stands for something of its own."""
        feeds = [number for number, source in self.sources.items() if source.settings.table == self.table.name]
        fed = self.rows.filter(pl.col(f"_by_{self.table.unique[0]}").abs().is_in(feeds))
        return row.is_in(fed["id"].implode())

    def _hand_over(self, further: pl.DataFrame) -> None:
        """A person's further address leads to that person from now on, even if it once made a row of its own."""
        if further.height:
            further = further.with_columns(holder=self._rows_of(further["key"]))
            further = further.remove(self._is_fed(pl.col("holder")) | (pl.col("holder") == pl.col("row")))
            self.reassigned += further["holder"].drop_nulls().to_list()
            self._remember(further)

    def _update(self, claims: pl.DataFrame, *, direct: bool) -> None:
        for name in attributes(self.table):
            if name in claims.columns and (direct or claims[name].count()):
                changed = updates(self.table, name, self.rows, claims, self.sources, direct=direct)
                if changed.height:
                    self.touched.append(changed["id"])
                    self.rows = self.rows.update(changed, on="id", include_nulls=True, maintain_order="left")
