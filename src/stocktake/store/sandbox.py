"""Runs a user's SQL on copies of the views, in a database of its own.

So it is DuckDB's dialect on every store, and can neither write nor see another schema.
"""

import re
from collections.abc import Callable, Iterable, Mapping

import duckdb
import polars as pl

from stocktake.errors import UsageError
from stocktake.store.connections.duck import Batches, open_duckdb
from stocktake.store.database import Database
from stocktake.store.sql import quoted

# Polars has nothing to hold an interval, a union and the like, so they come as text.
_EXOTIC = ("INTERVAL", "UNION", "BIT", "BIGNUM", "VARIANT", "UHUGEINT", "TIME WITH", "NULL")
_ACTING = {"enable_logging", "enable_profiling", "checkpoint", "force_checkpoint"}
_EVERY_COLUMN = re.compile(
    r"(?<!count\()\*|\bcolumns\b|\bnatural\b|#\d|(^|\()\s*(from|describe|summarize|pivot|unpivot|table)\b"
)


def run_select(database: Database, sql: str, views: Mapping[str, str]) -> pl.DataFrame:
    text = sql.lower()
    words = set(re.findall(r"\w+", text))
    wanted: Callable[[str], bool] = (lambda _: True) if _EVERY_COLUMN.search(text) else words.__contains__
    with open_duckdb(":memory:") as sandbox:
        try:
            statements = sandbox.extract_statements(sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise UsageError(
                    "Only one SELECT can be run. Changes are made with commands such as `set` and `merge`."
                )
            if acting := set(re.findall(r"(\w+)\W*\(", text)) & _ACTING:
                raise UsageError(f"{min(acting)} does more than read, so it cannot be used in a query.")
            for name in views.keys() & words:
                sandbox.register(name, Batches(_copy(database, views[name], wanted)))
            result = sandbox.sql(sql)
            columns = (
                f"#{number}{'::text' * any(word in str(kind) for word in _EXOTIC)} as {quoted(name)}"
                for number, (name, kind) in enumerate(zip(_distinct(result.columns), result.types, strict=True), 1)
            )
            return pl.DataFrame(result.select(", ".join(columns)))
        except duckdb.CatalogException as error:
            raise UsageError(
                f"The query failed. {str(error).splitlines()[0]} The tables are {', '.join(views)}."
            ) from None
        except (duckdb.Error, pl.exceptions.ComputeError) as error:
            raise UsageError(f"The query failed. {error}") from None


def _copy(database: Database, view: str, wanted: Callable[[str], bool]) -> pl.DataFrame:
    """Only the columns that the query names are fetched. The others are there, empty, for an error to suggest."""
    shape = database.query(f"select * from ({view}) as shown limit 0")
    fetched = [name for name in shape.columns if wanted(name)] or shape.columns[:1]
    rows = database.query(f"select {', '.join(map(quoted, fetched))} from ({view}) as shown")
    return rows.match_to_schema(shape.schema, missing_columns="insert")


def _distinct(names: Iterable[str]) -> list[str]:
    names = list(names)
    return [f"{name}_{names[:at].count(name) + 1}" if name in names[:at] else name for at, name in enumerate(names)]
