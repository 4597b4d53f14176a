"""What the values of a column say about the convention in which they are written."""

from dataclasses import dataclass

import polars as pl

_CONVENTIONS = ("dmy", "mdy", ".", ",")
_VERDICT = pl.Enum([*_CONVENTIONS, "ambiguous", "silent"])


@dataclass(frozen=True)
class Evidence:
    """Examples are the least in text order, so that row order never changes a message."""

    proofs: dict[str, str]
    """Each convention that some value proves, with one such value. Two entries are a contradiction."""
    counts: dict[str, int]
    """How many values prove each convention."""
    ambiguous: str | None
    """One value whose meaning depends on the convention."""


def verdict(name: str) -> pl.Expr:
    """What one value says: the convention that it proves, "ambiguous" or "silent"."""
    return pl.lit(name, _VERDICT)


def judge(readings: dict[str, pl.Expr]) -> pl.Expr:
    """The verdict on a value, given what it means under each of two conventions (null: nothing)."""
    (one, as_one), (other, as_other) = readings.items()
    return (
        pl.when(as_one.eq_missing(as_other))
        .then(verdict("silent"))
        .when(as_other.is_null())
        .then(verdict(one))
        .when(as_one.is_null())
        .then(verdict(other))
        .otherwise(verdict("ambiguous"))
    )


def undisputed(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """The meaning of a value when the convention is unknown: null if its two readings differ."""
    return pl.when((one == other).fill_null(True)).then(pl.coalesce(one, other))


def tally(texts: pl.Series, verdicts: pl.Series) -> Evidence:
    """Sum up the verdicts on the values of a column."""
    found = {name: texts.filter(verdicts == name) for name in verdicts.unique().drop_nulls() if name != "silent"}
    examples = {name: str(values.min()) for name, values in found.items()}
    proved = [name for name in _CONVENTIONS if name in found]
    return Evidence(
        proofs={name: examples[name] for name in proved},
        counts={name: len(found[name]) for name in proved},
        ambiguous=examples.get("ambiguous"),
    )
