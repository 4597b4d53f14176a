"""The SQL of the project file, over text cells.

The syntax tree is translated here rather than by `pl.sql_expr`, because each cell's type follows from its use,
a blank must compare like an empty text, and Polars' SQL fails a whole column for one bad value.
"""

import re
from collections.abc import Callable, Mapping, Sequence

import polars as pl
from sqlglot import exp

from stocktake.errors import UsageError
from stocktake.parsing import operations
from stocktake.parsing.operations import DTYPES, NUMBER, Kind, arithmetic, or_null
from stocktake.parsing.syntax_tree import (
    ARITHMETIC,
    BRANCHES,
    COMPARISONS,
    TEXT_TESTS,
    UNARY,
    branches_of,
    column_name,
    common_kind,
    constant_of,
    fixed_integer,
    fixed_text,
    is_blank,
    kind_of,
    ordered_kind,
    origin_of,
    pattern_of,
    sql_of,
    syntax_tree,
    unsupported,
)

Conventions = Mapping[str, str | None]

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
            self._tree = syntax_tree(sql)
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


class _Translator:
    """Turns a tree into a Polars expression, and notes which columns it reads as what."""

    def __init__(self, marks: Conventions, orders: Conventions) -> None:
        self._conventions: dict[Kind, Conventions] = {"number": marks, "date": orders, "truth": {}}
        self.columns: dict[str, str] = {}
        self.read_as: dict[Kind, set[str]] = {kind: set() for kind in self._conventions}

    def _ordered_kind(self, node: exp.Expr, operands: Sequence[exp.Expr]) -> Kind:
        return ordered_kind(node, operands, lambda operand: self.value(operand, "text"))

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
        if isinstance(node, BRANCHES):
            return self._choice(node, kind, lambda branch: self.value(branch, kind, exponent=exponent))
        if node.is_string and kind != "text":
            return constant_of(node.name, kind)
        own = kind_of(node)
        value = self._own_value(node, own)
        if own == kind:
            return value
        if kind == "text":
            return operations.written(value, own, exponent=exponent)
        if own == "text":
            column = origin_of(node)
            if column is None:
                return operations.parsed(value, kind, None)
            self.read_as[kind].add(column)
            return operations.parsed(value, kind, self._conventions[kind].get(column))
        if "date" in (own, kind):
            raise UsageError(f"{sql_of(node)} is a {own}, where a {kind} is needed")
        return value != 0 if kind == "truth" else value.cast(pl.Int8).cast(NUMBER)

    def _own_value(self, node: exp.Expr, kind: Kind) -> pl.Expr:
        if (name := column_name(node)) is not None:
            # An alias, because Polars takes some names for patterns.
            return pl.col(self.columns.setdefault(name, str(len(self.columns))))
        if isinstance(node, exp.Literal):
            return pl.lit(node.name) if node.is_string else constant_of(node.name, "number")
        if not isinstance(node, exp.Trim) and any(node.args.get(name) for name in _UNSUPPORTED_ARGUMENTS):
            raise unsupported(node)
        if isinstance(node, exp.Cast):
            return self._cast(node, kind)
        if type(node) in UNARY:
            if node.args.get("decimals"):
                raise unsupported(node)
            argument, _, function = UNARY[type(node)]
            return function(self.value(node.this, argument)).cast(DTYPES[kind])
        if kind == "truth":
            # Two-valued: a test that a blank cannot meet is false, so its negation holds.
            return self._condition(node).fill_null(False)
        if kind == "date":
            return self._shifted_date(node)
        return self._number(node).cast(NUMBER) if kind == "number" else or_null(self._text(node))

    def _choice(self, node: exp.Expr, kind: Kind, value: Callable[[exp.Expr], pl.Expr]) -> pl.Expr:
        branches = branches_of(node)
        match node:
            case exp.Paren():
                return value(node.this)
            case exp.Greatest() | exp.Least():
                ranked = self._ordered_kind(node, branches) if kind == "text" else kind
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
                value, low, high = (self.value(operand, self._ordered_kind(node, operands)) for operand in operands)
                return (low <= value) & (value <= high)
            case exp.Like() | exp.ILike():
                return self._like(node, None)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                return self._like(node.this, fixed_text(node.expression))
            case exp.RegexpLike() | exp.RegexpILike():
                return self._filled(node.this).str.contains(pattern_of(node, "flag"))
            case _ if type(node) in TEXT_TESTS:
                return TEXT_TESTS[type(node)](self._filled(node.this), self.value(node.expression, "text"))
            case _ if type(node) in COMPARISONS:
                kind = self._ordered_kind(node, [node.this, node.expression])
                return COMPARISONS[type(node)](self.value(node.this, kind), self.value(node.expression, kind))
        raise unsupported(node)

    def _equal(self, left: exp.Expr, right: exp.Expr) -> pl.Expr:
        if is_blank(right):
            return self._blank(left)
        kind = common_kind([left, right])
        if kind == "text":
            return self._filled(left) == self._filled(right)
        return (self.value(left, kind) == self.value(right, kind)).fill_null(False)

    def _among(self, node: exp.Expr, choices: list[exp.Expr]) -> pl.Expr:
        if common_kind([node, *choices]) == "text" and all(choice.is_string for choice in choices):
            return self._filled(node).is_in([choice.name for choice in choices])
        return pl.any_horizontal(self._equal(node, choice) for choice in choices)

    def _like(self, node: exp.Like | exp.ILike, escape: str | None) -> pl.Expr:
        flags = "(?i)" if isinstance(node, exp.ILike) else ""
        pattern = flags + operations.like_pattern(fixed_text(node.expression), escape)
        return self._filled(node.this).str.contains(pattern) ^ bool(node.args.get("negate"))

    def _number(self, node: exp.Expr) -> pl.Expr:
        match node:
            case exp.Round():
                places = node.args.get("decimals")
                return operations.rounded(self.value(node.this, "number"), fixed_integer(places) if places else 0)
            case exp.StrPosition():
                found = self._filled(node.this).str.find(self.value(node.args["substr"], "text"), literal=True)
                return (found + 1).fill_null(0)
        return arithmetic(ARITHMETIC[type(node)])(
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
                return pl.concat_str(texts, separator=fixed_text(separator), ignore_nulls=True)
            case exp.Concat():
                return pl.concat_str([self.value(part, "text") for part in node.expressions], ignore_nulls=True)
            case exp.Trim():
                strings = text().str
                sides = {"LEADING": strings.strip_chars_start, "TRAILING": strings.strip_chars_end}
                strip = sides.get(node.args.get("position", ""), strings.strip_chars)
                return strip(fixed_text(node.expression) if node.expression else None)
            case exp.Replace() if node.args.get("replacement"):
                old, new = fixed_text(node.expression), fixed_text(node.args["replacement"])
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
            case exp.Pad() if len(fill := fixed_text(node.args.get("fill_pattern") or exp.Literal.string(" "))) == 1:
                pad = text().str.pad_start if node.args["is_left"] else text().str.pad_end
                return pad(max(fixed_integer(node.expression, limit=1000), 0), fill)
            case exp.RegexpExtract():
                group = node.args.get("group")
                return text().str.extract(pattern_of(node, "parameters"), abs(fixed_integer(group)) if group else 0)
            case exp.RegexpReplace() if node.args.get("replacement"):
                replace = text().str.replace_all if "g" in node.text("modifiers") else text().str.replace
                new = operations.replacement(fixed_text(node.args["replacement"]))
                # As a group, or Polars would take a plain pattern and its replacement literally.
                return replace(f"(?:{pattern_of(node, 'modifiers')})", new)
        raise unsupported(node)

    def _shifted_date(self, node: exp.Expr) -> pl.Expr:
        interval = node.expression
        unit = _INTERVAL_UNITS.get(interval.text("unit").upper().removesuffix("S"))
        if unit is None or not re.fullmatch("-?[0-9]{1,4}", interval.name):
            raise UsageError(f"{sql_of(interval)} must be a whole number of days, weeks, months or years")
        count = int(interval.name) * (-1 if isinstance(node, exp.Sub) else 1)
        return self.value(node.this, "date").dt.offset_by(f"{count}{unit}")

    def _cast(self, node: exp.Cast, kind: Kind) -> pl.Expr:
        value = self.value(node.this, kind)
        if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return operations.rounded(value, 0).cast(NUMBER)
        if kind == "number" and len(node.to.expressions) == 2:
            return operations.rounded(value, fixed_integer(node.to.expressions[1].this)).cast(NUMBER)
        return value

    def _filled(self, node: exp.Expr) -> pl.Expr:
        return self.value(node, "text").fill_null("")

    def _blank(self, node: exp.Expr) -> pl.Expr:
        return self._filled(node) == ""
