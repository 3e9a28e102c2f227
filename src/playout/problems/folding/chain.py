"""A fold in the form that the compiled moves work on."""

from typing import NamedTuple

import numpy as np

from playout.problems.folding.lattice import PACKING
from playout.problems.folding.protein import Protein

_SLOTS_PER_RESIDUE = 64
_CACHE_LINES = 128  # Bytes.


class Chain(NamedTuple):
    """The sites of n residues, and a hash table from a site to the residue on it.

    A site is one integer, and its low bits are its slot. The table's size follows the chain's
    length, and the chain may lie anywhere. Residue number n stands for "none".
    """

    sites: np.ndarray  # int64 [n + 1]
    trial: np.ndarray  # int64 [n]: where a proposed move would put each residue that it moves.
    heads: np.ndarray  # uint16 [slots]: the first residue in each slot.
    links: np.ndarray  # uint16 [n + 1]: the next residue in the same slot.
    kinds: np.ndarray  # uint8 [n + 1]: each residue's class.
    pairs: np.ndarray  # int64 [classes + 1, classes + 1]: contact energies, and 0 with none.
    inert: np.ndarray  # bool [n]: none of the residue's contacts has any energy.
    hydrophobic: np.ndarray  # bool [n]
    axes: np.ndarray  # int64 [3]: what a unit of each coordinate adds to a site.
    steps: np.ndarray  # int64 [z]: from a site to its neighbours.
    step_at: np.ndarray  # uint8 [slots]: the only step that may be in each slot.
    triangular: bool  # Two neighbours have a common neighbour, as on FCC.


def new_chains(protein: Protein, count: int) -> list[Chain]:
    """Chains that share whatever never changes. `lay_out` gives each its fold."""
    n, lattice = len(protein), protein.lattice
    slots = 1 << (_SLOTS_PER_RESIDUE * max(n, 16) - 1).bit_length()
    # The slots wrap around a box of this side, so the sites of a compact fold never share one.
    side = 2 * int(slots ** (1 / lattice.dimensions) / 2)
    side -= 2 * (side.bit_count() == 1)
    axes = PACKING + np.array([0, side, side**2 * (lattice.dimensions > 2)])
    steps = lattice.steps @ axes[: lattice.dimensions]
    step_at = np.zeros(slots, np.uint8)
    step_at[steps % slots] = np.arange(len(steps))
    kinds = np.append(protein.kinds, len(protein.pairs)).astype(np.uint8)
    inert = ~protein.pairs[np.ix_(protein.kinds, np.unique(protein.kinds))].any(axis=1)
    pairs, triangular = np.pad(protein.pairs, (0, 1)), not lattice.bipartite
    fixed = kinds, pairs, inert, protein.hydrophobic, axes, steps, step_at, triangular
    sizes = [(n + 1, np.int64), (n, np.int64), (slots, np.uint16), (n + 1, np.uint16)]
    return [Chain._make([*(_padded(*size) for size in sizes), *fixed]) for _ in range(count)]


def lay_out(chain: Chain, bonds: np.ndarray) -> None:
    """Put the chain along these step numbers, which must not lead it onto itself."""
    n = len(chain.trial)
    chain.sites[0], chain.sites[1:n] = 0, chain.steps[bonds].cumsum()
    chain.heads[:] = n
    for residue, slot in enumerate((chain.sites[:n] % len(chain.heads)).tolist()):
        chain.links[residue], chain.heads[slot] = chain.heads[slot], residue


def bonds_of(chain: Chain, sites: np.ndarray | None = None) -> np.ndarray:
    """The step numbers along the chain, or along `sites` that it once had."""
    sites = chain.sites[:-1] if sites is None else sites
    return chain.step_at[np.diff(sites) % len(chain.step_at)]


def _padded(size: int, dtype: type) -> np.ndarray:
    """An array that shares no cache line with another, so that threads do not contend for one."""
    margin = _CACHE_LINES // np.dtype(dtype).itemsize
    return np.zeros(size + 2 * margin, dtype)[margin:-margin]
