"""The questions that matching leaves for a person: one for each value, never one for each pair."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stocktake.core import parallel
from stocktake.core.arrays import NONE, Bools, Ints, marked, varying
from stocktake.core.matching.evidence import Clue, Evidence, Holdings
from stocktake.core.matching.identifiers import WINDOWS_NAME_LENGTH
from stocktake.core.matching.steps import Constraints, Match
from stocktake.core.records import GONE, LIVE

KINDS = {
    "ambiguous": "a strong value is on two rows, or any value on more, and they cannot all be one",
    "refused": "two rows share a weak value, and a veto keeps them apart",
    "conflict": "one row's records hold different values of a strong rule",
    "renamed": "only the past holds together live records with different names",
    "truncated": "a 15-character Windows name begins a longer one",
}
REVIEW = pl.Schema(
    {
        "subject": pl.String(),  # What stays the same for as long as it is the same question.
        "kind": pl.String(),
        "rule": pl.String(),
        "value": pl.String(),
        "form": pl.String(),
        "reason": pl.String(),
        "row": pl.Int64(),
    }
)
MOST_PAIRED = 50


def open_reviews(evidence: Evidence, match: Match, row: Ints, constraints: Constraints) -> pl.DataFrame:
    """One line for each review and each row that it concerns."""
    asker = _Asker(evidence, match, row)
    topics = (asker.conflicts, asker.held_by_the_past, asker.refusals, asker.truncated_names)
    conflicts, renamed, refused, cut = parallel.each(lambda topic: list(topic()), topics, rows=len(row)).values()
    between, within = [*refused, *cut], [*conflicts, *renamed]
    unanswered = _not_kept_apart(_stack(between), row, constraints)
    return pl.concat([unanswered, _stack(within)]).sort("subject", "row")


def _stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=REVIEW), *(frame.select(REVIEW.names()).cast(REVIEW) for frame in frames)])


class _Asker:
    def __init__(self, evidence: Evidence, match: Match, row: Ints) -> None:
        self.evidence, self.match, self.row = evidence, match, row
        records, group = evidence.records, match.group
        self.listed = records.state != GONE
        observes = records.where_source(lambda source: source.observes)
        seen_once, seen_now, has_listed = (
            marked(group[which], len(group))[group] for which in (observes, observes & self.listed, self.listed)
        )
        self.present = (row != NONE) & has_listed & (seen_now | ~seen_once)

    def refusals(self) -> Iterator[pl.DataFrame]:
        of_lookups: list[pl.DataFrame] = []
        for clue in [*self.evidence.strong, *self.evidence.weak]:
            # A source's lookups are one name in several spellings, so they ask about the same rows once.
            is_lookup = clue.rule.fields[0] in self.evidence.records.table.clues
            asked = pl.concat(of_lookups) if is_lookup and of_lookups else None
            for step in clue.steps:
                found = self._refused(clue, step)
                rows = found.group_by("code").agg(pl.col("row").sort().cast(pl.String).str.join(" "))
                # A full name that is refused is refused again as a short one, which is the same question.
                new = rows if asked is None else rows.join(asked, on="row", how="anti")
                asked = rows
                of_lookups += [rows] * is_lookup
                if new.height:
                    yield self._described(clue, step, found.join(new, on="code", how="semi"))

    def _refused(self, clue: Clue, step: Holdings) -> pl.DataFrame:
        value, record = clue.usable(self.match.unsettled[step], self.present & (self.listed | clue.rule.strong))
        member, size = self.match.group[record], len(step.texts)
        parted = varying(value, member, size)
        value, record = value[parted], record[parted]
        found = pl.DataFrame({"code": value, "row": self.row[record]})
        for holdings in self.evidence.scoped if len(value) else ():
            found = self._unless_numbered_apart(found, *holdings)
        return found.unique()

    def _unless_numbered_apart(self, found: pl.DataFrame, values: Holdings, scope: Holdings) -> pl.DataFrame:
        """One vCenter that gives two VMs two references has answered whether they are one."""
        rows = pl.DataFrame({"row": self.row, "value": values.high, "scope": scope.high}).filter(
            pl.col("value") != NONE
        )
        asked = found.unique().join(rows.unique(), on="row", how="left")
        is_answered = (
            (pl.col("scope").n_unique() == 1) & ~pl.col("value").has_nulls() & (pl.col("value").n_unique() == pl.len())
        )
        return found.join(asked.filter(is_answered.over("code")), on="code", how="anti")

    def _described(self, clue: Clue, step: Holdings, found: pl.DataFrame) -> pl.DataFrame:
        reasons = np.full(len(step.texts), NONE, np.int8)
        for number, values in enumerate(self.match.refusals[step].values()):
            reasons[values] = number
        code = found["code"].to_numpy()
        found = found.with_columns(
            at=step.owner[code],
            form=step.texts.gather(code),
            reason=pl.Series(reasons[code]).replace_strict(dict(enumerate(self.match.refusals[step])), default=None),
            kind=pl.when((pl.len().over("code") > 2) | clue.rule.strong)
            .then(pl.lit("ambiguous"))
            .otherwise(pl.lit("refused")),
        )
        return self._about_a_value(clue, found)

    def _about_a_value(self, clue: Clue, found: pl.DataFrame, *, topic: str = "shared") -> pl.DataFrame:
        records = self.evidence.records
        said = records.said(clue.rule.fields[0])
        if "form" in said.columns:
            said = said.filter(marked(found["at"].to_numpy(), len(records))[said["at"].to_numpy()])
            found = found.join(said.unique(["at", "form"], keep="first"), on=["at", "form"], how="left")
        catalogs = {number: source.settings.catalog for number, source in records.sources.items()}
        catalog = pl.Series(records.source[found["at"].to_numpy()]).replace_strict(catalogs, return_dtype=pl.String)
        return found.with_columns(
            subject=pl.concat_str(pl.lit(topic), pl.lit(clue.rule.name), catalog, "form", separator="/"),
            rule=pl.lit(clue.rule.name),
            value=pl.coalesce("value", "form") if "value" in found.columns else pl.col("form"),
        )

    def truncated_names(self) -> Iterator[pl.DataFrame]:
        clue = self.evidence.names
        if clue is None or clue.rule not in self.evidence.records.table.rules:
            return
        names = clue.values
        length = names.texts.str.len_chars().to_numpy()
        eligible = (self.present & self.listed)[names.owner]
        if not (cut := eligible & (length == WINDOWS_NAME_LENGTH)).any():
            return
        at = names.owner[rows := eligible & (length >= WINDOWS_NAME_LENGTH)]
        form = names.texts.filter(rows).str.head(WINDOWS_NAME_LENGTH)
        found = pl.DataFrame({"at": at, "form": form, "cut": cut[rows], "catalog": self.evidence.catalog[at]})
        name = ["catalog", "form"]
        found = found.with_columns(row=self.row[at]).with_columns(whole=(~pl.col("cut")).any().over(*name, "row"))
        # A row that also has the longer name has already answered for its cut one.
        found = found.filter((~pl.col("whole")).any().over(name) & pl.col("whole").any().over(name))
        found = found.with_columns(pl.col("at").filter("cut").min().over(name)).unique([*name, "row"])
        found = found.with_columns(kind=pl.lit("truncated"), reason=pl.lit("Windows may have cut the longer name"))
        yield self._about_a_value(clue, found, topic="truncated")

    def conflicts(self) -> Iterator[pl.DataFrame]:
        bound = self.match.bound
        was_merged = np.bincount(bound, minlength=len(bound))[bound] > 1
        for clue in self.evidence.strong:
            found = self._varying(clue.values, self.listed & (self.row != NONE), bound)
            # What a person's merge brought together is no longer in question, whoever repeats it.
            found = found.with_columns(merged=was_merged[found["part"].to_numpy()])
            settled = pl.col("merged").any().over("row", "form") & ~pl.col("merged")
            found = found.filter(~settled.any().over("part"))
            yield self._without_a_common_value(found, clue, "conflict", f"its records differ in {clue.rule.name}")

    def held_by_the_past(self) -> Iterator[pl.DataFrame]:
        if (names := self.evidence.names) and not np.array_equal(self.match.without_past, self.match.group):
            live = (self.evidence.records.state == LIVE) & (self.row != NONE)
            found = self._varying(names.values, live, self.match.without_past)
            yield self._without_a_common_value(found, names, "renamed", "they share no identifier any more")

    def _varying(self, holdings: Holdings, eligible: Bools, part: Ints) -> pl.DataFrame:
        """The values in those rows whose eligible records hold more than one."""
        keep = eligible[holdings.owner]
        record, value = holdings.owner[keep], holdings.value[keep]
        group, size = self.match.group[record], len(self.row)
        varies = varying(group, value, size)
        record = record[varies]
        return pl.DataFrame(
            {"row": self.row[record], "part": part[record], "form": holdings.texts.gather(value[varies])}
        )

    def _without_a_common_value(self, found: pl.DataFrame, clue: Clue, kind: str, reason: str) -> pl.DataFrame:
        holders, parts = pl.col("part").n_unique().over("row", "form"), pl.col("part").n_unique().over("row")
        found = found.with_columns(common=holders == parts).filter(~pl.col("common").any().over("row"))
        return (
            found.group_by("row")
            .agg(value=pl.col("form").unique().sort().head(5).str.join(" / "))
            .with_columns(
                subject=pl.concat_str(pl.lit(kind), pl.lit(clue.rule.name), "row", separator="/"),
                kind=pl.lit(kind),
                rule=pl.lit(clue.rule.name),
                form=None,
                reason=pl.lit(reason),
            )
        )


def _not_kept_apart(reviews: pl.DataFrame, row: Ints, constraints: Constraints) -> pl.DataFrame:
    """Leaves out the reviews whose rows people have all parted from each other."""
    record, decision, side = constraints.apart
    if not len(record):
        return reviews
    sides = pl.DataFrame({"row": row[record], "decision": decision, "side": side}).unique()
    size = pl.col("size")
    covered = reviews.select("subject", "row", size=pl.len().over("subject").cast(pl.Int64)).join(sides, on="row")
    at_once = (
        covered.group_by("subject", "decision", "size")
        .agg(parted=pl.min_horizontal(pl.col("row").n_unique(), pl.col("side").n_unique()))
        .filter(pl.col("parted") == size)
    )
    few = covered.filter(size <= MOST_PAIRED)
    pair_by_pair = (
        few.join(few, on=["subject", "decision", "size"])
        .filter(pl.col("row") < pl.col("row_right"), pl.col("side") != pl.col("side_right"))
        .unique(["subject", "row", "row_right"])
        .filter(pl.len().over("subject") == size * (size - 1) // 2)
    )
    return reviews.remove(pl.col("subject").is_in(pl.concat([at_once["subject"], pair_by_pair["subject"]]).implode()))
