"""Gives the space of deleted rows back, so that what they held is in the database's files no more."""

import os
from contextlib import closing
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from stocktake.errors import StoreError
from stocktake.store import Store
from stocktake.store.connections.duck import attach_store
from stocktake.store.database import Address
from stocktake.store.sql import quoted


def compact(address: Address) -> bool:
    """False if the embedded store is held, as by a worker: its file has to be replaced."""
    if address.url:
        with closing(address.open()) as database:
            for name in Store(database).columns:
                database.execute(f"vacuum (full, analyze) {quoted(name)}")
        return True
    try:
        with FileLock(address.file.with_suffix(".lock"), blocking=False):
            _write_anew(address.file)
    except Timeout:
        return False
    return True


def _write_anew(file: Path) -> None:
    draft = file.with_suffix(".compacting")
    leftovers = [draft, Path(f"{draft}.wal")]
    try:
        for each in leftovers:
            each.unlink(missing_ok=True)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as both:
            attach_store(both, file, "used")
            both.execute("checkpoint used")
            attach_store(both, draft, "fresh")
            both.execute("copy from database used to fresh; checkpoint fresh")
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())
        draft.chmod(file.stat().st_mode)
        draft.replace(file)
    except (OSError, duckdb.Error) as error:
        raise StoreError(f"The store {file} could not be compacted, and is as it was: {error}") from None
    finally:
        for each in leftovers:
            each.unlink(missing_ok=True)
