import random
from decimal import Decimal

import polars as pl
import pytest

from stocktake.parsing.evidence import Evidence
from stocktake.parsing.numbers import decimal_evidence, parse_booleans, parse_currencies, parse_decimals, parse_integers

MARKS = [None, ".", ","]

NO_NUMBERS = [
    *("16 GB", "16GB", "512 MIB", "15%", "about 12", "R740", "NaN", "inf", "#DIV/0!", "-", "$", "1-2", "10²", "12 34"),
    *("1,23,4", "1.2.3", "1,234 567", "10.0.0.1", "--5", "-5-", "(5", "(-5)", "€12 USD", "1e999", "2025-03-04", "0x10"),
]  # fmt: skip


def column(*texts: str | None) -> pl.Series:
    return pl.Series(texts, dtype=pl.String)


@pytest.mark.parametrize(
    ("texts", "under_each_mark"),
    [
        (["1249", "+1249", "001249", "1 249", "1\u00a0249", "1'249", "1.249E3", "1249e0", "１２４９"], ["1249"] * 3),
        (["1249.5", "1,249.50", "$1,249.50", "CHF 1’249.50", "1249.50USD", "Rs. 1,249.5"], ["1249.5", "1249.5", None]),
        (["1249,5", "1.249,50", "1\u202f249,50 €", "kr. 1.249,50", "1,2495E+03"], ["1249.5", None, "1249.5"]),
        (["-5", "\u22125", "5-", "(5)", "-$5", "$-5", "($5)", "$(5)", "(5 €)", "5- EUR"], ["-5"] * 3),
        (["1,249"], [None, "1249", "1.249"]),
        (["1.249"], [None, "1.249", "1249"]),
        (["0.125", ".125"], ["0.125", "0.125", None]),
        (["1,234,567", "12,34,567"], ["1234567", "1234567", None]),
        (["1.980,-", "1980,--", "€ 1.980,–"], ["1980", None, "1980"]),
        (["99999999999999.9999"], ["99999999999999.9999", "99999999999999.9999", None]),
        (["3.0000000000000004E-1"], ["0.3"] * 3),
        ([*NO_NUMBERS, "100000000000000", None], [None] * 3),
    ],
)
def test_a_decimal_is_exact_or_null(texts: list[str | None], under_each_mark: list[str | None]) -> None:
    for mark, number in zip(MARKS, under_each_mark, strict=True):
        numbers = parse_decimals(column(*texts), mark)
        assert dict(zip(texts, numbers, strict=True)) == dict.fromkeys(texts, number and Decimal(number))


@pytest.mark.parametrize(
    ("texts", "under_each_mark"),
    [
        (["8", "08", "8E0", "8.0E0"], [8, 8, 8]),
        (["8.0", "8.00"], [8, 8, None]),
        (["16,384"], [16384, 16384, None]),
        (["16.384"], [16384, None, 16384]),
        (["16.000"], [None, 16, 16000]),
        (["9,223,372,036,854,775,807"], [2**63 - 1, 2**63 - 1, None]),
        ([*NO_NUMBERS, "8.5", "8.00001", "1.6384E1", "9223372036854775808"], [None] * 3),
    ],
)
def test_an_integer_has_no_fraction(texts: list[str], under_each_mark: list[int | None]) -> None:
    for mark, number in zip(MARKS, under_each_mark, strict=True):
        assert dict(zip(texts, parse_integers(column(*texts), mark), strict=True)) == dict.fromkeys(texts, number)


@pytest.mark.parametrize(
    ("texts", "whole", "evidence"),
    [
        ([*NO_NUMBERS, "12", "1 249", "1.249E0", None], False, Evidence({}, {}, None)),
        (["1.249", "1,249"], False, Evidence({}, {}, "1,249")),
        (["980,00", "1.249,50", "980,00", "1.249"], False, Evidence({",": "1.249,50"}, {",": 3}, "1.249")),
        (["1.5", "2,5 €"], False, Evidence({".": "1.5", ",": "2,5 €"}, {".": 1, ",": 1}, None)),
        (["16,384", "512"], True, Evidence({".": "16,384"}, {".": 1}, None)),
        (["8.000"], True, Evidence({}, {}, "8.000")),
    ],
)
def test_evidence_is_the_same_in_any_row_order(texts: list[str | None], whole: bool, evidence: Evidence) -> None:
    assert decimal_evidence(column(*texts), whole=whole) == evidence
    assert decimal_evidence(column(*reversed(texts)), whole=whole) == evidence


def test_a_currency_is_a_code_only_where_it_is_certain() -> None:
    currencies = {
        "€12": "EUR",
        "12 EUR": "EUR",
        "(£1,249)": "GBP",
        "US$ 5": "USD",
        "CHF 980.-": "CHF",
        "$12 CAD": "CAD",
        "$12": "$",
        "12 kr.": "kr",
        "¥1200": "¥",
        "12": None,
        "1.2E3": None,
        "16 GB": None,
        "EUR": None,
        None: None,
    }
    assert parse_currencies(column(*currencies)).to_list() == list(currencies.values())


def test_a_truth_value_is_read_in_any_case() -> None:
    truths = {"TRUE": True, "Yes": True, "1": True, "WAHR": True, "false": False, "N": False, "0": False, "2": None}
    assert parse_booleans(column(*truths)).to_list() == list(truths.values())


@pytest.mark.parametrize("texts", [column(), column(None), pl.Series([None]), column("tbc")])
def test_a_column_without_numbers_keeps_its_type(texts: pl.Series) -> None:
    assert parse_decimals(texts, None).dtype == pl.Decimal(18, 4)
    assert parse_integers(texts, None).dtype == pl.Int64
    assert parse_currencies(texts).dtype == pl.String
    assert parse_booleans(texts).dtype == pl.Boolean
    assert decimal_evidence(texts) == Evidence({}, {}, None)


@pytest.mark.parametrize(("grouping", "mark"), [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ",")])
def test_decimals_survive_a_round_trip(grouping: str, mark: str) -> None:
    seeded = random.Random(1)
    sizes = [10 ** seeded.randint(1, 14) for _ in range(500)]
    numbers = [Decimal(seeded.randrange(1 - size, size)).scaleb(-seeded.randint(0, 4)) for size in sizes]
    texts = column(*(f"{number:,f}".translate({ord(","): grouping, ord("."): mark}) for number in numbers))
    assert parse_decimals(texts, mark).to_list() == numbers
    assert list(decimal_evidence(texts).proofs) == [mark]
