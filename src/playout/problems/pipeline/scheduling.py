"""Scheduling a whole program: each block by each method, and then a run of each result."""

from collections.abc import Callable
from typing import IO, NamedTuple, Unpack

from playout.errors import PlayoutError
from playout.problems.pipeline.assembler import Program, assemble
from playout.problems.pipeline.blocks import MAX_BLOCK, Block, basic_blocks, rewritten
from playout.problems.pipeline.config import ScheduleConfig, ScheduleSettings
from playout.problems.pipeline.machine import Pipeline
from playout.problems.pipeline.schedulers import exact_order, list_order, swarm_order
from playout.problems.pipeline.simulator import BlockSimulator

MAX_SCHEDULED = 10_000
METHODS = ("as_written", "list", "swarm", "optimum")


class BlockCycles(NamedTuple):
    """One block's cycles by each method, on its own in an empty pipeline."""

    first_line: int
    last_line: int
    instructions: int
    cycles: dict[str, int | None]


class Schedule(NamedTuple):
    """The fastest `source` that was found, and its `run`.

    `cycles` has the whole run's count for each method. The optimum is None where it is unknown.
    """

    source: str
    run: Pipeline
    cycles: dict[str, int | None]
    blocks: list[BlockCycles]


def schedule(
    program: Program,
    *,
    input: str | bytes | IO[str] | IO[bytes] = "",
    echo: Callable[[bytes], object] | None = None,
    **settings: Unpack[ScheduleSettings],
) -> Schedule:
    """Reorder each basic block. The program is run on `input`, and `echo` sees its first run."""
    config = ScheduleConfig.build(settings)
    written = Pipeline(program, forwarding=config.forwarding, input=input, echo=echo)
    if len(program.instructions) > MAX_SCHEDULED:
        raise PlayoutError(
            f"{program.name} has over {MAX_SCHEDULED:,} instructions, the limit for scheduling."
        )
    written.run(config.max_cycles)
    blocks = basic_blocks(program)
    solved = [_order_block(block, config) for block in blocks]
    best, cycles, counts = (program.source, written), {}, {program.source: written.cycles}
    for method in METHODS:
        orders = (orders[method] for orders, _ in solved)
        source = rewritten(program, zip(blocks, orders, strict=True))
        if source not in counts:
            run = _verified_run(written, source)
            counts[source] = run.cycles
            # A block's order can cost a stall in the next block, so only the run can choose.
            if run.cycles < best[1].cycles:
                best = source, run
        known = all(report.cycles[method] is not None for _, report in solved)
        cycles[method] = counts[source] if known else None
    if any(len(block) == MAX_BLOCK for block in blocks[:-1]):
        cycles["optimum"] = None  # The best order of each part need not be the best of the whole.
    return Schedule(*best, cycles, [report for _, report in solved])


def _order_block(block: Block, config: ScheduleConfig) -> tuple[dict[str, list[int]], BlockCycles]:
    simulator = BlockSimulator(block, config.forwarding)
    written = list(range(len(block)))
    orders, proven = dict.fromkeys(METHODS, written), True
    if not (simulator.needs[1:] & simulator.bits[:-1]).all():  # There is more than one order.
        orders["list"] = list_order(simulator)
        orders["swarm"] = swarm_order(simulator, config.seed, config.walkers, config.waves)
        known = min(orders.values(), key=simulator.cycles)
        exact = exact_order(simulator, known)
        orders["optimum"], proven = exact or known, exact is not None
    cycles = {method: simulator.cycles(orders[method]) for method in METHODS}
    # Methods that tie share the first one's order, so that nothing is moved without a gain.
    first: dict[int, list[int]] = {}
    orders = {method: first.setdefault(cycles[method], orders[method]) for method in METHODS}
    reported = {**cycles, "optimum": cycles["optimum"] if proven else None}
    lines = block[0].span.line, block[-1].span.line
    return orders, BlockCycles(*lines, int(simulator.lengths.sum()), reported)


def _verified_run(written: Pipeline, source: str) -> Pipeline:
    """Run the reordered source on the same input, and check it against the original."""
    name, input = written.program.name, bytes(written.system.consumed)
    run = Pipeline(assemble(source, name), forwarding=written.forwarding, input=input)
    try:
        run.run(5 * written.instructions + 4)  # None costs more than 2 stalls and 2 slots.
    except PlayoutError:
        same = False
    else:
        results = ("registers", "hi", "lo", "output", "memory", "exit_code")
        same = all(getattr(run, result) == getattr(written, result) for result in results)
    if not same:
        raise PlayoutError(
            f"{name} gives other results once it is reordered, so nothing was written. "
            "If it jumps to a computed address, put a label on each place that it jumps to."
        )
    return run
