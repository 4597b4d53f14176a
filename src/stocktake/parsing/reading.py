"""What all parsers share: doing costly work on few values, and undoing typography."""

from collections.abc import Callable, Iterable
from re import escape

import polars as pl

Reader = Callable[[pl.Series], pl.Series]

TEXT = pl.col("text")
_WORTH_A_JOIN = 0.7
"""With a larger share of distinct texts, giving the values back costs more than it saves."""

# Not NFKC, which would turn "10²" into 102.
_PLAIN = {
    **dict.fromkeys("\t\u00a0\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u2019\u02bc", "'"),
    **dict.fromkeys("\u200b\u200e\u200f\u202a\u202c\ufeff", ""),
    **{chr(0xFEE0 + ord(plain)): plain for plain in "0123456789.,:/+-()$"},
}


def plain(text: pl.Expr) -> pl.Expr:
    """The text with ASCII for typographic spaces, dashes, apostrophes and full-width digits."""
    return text.str.replace_many(_PLAIN).str.strip_chars()


def any_of(words: Iterable[str]) -> str:
    """A regular expression that matches any of the words."""
    return "(?:" + "|".join(map(escape, words)) + ")"


def evaluate(texts: pl.Series, expression: pl.Expr) -> pl.Series:
    """The value of an expression over `TEXT`."""
    return texts.to_frame("text").select(expression).to_series()


def first_reading(texts: pl.Series, first: Reader, *others: Reader) -> pl.Series:
    """What the first reader to understand each text makes of it. Each sees only what the earlier ones left."""
    if texts.dtype == pl.Categorical:
        return once_each(lambda distinct: first_reading(distinct, first, *others))(texts).alias(texts.name)
    texts = texts.cast(pl.String)
    values = first(texts)
    if others and values.null_count() > texts.null_count():
        left = values.is_null() & texts.is_not_null()
        rest = first_reading(texts.filter(left), *others)
        values = values.fill_null(rest.gather(pl.select(pl.when(left).then(left.cum_sum() - 1)).to_series()))
    return values.alias(texts.name)


def once_each(reader: Reader) -> Reader:
    """The same reader, which now sees a text that is much repeated only once."""

    def read(texts: pl.Series) -> pl.Series:
        distinct = texts.unique()
        if texts.dtype == pl.Categorical and texts.count():
            codes = (distinct := distinct.drop_nulls()).to_physical()
            places = codes.clear(max(codes) + 1).scatter(codes, pl.int_range(len(codes), dtype=pl.UInt32, eager=True))
            return reader(distinct.cast(pl.String)).rechunk()[places[texts.to_physical()]]
        if texts.dtype == pl.Categorical or len(distinct) > _WORTH_A_JOIN * len(texts):
            return reader(texts.cast(pl.String))
        known = pl.DataFrame({"text": distinct, "value": reader(distinct)})
        return texts.to_frame("text").join(known, on="text", how="left", maintain_order="left")["value"]

    return read
