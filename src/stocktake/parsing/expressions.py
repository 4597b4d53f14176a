"""The SQL of the project file, over text cells.

The syntax tree is translated here rather than by `pl.sql_expr`, because each cell's type follows from its use,
a blank must compare like an empty text, and Polars' SQL fails a whole column for one bad value.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl
import sqlglot
from sqlglot import exp

from stocktake.errors import UsageError
from stocktake.parsing import operations
from stocktake.parsing.dates import parse_dates
from stocktake.parsing.operations import DTYPES, NUMBER, Kind, arithmetic, or_null

Conventions = Mapping[str, str | None]

_DIALECT = "duckdb"
_BRANCHES = (exp.Paren, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least)
_COMPARISONS: dict[type[Any], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
_ARITHMETIC: dict[type[Any], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Mod: operations.remainder,
}
# Functions of one argument: its kind, the result's kind, and the operation.
_UNARY: dict[type[Any], tuple[Kind, Kind, Callable[[pl.Expr], pl.Expr]]] = {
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
_TEXT_TESTS: dict[type[Any], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.StartsWith: lambda text, part: text.str.starts_with(part),
    exp.EndsWith: lambda text, part: text.str.ends_with(part),
    exp.Contains: lambda text, part: text.str.contains(part, literal=True),
}
_CONDITIONS: tuple[Any, ...] = (
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Like, exp.ILike, exp.Escape, exp.RegexpLike, exp.RegexpILike, exp.Boolean, *_COMPARISONS, *_TEXT_TESTS),
)
_INTERVAL_UNITS = {"DAY": "d", "WEEK": "w", "MONTH": "mo", "YEAR": "y"}
# Arguments that sqlglot accepts and that would change the result if they were passed over.
_UNSUPPORTED_ARGUMENTS = ("position", "occurrence", "symmetric", "format", "default", "unnest", "field")


class Expression:
    """One SQL expression that gives each row a value from that row's cells alone."""

    columns: tuple[str, ...]
    numeric_columns: frozenset[str]
    date_columns: frozenset[str]

    def __init__(self, sql: str) -> None:
        try:
            self._tree = _syntax_tree(sql)
            translator = _Translator({}, {})
            translator.value(self._tree, "text")
        except UsageError as error:
            raise UsageError(f"Cannot use `{sql}`: {error}.") from None
        except RecursionError:
            raise UsageError(f"Cannot use `{sql}`: it is nested too deeply. IN (…) can replace many ORs.") from None
        self.columns = tuple(translator.columns)
        self.numeric_columns = frozenset(translator.read_as["number"])
        self.date_columns = frozenset(translator.read_as["date"])

    def text(
        self, cells: Mapping[str, pl.Series], height: int, *, marks: Conventions, orders: Conventions, numeric: bool
    ) -> pl.Series:
        """The result as a cell: stripped, blank as null, and with `numeric` a computed number with an exponent."""
        translator = _Translator(marks, orders)
        result = translator.value(self._tree, "text", exponent=numeric)
        return translator.run(or_null(result.str.strip_chars()), cells, height)

    def holds(
        self, cells: Mapping[str, pl.Series], height: int, *, marks: Conventions, orders: Conventions
    ) -> pl.Series:
        """Whether each row meets the condition."""
        translator = _Translator(marks, orders)
        return translator.run(translator.value(self._tree, "truth").fill_null(False), cells, height)


def _syntax_tree(sql: str) -> exp.Expr:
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


class _Translator:
    """Turns a tree into a Polars expression, and notes which columns it reads as what."""

    def __init__(self, marks: Conventions, orders: Conventions) -> None:
        self._conventions: dict[Kind, Conventions] = {"number": marks, "date": orders, "truth": {}}
        self.columns: dict[str, str] = {}
        self.read_as: dict[Kind, set[str]] = {kind: set() for kind in self._conventions}

    def run(self, result: pl.Expr, cells: Mapping[str, pl.Series], height: int) -> pl.Series:
        """The result for each row, even where it is a constant."""
        rows = pl.DataFrame(
            {"result": pl.repeat(None, height, eager=True)}
            | {alias: cells[name].cast(pl.String) for name, alias in self.columns.items()}
        )
        return rows.with_columns(result=result)["result"]

    def value(self, node: exp.Expr, kind: Kind, *, exponent: bool = False) -> pl.Expr:
        """The node's value as the kind that its use calls for."""
        if isinstance(node, exp.Null):
            return pl.lit(None, DTYPES[kind])
        if isinstance(node, _BRANCHES):
            return self._choice(node, kind, lambda branch: self.value(branch, kind, exponent=exponent))
        if node.is_string and kind != "text":
            return _constant(node.name, kind)
        own = _kind(node)
        value = self._own_value(node, own)
        if own == kind:
            return value
        if kind == "text":
            return operations.written(value, own, exponent=exponent)
        if own == "text":
            column = _origin(node)
            if column is None:
                return operations.parsed(value, kind, None)
            self.read_as[kind].add(column)
            return operations.parsed(value, kind, self._conventions[kind].get(column))
        if "date" in (own, kind):
            raise UsageError(f"{_sql(node)} is a {own}, where a {kind} is needed")
        return value != 0 if kind == "truth" else value.cast(pl.Int8).cast(NUMBER)

    def _own_value(self, node: exp.Expr, kind: Kind) -> pl.Expr:
        if (name := _column_name(node)) is not None:
            # An alias, because Polars takes some names for patterns.
            return pl.col(self.columns.setdefault(name, str(len(self.columns))))
        if isinstance(node, exp.Literal):
            return pl.lit(node.name) if node.is_string else _constant(node.name, "number")
        if not isinstance(node, exp.Trim) and any(node.args.get(name) for name in _UNSUPPORTED_ARGUMENTS):
            raise _unsupported(node)
        if isinstance(node, exp.Cast):
            return self._cast(node, kind)
        if type(node) in _UNARY:
            if node.args.get("decimals"):
                raise _unsupported(node)
            argument, _, function = _UNARY[type(node)]
            return function(self.value(node.this, argument)).cast(DTYPES[kind])
        if kind == "truth":
            # Two-valued: a test that a blank cannot meet is false, so its negation holds.
            return self._condition(node).fill_null(False)
        if kind == "date":
            return self._shifted_date(node)
        return self._number(node).cast(NUMBER) if kind == "number" else or_null(self._text(node))

    def _choice(self, node: exp.Expr, kind: Kind, value: Callable[[exp.Expr], pl.Expr]) -> pl.Expr:
        branches = _branches(node)
        match node:
            case exp.Paren():
                return value(node.this)
            case exp.Greatest() | exp.Least():
                ranked = _ordered_kind(node, branches) if kind == "text" else kind
                pick = pl.max_horizontal if isinstance(node, exp.Greatest) else pl.min_horizontal
                best = pick(self.value(branch, ranked) for branch in branches)
                tests = [self.value(branch, ranked) == best for branch in branches]
            case exp.Nullif():
                tests = [~self._equal(node.this, node.expression)]
            case exp.Coalesce():
                # Not the first that parses: a bad value must not pass for a blank.
                tests = [~self._blank(branch) for branch in branches]
            case exp.Case() if node.this:
                tests = [self._equal(node.this, branch.this) for branch in node.args["ifs"]]
            case _:
                tests = [self.value(branch.this, "truth") for branch in node.args.get("ifs", [node])]
        values = [value(branch) for branch in branches]
        result = values[-1] if len(values) > len(tests) else pl.lit(None, DTYPES[kind])
        for test, outcome in reversed(list(zip(tests, values, strict=False))):
            result = pl.when(test).then(outcome).otherwise(result)
        return result

    def _condition(self, node: exp.Expr) -> pl.Expr:
        match node:
            case exp.Boolean():
                return pl.lit(node.this)
            case exp.And() | exp.Or():
                combine = pl.all_horizontal if isinstance(node, exp.And) else pl.any_horizontal
                return combine(self.value(part, "truth") for part in node.flatten())
            case exp.Not():
                return ~self.value(node.this, "truth").fill_null(False)
            case exp.EQ() | exp.NullSafeEQ() | exp.Is():
                return self._equal(node.this, node.expression) ^ bool(node.args.get("negate"))
            case exp.NEQ() | exp.NullSafeNEQ():
                return ~self._equal(node.this, node.expression)
            case exp.In() if node.expressions:
                return self._among(node.this, node.expressions)
            case exp.Between():
                operands = [node.this, node.args["low"], node.args["high"]]
                value, low, high = (self.value(operand, _ordered_kind(node, operands)) for operand in operands)
                return (low <= value) & (value <= high)
            case exp.Like() | exp.ILike():
                return self._like(node, None)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                return self._like(node.this, _fixed_text(node.expression))
            case exp.RegexpLike() | exp.RegexpILike():
                return self._filled(node.this).str.contains(_pattern(node, "flag"))
            case _ if type(node) in _TEXT_TESTS:
                return _TEXT_TESTS[type(node)](self._filled(node.this), self.value(node.expression, "text"))
            case _ if type(node) in _COMPARISONS:
                kind = _ordered_kind(node, [node.this, node.expression])
                return _COMPARISONS[type(node)](self.value(node.this, kind), self.value(node.expression, kind))
        raise _unsupported(node)

    def _equal(self, left: exp.Expr, right: exp.Expr) -> pl.Expr:
        if _is_blank(right):
            return self._blank(left)
        kind = _common_kind([left, right])
        if kind == "text":
            return self._filled(left) == self._filled(right)
        return (self.value(left, kind) == self.value(right, kind)).fill_null(False)

    def _among(self, node: exp.Expr, choices: list[exp.Expr]) -> pl.Expr:
        if _common_kind([node, *choices]) == "text" and all(choice.is_string for choice in choices):
            return self._filled(node).is_in([choice.name for choice in choices])
        return pl.any_horizontal(self._equal(node, choice) for choice in choices)

    def _like(self, node: exp.Like | exp.ILike, escape: str | None) -> pl.Expr:
        flags = "(?i)" if isinstance(node, exp.ILike) else ""
        pattern = flags + operations.like_pattern(_fixed_text(node.expression), escape)
        return self._filled(node.this).str.contains(pattern) ^ bool(node.args.get("negate"))

    def _number(self, node: exp.Expr) -> pl.Expr:
        match node:
            case exp.Round():
                places = node.args.get("decimals")
                return operations.rounded(self.value(node.this, "number"), _fixed_integer(places) if places else 0)
            case exp.StrPosition():
                found = self._filled(node.this).str.find(self.value(node.args["substr"], "text"), literal=True)
                return (found + 1).fill_null(0)
        return arithmetic(_ARITHMETIC[type(node)])(
            self.value(node.this, "number"), self.value(node.expression, "number")
        )

    def _text(self, node: exp.Expr) -> pl.Expr:
        def text(argument: str = "this") -> pl.Expr:
            return self.value(node.args[argument], "text")

        def integer(argument: str) -> pl.Expr:
            return self.value(node.args[argument], "number").cast(pl.Int32, strict=False).cast(pl.Int64)

        match node:
            case exp.DPipe():
                return text() + text("expression")
            case exp.ConcatWs():
                separator, *parts = node.expressions
                texts = [self.value(part, "text") for part in parts or [exp.Null()]]
                return pl.concat_str(texts, separator=_fixed_text(separator), ignore_nulls=True)
            case exp.Concat():
                return pl.concat_str([self.value(part, "text") for part in node.expressions], ignore_nulls=True)
            case exp.Trim():
                strings = text().str
                sides = {"LEADING": strings.strip_chars_start, "TRAILING": strings.strip_chars_end}
                strip = sides.get(node.args.get("position", ""), strings.strip_chars)
                return strip(_fixed_text(node.expression) if node.expression else None)
            case exp.Replace() if node.args.get("replacement"):
                old, new = _fixed_text(node.expression), _fixed_text(node.args["replacement"])
                return text().str.replace_many([old], [new]) if old else text()
            case exp.Substring() if node.args.get("start"):
                length = integer("length") if node.args.get("length") else None
                return operations.substring(text(), integer("start"), length)
            case exp.Left():
                return text().str.head(integer("expression"))
            case exp.Right():
                return text().str.tail(integer("expression"))
            case exp.SplitPart() if node.args.get("part_index"):
                return operations.split_part(text(), text("delimiter"), integer("part_index"))
            case exp.Pad() if len(fill := _fixed_text(node.args.get("fill_pattern") or exp.Literal.string(" "))) == 1:
                pad = text().str.pad_start if node.args["is_left"] else text().str.pad_end
                return pad(max(_fixed_integer(node.expression, limit=1000), 0), fill)
            case exp.RegexpExtract():
                group = node.args.get("group")
                return text().str.extract(_pattern(node, "parameters"), abs(_fixed_integer(group)) if group else 0)
            case exp.RegexpReplace() if node.args.get("replacement"):
                replace = text().str.replace_all if "g" in node.text("modifiers") else text().str.replace
                new = operations.replacement(_fixed_text(node.args["replacement"]))
                # As a group, or Polars would take a plain pattern and its replacement literally.
                return replace(f"(?:{_pattern(node, 'modifiers')})", new)
        raise _unsupported(node)

    def _shifted_date(self, node: exp.Expr) -> pl.Expr:
        interval = node.expression
        unit = _INTERVAL_UNITS.get(interval.text("unit").upper().removesuffix("S"))
        if unit is None or not re.fullmatch("-?[0-9]{1,4}", interval.name):
            raise UsageError(f"{_sql(interval)} must be a whole number of days, weeks, months or years")
        count = int(interval.name) * (-1 if isinstance(node, exp.Sub) else 1)
        return self.value(node.this, "date").dt.offset_by(f"{count}{unit}")

    def _cast(self, node: exp.Cast, kind: Kind) -> pl.Expr:
        value = self.value(node.this, kind)
        if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return operations.rounded(value, 0).cast(NUMBER)
        if kind == "number" and len(node.to.expressions) == 2:
            return operations.rounded(value, _fixed_integer(node.to.expressions[1].this)).cast(NUMBER)
        return value

    def _filled(self, node: exp.Expr) -> pl.Expr:
        return self.value(node, "text").fill_null("")

    def _blank(self, node: exp.Expr) -> pl.Expr:
        return self._filled(node) == ""


def _kind(node: exp.Expr) -> Kind:
    """What a node gives when nothing else is asked of it."""
    if isinstance(node, _BRANCHES):
        return _common_kind(_branches(node))
    if isinstance(node, exp.Cast):
        return _cast_kind(node.to)
    if isinstance(node, _CONDITIONS):
        return "truth"
    if isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
        return "date"
    if type(node) in _UNARY:
        return _UNARY[type(node)][1]
    computed = type(node) in _ARITHMETIC or isinstance(node, exp.Round | exp.StrPosition)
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
    raise UsageError(f"there is no cast to {_sql(target)}, only to TEXT, INTEGER, DECIMAL, DATE and BOOLEAN")


def _common_kind(nodes: Sequence[exp.Expr]) -> Kind:
    """The kind in which values meet. Text gives way to any other, and '2025-03-04' is a date."""
    kinds = {"date" if node.is_string and _is_real_date(node.name) else _kind(node) for node in nodes}
    precedence: tuple[Kind, ...] = ("date", "number", "truth")
    return next((kind for kind in precedence if kind in kinds), "text")


def _ordered_kind(node: exp.Expr, operands: Sequence[exp.Expr]) -> Kind:
    """The kind in which values are ranked. As text 9 comes after 10, so text must be clearly meant."""
    kind = _common_kind(operands)
    if kind != "text" or any(isinstance(operand, exp.Cast) for operand in operands):
        return kind
    constants = [operand.name for operand in operands if operand.is_string]
    if any(map(_iso_date, constants)):
        return "date"
    if not constants or any(re.match("-?[0-9]", constant) for constant in constants):
        for operand in operands:
            _Translator({}, {}).value(operand, "text")  # A fault in an operand is the better message.
        raise UsageError(
            f"{_sql(node)} does not say whether it compares numbers, dates or text. "
            "Write a number without quotes or a date as '2025-03-04', or CAST one side AS DECIMAL, DATE or TEXT"
        )
    return kind


def _branches(node: exp.Expr) -> list[exp.Expr]:
    """The nodes of which one gives the value."""
    if isinstance(node, exp.Case | exp.If):
        otherwise = node.args.get("default") or node.args.get("false")
        return [branch.args["true"] for branch in node.args.get("ifs", [node])] + ([otherwise] if otherwise else [])
    return [node.this, *node.expressions]


def _column_name(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Column) and not node.is_star:
        return ".".join(part.name for part in node.parts)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier) and (head := _column_name(node.this)):
        return f"{head}.{node.name}"
    return None


def _origin(node: exp.Expr) -> str | None:
    """The one column that a text comes from, whose conventions it keeps unless its marks were edited."""
    names = {_column_name(part) for part in node.walk(prune=lambda part: _column_name(part) is not None)} - {None}
    edits = [
        edit.text("expression") + edit.text("replacement") for edit in node.find_all(exp.Replace, exp.RegexpReplace)
    ]
    return names.pop() if len(names) == 1 and not re.search("[.,]", "".join(edits)) else None


def _constant(text: str, kind: Kind) -> pl.Expr:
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


def _is_blank(node: exp.Expr) -> bool:
    return isinstance(node, exp.Null) or (node.is_string and not node.name)


def _pattern(node: exp.Expr, flags: str) -> str:
    if set(node.text(flags)) - set("gi"):
        raise UsageError(f"{_sql(node)} has a flag other than 'i' and 'g'")
    any_case = isinstance(node, exp.RegexpILike) or "i" in node.text(flags)
    return ("(?i)" if any_case else "") + operations.checked_pattern(_fixed_text(node.expression))


def _fixed_text(node: exp.Expr) -> str:
    if not node.is_string:
        raise UsageError(f"{_sql(node)} stands where a text in single quotes is needed")
    return node.name


def _fixed_integer(node: exp.Expr, limit: int = 12) -> int:
    if not node.is_int or abs(int(_sql(node))) > limit:
        raise UsageError(f"{_sql(node)} stands where a whole number up to {limit} is needed")
    return int(_sql(node))


def _unsupported(node: exp.Expr) -> UsageError:
    return UsageError(
        f"{_sql(node)} is not supported. An expression computes from its row's cells alone, "
        "with the functions listed in docs/spellings.md"
    )


def _sql(node: exp.Expr) -> str:
    return node.sql(_DIALECT, unsupported_level=sqlglot.ErrorLevel.IGNORE)
