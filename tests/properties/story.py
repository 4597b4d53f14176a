"""A history played through a project, with people's decisions between the runs, and a copy kept at every step."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from properties.deliveries import deliver, project_file
from properties.history import FEEDS, History
from properties.naive import Key
from properties.naive_register import NaiveRegister
from properties.registers import Tables, tables

from stocktake.project import Project, Summary

PINS = [("status", "On loan"), ("os", None), ("hostname", "pinned"), ("room", "Attic"), ("model", "Prototype")]


def ref(key: Key) -> str:
    return f"{FEEDS[key[0]].name}/{key[1]}"


@dataclass
class Step:
    name: str
    before: Path  # The project just before the job, with the files that the job read.
    after: Path
    summary: Summary
    tables: Tables
    naive: dict[str, int]
    rows: dict[str, int]  # How many rows each source delivered.


@dataclass
class Decided:
    step: int
    refs: list[str]  # For a split, the record that left comes first.
    pin: dict[str, str | None] = field(default_factory=dict)


class Story:
    def __init__(self, seed: int, folder: Path, estates: int = 100) -> None:
        self.history, self.folder = History(seed, estates), folder
        self.naive, self.random = NaiveRegister(self.history.rules), self.history.random
        self.steps: list[Step] = []
        self.decided: dict[str, list[Decided]] = {"merge": [], "split": [], "set": []}
        self._undecided = set(range(estates))
        self._stalled = (None, "cloud", None, "scan")[seed % 4]
        self._live = folder / "live"
        self._live.mkdir()
        (self._live / "stocktake.toml").write_text(project_file(self.history))
        self._run()
        self._run(0.1)
        self._answer()
        for decide in self.random.sample([self._merge, self._split, self._set], 3):
            decide()
        for share in (0.12, 0, 0.12):
            self._run(share)

    @property
    def runs(self) -> list[Step]:
        return [step for step in self.steps if step.rows]

    def _play(self, kind: str, job: Callable[[Project], Summary], rows: dict[str, int] | None = None) -> None:
        name = f"{len(self.steps) + 1}-{kind}"
        before = shutil.copytree(self._live, self.folder / f"before-{name}")
        with Project(self._live, who="tester") as project:
            summary, held = job(project), tables(project)
        assert not summary.errors
        after = shutil.copytree(self._live, self.folder / f"after-{name}")
        naive = {ref(key): asset for key, asset in self.naive.asset.items()}
        self.steps.append(Step(name, before, after, summary, held, naive, rows or {}))

    def _run(self, share: float | None = None) -> None:
        if share is not None:
            self.history.next_day(share, self._stalled)
        self.naive.deliver(self.history.facts())
        self._play("run", lambda project: project.run(accept_drop=True), deliver(self.history, self._live))

    def _pick(self, fits: Callable[[Key], bool] = bool) -> Key:
        """A record of an estate with no decision yet, since a later decision may override an earlier one."""
        keys = sorted(key for key in self.naive.asset if self.history.rows[key].estate in self._undecided)
        key = self.random.choice([key for key in keys if fits(key)])
        self._undecided.remove(self.history.rows[key].estate)
        return key

    def _neighbours(self, key: Key) -> list[Key]:
        rows, asset = self.history.rows, self.naive.asset
        return sorted(each for each in asset if rows[each].estate == rows[key].estate and asset[each] != asset[key])

    def _answer(self) -> None:
        """Merges in many estates for the price of one job."""
        asked = []
        for review, assets in self.steps[-1].tables["reviews"].filter(kind="refused", rows=2)["id", "row_ids"].rows():
            bond = {key for asset in assets for key in self.naive.members(asset)}
            if (estate := self.history.rows[min(bond)].estate) in self._undecided and estate % 2:
                self._undecided.remove(estate)
                self.naive.rules.merges.append(bond)
                self.decided["merge"].append(Decided(len(self.steps), [*map(ref, bond)]))
                asked.append(review)
        self.naive.deliver(self.naive.facts)
        self._play("answer", lambda project: project.answer("merge", *asked))

    def _merge(self) -> None:
        one = self._pick(lambda key: bool(self._neighbours(key)))
        other = self.random.choice(self._neighbours(one))
        self.naive.merge(one, other)
        self.decided["merge"].append(Decided(len(self.steps), [*map(ref, self.naive.rules.merges[-1])]))
        self._play("merge", lambda project: project.merge(ref(one), ref(other)))

    def _split(self) -> None:
        key = self._pick(lambda key: len(self.naive.members(self.naive.asset[key])) > 1)
        rest = [other for other in self.naive.members(self.naive.asset[key]) if other != key]
        self.naive.split(key)
        self.decided["split"].append(Decided(len(self.steps), [*map(ref, [key, *rest])]))
        self._play("split", lambda project: project.split(ref(key)))

    def _set(self) -> None:
        key, (name, value) = self._pick(), self.random.choice(PINS)
        self.decided["set"].append(Decided(len(self.steps), [ref(key)], {name: value}))
        self._play("set", lambda project: project.set(ref(key), name, value))
