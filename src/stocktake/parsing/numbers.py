"""Numbers, currencies and truth values from text. A `mark` is "." or ",", or None where it is not known."""

import polars as pl

from stocktake.parsing.amounts import read_amounts
from stocktake.parsing.evidence import Evidence, judge, tally, undisputed, verdict
from stocktake.parsing.reading import TEXT, Reader, evaluate, first_reading, once_each

_MARKS = (".", ",")
_DECIMAL = pl.Decimal(18, 4)
_WIDE = pl.Decimal(38, 18)

_INTEGER = r"-?[0-9]+"
_NATIVE = r"-?[0-9]+(?:\.[0-9]+)?[Ee][-+]?[0-9]{1,3}"
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "enabled", "x", "✓", "✔", "1", "1.0", "1e0", "1.0e0"], True),
    **dict.fromkeys(["wahr", "ja", "j", "vrai", "oui", "verdadero", "vero", "sí", "si", "sì", "waar", "sim"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "disabled", "0", "0.0", "0e0", "0.0e0"], False),
    **dict.fromkeys(["falsch", "nein", "faux", "non", "falso", "onwaar", "nee", "nej", "não"], False),
}


def decimal_evidence(texts: pl.Series, *, whole: bool = False) -> Evidence:
    """Which decimal mark the values prove.

    With `whole`, a reading with a fraction does not count: "16,384" proves ".", and "16,000" stays ambiguous.
    """

    def matching(pattern: str, name: str) -> Reader:
        return lambda texts: evaluate(texts, pl.when(TEXT.str.contains(f"^(?:{pattern})$")).then(verdict(name)))

    def compared(texts: pl.Series) -> pl.Series:
        readings = read_amounts(texts).select(_whole(pl.col(_MARKS)) if whole else _cast(pl.col(_MARKS), _WIDE))
        return readings.select(judge({mark: pl.col(mark) for mark in _MARKS})).to_series()

    fractions = [] if whole else [matching(_with_cents(mark), mark) for mark in _MARKS]
    verdicts = first_reading(texts, matching(f"{_INTEGER}|{_NATIVE}", "silent"), *fractions, once_each(compared))
    return tally(texts, verdicts)


def parse_decimals(texts: pl.Series, mark: str | None, dtype: pl.Decimal = _DECIMAL) -> pl.Series:
    """Exact decimals. Further places are rounded, half to even; a number too large for `dtype` is null."""

    def simple(texts: pl.Series) -> pl.Series:
        cents = "" if mark == "," else f"|{_with_cents('.')}"
        return evaluate(
            texts, _cast(pl.when(TEXT.str.contains(f"^(?:{_INTEGER}|{_NATIVE}{cents})$")).then(TEXT), dtype)
        )

    def with_comma(texts: pl.Series) -> pl.Series:
        text = pl.when(TEXT.str.contains(f"^{_with_cents(',')}$")).then(TEXT.str.replace(",", ".", literal=True))
        return evaluate(texts, _cast(text, dtype))

    def spelled(texts: pl.Series) -> pl.Series:
        # Ambiguity is settled before the cast, which may lose one of the two readings.
        return read_amounts(texts).select(_cast(_under(mark), dtype)).to_series()

    return first_reading(texts, simple, *([] if mark == "." else [with_comma]), once_each(spelled))


def parse_integers(texts: pl.Series, mark: str | None) -> pl.Series:
    """Whole numbers: "8.0" is 8, and "8.5" is null."""

    def spelled(texts: pl.Series) -> pl.Series:
        return read_amounts(texts).select(_whole(pl.col(_MARKS))).select(_under(mark)).to_series()

    return first_reading(texts, lambda texts: texts.cast(pl.Int64, strict=False), once_each(spelled))


def parse_currencies(texts: pl.Series) -> pl.Series:
    """The currency written in each amount: its ISO code, or the sign itself where several currencies share it."""
    texts = texts.cast(pl.String)
    worded = evaluate(texts, pl.when(TEXT.str.contains("[^-+0-9.,E ]")).then(TEXT))
    if worded.null_count() == len(worded):
        return worded.alias(texts.name)
    return first_reading(worded, once_each(lambda texts: read_amounts(texts)["currency"])).alias(texts.name)


def parse_booleans(texts: pl.Series) -> pl.Series:
    """Yes and no in their usual spellings, in any case."""
    lower = texts.cast(pl.String).str.to_lowercase()
    return lower.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)


def _with_cents(mark: str) -> str:
    """A number whose mark cannot be grouping, which takes three digits."""
    return rf"-?[0-9]{{1,18}}[{mark}][0-9]{{1,2}}"


def _under(mark: str | None) -> pl.Expr:
    return pl.col(mark) if mark else undisputed(*map(pl.col, _MARKS))


def _cast(text: pl.Expr, dtype: pl.Decimal) -> pl.Expr:
    return text.cast(dtype, strict=False)


def _whole(text: pl.Expr) -> pl.Expr:
    number = _cast(text, _WIDE)
    return pl.when(number % 1 == 0).then(number).cast(pl.Int64, strict=False)
