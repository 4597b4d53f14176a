"""Settles the date order and the decimal mark of each column, or says why it cannot be settled."""

from dataclasses import dataclass

import polars as pl

from stocktake.config.syntax import SourceSection
from stocktake.errors import SourceError
from stocktake.parsing.dates import date_evidence
from stocktake.parsing.evidence import Evidence
from stocktake.parsing.numbers import decimal_evidence

SETTING = {"date": "date_order", "time": "date_order", "integer": "decimal_mark", "decimal": "decimal_mark"}
_CHOICES = {"date_order": ("dmy", "mdy"), "decimal_mark": (".", ",")}

OVERWHELMING = 10
"""How many proofs, or how many times as many, show that the odd value out is the slip."""


@dataclass(frozen=True)
class Written:
    """A column whose values depend on a convention."""

    column: str
    kind: str
    purpose: str
    texts: pl.Series

    @property
    def name(self) -> str:
        return f"{SETTING[self.kind]}:{self.column}"

    def evidence(self) -> Evidence:
        if SETTING[self.kind] == "date_order":
            return date_evidence(self.texts)
        return decimal_evidence(self.texts, whole=self.kind == "integer")


def settle(
    columns: list[Written], places: pl.DataFrame, settings: SourceSection, remembered: dict[str, str]
) -> dict[str, str]:
    """The conventions to remember. A column that proves nothing follows the source's other columns, if they agree."""
    open_columns = [each for each in columns if getattr(settings, SETTING[each.kind]) is None]
    evidence = [each.evidence() for each in open_columns]
    settled = dict(remembered)
    for written, found in zip(open_columns, evidence, strict=True):
        if found.proofs:
            settled[written.name] = _proved(written, found, remembered.get(written.name), places)
    for written, found in zip(open_columns, evidence, strict=True):
        if found.ambiguous is not None and written.name not in settled:
            others = {proved for name, proved in settled.items() if name.startswith(SETTING[written.kind])}
            if len(others) != 1:
                raise _refusal(
                    written, places, found.ambiguous, "can be read in two ways, and no other value says which"
                )
            settled[written.name] = others.pop()
    return settled


def _proved(written: Written, found: Evidence, remembered: str | None, places: pl.DataFrame) -> str:
    most, *rest = sorted(found.counts, key=lambda convention: -found.counts[convention])
    against = found.counts[rest[0]] if rest else 0
    if most == remembered or found.counts[most] >= OVERWHELMING * max(against, 1):
        return most
    if rest and remembered and found.counts[most] == against:
        return remembered
    if rest:
        raise _refusal(written, places, found.proofs[rest[0]], f'is not written like "{found.proofs[most]}"')
    if remembered and found.ambiguous is not None:
        raise _refusal(written, places, found.proofs[most], f'is not written as in earlier files ("{remembered}")')
    return most


def _refusal(written: Written, places: pl.DataFrame, value: str, trouble: str) -> SourceError:
    file, row = places.filter(written.texts == value).select("file", "row").row(0)
    setting = SETTING[written.kind]
    choices = " or ".join(f'{setting} = "{choice}"' for choice in _CHOICES[setting])
    return SourceError(
        f'{file}, row {row}, column "{written.column}" ({written.purpose}): "{value}" {trouble}. Set {choices}.'
    )
