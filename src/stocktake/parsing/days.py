"""The day in a written date. A day is the integer yyyymmdd, which can also spell one that never was."""

import polars as pl

from stocktake.parsing.evidence import undisputed
from stocktake.parsing.reading import TEXT, any_of

# English, German, French, Spanish, Italian, Dutch, Portuguese and Scandinavian.
_MONTH_NAMES = (
    "jan january januar jänner jän janvier janv enero ene gennaio gen januari janeiro",
    "feb february februar février fevrier févr fevr fév febrero febbraio februari fevereiro fev",
    "mar march märz maerz mär mrz mars marzo maart mrt março marts",
    "apr april avril avr abril abr aprile",
    "may mai mayo maggio mag mei maio maj",
    "jun june juni juin junio giugno giu junho",
    "jul july juli juillet juil julio luglio lug julho",
    "aug august août aout agosto ago augustus augusti",
    "sep sept september septembre septiembre settembre set setembro",
    "oct october oktober okt octobre octubre ottobre ott outubro out",
    "nov november novembre noviembre novembro",
    "dec december dezember dez décembre decembre déc diciembre dic dicembre dezembro desember des",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_WEEKDAY_NAMES = (
    "monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri sat sun "
    "montag dienstag mittwoch donnerstag freitag samstag sonntag mo di mi do fr sa so "
    "lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes miércoles jueves viernes sábado domingo "
    "lunedì martedì mercoledì giovedì venerdì sabato domenica "
    "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag"
)
_WEEKDAY = rf"^{any_of(_WEEKDAY_NAMES.split())}[., ]+"
_PART = r"([0-9]{1,4}|[a-zà-ü]+)(?:st|nd|rd|th|er|º)?"
_GAP = r"(?: de | of |[-/., ]+)"
_THREE_PARTS = rf"^{_PART}{_GAP}{_PART}{_GAP}{_PART}\.?$"
_CENTURY_TURNS_AT = 70


def read_days(texts: pl.Series) -> pl.Series:
    """For lower-case dates without a time: a struct of the day under each order, null where that cannot be."""
    spaced = (
        TEXT.str.replace(_WEEKDAY, "")
        .str.replace(r"^((?:19|20)[0-9]{2}|0000|0001|1601|9999)([0-9]{2})([0-9]{2})$", "$1-$2-$3")
        .str.replace(r"^([0-9]{1,2})([a-z]{3})([0-9]{2}|[0-9]{4})$", "$1-$2-$3")
        .str.replace(r"^([0-9]{4})[年년] ?([0-9]{1,2})[月월] ?([0-9]{1,2})[日일]$", "$1-$2-$3")
    )
    parts = texts.to_frame("text").select(spaced.str.extract_groups(_THREE_PARTS)).unnest("text")
    part = pl.col("1", "2", "3")
    number, digits = part.cast(pl.Int32, strict=False), part.str.len_bytes()
    century = pl.when(number < _CENTURY_TURNS_AT).then(2000).otherwise(1900)
    roles = parts.select(
        pl.when((digits <= 2) & (number <= 31)).then(number).name.prefix("day"),
        pl.when((digits <= 2) & (number <= 12)).then(number).name.prefix("month"),
        part.replace_strict(_MONTHS, default=None, return_dtype=pl.Int32).name.prefix("name"),
        pl.when(digits == 4).then(number).name.prefix("year"),
        pl.when(digits == 2).then(number + century).name.prefix("short"),
    )
    return roles.select(_readings()).to_series()


def _readings() -> pl.Expr:
    def day(year: pl.Expr, month: str, day: str) -> pl.Expr:
        return year * 10_000 + pl.col(month) * 100 + pl.col(day)

    def year(position: int) -> pl.Expr:
        return pl.coalesce(f"year{position}", f"short{position}")

    certain = pl.coalesce(
        day(pl.col("year1"), "month2", "day3"),
        day(pl.col("year1"), "name2", "day3"),
        day(year(3), "name1", "day2"),
        day(year(3), "name2", "day1"),
    )
    either_way = pl.when(pl.col("month1") == pl.col("month2")).then(day(pl.col("year3"), "month2", "day1"))
    return pl.struct(
        dmy=pl.coalesce(certain, day(year(3), "month2", "day1")),
        mdy=pl.coalesce(certain, day(year(3), "month1", "day2")),
        ymd=pl.coalesce(certain, day(year(1), "month2", "day3"), either_way),
    )


def day_under(order: str | None) -> pl.Expr:
    """The day, from the fields that `read_days` gives."""
    return pl.col(order) if order else undisputed(pl.col("dmy"), pl.col("mdy"))
