"""The keys by which a reference finds its row in a lookup table."""

import numpy as np
import polars as pl

from stocktake.config.model import Reference, Table
from stocktake.core.arrays import Bools, Ints
from stocktake.core.records import Records

KEY = pl.Schema({"key": pl.String(), "row": pl.Int64()})
"""A row keeps every key that it was ever known by. A null row marks a composite key that several rows share."""

_UNIQUE, _DORMANT = "=\x1f", "\x1e"


def unique_key(value: pl.Expr) -> pl.Expr:
    return pl.lit(_UNIQUE) + value.str.to_lowercase()


def dormant(key: pl.Expr) -> pl.Expr:
    """The key of a row that was dropped. It finds nothing, but gives the id back if the row is needed again."""
    return pl.when(key.str.starts_with(_DORMANT)).then(key).otherwise(pl.lit(_DORMANT) + key)


def is_unique(key: pl.Expr) -> pl.Expr:
    return key.str.starts_with(_UNIQUE)


def composite_key(table: Table) -> pl.Expr:
    """Null unless all parts are there. A place's level is keyed within the levels above it, skipped ones too."""
    if not table.key:
        return pl.lit(None, pl.String)
    above = [pl.col(name).cast(pl.String).fill_null("") for name in parent_ids(table)]
    return pl.concat_str(*above, *(pl.col(name).str.to_lowercase() for name in table.key), separator="\x1f")


def parent_ids(table: Table) -> list[str]:
    return [name for each in table.references if table.above and each.levels == table.above for name in each.ids]


def reference_texts(records: Records, reference: Reference, at: Ints) -> pl.DataFrame:
    return pl.DataFrame([records.values(name, at, sound=True) for name in (*reference.fields, *reference.borrowed)])


def key_texts(records: Records, reference: Reference, at: Ints, texts: pl.DataFrame) -> pl.DataFrame:
    """The texts that find rows. A place skips levels that the source does not map, and ends at the first blank."""
    if not reference.is_place:
        return texts
    ended, levels = np.zeros(len(at), bool), []
    for name in reference.fields:
        levels.append(texts[name].set(pl.Series(ended), None) if ended.any() else texts[name])
        ended |= blank_where_mapped(records, at, texts[name])
    return pl.DataFrame(levels)


def blank_where_mapped(records: Records, at: Ints, values: pl.Series) -> Bools:
    mapping = [number for number, source in records.sources.items() if values.name in source.settings.fields]
    return values.is_null().to_numpy() & np.isin(records.source[at], mapping) if mapping else np.zeros(len(at), bool)


def is_complete(reference: Reference, target: Table) -> pl.Expr:
    """Over key texts: whether they can find a row."""
    if reference.is_place:
        return any_given(reference.fields)
    whole = [pl.all_horizontal(pl.col(*target.key).is_not_null())] if target.key else []
    return pl.any_horizontal(*whole, *(pl.col(name).is_not_null() for name in target.unique[:1]))


def any_given(names: tuple[str, ...]) -> pl.Expr:
    return pl.any_horizontal(pl.col(*names).is_not_null())
