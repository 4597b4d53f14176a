"""A job's summary, for people."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from stocktake.cli.common import counted, emit, table

if TYPE_CHECKING:
    import polars as pl

    from stocktake.project import Summary

MOST_PREVIEWED = 30
MOST_WARNING_KINDS = 20


def finish(summary: "Summary", *, strict: bool = False) -> None:
    emit(summary, lambda: describe(summary))
    if summary.errors or (strict and summary.exceptions):
        click.get_current_context().exit(1)


def describe(summary: "Summary") -> Iterator[str]:
    import polars as pl

    if summary.sources:
        yield table(pl.DataFrame([asdict(load) for load in summary.sources]))
        yield ""
    for title, rows in summary.preview.items():
        if rows.height:
            yield from (f"{title.capitalize()}:", table(_most_telling_first(rows), MOST_PREVIEWED, indent="  "), "")
    yield from _warnings(summary)
    outcome = [f"{summary.inserted:,} inserted", f"{summary.updated:,} updated ({counted(summary.changes, 'field')})"]
    outcome += [
        f"{count:,} {word}" for word, count in (("merged", summary.merged), ("removed", summary.removed)) if count
    ]
    yield f"Assets: {', '.join(outcome)}."
    others = {name: figures for name, figures in summary.tables.items() if name != "assets"}
    for name, figures in others.items():
        yield f"{name.capitalize()}: {', '.join(f'{count:,} {word}' for word, count in figures.items())}."
    if summary.exceptions:
        yield f"{counted(summary.exceptions, 'row')} held: `stocktake export exceptions`."
    if summary.reviews:
        yield f"{counted(summary.reviews, 'review')} open: `stocktake reviews`."
    if summary.decisions:
        first, last = summary.decisions[0], summary.decisions[-1]
        yield f"Decision {first} is in force." if first == last else f"Decisions {first} to {last} are in force."
    yield (
        "This was a dry run: nothing was changed."
        if summary.job is None
        else f"Job {summary.job}, {summary.seconds:.1f} s."
    )


def _most_telling_first(rows: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    return rows.sort(
        pl.col("outcome" if "outcome" in rows.columns else "action").is_in(["new asset", "insert"]), maintain_order=True
    )


def _warnings(summary: "Summary") -> Iterator[str]:
    if summary.warnings:
        yield f"{counted(summary.warnings, 'warning')} (all of them: `stocktake export warnings`):"
        for kind in summary.warning_kinds.head(MOST_WARNING_KINDS).iter_rows(named=True):
            column = f', column "{kind["column"]}"' if kind["column"] else ""
            yield f"  {kind['source']}, {kind['field']}: {kind['count']:,} × {kind['message']}"
            case = (
                f'{kind["file"]}, row {kind["row"]}{column}: "{kind["value"][:80]}"' if kind["file"] else kind["value"]
            )
            yield f"    {case}".replace("\n", " ")
        yield ""
