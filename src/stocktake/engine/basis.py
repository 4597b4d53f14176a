"""Notices when the rules have changed since the register was derived."""

import json
from dataclasses import dataclass
from typing import Literal

import polars as pl

from stocktake.config.mappings import Mapping
from stocktake.core.matching.identifiers import Ignored
from stocktake.core.plan import Edit
from stocktake.engine.lookup_files import hold_lookups
from stocktake.engine.register import Register
from stocktake.sources.files import digest
from stocktake.store.schema import BASIS

_ONLY_FOR_READING = {"mode", "key", "where", "max_drop"}


@dataclass(frozen=True)
class Basis:
    edit: Edit
    changed: frozenset[str]
    """What is stored with another digest. Something new, such as a source, changes nothing that was derived."""

    @classmethod
    def of(cls, register: Register, ignoring: dict[str, Ignored] | None = None) -> Basis:
        """It also fixes what the look-up files hold, so that the register is derived from what is digested here.

        The values in `ignoring` count as no change, since the caller sees to the rows that hold them.
        """
        stored, lookups = register.store.read(BASIS), hold_lookups(register, afresh=True)
        was = dict(stored.iter_rows())
        feeds = {name: feed for name, feed in register.feeds.items() if feed.layout}
        facts: dict[str, object] = {"hashes": pl.__version__, "silent": sorted(register.silent)}
        facts |= _of_tables(register, but={})
        for name, table in register.all_tables.items():
            facts[f"identity/{name}"] = table.rules
            facts[f"keys/{name}"] = [
                (each.aliases, each.placeholders) for each in table.fields.values() if each.aliases or each.placeholders
            ]
        for name, feed in feeds.items():
            settings = feed.source.settings
            facts[f"source/{name}"] = json.dumps(settings.meaning(but=_ONLY_FOR_READING), sort_keys=True)
            looked_up = {field: _looked_up(mapping) for field, mapping in settings.fields.items() if mapping.lookup}
            facts[f"source/{name}/lookups"] = looked_up
            for lookup in (each for each in register.tables.values() if each.is_lookup):
                facts[f"keys/{lookup.name}/{name}"] = (
                    [(settings.fields.get(field), looked_up.get(field)) for field in lookup.fields],
                    settings.null_values,
                )
            facts[f"identity/{settings.table}/{name}"] = settings.catalog
            facts[f"conventions/{name}"] = sorted(feed.layouts[feed.layout or 0].conventions.items())
        digests = _digests(facts)
        expected = digests | _digests(_of_tables(register, but=ignoring) if ignoring else {})
        changed = {name for name, each in expected.items() if was.get(name, each) != each}
        earlier = json.loads(was.get("order", "[]"))
        if [name for name in earlier if name in feeds] != [name for name in feeds if name in earlier]:
            changed.add("order")
        new = pl.DataFrame(
            [*(digests | lookups).items(), ("order", json.dumps(list(feeds)))], BASIS.columns, orient="row"
        )
        return cls(Edit.between(stored, new), frozenset(changed))

    @property
    def rules_changed(self) -> bool:
        return any(name.startswith(("table/", "source/", "order")) for name in self.changed)

    @property
    def tokens_hold(self) -> bool:
        return "hashes" not in self.changed

    def touches(self, topic: Literal["identity", "keys"], table: str) -> bool:
        """Whether a table's identity rules have changed, or what its keys are made of."""
        return any(name.split("/")[:2] == [topic, table] for name in self.changed)


def _of_tables(register: Register, but: dict[str, Ignored]) -> dict[str, object]:
    return {
        f"table/{name}": (table, sorted(register.decisions.ignored(name) - but.get(name, frozenset())))
        for name, table in register.all_tables.items()
    }


def _digests(facts: dict[str, object]) -> dict[str, str]:
    return {name: digest(repr(fact).encode()) for name, fact in facts.items()}


def _looked_up(mapping: Mapping) -> list[str]:
    return [digest(lookup.entries.write_csv().encode()) for lookup in mapping.lookup if lookup.entries is not None]
