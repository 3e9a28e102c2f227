"""The compiled moves of a chain, and the loops that make them.

They share a file because Numba's cache does not notice a change to a callee in another.

A move is named by a residue, a `side` and a step. The residue goes to the site one step from its
anchor, which is its chain neighbour away from that side, and those on the side follow until the
chain is whole. That covers end, corner and crankshaft moves, and the pull moves of Lesh,
Mitzenmacher and Whitesides (2003) and, on FCC, of Böckenhauer et al. (2008).
"""

import math
from typing import Any

import numba
import numpy as np

from playout.kernels import kernel
from playout.problems.folding.chain import Chain

NO_MOVE = -1
EFFECTS = 5

_REBRIDGES = 48  # In 256 moves.
_LONG_MOVE = 16  # Residues.

# Nothing here allocates, and counting references to the arrays would cost more than the moves.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE_OPTIONS: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
_inlined = numba.njit(**_INLINE_OPTIONS)
_kernel = kernel(nogil=True, **_OPTIONS)
_index = numba.uint64  # An unsigned index needs no test for counting from the end.


@_inlined
def _occupant(chain: Chain, site: int) -> int:
    """The residue on a site, or n."""
    residue = chain.heads[_index(site & (chain.heads.size - 1))]
    while (residue != chain.trial.size) & (chain.sites[residue] != site):
        residue = chain.links[residue]
    return residue


@_inlined
def _touch(chain: Chain, one: int, other: int) -> bool:
    gap = one - other
    return chain.steps[chain.step_at[_index(gap & (chain.step_at.size - 1))]] == gap


@_inlined
def _site_energy(chain: Chain, residue: int, site: int) -> int:
    """A residue's energy with all that surround a site.

    Its bonded neighbours count too, which saves a test and adds only a constant.
    """
    kind, total = chain.kinds[_index(residue)], 0
    if chain.inert[_index(residue)]:
        return 0
    for k in range(chain.steps.size):
        total += chain.pairs[kind, chain.kinds[_occupant(chain, site + chain.steps[_index(k)])]]
    return total


@_inlined
def _lift(chain: Chain, residue: int) -> None:
    i = _index(residue)
    slot = _index(chain.sites[i] & (chain.heads.size - 1))
    before = chain.heads[slot]
    if before == residue:
        chain.heads[slot] = chain.links[i]
    else:
        while chain.links[before] != residue:
            before = chain.links[before]
        chain.links[before] = chain.links[i]


@_inlined
def _place(chain: Chain, residue: int) -> None:
    """Put a lifted residue on its trial site, which then holds the site that it had."""
    i = _index(residue)
    site = chain.trial[i]
    chain.trial[i], chain.sites[i] = chain.sites[i], site
    slot = _index(site & (chain.heads.size - 1))
    chain.links[i], chain.heads[slot] = chain.heads[slot], residue


@_inlined
def _exchange(chain: Chain, one: int, other: int, scored: bool) -> int:
    """Move residues `one` to `other` to their trial sites. A second call undoes it.

    If `scored`, it gives the change of energy, from the contacts of those residues alone.
    """
    low, high = (one, other) if one < other else (other, one)
    change = 0
    for residue in range(low, high + 1):
        _lift(chain, residue)
        if scored:
            change -= _site_energy(chain, residue, chain.sites[_index(residue)])
    for residue in range(low, high + 1):
        if scored:
            change += _site_energy(chain, residue, chain.trial[_index(residue)])
        _place(chain, residue)
    return change


@_inlined
def _propose(chain: Chain, i: int, side: int, step: int, spare: int) -> int:
    """Write a move's sites into `trial`. Gives the last residue that moves, or `NO_MOVE`.

    `side` is 1 or −1. `spare` is a second step number: it turns an end that pulls, and chooses
    between a crankshaft and a pull where both fit.
    """
    sites, trial, n = chain.sites, chain.trial, chain.trial.size
    here, stride = sites[_index(i)], chain.steps[_index(step)]
    end = n - 1 if side > 0 else 0
    if i == n - 1 - end:  # An end has no anchor, and the chain follows it.
        via = here + stride
        target = via if chain.triangular else via + chain.steps[_index(spare)]
    else:
        via = here + stride
        target = sites[_index(i - side)] + stride
    if _occupant(chain, target) != n:
        return NO_MOVE
    trial[_index(i)] = target
    last = i + side
    if i == end or _touch(chain, target, sites[_index(last)]):
        return i
    if chain.triangular:
        if not _touch(chain, target, here):
            return NO_MOVE
        trial[_index(last)], lag = here, side
    else:
        if last != end and spare & 1:
            crank = target + sites[_index(last)] - here
            if _touch(chain, crank, sites[_index(last + side)]) and _occupant(chain, crank) == n:
                trial[_index(last)] = crank
                return last
        if _occupant(chain, via) != n or not _touch(chain, target, via):
            return NO_MOVE
        trial[_index(last)], lag = via, 2 * side
    while last != end and not _touch(chain, trial[_index(last)], sites[_index(last + side)]):
        last += side
        trial[_index(last)] = sites[_index(last - lag)]
    return last


@_inlined
def _rebridge(chain: Chain, i: int, side: int, step: int) -> int:
    """As `_propose`, for a site that is taken: the stretch up to its owner runs backwards.

    This is the bond rebridging of Deutsch (1997), which changes a fold too dense for pull moves.
    """
    sites, n = chain.sites, chain.trial.size
    end = n - 1 if side > 0 else 0
    if i == n - 1 - end:
        return NO_MOVE
    last: Any = np.int64(_occupant(chain, sites[_index(i - side)] + chain.steps[_index(step)]))
    if last == n or (last - i) * side <= 0:
        return NO_MOVE
    if last != end and not _touch(chain, sites[_index(i)], sites[_index(last + side)]):
        return NO_MOVE
    for k in range((last - i) * side + 1):
        chain.trial[_index(i + side * k)] = sites[_index(last - side * k)]
    return last


@_inlined
def _random(state: np.uint64) -> tuple[np.uint64, Any]:
    """SplitMix64 (Steele, Lea and Flood, 2014): the next state, and 63 random bits."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))


@_kernel
def metropolis(
    chain: Chain, energy: int, beta: float, count: int, seed: int, lowest: int, best: np.ndarray
) -> tuple[int, int]:
    """Try `count` random moves at temperature 1/β. Gives the energy, and the lowest one so far.

    The sites of a fold whose energy is below `lowest` go into `best`.
    """
    n, z, state = chain.trial.size, chain.steps.size, np.uint64(seed)
    for _ in range(count):
        state, bits = _random(state)
        i, side = (bits & 0xFFFFFF) * n >> 24, (bits >> 23 & 2) - 1
        step, spare = (bits >> 25 & 0xFFF) * z >> 12, (bits >> 37 & 0xFFF) * z >> 12
        if bits >> 55 < _REBRIDGES:
            last = _rebridge(chain, i, side, step)
        else:
            last = _propose(chain, i, side, step, spare)
        # A long move is costly and seldom accepted, so it is tried in inverse proportion.
        if last == NO_MOVE or (last - i) * side * (bits >> 49 & 63) > 64 * _LONG_MOVE:
            continue
        change = _exchange(chain, i, last, True)
        if change > 0:
            state, bits = _random(state)
            if bits * 2.0**-63 >= math.exp(-beta * change):
                _exchange(chain, i, last, False)
                continue
        energy += change
        if energy < lowest:
            lowest = energy
            for k in range(n):
                best[k] = chain.sites[k]
    return energy, lowest


@_inlined
def _propose_action(chain: Chain, i: int, action: int) -> int:
    """Action 1 + k is step k on the side of the first residue, and 1 + z + k on that of the last.

    An end that leads goes straight on, and a crankshaft is preferred to a pull.
    """
    z, n = chain.steps.size, chain.trial.size
    side, step = (-1, action - 1) if action <= z else (1, action - 1 - z)
    return _propose(chain, i, side, step, 1 if 0 <= i - side < n else step)


@_inlined
def _offset(chain: Chain, site: int) -> tuple[int, int, int]:
    """A site's coordinates, from the first residue."""
    gap = site - chain.sites[0]
    z = gap + 2**41 >> 42
    gap -= z * chain.axes[2]
    y = gap + 2**20 >> 21
    return gap - y * chain.axes[1], y, z


@_inlined
def _squared_distance(chain: Chain, site: int, centre: tuple[float, float, float]) -> float:
    x, y, z = _offset(chain, site)
    return (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2


@_kernel
def observe(chain: Chain, effects: np.ndarray, around: np.ndarray, radii: np.ndarray) -> None:
    """What each residue sees. The chain is left as it was.

    `around` `[n, z]` gets the residues beside it, and `radii` its distance from the centre of the
    hydrophobic ones. For each legal action, `effects` `[n, actions, EFFECTS]` gets: how many
    residues would move; the fall in the chain's energy, and in the residue's own; the rise in the
    hydrophobic residues' squared distances from that centre; and the rise in its own distance.
    """
    n = chain.trial.size
    xs = ys = zs = count = 0
    for i in range(n):
        if chain.hydrophobic[i]:
            x, y, z = _offset(chain, chain.sites[i])
            xs, ys, zs, count = xs + x, ys + y, zs + z, count + 1
    share = 1 / (count if count else 1)
    centre = xs * share, ys * share, zs * share
    for i in range(n):
        for k in range(chain.steps.size):
            around[i, k] = _occupant(chain, chain.sites[i] + chain.steps[k])
        radii[i] = radius = math.sqrt(_squared_distance(chain, chain.sites[i], centre))
        own = _site_energy(chain, i, chain.sites[i])
        for action in range(1, effects.shape[1]):
            last = _propose_action(chain, i, action)
            if last == NO_MOVE:
                continue
            low, high = (i, last) if i < last else (last, i)
            spread = 0.0
            for k in range(low, high + 1):
                if chain.hydrophobic[k]:
                    spread += _squared_distance(chain, chain.trial[k], centre)
                    spread -= _squared_distance(chain, chain.sites[k], centre)
            outward = math.sqrt(_squared_distance(chain, chain.trial[i], centre)) - radius
            effects[i, action, 0] = high - low + 1
            effects[i, action, 1] = -_exchange(chain, i, last, True)
            effects[i, action, 2] = own - _site_energy(chain, i, chain.sites[i])
            effects[i, action, 3] = spread
            effects[i, action, 4] = outward
            _exchange(chain, i, last, False)


@_kernel
def apply_moves(
    chain: Chain, actions: np.ndarray, first: int, moved: np.ndarray
) -> tuple[int, int]:
    """Make each residue's move, from `first` round the chain, unless an earlier one is in its way.

    Gives the change of energy and the number of moves made. `moved` must start all false.
    """
    n, total, made = chain.trial.size, 0, 0
    for turn in range(n):
        i = (first + turn) % n
        last = _propose_action(chain, i, actions[i]) if actions[i] else NO_MOVE
        if last == NO_MOVE:
            continue
        low, high = (i, last) if i < last else (last, i)
        blocked = False
        for k in range(low - (low > 0), high + 1 + (high < n - 1)):
            blocked |= moved[k]
        if blocked:
            continue
        for k in range(low, high + 1):
            moved[k] = True
        total, made = total + _exchange(chain, i, last, True), made + 1
    return total, made
