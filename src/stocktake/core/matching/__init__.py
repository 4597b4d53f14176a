"""Which records are one thing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stocktake.config.model import MANUAL
from stocktake.core.arrays import NONE, Ints, gather, marked
from stocktake.core.decisions import Decisions
from stocktake.core.matching.evidence import Evidence
from stocktake.core.matching.ids import assign_ids, merged_after
from stocktake.core.matching.past import Past
from stocktake.core.matching.reviews import open_reviews
from stocktake.core.matching.steps import Constraints, Matcher
from stocktake.core.plan import MOST_NOTED_RULES
from stocktake.core.records import Records


@dataclass(frozen=True)
class Placement:
    members: pl.DataFrame
    """A line for each record, in order."""
    merged: pl.DataFrame
    reviews: pl.DataFrame
    next_id: int


def place(
    evidence: Evidence,
    history: pl.DataFrame,
    lost: pl.DataFrame,
    merged: pl.DataFrame,
    decisions: Decisions,
    next_id: int,
) -> Placement:
    """Gives every record its row.

    `history` has a line for each record, in order: the row that it `was` in; its `former` row, which is
    the same unless corrected (below zero for a part that stays together but keeps no id); `senior` and
    `loosened` as in `Past`; and `changed`, `had` and `lost`, which are null for a record that is as it was.
    `lost` has rows of `record`, `row` and `founder` for the ids that ended in merges.
    """
    records = evidence.records
    constraints = constraints_of(records, decisions)
    has_former = history["former"].is_not_null().to_numpy()
    former = np.full(len(records), NONE)
    former_ids, former[has_former] = np.unique(history["former"].drop_nulls().to_numpy(), return_inverse=True)
    has_strong = np.logical_or.reduce([former < NONE, *(clue.values.high >= 0 for clue in evidence.strong)])
    flags = history.select(
        intact=(pl.col("had") & ~pl.col("lost")).fill_null(pl.Series(has_strong)),
        unchanged=~pl.col("changed").fill_null(False),
        loosened="loosened",
        senior="senior",
    )
    intact, unchanged, loosened, senior = (flag.to_numpy() for flag in flags)
    dependent = records.where_source(lambda source: not source.settings.insert)
    match = Matcher(evidence, constraints).match(Past(former, intact, unchanged, loosened, senior, dependent))

    may_insert = has_former | records.table.insert | records.where_source(lambda source: source.name == MANUAL)
    lost = lost.with_columns(at=records.positions(lost["record"])).filter(pl.col("at") != NONE)
    heirs = match.heirs
    if dependent.any():
        stands = np.append(marked(match.group[~dependent], len(records))[match.group], False)
        heirs, lost = np.where(stands[heirs], heirs, NONE), lost.filter(stands[lost["at"].to_numpy()])
    ids = assign_ids(match.group, former_ids, heirs, lost, may_insert & ~dependent, next_id)
    links, record = match.links, records.index["record"]
    clues = [*evidence.strong, *evidence.weak][:MOST_NOTED_RULES]
    noted = [(clue.values.high >= 0).astype(np.int32) << bit for bit, clue in enumerate(clues)]
    members = pl.DataFrame(
        {
            "record": record,
            "source": records.source,
            "row": pl.Series(ids.row).replace(NONE, None),
            "state": records.state,
            "has_values": np.bitwise_or.reduce([np.zeros(len(records), np.int32), *noted]),
            "rule": gather(pl.Series(links.names), links.rule),
            "from_record": gather(record, links.left),
            "to_record": gather(record, links.right),
        }
    )
    return Placement(
        members,
        merged_after(merged, ids, lost, history["was"]),
        open_reviews(evidence, match, ids.row, constraints),
        ids.next_id,
    )


def constraints_of(records: Records, decisions: Decisions) -> Constraints:
    def located(rows: pl.DataFrame, *columns: str) -> list[Ints]:
        rows = rows.with_columns(at=records.positions(rows["record"])).filter(pl.col("at") != NONE)
        return [rows[column].cast(pl.Int64).to_numpy() for column in columns]

    bond, bound = located(decisions.bonds(), "bond", "at")
    parted, decision, side = located(decisions.partings(), "at", "decision", "side")
    return Constraints((bond, bound), (parted, decision, side))
