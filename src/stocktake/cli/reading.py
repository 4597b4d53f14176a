"""Commands that read the register."""

from pathlib import Path

import click

from stocktake.cli.common import command, format_option, opened, output_option, table, write


@command()
@click.argument("name", metavar="TABLE")
@format_option
@output_option
@click.option("--columns", metavar="A,B", default="", help="Only these columns, in this order.")
@click.option("--where", metavar="SQL", help="Only rows that meet a condition, such as \"site = 'North'\".")
@click.option("--as-of", metavar="TIME", help="As it was at a time (UTC), at the end of a day, or after job:N.")
@click.option("--since", metavar="TIME", help="For changes: from a time, a day or job:N on.")
def export(
    name: str,
    format: str | None,
    output: Path | None,
    columns: str,
    where: str | None,
    as_of: str | None,
    since: str | None,
) -> None:
    """Write a table of the model, or records, changes, reviews, exceptions and other logs."""
    with opened() as project:
        rows = project.export(name, columns=columns.replace(",", " ").split(), where=where, as_of=as_of, since=since)
    write(rows, name, format, output, "csv")


@command()
@click.argument("query")
@format_option
@output_option
def sql(query: str, format: str | None, output: Path | None) -> None:
    """Run a read-only SELECT over the tables that export has."""
    with opened() as project:
        rows = project.sql(query)
    if not write(rows, "query", format, output, None):
        click.echo(table(rows, 1000, keep_empty=True))


@command()
@click.option("--limit", default=20, type=click.IntRange(1), show_default=True, help="How many of the latest.")
def jobs(limit: int) -> None:
    """List the latest jobs."""
    with opened() as project:
        rows = project.export("jobs").tail(limit)
    if not write(rows, "jobs", None, None, None):
        click.echo(table(rows.drop("unchanged", "accepted", "filtered")))


COMMANDS = (export, sql, jobs)
