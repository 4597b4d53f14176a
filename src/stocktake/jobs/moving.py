"""Carries a whole project to another store."""

from contextlib import ExitStack, closing
from dataclasses import replace

from stocktake.engine.jobs import Observer
from stocktake.errors import UsageError
from stocktake.jobs.site import Site, moved_to
from stocktake.store import MOVED, schema
from stocktake.store.moving import check_move, copy_register


def move(sites: list[Site], url: str | None, base: str | None, observer: Observer) -> int:
    """Copies every register, and only then marks the old ones, which stay as they were. Returns the rows copied."""
    rows, pairs = 0, [(site, site.at(url, base)) for site in sites]
    if sites[0].address.url == url:
        raise UsageError("The project is in that store already.")
    with ExitStack() as stack:
        sources = []
        for site, there in pairs:
            store = stack.enter_context(site.opened())
            register = site.register(store)
            with closing(there.address.open()) as target:
                check_move(store, target)
            stack.enter_context(store.database.transaction())  # Nothing may commit here while the copy is made.
            sources.append((register, there))
        with ExitStack() as targets:
            for register, there in sources:
                target = targets.enter_context(closing(there.address.open()))
                targets.enter_context(target.transaction())
                parts = [stored for table in register.tables.values() for stored in schema.parts(table).values()]
                known = {
                    stored.name: stored
                    for stored in (*schema.FIXED, *parts, *(feed.said for feed in register.feeds.values()))
                }
                rows += copy_register(
                    register.store,
                    target,
                    known,
                    lambda name, done, total: observer.progress(f"Copying {name}", done, total),
                )
        for register, _ in sources:
            register.store.set_counters({MOVED: 1})
    marker = moved_to(sites[0].project_file)
    if url and marker.parent.is_dir():
        marker.write_text(replace(sites[0], tenant=None).at(url, base).address.schema, "utf-8")
    return rows
