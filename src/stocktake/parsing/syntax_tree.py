"""What the nodes of an SQL expression are, and which kind of value each gives."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import polars as pl
import sqlglot
from sqlglot import exp

from stocktake.errors import UsageError
from stocktake.parsing import operations
from stocktake.parsing.dates import parse_dates
from stocktake.parsing.operations import DTYPES, Kind

_DIALECT = "duckdb"
BRANCHES = (exp.Paren, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least)
COMPARISONS: dict[type[Any], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
ARITHMETIC: dict[type[Any], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Mod: operations.remainder,
}
# Functions of one argument: its kind, the result's kind, and the operation.
UNARY: dict[type[Any], tuple[Kind, Kind, Callable[[pl.Expr], pl.Expr]]] = {
    exp.Upper: ("text", "text", lambda text: text.str.to_uppercase()),
    exp.Lower: ("text", "text", lambda text: text.str.to_lowercase()),
    exp.Initcap: ("text", "text", lambda text: text.str.to_titlecase()),
    exp.Length: ("text", "number", lambda text: text.str.len_chars().fill_null(0)),
    exp.Neg: ("number", "number", operator.neg),
    exp.Abs: ("number", "number", pl.Expr.abs),
    exp.Floor: ("number", "number", pl.Expr.floor),
    exp.Ceil: ("number", "number", pl.Expr.ceil),
    exp.Year: ("date", "number", lambda day: day.dt.year()),
    exp.Month: ("date", "number", lambda day: day.dt.month()),
    exp.Day: ("date", "number", lambda day: day.dt.day()),
}
TEXT_TESTS: dict[type[Any], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.StartsWith: lambda text, part: text.str.starts_with(part),
    exp.EndsWith: lambda text, part: text.str.ends_with(part),
    exp.Contains: lambda text, part: text.str.contains(part, literal=True),
}
_CONDITIONS: tuple[Any, ...] = (
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Like, exp.ILike, exp.Escape, exp.RegexpLike, exp.RegexpILike, exp.Boolean, *COMPARISONS, *TEXT_TESTS),
)


def syntax_tree(sql: str) -> exp.Expr:
    try:
        statements = sqlglot.Dialect.get_or_raise(_DIALECT).parse_into(exp.Condition, sql)
    except sqlglot.errors.SqlglotError as error:
        near = next(
            (f' near "{fault["highlight"]}"' for fault in getattr(error, "errors", []) if fault["highlight"]), ""
        )
        raise UsageError(
            f"it is not an SQL expression{near}. Text goes in 'single quotes', a column's name in \"double quotes\""
        ) from None
    if len(statements) != 1 or (tree := statements[0]) is None:
        raise UsageError("it must be exactly one expression")
    if tree.find(exp.Query):
        raise UsageError("a subquery is not allowed, because an expression sees only its own row")
    if tree.find(exp.AggFunc, exp.Window):
        raise UsageError("an aggregate or window is not allowed, because an expression sees only its own row")
    return tree


def kind_of(node: exp.Expr) -> Kind:
    """What a node gives when nothing else is asked of it."""
    if isinstance(node, BRANCHES):
        return common_kind(branches_of(node))
    if isinstance(node, exp.Cast):
        return _cast_kind(node.to)
    if isinstance(node, _CONDITIONS):
        return "truth"
    if isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
        return "date"
    if type(node) in UNARY:
        return UNARY[type(node)][1]
    computed = type(node) in ARITHMETIC or isinstance(node, exp.Round | exp.StrPosition)
    return "number" if computed or node.is_number else "text"


def _cast_kind(target: exp.DataType) -> Kind:
    kinds: dict[Kind, Any] = {
        "text": exp.DataType.TEXT_TYPES,
        "number": exp.DataType.NUMERIC_TYPES,
        "date": ["date"],
        "truth": ["boolean"],
    }
    for kind, types in kinds.items():
        if target.is_type(*types):
            return kind
    raise UsageError(f"there is no cast to {sql_of(target)}, only to TEXT, INTEGER, DECIMAL, DATE and BOOLEAN")


def common_kind(nodes: Sequence[exp.Expr]) -> Kind:
    """The kind in which values meet. Text gives way to any other, and '2025-03-04' is a date."""
    kinds = {"date" if node.is_string and _is_real_date(node.name) else kind_of(node) for node in nodes}
    precedence: tuple[Kind, ...] = ("date", "number", "truth")
    return next((kind for kind in precedence if kind in kinds), "text")


def ordered_kind(node: exp.Expr, operands: Sequence[exp.Expr], check: Callable[[exp.Expr], object]) -> Kind:
    """The kind in which values are ranked. As text 9 comes after 10, so text must be clearly meant."""
    kind = common_kind(operands)
    if kind != "text" or any(isinstance(operand, exp.Cast) for operand in operands):
        return kind
    constants = [operand.name for operand in operands if operand.is_string]
    if any(map(_iso_date, constants)):
        return "date"
    if not constants or any(re.match("-?[0-9]", constant) for constant in constants):
        for operand in operands:
            check(operand)  # A fault in an operand is the better message.
        raise UsageError(
            f"{sql_of(node)} does not say whether it compares numbers, dates or text. "
            "Write a number without quotes or a date as '2025-03-04', or CAST one side AS DECIMAL, DATE or TEXT"
        )
    return kind


def branches_of(node: exp.Expr) -> list[exp.Expr]:
    """The nodes of which one gives the value."""
    if isinstance(node, exp.Case | exp.If):
        otherwise = node.args.get("default") or node.args.get("false")
        return [branch.args["true"] for branch in node.args.get("ifs", [node])] + ([otherwise] if otherwise else [])
    return [node.this, *node.expressions]


def column_name(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Column) and not node.is_star:
        return ".".join(part.name for part in node.parts)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier) and (head := column_name(node.this)):
        return f"{head}.{node.name}"
    return None


def origin_of(node: exp.Expr) -> str | None:
    """The one column that a text comes from, whose conventions it keeps unless its marks were edited."""
    names = {column_name(part) for part in node.walk(prune=lambda part: column_name(part) is not None)} - {None}
    edits = [
        edit.text("expression") + edit.text("replacement") for edit in node.find_all(exp.Replace, exp.RegexpReplace)
    ]
    return names.pop() if len(names) == 1 and not re.search("[.,]", "".join(edits)) else None


def constant_of(text: str, kind: Kind) -> pl.Expr:
    """A constant is spelled one way, whatever the source's conventions."""
    if not text:
        return pl.lit(None, DTYPES[kind])
    value = _iso_date(text) if kind == "date" else pl.select(operations.parsed(pl.lit(text), kind, ".")).item()
    if value is None:
        example = {"number": "1249.5", "date": "'2025-03-04'", "truth": "TRUE"}[kind]
        raise UsageError(f"'{text}' stands where a {kind} is needed, such as {example}")
    return pl.lit(value, DTYPES[kind])


def _iso_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text) else None
    except ValueError:
        return None


def _is_real_date(text: str) -> bool:
    """A "never" such as '1900-01-01' is not one: no cell parses as it, so it can only be equal as text."""
    return _iso_date(text) is not None and parse_dates(pl.Series([text]), None).item() is not None


def is_blank(node: exp.Expr) -> bool:
    return isinstance(node, exp.Null) or (node.is_string and not node.name)


def pattern_of(node: exp.Expr, flags: str) -> str:
    if set(node.text(flags)) - set("gi"):
        raise UsageError(f"{sql_of(node)} has a flag other than 'i' and 'g'")
    any_case = isinstance(node, exp.RegexpILike) or "i" in node.text(flags)
    return ("(?i)" if any_case else "") + operations.checked_pattern(fixed_text(node.expression))


def fixed_text(node: exp.Expr) -> str:
    if not node.is_string:
        raise UsageError(f"{sql_of(node)} stands where a text in single quotes is needed")
    return node.name


def fixed_integer(node: exp.Expr, limit: int = 12) -> int:
    if not node.is_int or abs(int(sql_of(node))) > limit:
        raise UsageError(f"{sql_of(node)} stands where a whole number up to {limit} is needed")
    return int(sql_of(node))


def unsupported(node: exp.Expr) -> UsageError:
    return UsageError(
        f"{sql_of(node)} is not supported. An expression computes from its row's cells alone, "
        "with the functions listed in docs/spellings.md"
    )


def sql_of(node: exp.Expr) -> str:
    return node.sql(_DIALECT, unsupported_level=sqlglot.ErrorLevel.IGNORE)
