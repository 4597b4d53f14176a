import polars as pl
import pytest

from stocktake.errors import UsageError
from stocktake.parsing.expressions import Expression

CELLS = {
    "Category": ["Laptop", "Furniture", None],
    "Net": ["1.249,50", "tbc", None],
    "Count": ["2", "0", "10"],
    "Bought": ["03/04/2025", "28/02/2024", None],
    "Active": ["Yes", "no", None],
    "content.hardware.bios.host.name": ["büro-01.corp.example", "pc_2", None],
    "^Odd *$": ["a", "b", "c"],
}
HOST = "content.hardware.bios.host.name"
CONVENTIONS = {"marks": {"Net": ","}, "orders": {"Bought": "dmy"}}


def cells(expression: Expression, height: int = 3) -> dict[str, pl.Series]:
    return {name: pl.Series(CELLS[name][:height], dtype=pl.String) for name in expression.columns}


def text(sql: str, *, numeric: bool = False) -> list[str | None]:
    expression = Expression(sql)
    assert expression.text(cells(expression, 0), 0, numeric=numeric, **CONVENTIONS).to_list() == []
    return expression.text(cells(expression), 3, numeric=numeric, **CONVENTIONS).to_list()


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("Category <> 'Furniture'", [0, 2]),
        ("Category NOT IN ('Furniture', 'Plant')", [0, 2]),
        ("Category NOT LIKE 'Furn%'", [0, 2]),
        ("NOT (Category = 'Furniture')", [0, 2]),
        ("Category !~ '^F'", [0, 2]),
        ("Category = 'Laptop'", [0]),
        ("Category IS NULL", [2]),
        ("Category IS NOT NULL", [0, 1]),
        ("Category = ''", [2]),
        ("Category <> ''", [0, 1]),
        ("Category IN ('Laptop', '')", [0, 2]),
        ("Category ILIKE 'l_ptop'", [0]),
        ("Category ~* '^lap' OR STARTS_WITH(Category, 'Fu')", [0, 1]),
        ("Category > 'G'", [0]),
        (f"{HOST} LIKE '%!_%' ESCAPE '!'", [1]),
        (f"{HOST} LIKE 'pc.2'", []),
        ("Net > 1000", [0]),
        ("Net = 1249.5", [0]),
        ("Net <> 0", [0, 1, 2]),
        ("Count IN (2, 10) AND Count > 9", [2]),
        ("Count NOT BETWEEN 1 AND 9", [1, 2]),
        ("CAST(Net AS DECIMAL) > Count", [0]),
        ("Bought >= '2025-04-01'", [0]),
        ("Bought = DATE '2024-02-28'", [1]),
        ("Bought BETWEEN '2024-01-01' AND '2024-12-31'", [1]),
        ("Bought > '1900-01-01'", [0, 1]),
        ("Active", [0]),
        ("Active = FALSE", [1]),
        ("Active IS NOT TRUE", [1, 2]),
        ("1 = 1", [0, 1, 2]),
    ],
)
def test_a_condition_treats_a_blank_as_users_expect(sql: str, rows: list[int]) -> None:
    expression = Expression(sql)
    assert expression.holds(cells(expression), 3, **CONVENTIONS).to_list() == [row in rows for row in range(3)]


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ('"Net" * 1.2', ["1499.4", None, None]),
        ("0.1 + 0.2", ["0.3"] * 3),
        ("100 / Count", ["50", None, "10"]),
        ("-7 % Count", ["-1", None, "-7"]),
        ("Count * 1e23 * 4", ["8" + "0" * 23, "0", None]),
        ("ROUND(Count / 4)", ["1", "0", "3"]),
        ("ROUND(Net / 7, 1) || ' ' || ROUND(Net, -2)", ["178.5 1200", None, None]),
        ("CAST(Net AS INTEGER)", ["1250", None, None]),
        ("CAST(Count / 3 AS DECIMAL(10, 2))", ["0.67", "0", "3.33"]),
        ("COALESCE(Net, 0) * 2", ["2499", None, "0"]),
        ("GREATEST(Count, 9)", ["9", "9", "10"]),
        ("REPLACE(REPLACE(Net, '.', ''), ',', '.') + 1", ["1250.5", None, None]),
        ("CAST(Bought AS DATE)", ["2025-04-03", "2024-02-28", None]),
        ("Bought + INTERVAL '3 years'", ["2028-04-03", "2027-02-28", None]),
        ("YEAR(Bought - INTERVAL 2 MONTH)", ["2025", "2023", None]),
        ("CASE Category WHEN 'Laptop' THEN 'pc' WHEN '' THEN 'unknown' END", ["pc", None, "unknown"]),
        ("CASE WHEN Count > 1 THEN Count * 2 ELSE 'none' END", ["4", "none", "20"]),
        ("IF(Active, 'on', '')", ["on", None, None]),
        ("COALESCE(NULLIF(Category, 'Furniture'), 'Other')", ["Laptop", "Other", "Other"]),
        ("'x-' || LOWER(Category)", ["x-laptop", "x-furniture", None]),
        ("CONCAT(UPPER(Category), ' ', Count)", ["LAPTOP 2", "FURNITURE 0", "10"]),
        ("CONCAT_WS('/', Category, Count)", ["Laptop/2", "Furniture/0", "10"]),
        ("SUBSTR(Category, 2, Count)", ["ap", None, None]),
        ("LEFT(Category, 1) || RIGHT(Category, 2) || SUBSTR(Category, -1)", ["Lopp", "Free", None]),
        ("LPAD(Count, 3, '0')", ["002", "000", "010"]),
        ("RTRIM(Count, '0') || TRIM(' . ')", ["2.", None, "1."]),
        (f"SPLIT_PART({HOST}, '.', 2)", ["corp", None, None]),
        (f"SPLIT_PART({HOST}, '.', -1)", ["example", "pc_2", None]),
        (f"STRPOS({HOST}, '.') || '/' || LENGTH({HOST})", ["8/20", "0/4", "0/0"]),
        (f"REGEXP_EXTRACT({HOST}, '[-_](\\d+)', 1)", ["01", "2", None]),
        ("REGEXP_REPLACE(Category, '([PU])', '$\\1', 'gi')", ["La$pto$p", "F$urnit$ure", None]),
        ('"^Odd *$"', ["a", "b", "c"]),
        ("Count > 1", ["true", "false", "true"]),
        ("NULL", [None] * 3),
    ],
)
def test_a_value_is_exact_and_a_bad_cell_spoils_only_its_row(sql: str, values: list[str | None]) -> None:
    assert text(sql) == values


def test_a_computed_number_cannot_be_misread_under_the_sources_mark() -> None:
    assert text("Net / 1000", numeric=True) == ["1.2495E0", None, None]
    assert text("COALESCE(Net, 1.249)", numeric=True) == ["1.249,50", "tbc", "1.249E0"]


def test_an_expression_names_its_columns_and_how_it_reads_them() -> None:
    expression = Expression("""COALESCE("Net Cost", a.b) > 5 AND Bought < '2025-01-01' AND Comment <> ''""")
    assert expression.columns == ("Net Cost", "a.b", "Bought", "Comment")
    assert expression.numeric_columns == {"Net Cost", "a.b"}
    assert expression.date_columns == {"Bought"}


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("", "expression"),
        ("Asset Tag = 'x'", "double quotes"),
        ("Category = 'x", "not an SQL expression"),
        ("a; b", "exactly one"),
        ("FROB(a)", "FROB"),
        ("a IN (SELECT 1)", "subquery"),
        ("SUM(a)", "aggregate"),
        ("ROW_NUMBER() OVER ()", "window"),
        ("READ_TEXT('notes.txt')", "not supported"),
        ("NOW()", "not supported"),
        ("a < CURRENT_DATE", "not supported"),
        ("RANDOM() < 0.5", "not supported"),
        ("*", "expression"),
        ("a ~ '('", "no regular expression"),
        ("a LIKE b", "single quotes"),
        ("Net > Gross", "CAST one side"),
        ("Bought > '31/12/2024'", "2025-03-04"),
        ("Net * 'lots'", "number is needed"),
        ("CAST(a AS DATE) + 30", "number is needed"),
        ("CAST(a AS BLOB)", "no cast"),
    ],
)
def test_what_cannot_run_is_refused_at_once(sql: str, says: str) -> None:
    with pytest.raises(UsageError, match=says):
        Expression(sql)
