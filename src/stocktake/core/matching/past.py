"""What the previous register adds to today's evidence: each former row's heir, and the parts that return to it."""

from dataclasses import dataclass

import numpy as np

from stocktake.core.arrays import NONE, Bools, Ints, best, least, marked, varying
from stocktake.core.records import GONE, LIVE


@dataclass(frozen=True)
class Past:
    """One entry for each record."""

    former: Ints
    """Its former row, numbered from zero, or NONE."""
    intact: Bools
    """It had strong values and lost none."""
    unchanged: Bools
    """Its identifiers are as they were."""
    loosened: Bools
    """The rules under which it was joined have changed."""
    senior: Bools
    """Its row's id goes with it, as a person's split or a rollback has decided."""
    dependent: Bools
    """Its source may add no rows, so it carries none on either."""


@dataclass(frozen=True)
class Succession:
    heirs: Ints
    """For each former row, its best record, or NONE."""
    listed: tuple[Ints, Ints]
    """Rows of (value, record) that offer each listed part to its heir."""
    gone: tuple[Ints, Ints]
    """The same for parts that are all gone."""


def succession(past: Past, group: Ints, state: Ints) -> Succession:
    size, rows = len(group), int(past.former.max(initial=NONE)) + 1
    known = np.flatnonzero(past.former != NONE)
    former = past.former[known]
    heirs = least(former, known, rows)
    heirs[heirs > size] = NONE
    at = known[varying(former, group[known], rows)]
    former, part = past.former[at], group[at]

    _, piece, piece_size = np.unique(former.astype(np.int64) << 32 | part, return_inverse=True, return_counts=True)
    own = piece_size[piece] == np.bincount(group, minlength=size)[part]
    carried_on = marked(former[own & past.unchanged[at] & ~past.dependent[at] & (state[at] != GONE)], rows)[former]
    intact = past.intact[at] & ~((state[at] == GONE) & carried_on)
    order = np.lexsort(
        (at, -piece_size[piece], ~past.unchanged[at], state[at], ~intact, ~past.senior[at], past.dependent[at])
    )
    heirs[former] = best(former[order], at[order], np.arange(len(at)), rows)[former]

    liveliest = least(piece, state[at], len(piece_size))[piece]
    returns = own & (at == part) & (part != group[heirs[former]]) & ~(past.loosened[at] & (liveliest == LIVE))

    def offers(parts: Bools) -> tuple[Ints, Ints]:
        return np.tile(np.arange(parts.sum()), 2), np.concatenate([at[parts], heirs[former[parts]]])

    return Succession(heirs, offers(returns & (liveliest != GONE)), offers(returns & (liveliest == GONE)))
