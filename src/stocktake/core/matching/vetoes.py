"""Why groups may not be joined. Each veto screens all proposed joins at once, then compares pairs in the suspects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from stocktake.core import parallel
from stocktake.core.arrays import Bools, Ints, greatest, least, marked, run_starts, spans
from stocktake.core.matching.evidence import Clue, Evidence, Holdings
from stocktake.core.records import GONE, LIVE

MOST_COMPARED = 500
"""A join that needs more members than this compared pair by pair is refused, which keeps the cost linear."""


class Proposals:
    """Sets of groups, each of which might become one. Rows of (proposal, group), distinct and sorted."""

    def __init__(self, proposal: Ints, member: Ints, group: Ints) -> None:
        first = run_starts(proposal)
        self.proposal, self.member, self.group = np.cumsum(first) - 1, member, group
        self.starts = np.flatnonzero(first)
        self.count = len(self.starts)

    def only(self, keep: Bools) -> Proposals:
        rows = keep[self.proposal]
        return Proposals(self.proposal[rows], self.member[rows], self.group)

    @cached_property
    def involved(self) -> Bools:
        return marked(self.member, len(self.group))[self.group]

    @cached_property
    def local(self) -> tuple[Ints, Ints, Ints, int]:
        """The records involved, their groups and the members renumbered from zero, and the number of groups."""
        records = np.flatnonzero(self.involved)
        roots = records[self.group[records] == records]
        number = np.empty(len(self.group), np.int32)
        number[roots] = np.arange(len(roots))
        return records, number[self.group[records]], number[self.member], len(roots)

    @cached_property
    def _group_of_each(self) -> Ints:
        """As `local` numbers them. Records that are not involved share one more."""
        records, group, _, groups = self.local
        numbers = np.full(len(self.group), groups, np.int32)
        numbers[records] = group
        return numbers

    def might_differ(self, holdings: Holdings) -> Bools:
        """False where at most one group has values, or there is only one value among them all."""
        records, group, member, groups = self.local
        if is_sparse := len(holdings.owner) < len(records):
            group = self._group_of_each.take(holdings.owner)
        high = greatest(group, holdings.value if is_sparse else holdings.high[records], groups + 1)[member]
        several = np.bincount(self.proposal[high >= 0], minlength=self.count) > 1
        if not several.any():
            return several
        low = least(group, holdings.value if is_sparse else holdings.low[records], groups + 1)[member]
        return several & (least(self.proposal, low, self.count) < greatest(self.proposal, high, self.count))


@dataclass(frozen=True)
class Veto:
    reason: str
    refuses: Callable[[Proposals], Bools]


def first_veto(vetoes: Sequence[Veto], proposals: Proposals) -> Ints:
    """For each proposal, the position of the first veto that refuses it, or `len(vetoes)`."""
    verdict = np.full(proposals.count, len(vetoes))
    _ = proposals.local  # Or each thread would work it out for itself.
    refusals = parallel.each(lambda veto: veto.refuses(proposals), vetoes, rows=len(proposals.member))
    for position in reversed(range(len(vetoes))):
        verdict[refusals[vetoes[position]]] = position
    return verdict


def differing(reason: str, *in_all: Holdings) -> Veto:
    """Refuses two groups that differ in each of the given holdings."""

    def refuses(proposals: Proposals) -> Bools:
        suspect = np.ones(proposals.count, bool)
        for holdings in in_all:
            suspect &= proposals.might_differ(holdings)
            if not suspect.any():
                return suspect
        suspects = proposals.only(suspect)
        held = [holdings.of_groups(suspects.group, suspects.involved) for holdings in in_all]
        rows = np.logical_and.reduce([each.has(suspects.member) for each in held])
        refused = _any_pair(
            suspects.proposal[rows],
            suspects.member[rows],
            lambda left, right: np.logical_and.reduce([each.differ(left, right) for each in held]),
        )
        return marked(np.flatnonzero(suspect)[refused], proposals.count)

    return Veto(reason, refuses)


def told_apart(evidence: Evidence) -> Veto:
    """Refuses two records that one source tells apart."""
    records = evidence.records
    judges = records.where_source(lambda source: not source.settings.row_per_adapter)
    distinct = records.where_source(lambda source: source.settings.distinct) & (records.state != GONE)

    def are_two(left: Ints, right: Ints) -> Bools:
        both_live = (records.state[left] == LIVE) & (records.state[right] == LIVE)
        two: Bools = distinct[left] & distinct[right] | both_live & ~_twins(evidence, left, right)
        for clue in evidence.strong:
            two |= clue.values.differ(left, right)
        if evidence.adapters:
            excused = ~both_live & evidence.names.values.agree(left, right) if evidence.names else np.False_
            two |= evidence.adapters.values.differ(left, right) & ~excused
        return two

    def refuses(proposals: Proposals) -> Bools:
        suspect = _share_a_source(proposals, records.source, judges)
        if not suspect.any():
            return suspect
        suspects, group = proposals.only(suspect), proposals.group
        proposal, record = _records_in(suspects, np.flatnonzero(suspects.involved & judges))
        sources = int(records.source.max()) + 1
        lot = proposal * sources + records.source[record]
        order = np.argsort(lot, kind="stable")
        lot, record = lot[order], record[order]
        refused = _any_pair(lot, record, lambda left, right: (group[left] != group[right]) & are_two(left, right))
        return marked(np.flatnonzero(suspect)[refused // sources], proposals.count)

    return Veto("one source lists them as different things", refuses)


def split_by_a_person(record: Ints, decision: Ints, side: Ints) -> Veto:
    """Refuses records that a decision put on different sides."""

    def refuses(proposals: Proposals) -> Bools:
        rows = np.flatnonzero(proposals.involved[record]) if len(record) else record
        if not len(rows):
            return np.zeros(proposals.count, bool)
        proposal, row = _records_in(proposals, rows, record)
        lots, lot = np.unique(proposal << 32 | decision[row], return_inverse=True)
        refused = np.ones(len(lots), bool)
        for parted_by in (side[row], proposals.group[record[row]]):
            refused &= least(lot, parted_by, len(lots)) < greatest(lot, parted_by, len(lots))
        return marked(lots[refused] >> 32, proposals.count)

    return Veto(SPLIT, refuses)


SPLIT = "a person keeps them apart"


def _twins(evidence: Evidence, left: Ints, right: Ints) -> Bools:
    """Twins share a strong value and agree on the first weak rule that both have, if any."""
    twins, undecided = np.zeros(len(left), bool), np.ones(len(left), bool)
    for clue in evidence.strong:
        twins |= clue.values.agree(left, right)
    for clue in evidence.weak:
        twins &= ~(undecided & _disagree(clue, left, right))
        undecided &= ~(clue.values.has(left) & clue.values.has(right))
    return twins


def _disagree(clue: Clue, left: Ints, right: Ints) -> Bools:
    short = clue.values.differ(left, right)
    return short | clue.full.differ(left, right) if clue.full else short


def _share_a_source(proposals: Proposals, source: Ints, judges: Bools) -> Bools:
    """Whether two groups of a proposal may hold records of one source. Sources 64 apart look alike, which is safe."""
    records, group, member, groups = proposals.local
    bits = np.zeros(groups, np.uint64)
    ends = [*np.flatnonzero(run_starts(source[records])), len(records)]
    for start, end in pairwise(ends):
        if judges[records[start]]:
            bits[group[start:end]] |= np.uint64(1 << int(source[records[start]]) % 64)
    each = np.bincount(proposals.proposal, np.bitwise_count(bits[member]), proposals.count)
    shared: Bools = each > np.bitwise_count(np.bitwise_or.reduceat(bits[member], proposals.starts))
    return shared


def _records_in(proposals: Proposals, rows: Ints, record: Ints | None = None) -> tuple[Ints, Ints]:
    """Pairs each proposal with those of `rows` (records, or positions in `record`) that lie in its groups."""
    group = proposals.group[rows if record is None else record[rows]]
    order = np.argsort(group, kind="stable")
    starts = np.searchsorted(group[order], proposals.member)
    member, found = spans(starts, np.searchsorted(group[order], proposals.member, "right") - starts)
    return proposals.proposal[member], rows[order][found]


def _any_pair(lot: Ints, item: Ints, test: Callable[[Ints, Ints], Bools]) -> Ints:
    """The lots in which some pair of items passes the test, or that are too large to tell. `lot` is sorted."""
    first = run_starts(lot)
    number = np.cumsum(first) - 1
    found = np.bincount(number) > MOST_COMPARED
    left, distance = np.arange(len(lot)), 1
    # Neighbours first: most lots that fail, fail there, and are not looked at again.
    while len(left := left[(left + distance < len(lot)) & ~found[number[left]]]):
        left = left[number[left] == number[left + distance]]
        found[number[left[test(item[left], item[left + distance])]]] = True
        distance += 1
    return lot[first][found]
