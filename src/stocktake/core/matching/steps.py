"""The matching steps, in order. When in doubt, they do not join."""

from dataclasses import dataclass, field

import numpy as np

from stocktake.config.model import Rule
from stocktake.core import parallel
from stocktake.core.arrays import NONE, Bools, Ints
from stocktake.core.matching.evidence import Clue, Evidence, Holdings
from stocktake.core.matching.groups import Joined, join
from stocktake.core.matching.past import Past, succession
from stocktake.core.matching.vetoes import Veto, differing, split_by_a_person, told_apart
from stocktake.core.records import GONE, LIVE

BY_A_PERSON = "(merge)"
MOST_PASSES = 6


@dataclass(frozen=True)
class Constraints:
    """People's decisions, as rows over record positions."""

    merged: tuple[Ints, Ints]
    """(bond, record): the records of one bond are one thing."""
    apart: tuple[Ints, Ints, Ints]
    """(record, decision, side): records on different sides of a decision are not."""


@dataclass
class Links:
    """The joins that the evidence made, each filed under the first record of the group that it ended."""

    rule: Ints
    left: Ints
    right: Ints
    names: list[str] = field(default_factory=list)

    def add(self, name: str, joined: Joined) -> None:
        self.rule[joined.absorbed] = len(self.names)
        self.left[joined.absorbed], self.right[joined.absorbed] = joined.left, joined.right
        self.names.append(name)


@dataclass(frozen=True)
class Match:
    group: Ints
    heirs: Ints
    """For each former row, the record that its id goes with."""
    bound: Ints
    """The groups that people's merges alone make."""
    without_past: Ints
    """The groups that there would be if nothing were remembered."""
    links: Links
    refusals: dict[Holdings, dict[str, Ints]]
    """For each step, the values that it last refused, by reason."""
    unsettled: dict[Holdings, Holdings]
    """For each step, at least those of its rows whose value lies in several groups."""


def differ_in(rule: Rule) -> str:
    return f"they differ in {rule.name}"


class Matcher:
    def __init__(self, evidence: Evidence, constraints: Constraints) -> None:
        self.evidence, self.constraints = evidence, constraints
        self.state = evidence.records.state
        self.split = split_by_a_person(*constraints.apart)
        self.by_source = told_apart(evidence)
        self.strong = [differing(differ_in(clue.rule), clue.values) for clue in evidence.strong]
        self.refusals: dict[Holdings, dict[str, Ints]] = {}
        self.unsettled = {step: step for clue in (*evidence.strong, *evidence.weak) for step in clue.steps}

    def match(self, past: Past) -> Match:
        size = len(self.state)
        links = Links(*np.full((3, size), NONE, np.int32))
        merged = join(np.arange(size), *self.constraints.merged, [])
        links.add(BY_A_PERSON, merged)
        group = self._strong_steps(merged.group, links)
        self._narrow(self.evidence.weak, group)
        proven = self._weak_steps(group, self.state == LIVE, links)
        self._narrow(self.evidence.weak, proven)
        without_past = group = self._weak_steps_again(proven)
        heirs = np.full(0, NONE)
        if (past.former != NONE).any():
            group, heirs = self._rejoined(proven, past)
            group = self._weak_steps_again(group)
        group = self._settled(proven, group, past.dependent)
        return Match(group, heirs, merged.group, without_past, links, self.refusals, self.unsettled)

    def _narrow(self, clues: list[Clue], group: Ints) -> None:
        """Nothing parts these groups again, so a value that lies within one needs no further look."""
        steps = [step for clue in clues for step in clue.steps]
        self.unsettled |= parallel.each(lambda step: self.unsettled[step].spanning(group), steps, rows=len(group))

    def vetoes(self, clue: Clue, step: Holdings, outranked_by: int | None = None) -> list[Veto]:
        """What may refuse a step's joins. Only the first `outranked_by` strong rules veto on their own."""
        names, cut = self.evidence.names, len(self.strong) if outranked_by is None else outranked_by
        vetoes = [self.split, *self.strong[:cut]]
        if names:
            vetoes += [
                differing(f"{differ_in(lower.rule)} and in name", lower.values, names.values)
                for lower in self.evidence.strong[cut:]
            ]
        if names and names.full and clue.full and step is clue.values:
            vetoes.append(differing("their full names differ", names.full))
        return [*vetoes, self.by_source]

    def _step(self, group: Ints, clue: Clue, eligible: Bools, links: Links | None, rank: int | None = None) -> Ints:
        for step in clue.steps:
            vetoes = self.vetoes(clue, step, rank)
            joined = join(group, *clue.usable(self.unsettled[step], eligible), vetoes)
            self.refusals[step] = {veto.reason: joined.refused[joined.veto == at] for at, veto in enumerate(vetoes)}
            if links:
                links.add(clue.rule.name, joined)
            group = joined.group
        return group

    def _strong_steps(self, group: Ints, links: Links) -> Ints:
        self._narrow(self.evidence.strong, group)
        for rank, clue in enumerate(self.evidence.strong):
            group = self._step(group, clue, self.state != GONE, links, rank)
        self._narrow(self.evidence.strong, group)
        for clue in self.evidence.strong:
            group = self._step(group, clue, np.ones(len(group), bool), links)
        return group

    def _weak_steps(self, group: Ints, eligible: Bools, links: Links | None = None) -> Ints:
        for clue in self.evidence.weak:
            group = self._step(group, clue, eligible, links)
        return group

    def _weak_steps_again(self, group: Ints) -> Ints:
        while not np.array_equal(joined := self._weak_steps(group, self.state != GONE), group):
            group = joined
        return group

    def _rejoined(self, proven: Ints, past: Past) -> tuple[Ints, Ints]:
        parts = succession(past, proven, self.state)
        group = join(proven, *parts.listed, [self.split, *self.strong, self.by_source]).group
        return join(group, *parts.gone, [self.split]).group, parts.heirs

    def _settled(self, proven: Ints, group: Ints, dependent: Bools) -> Ints:
        """Feeds the result back in as the past until it holds, so that the next run has nothing left to change."""
        if np.array_equal(proven, group):
            return group
        nobody = np.zeros(len(group), bool)
        intact = np.logical_or.reduce([nobody, *(clue.values.high >= 0 for clue in self.evidence.strong)])
        for _ in range(MOST_PASSES):
            again, _ = self._rejoined(proven, Past(group, intact, ~nobody, nobody, nobody, dependent))
            if np.array_equal(again, group) or np.array_equal(again := self._weak_steps_again(again), group):
                break
            group = again
        return group
