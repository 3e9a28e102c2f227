"""Block scheduling, against brute force on the real pipeline."""

import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from mips import EXAMPLES, INPUTS, needs_spim, random_program, run, spim

from playout import PlayoutError, check_simulator
from playout.problems.pipeline import BlockSimulator, assemble, schedule, schedulers
from playout.problems.pipeline.blocks import basic_blocks, dependences, random_block
from playout.problems.pipeline.config import ScheduleConfig
from playout.problems.pipeline.schedulers import exact_order, list_order, swarm_order

either = pytest.mark.parametrize("forwarding", [True, False])
FILLED = "".join(f"li $t{n},{n * 37 + 5}\nsw $t{n},{-4 * n}($sp)\n" for n in range(8))
PSEUDOS = "li $t0,0x12345\nlw $t1,a\nrem $t2,$t0,7\nmul $t3,$t1,$t1\nsw $t0,a+4\nabs $t4,$t1\n"


def legal_orders(simulator):
    needs = simulator.needs.tolist()
    for order in itertools.permutations(range(simulator.size)):
        issued = itertools.accumulate((1 << index for index in order), initial=0)
        if all(needs[i] & ~before == 0 for i, before in zip(order, issued, strict=False)):
            yield order


@pytest.mark.parametrize(
    ("first", "second", "ordered"),
    [
        ("addu $t0,$t1,$t2", "addu $t3,$t0,$t0", True),
        ("addu $t0,$t1,$t2", "li $t1,1", True),
        ("addu $t0,$t1,$t2", "li $t0,1", True),
        ("addu $t0,$t1,$t2", "addu $t3,$t1,$t2", False),
        ("addu $0,$t1,$t2", "addu $t3,$0,$0", False),
        ("mult $t0,$t1", "mfhi $t2", True),
        ("li $t0,1", "movn $t0,$t1,$t2", True),
        ("lw $t0,0($t1)", "lw $t2,0($t3)", False),
        ("sw $t0,0($t1)", "lw $t2,4($t3)", True),
        ("sw $t0,0($t1)", "lw $t2,4($t1)", False),
        ("sw $t0,0($t1)", "lb $t2,3($t1)", True),
        ("lb $t2,3($t1)", "sw $t0,0($t1)", True),
        ("sb $t2,-1($t1)", "sw $t0,0($t1)", False),
        ("sw $t0,4($t1); addiu $t1,$t1,4", "lw $t2,0($t1)", True),
        ("sw $t0,4($t1); move $t3,$t1", "lw $t2,0($t3)", False),
        ("sw $t0,4($t1); lw $t1,0($t1)", "lw $t2,0($t1)", True),
        ("li $t0,1", "beq $t1,$t2,0", True),
        ("sw $t0,0($t1)", "syscall", True),
    ],
)
def test_dependences(first, second, ordered):
    (block,) = basic_blocks(assemble(f"{first}; {second}"))
    assert dependences(block)[-1] & 1 == ordered


def test_blocks_start_at_targets_and_end_at_jumps():
    source = "nop\nnop\nL: nop\nI BEQ R1 R2 1\nnop\nnop\nsyscall\n" + "nop\n" * 70
    assert [len(block) for block in basic_blocks(assemble(source))] == [2, 2, 1, 2, 64, 6]


@either
def test_every_legal_order_keeps_the_results_and_costs_what_the_pipeline_says(forwarding):
    rng = np.random.default_rng(0)
    for source in [PSEUDOS] + [random_block(rng, 5) for _ in range(12)]:
        data, lines = ".data\na: .word -9\n.text\n", source.splitlines()
        simulator = BlockSimulator.of(assemble(data + source), 0, forwarding)
        original, counts = run(data + FILLED + source), []
        for order in legal_orders(simulator):
            reordered = "\n".join(lines[index] for index in order)
            machine = run(data + FILLED + reordered)
            assert (machine.registers, machine.lo) == (original.registers, original.lo)
            assert machine.memory == original.memory
            counts.append(run(data + reordered, forwarding=forwarding).cycles)
            assert simulator.cycles(order) == counts[-1]
        assert simulator.cycles(exact_order(simulator, list(range(len(lines))))) == min(counts)


def test_the_exact_optimum_equals_a_plain_search_and_the_swarm_finds_it():
    def fewest_stalls(simulator):
        now, costs = simulator.reset(), np.zeros(1)
        while not now.terminated.all():
            rows, actions = np.nonzero(now.masks)
            now = simulator.step(now.states[rows], actions)
            costs = costs[rows] - now.rewards
        return costs.min()

    rng, config, gains = np.random.default_rng(1), ScheduleConfig(), 0
    for _ in range(25):
        simulator = BlockSimulator.of(assemble(random_block(rng, 9)), forwarding=False)
        optimum, written = 13 + fewest_stalls(simulator), list(range(9))
        assert simulator.cycles(exact_order(simulator, written)) == optimum
        assert simulator.cycles(swarm_order(simulator, 0, config.walkers, config.waves)) == optimum
        assert optimum <= simulator.cycles(list_order(simulator)) <= optimum + 2
        gains += simulator.cycles(written) - optimum
    assert gains > 25


def test_the_textbook_example_goes_from_13_cycles_to_11():
    source = (
        "top: lw $t1,0($t0)\r\nlw $t2,4($t0)\r\nadd $t3,$t1,$t2  # a\r\nsw $t3,12($t0)\r\n"
        "# c\r\nlw $t4,8($t0) # f\r\nadd $t5,$t1,$t4; sw $t5,16($t0)\r\n"
    )
    done = schedule(assemble(source))
    assert done.cycles == {"as_written": 13, "list": 11, "swarm": 11, "optimum": 11}
    assert run(done.source).cycles == done.run.cycles == 11
    assert done.source.startswith("top: lw")
    for kept in ("add $t3,$t1,$t2  # a", "lw $t4,8($t0) # f", "\r\n# c\r\n"):
        assert kept in done.source


def test_the_other_dialects_and_macros_are_written_as_they_came():
    macro = ".macro twice(%r)\nadd %r,%r,%r\n.end_macro\n"
    for start, (a, b, c) in [
        ("", ["I LW R2 R5 4", "R ADD R5 R5 R6", "I ADDI R0 R7 1"]),
        ("", ["8fa80000", "01084820", "200a0001"]),
        (macro, ["lw $t0,0($sp)", "twice($t0)", "li $t1,1"]),
    ]:
        assert schedule(assemble(f"{start}{a}\n{b}\n{c}\n")).source == f"{start}{a}\n{c}\n{b}\n"


@pytest.mark.parametrize("last", ["li $t2,1", "li $t2,1  # one"])
@pytest.mark.parametrize("words", ["8fa80000 01084820", "8fa80000, 01084820, 01295820"])
def test_a_statement_can_move_into_a_line_of_words(words, last):
    done = schedule(assemble(f"{words}\n{last}\n"), walkers=16)
    again = run(done.source)
    assert again.cycles == done.cycles["as_written"] - 1 == again.instructions + 4


@either
def test_scheduled_programs_give_the_same_results_and_are_never_slower(forwarding):
    examples = [((EXAMPLES / f"{name}.s").read_text(), text) for name, text in INPUTS.items()]
    saved = 0
    for source, text in examples + [(random_program(seed, 25), "") for seed in range(5)]:
        done = schedule(assemble(source), forwarding=forwarding, input=text, walkers=16, waves=1)
        before, after = (run(s, forwarding=forwarding, input=text) for s in (source, done.source))
        assert (before.registers, before.output) == (after.registers, after.output)
        assert before.memory == after.memory
        assert after.cycles == done.run.cycles <= before.cycles == done.cycles["as_written"]
        saved += before.cycles - after.cycles
    assert saved > 10


@needs_spim
def test_a_scheduled_program_still_runs_in_spim():
    source = random_program(0)
    done = schedule(assemble(source), forwarding=False, walkers=16, waves=1)
    assert done.source != source and spim(done.source) == spim(source)


def test_an_optimum_that_is_too_costly_to_prove_is_unknown(monkeypatch):
    monkeypatch.setattr(schedulers, "MAX_EXACT_STEPS", 5)
    source = "li $t0,1; li $t1,1; addu $t2,$t0,$t1; addu $t3,$t2,$t2; li $t4,1"
    done = schedule(assemble(source), forwarding=False)
    assert done.cycles["optimum"] is None and done.blocks[0].cycles["optimum"] is None
    assert done.run.cycles == min(done.cycles["list"], done.cycles["swarm"])


def test_a_block_that_was_cut_has_no_known_optimum():
    done = schedule(assemble("nop\n" * 70), walkers=2)
    assert [block.cycles["optimum"] for block in done.blocks] == [68, 10]
    assert done.cycles == {"as_written": 74, "list": 74, "swarm": 74, "optimum": None}


def test_a_jump_into_the_middle_of_a_block_is_caught():
    source = "la $t9,L+8; jr $t9; L: lw $t0,0($sp); addi $t1,$t0,1; li $t2,1"
    with pytest.raises(PlayoutError, match="gives other results"):
        schedule(assemble(source))


def test_the_simulator_steps_a_batch_and_refuses_what_is_not_ready():
    simulator = BlockSimulator.of(assemble("lw $t0,0($sp); add $t1,$t0,$t0; li $t2,1"))
    start = simulator.reset(0)
    assert start.masks.tolist() == [[True, False, True]]
    loaded = simulator.step(start.states, np.array([0]))
    both = simulator.step(loaded.states[[0, 0]], np.array([1, 2]))
    assert both.rewards.tolist() == [-1, 0] and not both.terminated.any()
    assert simulator.step(both.states, np.array([2, 1])).terminated.all()
    for states, action in ((start.states, 1), (loaded.states, 0), (start.states, 3)):
        with pytest.raises(PlayoutError):
            simulator.step(states, np.array([action]))


@either
def test_the_simulator_keeps_the_planners_contract(forwarding):
    source = random_block(np.random.default_rng(0), 60) + PSEUDOS.replace(",a", ",8")
    simulator = BlockSimulator.of(assemble(source), forwarding=forwarding)
    check_simulator(simulator)
    order = swarm_order(simulator, 0, 8, 4)
    reordered = "\n".join(source.splitlines()[index] for index in order)
    assert sorted(order) == list(range(64))
    assert simulator.cycles(order) == run(reordered, forwarding=forwarding).cycles


def test_the_gymnasium_environment():
    check_env(gymnasium.make("playout/BlockScheduling-v0", forwarding=False).unwrapped)
    env = gymnasium.make(
        "playout/BlockScheduling-v0", source="lw $t0,0($sp); add $t1,$t0,$t0; li $t2,1"
    )
    observation, info = env.reset(seed=0)
    assert info["action_mask"].tolist() == [1, 0, 1]
    assert observation[0].tolist() == [0, 1, 0, 1, 0, 2, 0]
    steps = [env.step(action)[1:3] for action in (1, 0, 1, 2)]
    assert steps == [(-3, False), (0, False), (-1, False), (0, True)]

    env = gymnasium.make("playout/BlockScheduling-v0", size=7, forwarding=False)
    first = env.reset(seed=3)[0]
    stalls = -sum(env.step(action)[1] for action in range(7))
    source = random_block(np.random.default_rng(3), 7)
    assert run(source, forwarding=False).cycles == 11 + stalls > 11
    assert (env.reset()[0] != first).any()
