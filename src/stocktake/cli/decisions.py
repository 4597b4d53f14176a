"""Commands by which people decide."""

from typing import Any

import click

from stocktake.cli.common import command, dry_run_option, finish, opened, table, who_option, why_option, write

_UNTIL = "When it ends: a day, a time, or a length of time such as 30d."


@command()
@click.argument("one", metavar="REF")
@click.argument("other", metavar="REF")
@why_option
@who_option
def merge(one: str, other: str, why: str | None) -> None:
    """Make two assets one."""
    with opened() as project:
        summary = project.merge(one, other, why=why)
    finish(summary)


@command()
@click.argument("ref")
@why_option
@who_option
def split(ref: str, why: str | None) -> None:
    """Part a record from all others in its asset."""
    with opened() as project:
        summary = project.split(ref, why=why)
    finish(summary)


@command("set", context_settings={"ignore_unknown_options": True})  # A value such as -1 is no option.
@click.argument("ref")
@click.argument("field")
@click.argument("value")
@click.option("--until", metavar="WHEN", help=_UNTIL)
@why_option
@who_option
def pin(ref: str, field: str, value: str, until: str | None, why: str | None) -> None:
    """Pin a field to a value, or with "" to empty."""
    with opened() as project:
        summary = project.set(ref, field, value, why=why, until=until)
    finish(summary)


@command()
@click.argument("ref")
@click.argument("field")
@who_option
def unset(ref: str, field: str) -> None:
    """Lift a pin."""
    with opened() as project:
        summary = project.unset(ref, field)
    finish(summary)


@command()
@click.argument("ref")
@click.argument("name")
@why_option
@who_option
def rename(ref: str, name: str, why: str | None) -> None:
    """Give an asset, or a row such as sites/North, your own name."""
    with opened() as project:
        summary = project.rename(ref, name, why=why)
    finish(summary)


@command()
@click.argument("field")
@click.argument("spelling")
@click.argument("name")
@why_option
@who_option
def alias(field: str, spelling: str, name: str, why: str | None) -> None:
    """Let a spelling of a manufacturer, site or organization stand for a name."""
    with opened() as project:
        summary = project.alias(field, spelling, name, why=why)
    finish(summary)


@command()
@click.argument("ref")
@click.argument("source")
@click.option("--why", metavar="TEXT", required=True, help="The reason, shown in coverage reports.")
@click.option("--until", metavar="WHEN", required=True, help=_UNTIL)
@who_option
def exempt(ref: str, source: str, why: str, until: str) -> None:
    """Say that an asset need not be in a source."""
    with opened() as project:
        summary = project.exempt(ref, source, why=why, until=until)
    finish(summary)


@command()
@click.argument("values", nargs=-1, required=True, metavar="FIELD=VALUE...")
@who_option
def add(values: tuple[str, ...]) -> None:
    """Add an asset by hand."""
    if bare := [value for value in values if "=" not in value]:
        raise click.UsageError(f"{bare[0]!r} is not of the form FIELD=VALUE.")
    given = dict(value.split("=", 1) for value in values)
    if len(given) < len(values):
        raise click.UsageError("A field is given twice. Write the members of a set in one value, parted by commas.")
    with opened() as project:
        summary = project.add(given)
    finish(summary)


@command()
@click.argument("sheet", type=click.Path(dir_okay=False))
@click.option("--table", default="assets", show_default=True, help="The table that was exported.")
@click.option("--as-of", metavar="TIME", help="When it was exported [worked out from its content].")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Needed only where dates are ambiguous.")
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="Needed only where numbers are ambiguous.")
@click.option("--encoding", help="Needed only if it is not UTF-8, UTF-16 or Windows-1252.")
@click.option("--until", metavar="WHEN", help=_UNTIL)
@dry_run_option
@why_option
@who_option
def edit(sheet: str, **options: Any) -> None:
    """Pin the cells that were edited in an exported sheet."""
    with opened() as project:
        summary = project.edit(sheet, **options)
    finish(summary)


@command()
def decisions() -> None:
    """List the decisions in force."""
    with opened() as project:
        rows = project.export("decisions")
    if not write(rows, "decisions", None, None, None):
        click.echo(table(rows) if rows.height else "No decision is in force.")


@command()
@click.argument("ids", nargs=-1, required=True, type=click.IntRange(1, 2**62), metavar="DECISION...")
@who_option
def revoke(ids: tuple[int, ...]) -> None:
    """End decisions, and undo what they did."""
    with opened() as project:
        summary = project.revoke(*ids)
    finish(summary)


COMMANDS = (merge, split, pin, unset, edit, rename, alias, exempt, add, decisions, revoke)
