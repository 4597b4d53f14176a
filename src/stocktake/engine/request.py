"""What a decision or a rollback asks of a consolidation, beyond taking up what is pending."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from stocktake.config.model import Table
from stocktake.core.matching.identifiers import Ignored

PAST = pl.Schema({"record": pl.Int64(), "former": pl.Int64(), "senior": pl.Boolean(), "loosened": pl.Boolean()})


@dataclass(frozen=True)
class Request:
    rematch: dict[str, pl.Series] = field(default_factory=dict)
    """For each table, the rows to match again."""
    revalue: dict[str, pl.Series] = field(default_factory=dict)
    """For each table, the rows whose values to work out again."""
    past: dict[str, pl.DataFrame] = field(default_factory=dict)
    """For each table, corrections to what is remembered of its records, in columns of `PAST`; null leaves as is."""
    ignoring: dict[str, Ignored] = field(default_factory=dict)
    """For each table, values that are ignored from now on. All their holders are in reach of `rematch`."""
    full: bool = False
    """Derive everything, not only what the changes can reach."""
    withdrawal: bool = False
    """Something said has been taken back."""
    amend: Callable[[Table, pl.DataFrame], pl.DataFrame] = lambda table, rows: rows
    """Corrects the stored rows that values are carried over from."""
    doubted: dict[str, pl.Series] = field(default_factory=dict)
    """For each lookup table, the rows that it gave rise to."""
    forgotten_keys: dict[str, pl.Series] = field(default_factory=dict)


def row_ids(*parts: pl.Series | None) -> pl.Series:
    given = [part.alias("row") for part in parts if part is not None]
    return pl.concat([pl.Series("row", [], pl.Int64), *given]).drop_nulls().unique()
