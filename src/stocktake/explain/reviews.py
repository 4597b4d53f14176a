"""The open questions with their evidence, and the decisions that answer them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from stocktake.config.model import Table
from stocktake.core.arrays import gather, positions
from stocktake.core.decisions import DECISION
from stocktake.core.matching.reviews import KINDS
from stocktake.core.records import GONE, STATES
from stocktake.engine import deciding
from stocktake.engine.deciding import Ruling
from stocktake.engine.finding import members_of
from stocktake.engine.register import Register
from stocktake.engine.request import Request, row_ids
from stocktake.errors import UsageError, suggestion
from stocktake.explain.dossier import Dossier
from stocktake.explain.joins import proven_parts
from stocktake.parsing.types import as_text

Answer = Literal["merge", "apart", "ignore"]

MOST_SHOWN = 6
"""How many of a review's rows its evidence shows."""
MOST_MERGED = 10
"""A review about more rows than this is merged only when it is named, never along with its kind."""

_WITHIN_A_ROW = ("conflict", "renamed")


@dataclass(frozen=True)
class Review:
    id: int
    kind: str
    rule: str
    value: str
    reason: str
    table: str
    rows: int
    evidence: pl.DataFrame
    """The records of its first rows, with their identifiers side by side."""


@dataclass(frozen=True)
class Selection:
    ids: Sequence[int] = ()
    kind: str | None = None
    rule: str | None = None

    def lines(self, register: Register) -> dict[str, pl.DataFrame]:
        """For each table, a line for each chosen review and each row that it concerns."""
        if self.kind is not None and self.kind not in KINDS:
            raise UsageError(
                f'There is no kind "{self.kind}".{suggestion(self.kind, KINDS)} The kinds are {", ".join(KINDS)}.'
            )
        rules = [rule.name for table in register.tables.values() for rule in table.rules]
        if self.rule is not None and self.rule not in rules:
            raise UsageError(f'There is no rule "{self.rule}". The rules are {", ".join(rules)}.')
        wanted: dict[str, list[Any]] = {
            "id": list(self.ids),
            "kind": [self.kind] * bool(self.kind),
            "rule": [self.rule] * bool(self.rule),
        }
        only = {column: pl.Series(values) for column, values in wanted.items() if values}
        matched = (table for table in register.tables.values() if not table.is_lookup)
        found = {
            table.name: register.store.read(register.part("reviews", table), only=only).sort("id", "row")
            for table in matched
        }
        if missing := sorted(set(self.ids).difference(*(lines["id"] for lines in found.values()))):
            raise UsageError(f"Review {missing[0]} is not open. `stocktake reviews` lists those that are.")
        return {name: lines for name, lines in found.items() if lines.height}


def reviews(register: Register, selection: Selection, limit: int | None) -> list[Review]:
    found: list[Review] = []
    for name, lines in selection.lines(register).items():
        asked = lines.group_by("id", "kind", "rule", "value", "reason", maintain_order=True).agg(
            pl.len().alias("rows"), pl.col("row").head(MOST_SHOWN)
        )
        asked = asked if limit is None else asked.head(max(limit - len(found), 0))
        if asked.height:
            shown = asked.select("id", "row").explode("row")
            evidence = _evidence(Dossier(register, register.tables[name], shown["row"].unique()))
            row_id = register.tables[name].id_field
            by_review = (
                shown.rename({"row": row_id})
                .join(evidence, on=row_id, maintain_order="left_right")
                .partition_by("id", as_dict=True, include_key=False)
            )
            found += [
                Review(**each, table=name, evidence=by_review[each["id"],])
                for each in asked.drop("row").iter_rows(named=True)
            ]
    return found


def _evidence(dossier: Dossier) -> pl.DataFrame:
    table, everyone = dossier.table, np.arange(len(dossier.records))
    names = dict.fromkeys(name for rule in dossier.identifiers.by_rule for name in rule.fields)
    identifiers = pl.DataFrame([dossier.records.values(name, everyone) for name in names])
    about = dossier.members.select(
        pl.col("row").alias(table.id_field),
        record="name",
        presence=pl.col("state").replace_strict(dict(enumerate(STATES))),
        last_seen="observed_at",
    )
    return about.hstack(identifiers.select(as_text(pl.col(name), table.field_or_clue(name).type) for name in names))


def answer(register: Register, selection: Selection, how: Answer) -> Ruling:
    """The decisions that answer the reviews, and notes on those that the answer does not fit."""
    if how not in ("merge", "apart", "ignore"):
        raise UsageError(f'The answers are merge, apart and ignore, not "{how}".')
    if not (selection.ids or selection.kind or selection.rule):
        raise UsageError("Name the reviews to answer: by their ids, or all of a --kind or a --rule.")
    found = selection.lines(register)
    if len(found) != 1:
        raise UsageError("Answer the reviews of one table at a time." if found else "No such review is open.")
    (name, lines), notes = found.popitem(), []
    unfit, why = pl.lit(False), ""
    if how == "ignore":
        unfit, why = (
            pl.col("kind").is_in(_WITHIN_A_ROW),
            "is not about one shared value, so its answer is merge or apart",
        )
    elif how == "merge" and not selection.ids:
        unfit, why = (
            pl.len().over("id") > MOST_MERGED,
            f"is about more than {MOST_MERGED} {name}, so it is merged only by its id",
        )
    if skipped := lines.filter(unfit)["id"].unique().sort().to_list():
        more = f" The same holds for {len(skipped) - 1:,} more." if len(skipped) > 1 else ""
        if selection.ids or lines.remove(unfit).is_empty():
            raise UsageError(f"Review {skipped[0]} {why}.{more}")
        notes.append(f"Review {skipped[0]} {why}, and stays open.{more}")
    return replace(_ruling(register, register.tables[name], lines.remove(unfit), how), notes=tuple(notes))


def _ignoring(table: Table, lines: pl.DataFrame) -> Request:
    """The index leads from a review's rows to every holder of its value, unless its rule leaves some sources out."""
    if any(rule.sources for rule in table.rules if rule.name in lines["rule"]):
        return Request()
    values = frozenset(lines.select("rule", "form").iter_rows())
    return Request(rematch={table.name: row_ids(lines["row"])}, ignoring={table.name: values})


def _ruling(register: Register, table: Table, lines: pl.DataFrame, how: Answer) -> Ruling:
    lines = lines.with_columns(decision=pl.col("id").rank("dense").cast(pl.Int64) - 1)
    asked = lines.unique("decision", maintain_order=True)
    made = asked.select(id="decision", subject=pl.format("review {}: {} {}", "id", "rule", "value"))
    if how == "ignore":
        made = made.with_columns(
            kind=pl.lit("ignore"), table=pl.lit(table.name), field=asked["rule"], value=asked["form"]
        )
        return Ruling(made.match_to_schema(DECISION, missing_columns="insert"), request=_ignoring(table, lines))
    concerned = lines.select("decision", "kind", "row", asked="rule").join(
        members_of(register, table, lines["row"].unique()), on="row"
    )
    if how == "merge":
        return deciding.grouped(register, table, "merge", made, concerned.with_columns(side=None))
    within = pl.col("kind").is_in(_WITHIN_A_ROW)
    sided = [concerned.remove(within).with_columns(side="row")]
    if (inside := concerned.filter(within)).height:
        dossier = Dossier(register, table, inside["row"].unique())
        sided += [
            part.with_columns(side=_sides(dossier, kind, rule, part["record"]))
            for (kind, rule), part in inside.group_by("kind", "asked")
        ]
    return deciding.grouped(register, table, "split", made, pl.concat(sided).drop_nulls("side"))


def _sides(dossier: Dossier, kind: str, rule: str, record: pl.Series) -> pl.Series:
    """How one row's records fall apart: by what the evidence ties together, or by the value in conflict."""
    at = dossier.records.positions(record)
    if kind == "renamed":
        part = proven_parts(dossier)
        listed = np.isin(part, part[dossier.records.state != GONE])
        return pl.Series(part[at]).set(pl.Series(~listed[at]), None)
    values = next(rows for each, rows in dossier.identifiers.by_rule.items() if each.name == rule)
    values = (
        values.drop_nulls("value").group_by("at").agg(pl.min("value")).with_columns(side=pl.min("at").over("value"))
    )
    return gather(values["side"], positions(values["at"].to_numpy(), pl.Series(at)))
