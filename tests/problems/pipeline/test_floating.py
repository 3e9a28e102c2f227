"""Floating point, against answers worked by hand, NumPy, the timing formula and spim."""

import itertools
import random

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mips import float_program, float_statement, formula, needs_spim, run, spim, trace_of

from playout import check_simulator
from playout.problems.pipeline import BlockSimulator, Pipeline, assemble, schedule
from playout.problems.pipeline.schedulers import exact_order

either = pytest.mark.parametrize("forwarding", [True, False])
SPACE = "li $a0, 32\nli $v0, 11\nsyscall\n"


@pytest.mark.parametrize(
    ("source", "forwarded", "stalled"),
    [
        ("add.s $f0,$f1,$f2", 8, 8),  # The run ends at the last write-back.
        ("add.s $f0,$f1,$f2; mov.s $f3,$f0", 9, 11),
        ("mul.d $f0,$f2,$f2; mfc1 $t0,$f1", 12, 14),
        ("div.s $f0,$f1,$f2; c.lt.s $f0,$f1; bc1t 0", 31, 35),
        ("add.d $f0,$f2,$f2; s.d $f0,0($0)", 8, 11),
        ("mul.s $f0,$f1,$f1; mul.s $f2,$f1,$f1", 12, 12),  # The multiplier is pipelined.
        ("div.s $f0,$f1,$f1; sqrt.s $f2,$f1", 54, 54),  # The divider is not.
        ("mul.s $f0,$f1,$f1; mtc1 $0,$f0", 12, 12),  # A second write waits for the first.
        ("li $v0,11; nop; nop; mul.s $f0,$f1,$f1; syscall", 15, 15),
        ("l.d $f4,0($2); mul.d $f0,$f4,$f6; add.d $f2,$f0,$f8; s.d $f2,0($2)", 17, 23),
    ],
)
def test_cycle_counts(source, forwarded, stalled):
    for forwarding, cycles in ((True, forwarded), (False, stalled)):
        machine = run(source, forwarding=forwarding)
        assert machine.cycles == cycles == machine.instructions + 4 + sum(machine.stalls.values())


def test_a_result_is_written_back_late_and_forwarded_from_the_unit():
    machine = Pipeline(assemble("li.s $f1, 1; add.s $f0,$f1,$f1; mfc1 $t0,$f0"))
    cycles = [machine.step() for _ in range(9)]
    assert [cycle.stall for cycle in cycles[4:]] == ["float"] * 3 + [None] * 2
    assert cycles[-1].forwards == (("$f0", "FPU", "EX"),) and machine.float_registers[0] == 0
    machine.step()
    assert machine.float_registers[0] == machine.run().registers[8] == 0x40000000


@either
def test_cycles_equal_the_formula(forwarding):
    for seed in range(20):
        program = assemble(float_program(seed))
        stepped, whole = (Pipeline(program, forwarding=forwarding) for _ in range(2))
        assert formula(trace_of(stepped), forwarding) == stepped.cycles == whole.run().cycles
        assert whole.stalls["float"] > 20


@needs_spim
def test_random_programs_print_what_spim_prints():
    for seed in range(60):
        source = float_program(seed)
        program, expected = assemble(source), spim(source)
        assert len(expected.split()) == 15
        for forwarding in (True, False):
            assert Pipeline(program, forwarding=forwarding).run().output == expected, seed


@given(st.sampled_from("sd"), st.data())
def test_arithmetic_and_comparisons_are_ieee(format, data):
    kind, width = (np.float32, 32) if format == "s" else (np.float64, 64)
    a, b = (kind(data.draw(st.floats(width=width))) for _ in range(2))
    with np.errstate(all="ignore"):
        expected = {"add": a + b, "sub": a - b, "mul": a * b, "div": a / b, "sqrt": np.sqrt(a)}
    flags = {
        "eq": a == b,
        "lt": a < b,
        "le": a <= b,
        "ult": not a >= b,
        "un": np.isnan([a, b]).any(),
    }
    lines = [f"l.{format} $f0, 0; l.{format} $f2, 8"]
    for at, name in enumerate(expected, 2):
        lines += [
            f"{name}.{format} $f4, $f0" + ", $f2" * (name != "sqrt"),
            f"s.{format} $f4, {8 * at}",
        ]
    lines += [
        f"c.{name}.{format} {n}, $f0, $f2; movt $t{n}, $sp, {n}" for n, name in enumerate(flags)
    ]
    machine = Pipeline(assemble("\n".join(lines)))
    machine.memory.write(0, a.tobytes().ljust(8) + b.tobytes())
    stored = np.frombuffer(machine.run().memory.read(16, 40), kind)[:: 64 // width]
    assert list(map(repr, stored)) == list(map(repr, expected.values()))
    assert list(map(bool, machine.registers[8:13])) == list(flags.values())


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        ("2.5", [2, 2, 2, 3, 2]),
        ("3.5", [3, 4, 3, 4, 3]),
        ("-2.7", [-2, -3, -2, -2, -3]),
        ("3e9", [-(2**31)] * 5),
    ],
)
def test_rounding_to_an_integer(number, expected):
    names = ("cvt", "round", "trunc", "ceil", "floor")
    for format in "sd":
        lines = [f"{name}.w.{format} $f{at}, $f10" for at, name in enumerate(names)]
        machine = run("\n".join([f"li.{format} $f10, {number}", *lines]))
        assert machine.float_registers[:5] == expected


def test_the_ways_to_write_a_number():
    source = """
        .eqv HALF 0.5
        N = 3
        .data
        .byte 1
        a: .double 1, -2.5, .25 -1e-3 1.E+2, 10000000000, HALF, N, -0.0, 7.5:2
           .125, -4
        .text
        l.d $f0, 4092; s.d $f0, 8188
    """
    machine = Pipeline(assemble(source))
    expected = np.array([1, -2.5, 0.25, -1e-3, 100, 1e10, 0.5, 3, -0.0, 7.5, 7.5, 0.125, -4])
    assert machine.memory.read(0x10010008, expected.nbytes) == expected.tobytes()
    machine.memory.write(4092, b"two page")
    assert machine.run().memory.read(8188, 8) == b"two page"


@needs_spim
@pytest.mark.parametrize("text", ["0.1\n0.1\n", " -2e3\n1e300\n", "1e39\n.5x\n", "x\n-inf\n", ""])
def test_reading_and_printing_are_as_in_spim(text):
    source = "main:\n" + "".join(
        f"li $v0, {read}\nsyscall\nmov.{format} $f12, $f0\nli $v0, {read - 4}\nsyscall\n{SPACE}"
        for read, format in ((6, "s"), (7, "d"))
    )
    source += "mfc1.d $t0, $f12\nmtc1.d $t0, $f2\nneg.d $f12, $f2\nli $v0, 3\nsyscall\njr $ra\n"
    machine = run(source, input=text)
    assert machine.output == spim(source, text)
    assert bool(machine.warnings) == ("x" in text or not text)


@either
def test_every_legal_order_keeps_the_results_and_costs_what_the_pipeline_says(forwarding):
    rng = random.Random(0)
    filled = "".join(f"li.d $f{n}, {n}.1\ns.d $f{n}, {4 * n}\n" for n in range(0, 10, 2))
    for _ in range(25):
        lines = "; ".join(float_statement(rng) for _ in range(5)).split("; ")[:5]
        lines[4:] = rng.choice([lines[4:], lines[4:], ["bc1t 0"]])
        simulator = BlockSimulator.of(assemble("\n".join(lines)), 0, forwarding)
        original, needs, counts = run(filled + "\n".join(lines)), simulator.needs.tolist(), []
        for order in itertools.permutations(range(5)):
            if all(needs[i] & ~sum(1 << j for j in order[:at]) == 0 for at, i in enumerate(order)):
                reordered = "\n".join(lines[index] for index in order)
                counts.append(run(reordered, forwarding=forwarding).cycles)
                assert simulator.cycles(order) == counts[-1], reordered
                last = reordered
        machine = run(filled + last)
        assert (machine.float_registers, machine.memory) == (
            original.float_registers,
            original.memory,
        )
        assert simulator.cycles(exact_order(simulator, list(range(5)))) == min(counts)


def test_scheduling_starts_a_division_early():
    source = "add.s $f0,$f1,$f1\nmul.s $f2,$f0,$f0\ndiv.s $f3,$f1,$f1\nli $v0,11\nsyscall\n"
    done = schedule(assemble(source), walkers=32)
    assert done.cycles == {"as_written": 35, "list": 30, "swarm": 30, "optimum": 30}
    assert done.blocks[0].cycles == done.cycles and done.source.startswith("div.s")
    check_simulator(BlockSimulator.of(assemble(source)))
    env = gymnasium.make("playout/BlockScheduling-v0", source=source)
    assert env.reset()[0] in env.observation_space
    steps = [env.step(action) for action in (4, 0, 1, 2, 3, 4)]
    assert [step[1] for step in steps] == [-27, 0, -3, 0, 0, -23]
    assert all(step[0] in env.observation_space for step in steps)


@needs_spim
def test_a_scheduled_program_is_faster_and_still_runs_in_spim():
    source = float_program(0)
    done = schedule(assemble(source), walkers=16, waves=1)
    assert done.run.cycles < done.cycles["as_written"] and spim(done.source) == spim(source)
