"""An amount in any spelling, taken apart."""

import polars as pl

from stocktake.parsing.currencies import CODES, CURRENCY_OF
from stocktake.parsing.reading import TEXT, plain

_AMOUNT = (
    r"^(?<lead>[-+(]?) ?(?<before>[^-+()0-9 .,']+\.?)? ?(?<inner>[-+(]?) ?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?(?:[Ee][-+]?[0-9]{1,3})?)"
    r" ?(?<close>[-)]?) ?(?<after>[^-+()0-9 .,']+\.?)? ?(?<trail>[-)]?)$"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_NATIVE = r"^(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)[Ee]"


def read_amounts(texts: pl.Series) -> pl.DataFrame:
    """The `currency`, and in the columns "." and "," the number under that mark, as plain text or null."""
    # A dash for the fraction, as in 980,- or 980:-, is not a minus.
    dashless = plain(TEXT).str.replace(r"([0-9][.,])--?", "${1}0").str.replace(r"([0-9]):-", "$1")
    parts = texts.to_frame("text").select(dashless.str.extract_groups(_AMOUNT)).unnest("text")
    signs = pl.concat_str("lead", "inner", "close", "trail")
    parts = parts.with_columns(
        pl.col("before", "after").replace_strict(CURRENCY_OF, default=None).name.suffix("_currency"),
        sign=signs.replace_strict(_SIGNS, default=None),
    )
    before, after = pl.col("before_currency"), pl.col("after_currency")
    # "$12 CAD" names one currency twice; "€12 USD" names two.
    one_currency = ((before == after) | (before.is_in(CODES) != after.is_in(CODES))).fill_null(True)
    no_other_words = (pl.col("before").is_null() == before.is_null()) & (pl.col("after").is_null() == after.is_null())
    sign = pl.when(one_currency & no_other_words).then("sign")
    amounts = parts.select(
        (sign + _unsigned(".", ",")).alias("."),
        (sign + _unsigned(",", ".")).alias(","),
        currency=pl.when(after.is_in(CODES)).then(after).otherwise(pl.coalesce(before, after)),
    )
    return amounts.with_columns(currency=pl.when(pl.coalesce(".", ",").is_not_null()).then("currency"))


def _unsigned(mark: str, grouping: str) -> pl.Expr:
    digits = pl.col("digits")
    thousands = [rf"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+" for separator in (grouping, " ", "'")]
    lakhs = [r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if grouping == "," else []
    grouped = "|".join([*thousands, *lakhs])
    well_formed = rf"^(?:(?:{grouped})(?:[{mark}][0-9]+)?|[0-9]*(?:[{mark}][0-9]+(?:[Ee].*)?)?)$"
    return (
        pl.when(digits.str.contains(_NATIVE))
        .then(digits)
        .when(digits.str.contains(well_formed))
        .then(digits.str.replace_many([grouping, " ", "'", mark], ["", "", "", "."]))
    )
