"""Where sources disagree: the values that lost to a different one from another source."""

import numpy as np
import polars as pl

from stocktake.config.model import Field
from stocktake.core import parallel
from stocktake.core.arrays import NONE, Ints, gather
from stocktake.core.cleaning import short_name
from stocktake.core.records import GONE, Records
from stocktake.parsing.types import as_text

DISPUTE = pl.Schema(
    {
        "row": pl.Int64(),
        "field": pl.String(),
        "record": pl.Int64(),
        "source": pl.Int32(),
        "value": pl.String(),
        "winner": pl.Int32(),
    }
)


def disputes(records: Records, row: Ints, rows: pl.DataFrame) -> pl.DataFrame:
    """`row` is each record's position in `rows`. Sets are unions, so there is nothing in them to disagree on."""
    table = records.table

    def in_field(name: str) -> pl.DataFrame:
        reference = table.reference_of(name)
        winners = records.positions(rows[f"_from_{reference.name if reference else name}"])
        found = _losers(records, table.fields[name], winners[row])
        return found.with_columns(row=rows["id"].gather(row[found["at"].to_numpy()])).select(DISPUTE.names())

    def is_contested(name: str) -> bool:
        speaking = records.source[records.said(name)["at"].to_numpy()]
        return table.fields[name].type != "set" and len(speaking) > 0 and speaking[0] != speaking[-1]

    found = parallel.each(in_field, filter(is_contested, table.fields), rows=len(records))
    return pl.concat([pl.DataFrame(schema=DISPUTE), *found.values()])


def _losers(records: Records, field: Field, winner: Ints) -> pl.DataFrame:
    said = records.said(field.name)
    at = said["at"].to_numpy()
    line = np.full(len(records) + 1, NONE, np.int32)
    line[at] = np.arange(len(at))
    rival = (
        (line[winner[at]] != NONE) & (records.source[at] != records.source[winner[at]]) & (records.state[at] != GONE)
    )
    compared = said["form" if "form" in said.columns else "value"]
    pairs = pl.DataFrame(
        {
            "line": np.flatnonzero(rival),
            "theirs": compared.filter(rival),
            "ours": gather(compared, line[winner[at[rival]]]),
        }
    )
    theirs, ours = pl.col("theirs"), pl.col("ours")
    pairs = pairs.filter(theirs != ours)
    if field.compare == "hostname":
        pairs = pairs.filter(short_name(theirs) != ours, short_name(ours) != theirs)
    elif field.type == "text":
        pairs = pairs.filter(theirs.str.to_lowercase() != ours.str.to_lowercase())
    at = at[pairs["line"].to_numpy()]
    return said.gather(pairs["line"]).select(
        "at",
        field=pl.lit(field.name),
        record=records.ids[at],
        source=records.source[at],
        value=as_text(pl.col("value"), field.type),
        winner=records.source[winner[at]],
    )
