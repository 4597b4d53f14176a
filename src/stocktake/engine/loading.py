"""Loads one source: reads what is new in its files, compares, guards, and commits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from stocktake.config.model import Source
from stocktake.core.plan import Edit
from stocktake.engine.cursors import TOGETHER, Cursor
from stocktake.engine.jobs import Job, Load
from stocktake.engine.loader import Loader
from stocktake.engine.register import Register
from stocktake.sources.files import find_files
from stocktake.sources.formats import Column, ReadOptions, read_files
from stocktake.sources.staging import guard, stage


def load_source(register: Register, job: Job, source: Source, folder: Path, *, accept_drop: bool, full: bool) -> Load:
    settings, loader = source.settings, Loader(register, source)
    types = {name: loader.table.fields[name].type for name in settings.fields}
    cursor = Cursor(find_files(settings, folder), settings, dict(types), loader.cursor_history(), full)
    options = ReadOptions(settings.format, settings.encoding, settings.sheet, settings.separator)

    def read(columns: Sequence[Column]) -> pl.DataFrame:
        return read_files(cursor.contents(), columns, options)

    delivery = loader.deliver(read)
    load = _skipped(cursor, loader)
    if cursor.rolled_back:
        what = "input" if TOGETHER in cursor.rolled_back else ", ".join(cursor.rolled_back[:3])
        job.note(f"{source.name}: the same {what} was rolled back. It is loaded when it changes, or with --full.")
    if not cursor.digests:
        return replace(load, status="rolled back" if cursor.rolled_back else "unchanged")

    staging = stage(delivery, loader.known(), loader.table, register.now)
    if settings.mode == "snapshot" and not accept_drop:
        guard(staging, loader.known(), settings.max_drop)
    lines = cursor.after(delivery.rows["file"], delivery.filtered)
    loader.commit(job, delivery, staging, Edit(cursor.loaded.filter(pl.col("file").is_in(list(cursor.digests))), lines))
    rows, accepted, exceptions = delivery.rows.height, staging.accepted, staging.exceptions.height
    return Load(
        source.name,
        read=load.read + rows + len(delivery.filtered),
        unchanged=load.unchanged + rows - accepted - exceptions,
        accepted=accepted,
        filtered=load.filtered + len(delivery.filtered),
        exceptions=load.exceptions + exceptions,
        gone=len(staging.dropped),
    )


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
