"""Every documented function, argument and member of release 0.1.0 still works."""

import importlib
import inspect
import io
import json
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT, interrupting
from lessons import brake
from probes import tiny_network
from released import DATA, INTERFACE, PROGRAM
from toys import Table

import playout

pytestmark = pytest.mark.unoptimized
TINY = {"hidden": [4], "warmup": 32, "eval_episodes": 2, "confirm_episodes": 2, "quiet": True}


def stored(name):
    return shutil.copytree(DATA / "interrupted" / name, name)


def assert_members(value, names):
    assert [name for name in names.split() if not hasattr(value, name)] == []


@pytest.mark.parametrize("name", INTERFACE["parameters"])
def test_a_function_takes_what_it_took(name):
    module, _, path = name.partition(":")
    function = importlib.import_module(module)
    for part in path.split("."):
        function = getattr(function, part)
    signature = inspect.signature(function)
    positional, keywords, required = INTERFACE["parameters"][name]
    bound = signature.bind(*positional, **dict.fromkeys(keywords)).arguments
    assert [bound[name] for name in positional] == positional  # The same order.
    signature.bind(**dict.fromkeys(required))  # Nothing more is required.


def test_exceptions():
    assert issubclass(playout.PlayoutError, ValueError)
    assert issubclass(playout.WorkerError, RuntimeError)
    env = interrupting(lambda: gym.make("CartPole-v1"), 10)
    with pytest.raises(playout.Interrupted) as caught:
        playout.train(env, **TINY)
    assert isinstance(caught.value, KeyboardInterrupt)
    assert isinstance(caught.value.result, playout.TrainResult)
    assert caught.value.result.stop_reason == "interrupted"


def test_training_with_code_of_ones_own():
    def env():
        return gym.make("CartPole-v1")

    Path("c.toml").write_text("steps = 64\n")
    own = {"env": env, "network": tiny_network}
    result = playout.train(env, "dqn", out="a", config="c.toml", network=tiny_network, **TINY)
    assert isinstance(result, playout.TrainResult) and (result.run, result.steps) == ("a", 64)
    assert playout.resume(result, steps=128, quiet=True, **own).steps == 128

    policy, observation = playout.load(result, **own), [0.0, 0.0, 0.05, 0.1]
    assert isinstance(policy, playout.Policy)
    policy.reset()
    values = policy.q_values(observation)
    assert policy.act(observation) == np.argmax(values)
    assert [policy.act(observation, mask=mask) for mask in ([1, 0], [0, 1])] == [0, 1]
    assert policy.q_values(observation, actions=[1]) == pytest.approx(values[1:])

    played = playout.evaluate(result, 3, 7, epsilon=0.0, **own)
    assert isinstance(played, playout.Evaluation) and (played.run, played.seed) == ("a", 7)
    assert played.returns == played.lengths and len(played.returns) == 3
    assert played.mean_return == pytest.approx(np.mean(played.returns))
    assert played.std_return == pytest.approx(np.std(played.returns))
    assert Path(playout.export(result, "a.onnx", network=tiny_network)).stat().st_size
    assert "<svg" in Path(playout.report([result], "a.html", quiet=True)).read_text("utf-8")


def test_coaching_from_a_run():
    settings = {"steps": 20, "eval_episodes": 0, "quiet": True}
    result = playout.coach("Pendulum-v1", brake, start_from=stored("coach"), **settings)
    assert isinstance(result, playout.CoachResult) and result.steps == 20
    taught = playout.coach(
        "Pendulum-v1", playout.load(result), start_from=stored("sac"), **settings
    )
    assert playout.load(taught).act([1.0, 0.0, 0.0]).shape == (1,)


def test_planning_with_functions_of_ones_own():
    simulator = playout.BatchSimulator(
        lambda states, actions: (states + 1, actions, states[:, 0] == 3),
        np.zeros(1),
        2,
        observe=lambda states: states,
        mask=lambda states: np.ones((len(states), 2), bool),
        render=lambda state: np.zeros((16, 16, 3), np.uint8),
    )
    playout.check_simulator(simulator, seed=1, moves=10, max_episode_steps=10)
    result = playout.plan(
        simulator,
        "wave",
        video="plan.gif",
        window=False,
        prior=lambda observations, masks, rng: np.ones(len(observations), int),
        dt=lambda observations, rng: np.ones(len(observations), int),
        reward=lambda outcome: outcome.rewards,
        end=lambda outcome: outcome.terminated,
        observation=lambda outcome: outcome.observations,
        walkers=4,
        samples=100,
        record=True,
        quiet=True,
    )
    assert isinstance(result, playout.PlanResult) and Path("plan.gif").exists()
    assert (list(result.actions), result.score, result.finished) == ([1, 1, 1, 1], 4, True)

    plan = playout.load(result)
    assert isinstance(plan, playout.Plan)
    assert (plan.seed, list(plan.actions), plan.score) == (0, [1, 1, 1, 1], 4)
    branch = plan.tree.branch(plan.tree.leaves()[0])
    assert_members(branch, "actions steps rewards observations")
    assert set(branch.each_step().tolist()) == {1} and len(plan.tree.parents) >= 4
    episode = json.loads(Path(result.run, "episode.json").read_text())
    assert {"env", "env_kwargs", "seed", "score", "finished", "classes", "actions"} <= set(episode)


def test_planning_on_a_simulator_and_with_a_prior():
    table = Table([[0, 1], [2, 0]])
    assert_members(table.reset(0), "states observations rewards terminated truncated masks lost")
    assert playout.plan(table, walkers=8, samples=100, quiet=True).score == 3
    settings = {"prior_epsilon": 0.5, "walkers": 4, "samples": 100, "quiet": True}
    assert playout.plan("CartPole-v1", prior=stored("dqn"), **settings).samples <= 100


def test_poker():
    from playout.problems.poker import PokerPolicy, equity, hand_category, hand_value

    result = playout.solve("kuhn", "cfr", iterations=200, quiet=True)
    assert isinstance(result, playout.SolveResult)
    assert result.value == pytest.approx(-1 / 18, abs=0.01)
    policy = playout.load(result)
    assert isinstance(policy, PokerPolicy) and isinstance(policy, playout.GamePolicy)
    assert policy.probabilities("2b") == pytest.approx({0: 0, 1: 1}, abs=0.01)
    assert policy.act([0, 2, 1], rng=np.random.default_rng(0)) == 1
    calls = policy.hand("K", board="", moves="bet")
    assert policy.range(board="", moves="bet", hands=["K"]) == {"K": calls}

    judged = playout.evaluate(result, 4, 1, against="random", exact=True, quiet=True)
    assert isinstance(judged, playout.GameEvaluation)
    assert judged.exploitability == pytest.approx(result.exploitability)
    assert_members(judged, "run seed value local_best_response mean_return returns")
    assert_members(judged.matches[0], "opponent deals mean_return low high")
    assert isinstance(playout.load(stored("deep-cfr"), average="exact"), PokerPolicy)

    assert hand_value("AsAdQh7c2d") > hand_value("AsKdQh7c2d")
    assert hand_category("AsKsQsJsTs") == "straight flush"
    assert equity("AsAd", board="AhAc2d3s9h", against="KsKd") == 1


def test_a_game_of_ones_own():
    game = runpy.run_path(str(ROOT / "examples/own_game.py"))["Smuggler"]()
    result = playout.solve(game, iterations=10, quiet=True)
    assert playout.resume(result, iterations=20, env=game, quiet=True).iterations == 20
    chances = playout.load(result, env=game).probabilities(state=game.initial(1)[0])
    assert sum(chances.values()) == pytest.approx(1)
    assert json.loads(Path(playout.export(result, "game.json", env=game)).read_text())


def test_folding():
    from playout.problems.folding import FoldSimulator

    result = playout.fold("HPPH", steps=500, quiet=True)
    (fold,) = playout.load(result)
    assert isinstance(result, playout.FoldResult) and isinstance(fold, playout.Fold)
    assert (fold.sequence, fold.read_as, fold.energy) == ("HPPH", "hp", -1)
    assert_members(fold, "name classes coordinates steps seconds stop_reason")
    assert all(Path(file).exists() for file in (fold.picture, fold.svg, fold.pdb))
    arguments = {"sequence": "HPPH", "lattice": "square", "energy": "hp", "amino": False}
    assert playout.plan(FoldSimulator(**arguments), samples=500, quiet=True).score == 1
    env = gym.make("playout.problems.folding:playout/Folding-v0", **arguments)
    assert env.reset(seed=0)[1]["action_mask"].any()


def test_toric_codes():
    from playout.problems.toric import Decoder, Decoding, SinterDecoder, sinter_decoders

    run, syndromes = stored("toric"), np.zeros((1, 18), np.uint8)
    syndromes[0, [0, 3]] = 1  # The two vertices at the ends of qubit 0.
    decoder = Decoder.pretrained(3)
    assert decoder.distance == Decoder.load(run).distance == 3 and "toric train" in decoder.command
    assert isinstance(playout.load(run), Decoder)
    x, z = decoder.correct(syndromes)
    assert (np.flatnonzero(x).tolist(), np.flatnonzero(z).tolist()) == ([], [0])
    decoding = decoder.decode(syndromes, stepwise=False)
    assert isinstance(decoding, Decoding) and not decoding.fallback.any()
    assert (decoding.x == x).all() and (decoding.z == z).all()
    assert_members(SinterDecoder(run), "compile_decoder_for_dem")
    assert isinstance(sinter_decoders()["playout"], SinterDecoder)

    env = gym.make(
        "playout.problems.toric:playout/ToricCode-v0",
        distance=3, bias=(1, 1, 2), p_start=0.05, p_final=0.1, ramp=0.5, curriculum="linear",
        min_errors=1, max_steps=1, reward="paper",
    )  # fmt: skip
    env.unwrapped.set_progress(0.5)
    _, info = env.reset(seed=0)
    assert "is_success" in env.step(int(np.argmax(info["action_mask"])))[4]


def test_the_pipeline():
    from playout.problems.pipeline import BlockSimulator, Pipeline, Program, assemble, schedule

    source = "lw $t0, 0($sp); addi $t1, $t0, 5; li $t2, 1"
    program = assemble(source, name="three")
    assert_members(Program.read(PROGRAM), "labels entry instructions")
    assert_members(program.instructions[0], "address word line text")
    machine = Pipeline(program, forwarding=True, start=None, input=io.StringIO(), echo=print)
    cycles = [machine.step() for _ in range(3)]
    assert (cycles[2].number, cycles[2].stall) == (3, "load_use")
    assert cycles[2].stages["ID"].text == "addi $t1, $t0, 5"
    assert_members(cycles[2], "flush flushed forwards")
    assert list(machine.latches) == ["IF/ID", "ID/EX", "EX/MEM", "MEM/WB"]
    assert_members(machine.latches["EX/MEM"], "instruction operands results address")
    assert machine.run(max_cycles=100) is machine and machine.done
    assert (machine.cycles, machine.instructions, machine.registers[9]) == (8, 3, 5)
    assert_members(machine, "pc hi lo cpi stalls flushes output stop_reason exit_code")
    machine.memory.write(0x10010000, b"\7\0\0\0")
    assert machine.memory.word(0x10010000) == machine.memory.read(0x10010000, 1)[0] == 7

    settings = {"forwarding": True, "max_cycles": 100, "seed": 0, "walkers": 8, "waves": 1}
    scheduled = schedule(program, input="", echo=None, **settings)
    assert scheduled.run.cycles == 7 == Pipeline(assemble(scheduled.source)).run().cycles
    assert min(scheduled.cycles.values()) == 7
    assert_members(scheduled.blocks[0], "first_line last_line instructions cycles")
    assert BlockSimulator.of(program, block=0, forwarding=True).cycles([0, 2, 1]) == 7

    name = "playout.problems.pipeline:playout/BlockScheduling-v0"
    for arguments in ({"source": source, "block": 0}, {"file": str(PROGRAM)}, {"size": 4}):
        env = gym.make(name, forwarding=False, **arguments)
        _, info = env.reset(seed=0)
        assert (info["action_mask"] == env.unwrapped.action_masks()).all()
