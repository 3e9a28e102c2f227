"""Three ways to order a block. Each gives the indices of its instructions, in the new order."""

from collections.abc import Callable

import numpy as np

from playout.planning.config import SearchConfig
from playout.planning.search import Search
from playout.problems.pipeline.simulator import BlockSimulator

MAX_EXACT_STEPS = 1_000_000


def latencies(simulator: BlockSimulator) -> np.ndarray:
    """`[early, late]`: 0 with no dependence, or else 1 more than `late` stalls behind `early`."""
    size = simulator.size
    early, late = np.divmod(np.arange(size * size), size)
    states, _ = simulator.issue(simulator.starts(size * size), early)
    stalls = simulator.issue(states, late)[1] - simulator.own_stalls[late]
    depends = simulator.needs[late] & simulator.bits[early] > 0
    return ((1 + np.minimum(stalls, simulator.max_stall)) * depends).reshape(size, size)


def heights(costs: np.ndarray, edges: np.ndarray, last_costs: np.ndarray) -> np.ndarray:
    """The cost of the longest path from each node, with the `last_costs` of the node it ends at.

    Edges lead to later nodes only.
    """
    longest = last_costs.copy()
    for node in reversed(range(len(costs))):
        longest[node] = ((costs[node] + longest) * edges[node]).max(initial=longest[node])
    return longest


def list_order(simulator: BlockSimulator) -> list[int]:
    """Greedy list scheduling, after Gibbons and Muchnick (1986).

    Take the ready instruction that stalls least, then that with the longest critical path.
    """
    graph = latencies(simulator)
    critical = heights(graph, graph > 0, simulator.own_drains)
    state, order = simulator.reset().states, []
    for _ in range(simulator.size):
        ready = np.flatnonzero(simulator.ready(state))
        states, stalls = simulator.issue(state.repeat(len(ready), axis=0), ready)
        best = np.lexsort((-critical[ready], stalls - simulator.own_stalls[ready]))[0]
        state = states[best : best + 1]
        order.append(int(ready[best]))
    return order


def exact_order(simulator: BlockSimulator, known: list[int]) -> list[int] | None:
    """The optimum, or None if proving it takes more than `MAX_EXACT_STEPS`.

    Dynamic programming over the simulator's states, one instruction deeper at a time. Only what
    can still beat the `known` order is followed.
    """
    least = simulator.lengths + simulator.own_stalls
    bound = simulator.cycles(known) - 4 - least.sum()
    states, costs = simulator.reset().states, np.zeros(1, np.int64)
    history, steps = [], 0
    for _ in range(simulator.size):
        parents, actions = np.nonzero(simulator.ready(states))
        steps += len(parents)
        if steps > MAX_EXACT_STEPS:
            return None
        states, stalls = simulator.issue(states[parents], actions)
        costs = costs[parents] + stalls - simulator.own_stalls[actions]
        # What the floating-point unit has to do beyond the rest of the block is lost for certain.
        rest = (states[:, :1] & simulator.bits == 0) @ least if simulator.own_drains.any() else 0
        totals = costs + np.maximum(simulator.drain(states) - rest, 0)
        promising = np.flatnonzero(totals < bound)
        if not len(promising):
            return known
        simulator.forget(states)
        ranked = promising[np.lexsort((costs[promising], *states[promising].T))]
        kept = ranked[np.r_[True, (states[ranked[1:]] != states[ranked[:-1]]).any(axis=1)]]
        history.append((parents[kept], actions[kept]))
        states, costs = states[kept], costs[kept]
    row, order = (costs + simulator.drain(states)).argmin(), []
    for parents, actions in reversed(history):
        order.append(int(actions[row]))
        row = parents[row]
    return order[::-1]


def swarm_order(
    simulator: BlockSimulator,
    seed: int,
    walkers: int,
    waves: int,
    watch: Callable[[float], None] = lambda _: None,
) -> list[int]:
    """The best of several runs of Swarm Wave, each of which goes through the block once.

    `watch` is called at each step with the share of the work that is done.
    """
    fixed = {"balance": 1.0, "neighbours": 8, "dt_mean": 1.0, "dt_std": 0.0, "archive": 0}
    config = SearchConfig.build(fixed | {"walkers": walkers, "samples": walkers * simulator.size})
    best, order = -np.inf, []
    for wave, own_seed in enumerate(np.random.SeedSequence(seed).generate_state(waves).tolist()):
        search = Search(simulator, config, seed=own_seed)
        while not search.step():
            watch(wave / waves)
        if (score := search.planner.best().score) > best:
            best, order = score, search.actions().tolist()
        if best == -simulator.own_stalls.sum():  # No stall is left that an order could avoid.
            break
    return order
