"""Every piece of work is a job, with a line in the job log and a summary for whoever asked."""

import getpass
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from stocktake.core import warnings
from stocktake.engine.register import Register
from stocktake.errors import StocktakeError
from stocktake.store.schema import FIGURES, JOBS, WARNINGS


class Observer:
    """Told what a job is doing. This one says nothing."""

    def progress(self, doing: str, done: int, total: int) -> None:
        """`done` of `total` steps lie behind."""

    def note(self, message: str) -> None:
        """Something that a person should read."""


@dataclass
class Load:
    """What became of one source's rows: `read` = `unchanged` + `accepted` + `filtered` + `exceptions`."""

    source: str
    status: str = "loaded"
    """loaded, unchanged (the same files as last time), rolled back, pending (loaded earlier) or failed."""
    read: int = 0
    unchanged: int = 0
    accepted: int = 0
    filtered: int = 0
    exceptions: int = 0
    gone: int = 0


@dataclass
class Summary:
    job: int | None = None
    """None for a dry run."""
    read: int = 0
    unchanged: int = 0
    accepted: int = 0
    filtered: int = 0
    exceptions: int = 0
    inserted: int = 0
    updated: int = 0
    changes: int = 0
    merged: int = 0
    removed: int = 0
    warnings: int = 0
    reviews: int = 0
    seconds: float = 0
    sources: list[Load] = field(default_factory=list)
    tables: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each table that changed, its rows `inserted`, `updated`, `merged` and `removed`."""
    warning_kinds: pl.DataFrame = field(default_factory=pl.DataFrame)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    decisions: list[int] = field(default_factory=list)
    """The ids of the decisions that the job made."""
    preview: dict[str, pl.DataFrame] = field(default_factory=dict)
    """For a dry run: the `matches` of records to assets, and the `changes`."""


@dataclass
class Job:
    id: int
    who: str
    observer: Observer
    summary: Summary
    warnings: list[pl.DataFrame] = field(default_factory=list)
    undoes: int | None = None

    def note(self, message: str) -> None:
        self.summary.notes.append(message)
        self.observer.note(message)


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


@contextmanager
def logged(register: Register, kind: str, detail: str, who: str, observer: Observer) -> Iterator[Job]:
    """Logs the job before it starts and when it ends, however it ends."""
    store, started = register.store, time.perf_counter()
    number = int(store.database.query(f"select coalesce(max(id), 0) + 1 from {JOBS.name}").item())
    job = Job(number, who, observer, Summary(number))
    line = {"id": number, "kind": kind, "detail": detail, "who": who, "started_at": register.now}

    def log(status: str) -> None:
        figures = {name: getattr(job.summary, name) for name in (*FIGURES, "seconds")}
        ending = {"status": status, "errors": "\n".join(job.summary.errors) or None, "undoes": job.undoes}
        store.replace(JOBS, pl.DataFrame([line | figures | ending], JOBS.columns), by="id")

    with store.database.transaction():
        # One process holds the store, so a job that is still marked as running has died.
        store.database.execute(f"update {JOBS.name} set status = 'interrupted' where status = 'running'")
        log("running")
    status = "interrupted"
    try:
        yield job
        status = "failed" if job.summary.errors else "done"
    except Exception as error:
        job.summary.errors.append(str(error) if isinstance(error, StocktakeError) else repr(error))
        status = "failed"
        raise
    finally:
        found = warnings.up_to_level(job.warnings, register.declared.warning_level)
        _add_up(job.summary, found)
        job.summary.seconds = round(time.perf_counter() - started, 3)
        with store.database.transaction():
            store.append(WARNINGS, found.with_columns(job=pl.lit(number, pl.Int64)))
            log(status)


def _add_up(summary: Summary, found: pl.DataFrame) -> None:
    for figure in ("read", "unchanged", "accepted", "filtered", "exceptions"):
        setattr(summary, figure, sum(getattr(load, figure) for load in summary.sources))
    summary.warnings, summary.warning_kinds = found.height, warnings.summed(found)
