"""Merging the information states that a game treats alike, as Leduc does its two suits.

They are found by colour refinement (Grohe, Kersting, Mladenov and Selman, 2014). CFR gives such
states the same policy in every iteration, so solving the merged game loses nothing.
"""

from typing import NamedTuple

import numpy as np

from playout.solving.tree import GameTree


class SequenceForm(NamedTuple):
    """The members of a `GameTree` that CFR reads."""

    seats: np.ndarray
    sequences: np.ndarray
    parent: np.ndarray
    terminals: np.ndarray
    payoffs: np.ndarray


def merged_form(tree: GameTree) -> tuple[SequenceForm, np.ndarray]:
    """A two-player zero-sum game merged, and the sequence in it of each of the tree's."""
    sizes = np.diff(tree.sequences).astype(np.int64)
    state = np.repeat(np.arange(len(sizes)), sizes)  # Of each sequence but the empty one.
    place = np.arange(1, len(state) + 1) - tree.sequences[state]
    _, firsts, colour = np.unique(_colours(tree, state, place), True, True)
    kept = np.sort(firsts)
    sequences = np.cumsum([1, *sizes[kept]]).astype(np.uint32)
    merged = np.append(0, sequences[np.searchsorted(kept, firsts[colour])][state] + place)
    shape = (int(sequences[-1]),) * 2
    cells, cell = np.unique(np.ravel_multi_index(merged[tree.terminals], shape), False, True)
    form = SequenceForm(
        seats=np.searchsorted(kept, tree.seats),
        sequences=sequences,
        parent=merged[tree.parent[kept]].astype(np.uint32),
        terminals=np.array(np.unravel_index(cells, shape), np.uint32),
        payoffs=np.outer([1.0, -1.0], np.bincount(cell, tree.payoffs[0])),
    )
    return form, merged


def _colours(tree: GameTree, state: np.ndarray, place: np.ndarray) -> np.ndarray:
    """A hash for each state: of its past, and of the payoffs and states that follow each action."""
    places, payoffs = _mixed(place.astype(np.uint64)), _mixed(tree.payoffs[0].view(np.uint64))
    colour = np.repeat(np.arange(2, dtype=np.uint64), np.diff(tree.seats))
    count = 0
    while count < (count := len(np.unique(colour))):
        own = np.append(np.uint64(0), _mixed(colour[state] + places))
        following = own.copy()
        np.add.at(following, tree.parent, _mixed(colour))
        for seat in (0, 1):
            other = own[tree.terminals[1 - seat]]
            np.add.at(following, tree.terminals[seat], _mixed(payoffs + other))
        actions = np.add.reduceat(_mixed(following), tree.sequences[:-1])
        colour = _mixed(actions + own[tree.parent])
    return colour


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's hash of each uint64."""
    numbers = numbers + 0x9E3779B97F4A7C15
    numbers = (numbers ^ numbers >> 30) * 0xBF58476D1CE4E5B9
    numbers = (numbers ^ numbers >> 27) * 0x94D049BB133111EB
    return numbers ^ numbers >> 31
