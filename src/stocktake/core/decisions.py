"""What people have decided, and what of it is in force."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from stocktake.parsing.types import DTYPES

DECISION = pl.Schema(
    {
        "id": pl.Int64(),
        "kind": pl.String(),  # merge, split, pin, alias, ignore or exempt
        "table": pl.String(),
        "row": pl.Int64(),
        "field": pl.String(),  # Also the rule of an ignored value, and the source of an exemption.
        "value": pl.String(),
        "subject": pl.String(),  # The spelling that an alias replaces, or what a merge or split was asked about.
        "who": pl.String(),
        "why": pl.String(),
        "made_at": DTYPES["time"],
        "expires_at": DTYPES["time"],
    }
)
CONCERNED = pl.Schema(
    {"decision": pl.Int64(), "record": pl.Int64(), "row": pl.Int64(), "side": pl.Int64(), "named": pl.Boolean()}
)
"""The records that a merge or a split concerns, the row that each was in, and whether a REF named it.

In a merge the side is null.
"""


@dataclass(frozen=True)
class Decisions:
    made: pl.DataFrame
    concerned: pl.DataFrame

    def of(self, kind: str, table: str) -> pl.DataFrame:
        return self.made.filter(kind=kind, table=table).sort("id") if self.made.height else self.made

    def without(self, ids: pl.Series) -> Self:
        gone = ids.implode()
        made, concerned = (
            self.made.remove(pl.col("id").is_in(gone)),
            self.concerned.remove(pl.col("decision").is_in(gone)),
        )
        return type(self)(made, concerned)

    def partings(self) -> pl.DataFrame:
        return self.concerned.drop_nulls("side")

    def bonds(self) -> pl.DataFrame:
        """Rows of `bond` and `record`. A later split cuts an earlier merge along its sides."""
        merges = self.concerned.filter(pl.col("side").is_null()).select("record", merge="decision")
        cuts = (
            merges.join(self.partings(), on="record")
            .filter(pl.col("decision") > pl.col("merge"))
            .filter(pl.col("side").n_unique().over("merge", "decision") > 1)
            .group_by("merge", "record")
            .agg(cut=pl.format("{}:{}", "decision", "side").sort().str.join(" "))
        )
        pieces = merges.join(cuts, on=["merge", "record"], how="left")
        return pieces.select("record", bond=pl.format("{} {}", "merge", pl.col("cut").fill_null("")).rank("dense"))

    def released_by(self, revoked: pl.Series) -> pl.DataFrame:
        """The records that later merges hold only because a revoked merge had brought them to the row."""
        merges = self.concerned.filter(pl.col("side").is_null())
        ending = pl.col("decision").is_in(revoked.implode())
        brought = merges.filter(ending).select("record", first="decision", part="row")
        later = merges.remove(ending).join(brought, on="record").filter(pl.col("decision") > pl.col("first"))
        meant = pl.col("part").sort_by(~pl.col("named"), "part").first().over("decision", "row", "first")
        return later.filter(pl.col("part") != meant).select(CONCERNED.names()).unique()

    def ignored(self, table: str) -> frozenset[tuple[str, str]]:
        ignored = self.of("ignore", table)
        return frozenset(zip(ignored["field"], ignored["value"], strict=True))


def past_after_split(members: pl.DataFrame) -> pl.DataFrame:
    """Rows of `record` and `former` that make each side of a split a former row of its own.

    `members` has `record`, `row`, `side` and `since` (the commit at which it first had that row).
    The id stays with the side that had it first, and on a tie with the lowest side.
    """
    keeper = pl.col("side").sort_by(pl.col("side").is_null(), "since", "side").first().over("row")
    leaving = members.filter(pl.col("side") != keeper)
    return leaving.select("record", former=-pl.col("record").min().over("row", "side"))
