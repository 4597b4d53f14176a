"""Which claims change the values of a lookup table's rows."""

import polars as pl

from stocktake.config.model import Source, Table, Trust
from stocktake.core.ranking import standing

BY_A_PERSON = 0
"""The source of what a pin or a default put into a row. Any real source overrules it."""

_MERE_MENTION, _NOBODY = 2**20, 2**30
_VALUE, _HELD, _SOURCE, _HOLDER = (pl.col(name) for name in ("value", "held", "source", "holder"))


def attributes(table: Table) -> list[str]:
    """What a lookup's row holds of its own. The text of its references follows from their ids."""
    return [*table.own_fields, *(name for reference in table.references for name in reference.ids)]


def updates(
    table: Table, name: str, rows: pl.DataFrame, claims: pl.DataFrame, sources: dict[int, Source], *, direct: bool
) -> pl.DataFrame:
    """`id`, the value and its source, for each row that changes.

    Any source may fill a gap. A value gives way to a better source, or to its own source's correction.
    """
    field = table.fields.get(name)
    trust = field.trust if field else Trust()
    places = {number: _place(source, table, trust) for number, source in sources.items()}
    ours, theirs = (each.replace_strict(places, default=_NOBODY, return_dtype=pl.Int64) for each in (_SOURCE, _HOLDER))
    corrects = pl.col(f"_corrects_{name}") if f"_corrects_{name}" in claims.columns else pl.lit(direct)
    said = claims.select(
        "id",
        source=pl.col("_source").fill_null(BY_A_PERSON),
        value=pl.col(name).str.head(field.max_length) if field and field.max_length else name,
        corrects=corrects | trust.newest,
    ).join(rows.select("id", held=name, holder=f"_by_{name}"), on="id", maintain_order="left")

    is_text = said["value"].dtype == pl.String
    respelled = _VALUE.str.to_lowercase() == _HELD.str.to_lowercase() if is_text else pl.lit(False)
    better = (ours < theirs) | (ours == theirs) & pl.col("corrects")
    if name in table.unique[:1] and not direct:
        better &= respelled  # It may have come by a further address, which must not replace the main one.
    withdraws = pl.lit(direct and trust.authority is None) & (_HOLDER.abs() == _SOURCE)
    said = said.filter(pl.when(_VALUE.is_null()).then(withdraws).otherwise(_HELD.is_null() | better))
    if not said.height:
        return said
    said = said.sort(_VALUE.is_null(), ours, maintain_order=True).unique("id", keep="first")
    if is_text and not direct:
        said = said.with_columns(value=pl.when(respelled, _HOLDER >= 0).then(_HELD).otherwise(_VALUE))
    said = said.filter(_VALUE.ne_missing(_HELD) | _SOURCE.ne_missing(_HOLDER))
    return said.select("id", _VALUE.alias(name), pl.when(_VALUE.is_not_null()).then(_SOURCE).alias(f"_by_{name}"))


def _place(source: Source, table: Table, trust: Trust) -> int:
    """A people list knows more about people than a source that only mentions them, unless a trust rule says not."""
    speaks_for_it = (
        (source.settings.table == table.name and not source.is_mention)
        or trust.newest
        or source.name in (*trust.prefer, trust.authority)
    )
    return standing(source, trust) + (0 if speaks_for_it else _MERE_MENTION)
