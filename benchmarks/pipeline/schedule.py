"""How often each scheduler finds the exact optimum of a random block."""

import time

import numpy as np

from benchmarks import common
from playout.problems.pipeline import BlockSimulator, assemble
from playout.problems.pipeline.blocks import random_block
from playout.problems.pipeline.config import ScheduleConfig
from playout.problems.pipeline.schedulers import exact_order, list_order, swarm_order


def compare(size: int, forwarding: bool, blocks: int, seed: int) -> list[str]:
    rng, config = np.random.default_rng(seed), ScheduleConfig()
    cycles, seconds = [], np.zeros(2)
    for _ in range(blocks):
        simulator = BlockSimulator.of(assemble(random_block(rng, size)), forwarding=forwarding)
        listed, began = list_order(simulator), time.process_time()
        swarm = swarm_order(simulator, config.seed, config.walkers, config.waves)
        between = time.process_time()
        exact = exact_order(simulator, listed)  # It is told nothing of the swarm's order.
        seconds += between - began, time.process_time() - between
        if exact is not None:
            cycles.append([simulator.cycles(o) for o in (range(size), listed, swarm, exact)])
    found = np.array(cycles)
    optimal = (found[:, :3] == found[:, 3:]).sum(axis=0)
    return [
        f"{size}, {'with' if forwarding else 'without'} forwarding",
        f"{len(found)} of {blocks}",
        *map(str, optimal),
        " / ".join(f"{mean:.2f}" for mean in found.mean(axis=0)),
        " / ".join(f"{1000 * each / blocks:.0f}" for each in seconds),
    ]


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[12, 20, 32])
    parser.add_argument("--blocks", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    header = ["Instructions", "Optimum known", "Optimal as written", "List", "Swarm"]
    header += ["Mean cycles: written / list / swarm / optimum", "CPU ms: swarm / exact"]
    cases = [(size, forwarding) for size in flags.sizes for forwarding in (False, True)]
    common.table(header, [compare(*case, flags.blocks, flags.seed) for case in cases])
