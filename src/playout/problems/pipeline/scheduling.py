"""Scheduling a whole program: each block by each method, and then a run of each result."""

import functools
import itertools
from collections.abc import Callable
from typing import IO, NamedTuple, Unpack

from playout.errors import PlayoutError
from playout.problems.pipeline.blocks import MAX_BLOCK, Block, basic_blocks, rewritten
from playout.problems.pipeline.config import ScheduleConfig, ScheduleSettings
from playout.problems.pipeline.machine import Pipeline
from playout.problems.pipeline.program import Program, assemble
from playout.problems.pipeline.schedulers import exact_order, list_order, swarm_order
from playout.problems.pipeline.simulator import BlockSimulator
from playout.runs.progress import Progress

MAX_SCHEDULED = 10_000
_CYCLES_BETWEEN_REPORTS = 50_000
METHODS = ("as_written", "list", "swarm", "optimum")


class BlockCycles(NamedTuple):
    """One block's cycles by each method, on its own in an empty pipeline."""

    first_line: int
    last_line: int
    instructions: int
    cycles: dict[str, int | None]
    file: str


class Schedule(NamedTuple):
    """The fastest `source` that was found, with any included text in place, and its `run`.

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
    progress: bool = False,
    **settings: Unpack[ScheduleSettings],
) -> Schedule:
    """Reorder each basic block. The program is run on `input`, and `echo` sees its first run.

    With `progress`, standard error shows how far the work is.
    """
    config = ScheduleConfig.build(settings)
    written = Pipeline(program, forwarding=config.forwarding, input=input, echo=echo)
    if len(program.instructions) > MAX_SCHEDULED:
        raise PlayoutError(
            f"{program.name} has over {MAX_SCHEDULED:,} instructions, the limit for scheduling."
        )
    with Progress(quiet=not progress or echo is not None) as shown:  # A bar would hide prompts.
        _run(written, config.max_cycles, shown, 0.0, "running the program as written")
    with Progress(quiet=not progress) as shown:
        return _schedule(written, config, shown)


def _schedule(written: Pipeline, config: ScheduleConfig, progress: Progress) -> Schedule:
    program = written.program
    blocks, solved = basic_blocks(program), []
    starts = [0, *itertools.accumulate(map(len, blocks))]

    def watch(index: int, share: float) -> None:
        if progress.due():
            fraction = (starts[index] + share * len(blocks[index])) / starts[-1]
            progress.show(fraction, f"ordering block {index + 1:,} of {len(blocks):,}")

    for index, block in enumerate(blocks):
        watch(index, 0.0)
        solved.append(_order_block(block, config, functools.partial(watch, index)))
    best, cycles, counts = (program.source, written), {}, {program.source: written.cycles}
    for method in METHODS:
        orders = (orders[method] for orders, _ in solved)
        source = rewritten(program, zip(blocks, orders, strict=True))
        if source not in counts:
            run = _verified_run(written, source, progress)
            counts[source] = run.cycles
            # A block's order can cost a stall in the next block, so only the run can choose.
            if run.cycles < best[1].cycles:
                best = source, run
        known = all(report.cycles[method] is not None for _, report in solved)
        cycles[method] = counts[source] if known else None
    if any(len(block) == MAX_BLOCK for block in blocks[:-1]):
        cycles["optimum"] = None  # The best order of each part need not be the best of the whole.
    return Schedule(*best, cycles, [report for _, report in solved])


def _order_block(
    block: Block, config: ScheduleConfig, watch: Callable[[float], None]
) -> tuple[dict[str, list[int]], BlockCycles]:
    simulator = BlockSimulator(block, config.forwarding)
    written = list(range(len(block)))
    orders, proven = dict.fromkeys(METHODS, written), True
    if not (simulator.needs[1:] & simulator.bits[:-1]).all():  # There is more than one order.
        orders["list"] = list_order(simulator)
        orders["swarm"] = swarm_order(simulator, config.seed, config.walkers, config.waves, watch)
        known = min(orders.values(), key=simulator.cycles)
        exact = exact_order(simulator, known)
        orders["optimum"], proven = exact or known, exact is not None
    cycles = {method: simulator.cycles(orders[method]) for method in METHODS}
    # Methods that tie share the first one's order, so that nothing is moved without a gain.
    first: dict[int, list[int]] = {}
    orders = {method: first.setdefault(cycles[method], orders[method]) for method in METHODS}
    reported = {**cycles, "optimum": cycles["optimum"] if proven else None}
    lines = block[0].instructions[0].line, block[-1].instructions[0].line
    return orders, BlockCycles(
        *lines, int(simulator.lengths.sum()), reported, block[0].instructions[0].file
    )


def _run(machine: Pipeline, limit: int, progress: Progress, fraction: float, doing: str) -> None:
    while not machine.done and machine.cycles < limit:
        machine.advance(min(machine.cycles + _CYCLES_BETWEEN_REPORTS, limit))
        if progress.due():
            progress.show(fraction, f"{doing}: {machine.cycles:,} cycles")
    machine.run(limit)


def _verified_run(written: Pipeline, source: str, progress: Progress) -> Pipeline:
    """Run the reordered source on the same input, and check it against the original."""
    name, input = written.program.name, bytes(written.system.consumed)
    run = Pipeline(assemble(source, name), forwarding=written.forwarding, input=input)
    # No instruction costs more than its latency, 2 stalls and 2 flushed slots.
    most = 4 + max(each.operation.latency for each in written.program.instructions)
    try:
        _run(run, most * written.instructions + 4, progress, 1.0, "checking a new order")
    except PlayoutError:
        same = False
    else:
        results = ("registers", "float_registers", "hi", "lo", "output", "memory", "exit_code")
        same = all(getattr(run, result) == getattr(written, result) for result in results)
    if not same:
        raise PlayoutError(
            f"{name} gives other results once it is reordered, so nothing was written. "
            "If it jumps to a computed address, put a label on each place that it jumps to."
        )
    return run
