"""Why records are one row, which identifiers played no part, and why two rows are not one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from stocktake.config.model import Field, Rule
from stocktake.core.arrays import Ints, connect, least
from stocktake.core.cleaning import clean, members
from stocktake.core.matching import constraints_of
from stocktake.core.matching.evidence import Evidence
from stocktake.core.matching.identifiers import rule_values
from stocktake.core.matching.steps import BY_A_PERSON, Matcher
from stocktake.core.matching.vetoes import Proposals
from stocktake.core.records import GONE
from stocktake.explain.dossier import Dossier
from stocktake.store import current

_JOIN = pl.Schema(dict.fromkeys(("record", "joined", "rule", "value", "why"), pl.String()))
_IGNORED = pl.Schema(dict.fromkeys(("record", "field", "value", "why"), pl.String()))


def proven_parts(dossier: Dossier) -> Ints:
    """For each record, the first of those that strong values, live weak values and people's merges tie it to."""
    linked, records = dossier.members.drop_nulls("rule"), dossier.records
    return connect(records.positions(linked["from_record"]), records.positions(linked["to_record"]), len(records))[0]


def _values(dossier: Dossier, rule: Rule) -> pl.DataFrame:
    """Rows of `at`, `form` and `value` (as given, where that can be told); a full host name comes first."""
    rows = dossier.identifiers.by_rule[rule]
    forms = pl.concat(
        rows.select("at", form=column) for column in ("full", "value") if column in rows.columns
    ).drop_nulls()
    said = dossier.records.said(rule.fields[0])
    if "form" not in said.columns:
        return forms.with_columns(value="form")
    return forms.join(said, on=["at", "form"], how="left", maintain_order="left").with_columns(
        pl.col("value").fill_null(pl.col("form"))
    )


def joins(dossier: Dossier) -> pl.DataFrame:
    """One line for each join: together they tie all the records into one."""
    names, records = dossier.members["name"], dossier.records
    values = {rule.name: _values(dossier, rule) for rule in dossier.table.rules}
    strength = {rule.name: "strong" if rule.strong else "weak" for rule in dossier.table.rules}
    linked = dossier.members.drop_nulls("rule")
    lines: list[tuple[object, ...]] = []
    ends = (records.positions(linked[end]).tolist() for end in ("from_record", "to_record"))
    for rule, one, other in zip(linked["rule"], *ends, strict=True):
        if rule == BY_A_PERSON:
            lines.append((names[one], names[other], None, None, "a person merged them"))
        else:
            held = values.get(rule, pl.DataFrame(schema={"at": pl.Int64, "form": pl.String, "value": pl.String}))
            shared = held.filter(at=one).join(held.filter(at=other), on="form", how="semi", maintain_order="left")
            lines.append(
                (
                    names[one],
                    names[other],
                    rule,
                    shared["value"].first(),
                    f"they share a {strength.get(rule, 'former')} value",
                )
            )
    part = proven_parts(dossier).copy()
    for rule, one, other, value in _late_links(dossier, values):
        if part[one] != part[other]:
            part[part == max(part[one], part[other])] = min(part[one], part[other])
            lines.append(
                (names[one], names[other], rule, value, "they share a weak value, which counts last as one is quiet")
            )
    lines += [
        (names[int(first)], names[0], None, None, "the past: they were one before, and no veto parts them")
        for first in np.unique(part)[1:]
    ]
    return pl.DataFrame(lines, _JOIN, orient="row")


def _late_links(dossier: Dossier, values: dict[str, pl.DataFrame]) -> Iterator[tuple[str, int, int, str]]:
    refused = set(dossier.reviews().select("rule", "form").iter_rows())
    for rule in dossier.table.rules:
        if not rule.strong:
            listed = values[rule.name].filter(dossier.records.state[values[rule.name]["at"].to_numpy()] != GONE)
            for at, form, value, first in listed.with_columns(first=pl.min("at").over("form")).iter_rows():
                if (rule.name, form) not in refused:
                    yield rule.name, at, first, value


def ignored(dossier: Dossier) -> pl.DataFrame:
    """The identifiers that records gave and that joined nothing, each with the reason."""
    lines = list(_unusable(dossier))
    rules, names = {rule.name: rule for rule in dossier.table.rules}, dossier.members["name"]
    decided = dossier.register.decisions.of("ignore", dossier.table.name)
    reasons = [
        (rule, form, f"decision {number}: it identifies nothing")
        for number, rule, form in decided.select("id", "field", "value").iter_rows()
    ]
    for number, kind, rule, form, reason in (
        dossier.reviews().select("id", "kind", "rule", "form", "reason").iter_rows()
    ):
        if kind in ("ambiguous", "refused"):
            reasons.append((rule, form, f"other {dossier.table.name} have it too, and {reason} (review {number})"))
    for rule, form, why in reasons:
        if rule in rules:
            held = rule_values(dossier.records, rules[rule], frozenset()).filter(
                pl.any_horizontal(pl.exclude("at") == form)
            )
            given = dict(_values(dossier, rules[rule]).filter(form=form).select("at", "value").iter_rows())
            lines += [(names[at], rule, given.get(at, form), why) for at in held["at"]]
    return pl.DataFrame(lines, _IGNORED, orient="row")


def _unusable(dossier: Dossier) -> Iterator[tuple[str, str, str, str]]:
    """Placeholders never get as far as a record's values, so they are looked for in its raw text."""
    register, table = dossier.register, dossier.table
    for feed in register.feeds_of(table):
        its = dossier.members.filter(source=feed.number)["record"]
        stored = register.store.history(feed.said, only={"record": its}, where=current(register.through))
        for (layout,), rows in stored.partition_by("layout", as_dict=True).items():
            mapper, mappings = register.reading(feed, table, layout, rows)
            for name, mapping in mappings.items():
                if table.fields[name].identifies or table.fields[name].placeholders:
                    for texts in mapper.texts(mapping, table.fields[name]).values():
                        found = _faults(
                            pl.DataFrame({"record": rows["record"], "value": texts}).drop_nulls(), table.fields[name]
                        )
                        yield from ((dossier.names[record], name, value, why) for record, value, why in found)


def _faults(given: pl.DataFrame, field: Field) -> Iterator[tuple[int, str, str]]:
    if field.type == "set":
        given = given.with_columns(value=members(given["value"], field).fill_null(pl.concat_list("value"))).explode(
            "value"
        )
    form, placeholder = clean(given["value"], field)
    malformed = (
        "an IP address is no name"
        if field.compare == "hostname"
        else "it is malformed, or a spreadsheet has mangled it"
    )
    why = pl.when(placeholder).then(pl.lit("it is a placeholder")).otherwise(pl.lit(malformed))
    return given.with_columns(why=why).filter(form.is_null()).iter_rows()


@dataclass(frozen=True)
class Comparison:
    table: str
    ids: tuple[int, int]
    same: bool
    reasons: list[str]
    identifiers: pl.DataFrame
    """For each rule, the values of `one` and of the `other`, and how they `compare`."""


def compare(dossier: Dossier, one: int, other: int) -> Comparison:
    is_other = (dossier.members["row"] != one).to_numpy()
    lines, shared = [], []
    for rule in dossier.table.rules:
        values = _values(dossier, rule)
        ours, theirs = (values.filter(is_other[values["at"].to_numpy()] == side) for side in (False, one != other))
        common = ours.join(theirs, on="form", maintain_order="left")
        verdict = "shared" if common.height else "differ" if ours.height and theirs.height else None
        shown = (
            ", ".join(side.unique("form", maintain_order=True)["value"].unique(maintain_order=True)) or None
            for side in (ours, theirs)
        )
        lines.append((rule.name, "strong" if rule.strong else "weak", *shown, verdict))
        shared += [(rule, common)] * bool(common.height)
    frame = pl.DataFrame(lines, dict.fromkeys(("rule", "strength", "one", "other", "compare"), pl.String), orient="row")
    reasons = [] if one == other else list(_why_not(dossier, is_other.astype(np.int64), shared))
    return Comparison(dossier.table.name, (one, other), one == other, reasons, frame)


def _why_not(dossier: Dossier, side: Ints, shared: list[tuple[Rule, pl.DataFrame]]) -> Iterator[str]:
    evidence, records = Evidence.of(dossier.identifiers), dossier.records
    if not set(evidence.catalog[side == 0]) & set(evidence.catalog[side == 1]):
        yield "Their sources are in different catalogs."
    if not shared:
        yield "They share no identifier."
    group = least(side, np.arange(len(side)), 2)[side]
    both = Proposals(np.zeros(2, np.int64), np.unique(group), group)
    matcher = Matcher(evidence, constraints_of(records, dossier.register.decisions))
    vetoes = [matcher.split, *matcher.strong, matcher.by_source]
    if evidence.names and evidence.names.rule in dict(shared):
        vetoes += matcher.vetoes(evidence.names, evidence.names.values)
    refusing = list(dict.fromkeys(veto.reason for veto in vetoes if veto.refuses(both)[0]))
    yield from (f"A veto: {reason}." for reason in refusing)
    reviews = dossier.reviews()
    for number, value in (
        reviews.filter(pl.col("id").is_duplicated(), kind="truncated").select("id", "value").unique().iter_rows()
    ):
        yield f'"{value}" may be the longer name as Windows cut it, which does not join them. See review {number}.'
    for rule, common in shared:
        listed = (records.state[common["at"].to_numpy()] != GONE) & (
            records.state[common["at_right"].to_numpy()] != GONE
        )
        about = f'They share {rule.name} "{common["value"][0]}"'
        asked = reviews.filter(pl.col("form").is_in(common["form"].implode()), rule=rule.name)
        review = f" See review {asked['id'][0]}." if asked.height else ""
        if not (rule.strong or listed.any()):
            yield f"{about}, but a weak value on a gone record joins nothing."
        elif refusing:
            yield f"{about}, which does not outweigh a veto.{review}"
        else:
            cause = f": {asked['reason'][0]}" if asked.height else ""
            yield f"{about}, but it leads to other {dossier.table.name} too, and they cannot all be one{cause}.{review}"
