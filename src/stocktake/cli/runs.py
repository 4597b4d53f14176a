"""Commands that bring sources into the register, or take them out again."""

from collections.abc import Iterator
from pathlib import Path

import click

from stocktake.cli.common import command, counted, dry_run_option, emit, opened, who_option
from stocktake.cli.summaries import describe, finish

_sources = click.argument("sources", nargs=-1, metavar="[SOURCE]...")
_accept_drop = click.option("--accept-drop", is_flag=True, help="Load a snapshot that is empty or has shrunk.")
_full = click.option("--full", is_flag=True, help="Redo all, even files that are unchanged or were rolled back.")
_strict = click.option("--strict", is_flag=True, help="Exit with status 1 if any row is an exception.")


@command()
def check() -> None:
    """Check the project file, and list all that is wrong with it."""
    with opened() as project:
        model = project.model
    result = {"project": str(project.path), "sources": list(model.sources), "tables": list(model.tables)}
    counts = f"{counted(len(model.sources), 'source')}, {counted(len(model.tables), 'table')}"
    emit(result, lambda: iter([f"{project.path} is valid: {counts}."]))


@command()
@_sources
@dry_run_option
@_accept_drop
@_full
@_strict
def run(sources: tuple[str, ...], dry_run: bool, accept_drop: bool, full: bool, strict: bool) -> None:
    """Load the sources and consolidate them into the register."""
    with opened() as project:
        summary = project.run(sources, dry_run=dry_run, accept_drop=accept_drop, full=full)
    finish(summary, strict=strict)


@command()
@_sources
@_accept_drop
@_full
@_strict
def load(sources: tuple[str, ...], accept_drop: bool, full: bool, strict: bool) -> None:
    """Stage what has changed in the sources, without consolidating."""
    with opened() as project:
        summary = project.load(sources, accept_drop=accept_drop, full=full)
    finish(summary, strict=strict)


@command()
@dry_run_option
@_full
@_strict
def consolidate(dry_run: bool, full: bool, strict: bool) -> None:
    """Take staged rows and changed rules into the register."""
    with opened() as project:
        summary = project.consolidate(dry_run=dry_run, full=full)
    finish(summary, strict=strict)


@command()
@click.argument("job", metavar="JOB|last")
@dry_run_option
@who_option
def rollback(job: str, dry_run: bool) -> None:
    """Undo a job, and keep the work of later ones."""
    with opened() as project:
        summary = project.rollback(job, dry_run=dry_run)
    finish(summary)


@click.group()
def source() -> None:
    """Act on one source."""


@command()
@click.argument("name", metavar="SOURCE")
@dry_run_option
@who_option
def forget(name: str, dry_run: bool) -> None:
    """Take out of the register all that a source ever said."""
    with opened() as project:
        summary = project.forget(name, dry_run=dry_run)
    finish(summary)


source.add_command(forget)


@command()
@click.argument("folder", default="demo", type=click.Path(file_okay=False, path_type=Path))
def demo(folder: Path) -> None:
    """Write a small, dirty estate into a folder, and run it."""
    from stocktake.demo import write_estate

    hints = write_estate(folder)
    with opened(folder) as project:
        summary = project.run()

    def for_people() -> Iterator[str]:
        yield from describe(summary)
        yield f"\nThe project is {project.path}. Try next, after `cd {folder}`:"
        tries = [(f"explain {ref}", notice) for notice, ref in hints[:4]]
        tries += [
            ("reviews", "what was not joined, and why"),
            ("report coverage ledger agent", "bought machines that lack the agent"),
            ("export assets -o assets.xlsx", "the register as a workbook"),
            ("rollback last", "undo all of it"),
        ]
        width = max(len(words) for words, _ in tries)
        yield from (f"  stocktake {words:{width}}  # {notice}" for words, notice in tries)

    emit(summary, for_people)


COMMANDS = (demo, check, run, load, consolidate, rollback, source)
