"""Groups of records, and the one operation that every matching step performs on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stocktake.core.arrays import Ints, connect, least, marked, run_starts, varying
from stocktake.core.matching.vetoes import Proposals, Veto, first_veto


@dataclass(frozen=True)
class Joined:
    group: Ints
    """Each record's group, which is named by its first record."""
    absorbed: Ints
    """The groups that ended. For each, `left` and `right` are the two records whose shared value ended it."""
    left: Ints
    right: Ints
    refused: Ints
    """The values that joined nothing, and in `veto` the position of the veto that refused each."""
    veto: Ints


def join(group: Ints, value: Ints, record: Ints, vetoes: Sequence[Veto]) -> Joined:
    """Joins the groups whose records share a value.

    A value whose groups cannot all be joined joins none of them, and neither does a chain of
    values that would end in a veto.
    """
    value, member, record = _one_row_a_group(value, group[record], record)
    if not len(value):
        return Joined(group, value, value, value, value, value)
    proposals = Proposals(value, member, group)
    verdict = first_veto(vetoes, proposals)
    head = proposals.starts[proposals.proposal]
    edges = np.flatnonzero((verdict == len(vetoes))[proposals.proposal] & (member != member[head]))
    root, absorbed, through = connect(member[edges], member[head[edges]], len(group))

    chain = root[member[proposals.starts]]
    allowed = verdict == len(vetoes)
    chained = allowed & (np.bincount(chain[allowed], minlength=len(group))[chain] > 1)
    if chained.any():
        links = np.unique(root[member[rows := chained[proposals.proposal]]].astype(np.int64) << 32 | member[rows])
        chains = Proposals(links >> 32, links & 0xFFFFFFFF, group)
        of_chain = first_veto(vetoes, chains)
        verdict[chained] = of_chain[np.searchsorted((links >> 32)[chains.starts], chain[chained])]
        broken = marked(chain[chained & (verdict < len(vetoes))], len(group))[root[absorbed]]
        root[absorbed[broken]] = absorbed[broken]
        absorbed, through = absorbed[~broken], through[~broken]

    refused, edges = verdict < len(vetoes), edges[through]
    return Joined(
        root[group], absorbed, record[edges], record[head[edges]], value[proposals.starts][refused], verdict[refused]
    )


def _one_row_a_group(value: Ints, member: Ints, record: Ints) -> tuple[Ints, Ints, Ints]:
    """The values that span several groups, sorted, with one record for each group that holds them."""
    spanning = varying(value, member, int(value.max(initial=0)) + 1)
    pair, record = value[spanning].astype(np.int64) << 32 | member[spanning], record[spanning]
    order = np.argsort(pair)
    first = run_starts(pair := pair[order])
    # The least record, so that the choice does not depend on how the sort breaks ties.
    return pair[first] >> 32, pair[first] & 0xFFFFFFFF, least(np.cumsum(first) - 1, record[order], int(first.sum()))
