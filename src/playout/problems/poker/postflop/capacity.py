"""The memory that a spot needs, counted without building its tree."""

import bisect
import dataclasses

import numpy as np
import psutil

from playout.errors import PlayoutError
from playout.problems.poker.hands import ALL_HANDS
from playout.problems.poker.postflop.runouts import Runouts
from playout.problems.poker.postflop.sizes import Size
from playout.problems.poker.postflop.tree import DEAL, FOLD, RIVER, Betting

_STATES = 300  # A level with more distinct states is sampled, so its count is an estimate.
_ACTION_BYTES, _SUM_BYTES = 7, 3  # For a hand's action: its regret and its sum; and the sum alone.
_NODE_BYTES = 300  # For a betting node and its entries in the schedule, while they are built.


def check_fits(
    betting: Betting, runouts: Runouts, ranges: np.ndarray, memory_gb: float | None, solving: bool
) -> None:
    """Refuse a tree that is too large, and say which sizes to drop. Only `solving` has regrets."""
    room = 1e9 * memory_gb if memory_gb else 0.9 * psutil.virtual_memory().available
    hands = _hands_by_street(runouts, ranges) * (1 if solving else _SUM_BYTES / _ACTION_BYTES)
    if (needed := tree_bytes(betting, hands)) <= room:
        return
    if not solving:
        raise PlayoutError(
            f"The run needs about {_gigabytes(needed)} to open, and {_gigabytes(room)} are free. "
            "Close other programs, or open it on a larger machine."
        )
    steps = _reductions(betting)
    at = bisect.bisect(range(len(steps)), 0, key=lambda n: tree_bytes(steps[n][1], hands) <= room)
    remedy = "Narrow the ranges, lower the stack, or start from a later street."
    if at < len(steps):
        remedy = f"It takes {_gigabytes(tree_bytes(steps[at][1], hands))} if you {steps[at][0]}."
    limit = "--memory-gb" if memory_gb else "90% of the free memory"
    raise PlayoutError(
        f"The tree needs about {_gigabytes(needed)}, and the limit is {_gigabytes(room)} "
        f"({limit}). {remedy}"
    )


def tree_bytes(betting: Betting, hands: np.ndarray) -> float:
    """`hands` `[street, player]` is the number of hands, summed over the street's boards."""
    total, chips, copies = 0.0, np.zeros(1, np.int64), np.ones(1)
    for street, held in zip(range(betting.street, RIVER + 1), hands, strict=True):
        level, ends = betting.roots(street, chips), []
        # A node has a row of floats in the workspace, except on a river that is dealt.
        row = 4 * hands[0].max() * (street == betting.street or street < RIVER)
        while len(level):
            level, copies = _merged(level, copies)
            deals = level["kind"] == DEAL
            ends.append((level["chips"][deals, 0], copies[deals]))
            total += (_NODE_BYTES + row) * copies.sum() + 50 * row * copies[deals].sum()
            children = betting.children(street, level)
            copies = copies[children["parent"]]
            total += _ACTION_BYTES * copies @ held[level["kind"][children["parent"]] % FOLD]
            level = children
        chips, copies = map(np.concatenate, zip(*ends, strict=True))
    return total


def _merged(level: np.ndarray, copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One node for each distinct state, with the number that it stands for."""
    keys = np.vstack([level["bets"], level["before"], level["chips"].T, level["kind"]])
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    level, copies = level[order[firsts]], np.add.reduceat(copies[order], firsts)
    if len(level) <= _STATES:
        return level, copies
    # Every nth state stands for its neighbours, which have about the same chips.
    starts = np.linspace(0, len(level), _STATES, endpoint=False).astype(int)
    starts = np.union1d(starts, 1 + np.flatnonzero(np.diff(level["kind"])))
    middles = (starts + np.append(starts[1:], len(level))) // 2
    return level[middles], np.add.reduceat(copies, starts)


def _hands_by_street(runouts: Runouts, ranges: np.ndarray) -> np.ndarray:
    shown = np.zeros((len(runouts.cards), 52), bool)
    for board, cards in enumerate(runouts.cards):
        shown[board, cards] = True
    held = [ALL_HANDS[weights > 0].T for weights in ranges]
    counts = [(~(shown[:, one] | shown[:, other])).sum(axis=1) for one, other in held]
    return np.array([np.bincount(runouts.depth, -(-count // 8) * 8) for count in counts]).T


def _reductions(betting: Betting) -> list[tuple[str, Betting]]:
    """Ever smaller trees, each with how to ask for it. Small sizes make the most nodes."""
    left = {
        kind: sorted(
            {size for street in getattr(betting, kind) for own in street for size in own}, key=_rank
        )
        for kind in ("raises", "bets")
    }
    steps: list[tuple[str, Betting]] = []
    dropped: dict[str, list[str]] = {}
    advice = ""
    while len(left[kind := max(left, key=lambda kind: len(left[kind]))]) > 1:
        size = left[kind].pop(0)
        dropped.setdefault(kind, []).append(str(size))
        sizes = tuple(
            tuple(tuple(each for each in own if each != size) for own in street)
            for street in getattr(betting, kind)
        )
        bets, raises = (sizes, betting.raises) if kind == "bets" else (betting.bets, sizes)
        betting = dataclasses.replace(betting, bets=bets, raises=raises)
        advice = "drop " + " and ".join(f"{','.join(v)} from --{k}" for k, v in dropped.items())
        steps.append((advice, betting))
    for cap in (2, 1, 0):
        if betting.max_raises is None or cap < betting.max_raises:
            capped = dataclasses.replace(betting, max_raises=cap)
            steps.append((f"{advice}{', and ' * bool(advice)}give --max-raises {cap}", capped))
    return steps


def _rank(size: Size) -> float:
    """About what share of the pot a size adds."""
    return {"%": float(size.amount), "x": float(size.amount - 1) / 3, "a": np.inf}[size.unit]


def _gigabytes(count: float) -> str:
    return f"{count / 1e9:,.0f} GB" if 1e11 <= count < 1e18 else f"{count / 1e9:.3g} GB"
