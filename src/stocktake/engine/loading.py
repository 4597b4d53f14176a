"""Loads one source: reads what is new in its files, compares, guards, and commits."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from stocktake.config.graph import get_step
from stocktake.config.model import Source, Table
from stocktake.core.plan import Edit
from stocktake.engine.cursors import TOGETHER, Cursor
from stocktake.engine.jobs import Job, Step
from stocktake.engine.loader import Loader, OvertakenError
from stocktake.engine.register import Register
from stocktake.engine.summary import Load
from stocktake.errors import HeldError, SourceError
from stocktake.sources.delivery import Delivery
from stocktake.sources.files import find_files
from stocktake.sources.formats import ReadOptions, read_files
from stocktake.sources.layout import cells_of
from stocktake.sources.staging import guard, stage
from stocktake.store.queue import Order


def load_source(register: Register, job: Job, name: str, folder: Path, order: Order) -> tuple[Load, Step]:
    """A source that fails loads nothing, and says why in the result."""
    step = Step(get_step(name))
    load = job.loaded_already(register, step.step)
    while load is None:
        try:
            load = _load(register, job, step, register.declared.sources[name], folder, order)
        except OvertakenError:
            register = register.again()
        except SourceError as error:
            step.status = "held" if isinstance(error, HeldError) else "failed"
            load = Load(name, step.status, error=f"{name}: {error} Nothing was loaded from this source.")
    step.rows = load.read
    step.end()
    return load, step


def _load(register: Register, job: Job, step: Step, source: Source, folder: Path, order: Order) -> Load:
    settings, loader = source.settings, Loader(register, source)
    types = {name: loader.table.fields[name].type for name in settings.fields}
    cursor = Cursor(find_files(settings, folder), settings, dict(types), loader.cursor_history(), order.full)
    options = ReadOptions(settings.format, settings.encoding, settings.sheet, settings.separator)
    delivery = loader.deliver(lambda columns: read_files(cursor.contents(), columns, options))
    load = _skipped(cursor, loader)
    if cursor.rolled_back:
        what = "input" if TOGETHER in cursor.rolled_back else ", ".join(cursor.rolled_back[:3])
        load.notes.append(
            f"{source.name}: the same {what} was rolled back. It is loaded when it changes, or with --full."
        )
    if not cursor.digests:
        return replace(load, status="rolled back" if cursor.rolled_back else "unchanged")

    staging = stage(delivery, loader.known(), loader.table, register.now)
    if settings.mode == "snapshot" and not order.accept_drop:
        guard(staging, loader.known(), settings.max_drop)
    load.notes += [] if loader.has_read_like(delivery.layout) else _blank_fields(source.name, delivery, loader.table)
    load.accepted, load.gone = staging.accepted, len(staging.dropped)
    load.read += delivery.rows.height + len(delivery.filtered)
    load.unchanged += delivery.rows.height - staging.accepted - staging.exceptions.height
    load.filtered += len(delivery.filtered)
    load.exceptions += staging.exceptions.height

    superseded = cursor.loaded.filter(pl.col("file").is_in(list(cursor.digests)))
    with register.store.database.transaction():
        loader.commit(job, delivery, staging, Edit(superseded, cursor.after(delivery.rows["file"], delivery.filtered)))
        step.rows, step.result = load.read, json.dumps(asdict(load))
        step.end()
        job.steps.append(step)
        job.save(register)
    return load


def _blank_fields(name: str, delivery: Delivery, table: Table) -> list[str]:
    """A mistyped path in a document finds nothing rather than failing, so a new mapping is checked once."""
    layout, rows = delivery.layout, delivery.rows
    blank = [
        field
        for field, mapping in layout.settings.fields.items()
        if mapping.column
        and not any(
            rows[layout.slot(cell, field) or ""].count() for cell in cells_of(mapping, table.fields[field].type)
        )
    ]
    return [f"{name}: no row has a value for {', '.join(blank)}."] if blank and rows.height else []


def _skipped(cursor: Cursor, loader: Loader) -> Load:
    """The files that are as they were count as reading them again would."""
    lines = cursor.loaded.filter(pl.col("file").is_in(cursor.unchanged))
    held = (
        loader.exceptions
        if TOGETHER in cursor.unchanged
        else loader.exceptions.filter(pl.col("file").is_in(cursor.unchanged))
    )
    read, filtered = int(lines["read"].sum()), int(lines["filtered"].sum())
    return Load(
        loader.source.name,
        read=read,
        unchanged=read - filtered - held.height,
        filtered=filtered,
        exceptions=held.height,
    )
