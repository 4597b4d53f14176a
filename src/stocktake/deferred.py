"""Modules that are imported when they are first used, so that a quick question does not load all that writes."""

from importlib import import_module


class Deferred:
    def __init__(self, module: str) -> None:
        self._module = f"stocktake.{module}"

    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self._module), name)
