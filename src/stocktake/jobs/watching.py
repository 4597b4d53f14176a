"""Keeps a worker in step with the project file."""

import time
from collections.abc import Callable
from contextlib import suppress

from stocktake.engine.jobs import Observer
from stocktake.errors import UsageError
from stocktake.jobs.site import Site

_SETTLING = 0.3
"""Seconds for which the file must not have been written, since half of one can be valid and mean something else."""


class Watched:
    def __init__(self, load_sites: Callable[[], list[Site]], observer: Observer) -> None:
        self._load_sites, self._observer = load_sites, observer
        self.sites = {site.address.schema: site for site in load_sites()}
        self.home = next(iter(self.sites.values()))
        self._edited = self._last_edit()

    def _last_edit(self) -> float | None:
        with suppress(OSError):
            return self.home.project_file.stat().st_mtime
        return None

    def reload(self) -> bool:
        """Whether `sites` has changed. A file with a fault is reported and passed over."""
        if self._last_edit() == self._edited:
            return False
        while (edited := self._last_edit()) != self._edited:
            self._edited = edited
            time.sleep(_SETTLING if edited and abs(time.time() - edited) < _SETTLING else 0)
        try:
            sites = self._load_sites()
            if self._last_edit() != edited:
                return self.reload()
            if not any(site.model.sources for site in sites):
                raise UsageError("It has no sources.")
            if sites[0].address.url != self.home.address.url:
                raise UsageError("It names another store, which takes a restart.")
        except UsageError as error:
            self._observer.note(f"The project file has changed, and the worker keeps to the earlier one. {error}")
            return False
        self.sites = {site.address.schema: site for site in sites}
        return True
