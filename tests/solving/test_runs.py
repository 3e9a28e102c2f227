"""`solve`, and what can be done with its runs, from Python."""

import json
import re
import runpy
import shutil
import signal
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, metrics
from safetensors.numpy import load_file
from toy_games import DEEP, NFSP, Fragile, Matrix, Smuggler, outside_exploitability

import playout
from playout import PlayoutError
from playout.api.stored import export
from playout.solving.config import SolveConfig
from playout.solving.setup import for_new_run
from playout.solving.sources import open_game

pytestmark = pytest.mark.unoptimized
SOLVERS = {
    "cfr": {"algo": "cfr"},
    "dcfr": {"algo": "dcfr"},
    "pdcfr": {"algo": "pdcfr"},
    "merged": {"algo": "deep-cfr", **DEEP},
    "no tree": {
        "algo": "deep-cfr",
        "max_nodes": 0,
        "reservoir": 3000,
        "average": "exact",
        "learning_rate": 0.01,
        "policy_learning_rate": 0.01,
        "eval_every": 5,
        **DEEP,
    },
    "shards": {"algo": "deep-cfr", "disk_gb": 0.001, "reservoir": 3000, **DEEP},
    "nfsp": {"algo": "nfsp", **NFSP},
}


def solve(game="kuhn", out="run", **settings):
    return playout.solve(game, out=out, quiet=True, **settings)


def assert_same_state(one, other):
    for file in ("policy", "checkpoints/latest"):
        a, b = (load_file(Path(run, f"{file}.safetensors")) for run in (one, other))
        assert a.keys() == b.keys()
        for name in a:
            np.testing.assert_array_equal(a[name], b[name], err_msg=name)


@pytest.mark.parametrize(
    ("solver", "iterations", "most"),
    [("cfr", 100, 0.0012), ("merged", 60, 0.03), ("no tree", 40, 0.06), ("shards", 60, 0.05),
     ("nfsp", 600, 0.04), ("dcfr", 100, 0.002), ("pdcfr", 100, 1e-4)],
)  # fmt: skip
def test_each_solver_converges_by_openspiels_judgement(solver, iterations, most):
    run = solve(iterations=iterations, **SOLVERS[solver])
    outside = outside_exploitability("kuhn_poker", export(run, "policy.json"))
    assert outside < most and (run.iterations, run.stop_reason) == (iterations, "iterations")
    assert playout.evaluate(run, 10).exploitability == pytest.approx(outside, abs=1e-9)
    assert run.exploitability == (None if solver == "no tree" else pytest.approx(outside))
    if run.algo == "deep-cfr":
        network = export(run, "network.json", average="network")
        assert outside != outside_exploitability("kuhn_poker", network) < 0.1


@pytest.mark.parametrize(
    ("solver", "row"), [*((solver, "evaluation") for solver in SOLVERS), ("merged", "training")]
)
def test_an_interrupted_run_ends_as_an_unbroken_one(solver, row):
    whole = solve(out="whole", iterations=12, **SOLVERS[solver])

    def interrupt(event):
        if (event.name, event.metrics["iterations"]) == (row, 5):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(playout.Interrupted) as stopped:
        solve(iterations=12, callbacks=[interrupt], **SOLVERS[solver])
    assert (stopped.value.result.iterations, stopped.value.result.stop_reason) == (5, "interrupted")
    shutil.move("run", "moved")
    assert playout.resume("moved", quiet=True).exploitability == whole.exploitability
    assert_same_state("whole", "moved")
    rows = [[row | {"seconds": 0} for row in metrics(run)] for run in ("whole", "moved")]
    assert rows[0] == rows[1]


def test_budgets_end_and_extend_a_run():
    run = solve("leduc", stop_at=0.02)
    assert run.stop_reason == "stop_at" and 0.01 < run.exploitability <= 0.02
    assert playout.resume(run, quiet=True).iterations == run.iterations
    assert playout.resume(run, iterations=100, quiet=True).exploitability == pytest.approx(
        0.013416, 1e-5
    )
    timed = playout.resume(run, minutes=0.002, quiet=True)
    assert timed.stop_reason == "minutes" and timed.iterations >= 100
    for changes, message in (
        ({"iterations": 5}, "is the new total"),
        ({"steps": 5}, "--steps is for .*a solved game"),
        ({"workers": 2}, "cannot change"),
        ({"ray": "auto"}, "there are none"),
    ):
        with pytest.raises(PlayoutError, match=message):
            playout.resume(run, **changes)


@pytest.mark.parametrize("solver", ["cfr", "merged", "no tree"])
def test_resume_rebuilds_a_policy_that_is_cut_off(solver):
    run, path = solve(iterations=3, **SOLVERS[solver]), Path("run/policy.safetensors")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert playout.resume(run, quiet=True) == run
    assert path.read_bytes() == whole


def test_a_refused_resume_changes_nothing():
    def files(run):
        return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}

    own = solve(Matrix, out="own", iterations=5)
    Path("own/policy.safetensors").write_bytes(b"")
    sharded = solve(iterations=12, **SOLVERS["shards"])
    Path("run/checkpoints/shards/advantages-0/999999.npy").touch()  # As a kill would leave it.
    next(Path("run/checkpoints/shards/strategies-1").glob("*.npy")).write_bytes(b"")
    for run, env, message in ((own, Smuggler, "same game"), (sharded, None, "is cut off")):
        before = files(run)
        with pytest.raises(PlayoutError, match=message):
            playout.resume(run, env=env, iterations=20, quiet=True)
        assert files(run) == before


def test_a_runs_config_repeats_it_and_its_schedules_are_logged():
    first = solve(iterations=9, eta_start=0.5, seed=3, **SOLVERS["nfsp"])
    again = playout.solve(config="run/config.toml", out="again", quiet=True)
    assert_same_state(first, again)
    config, last = SolveConfig(eta_start=0.5), metrics(first, "training")[-1]
    assert last["eta"] == config.eta(8) < 0.5 and last["epsilon"] == config.epsilon(8)


def test_deep_cfr_is_the_same_on_workers_though_one_dies():
    settings = {"iterations": 4, **SOLVERS["no tree"]}
    Path("die").touch()
    solve(Fragile(), out="two", workers=2, **settings)
    assert not Path("die").exists()
    assert_same_state(solve(Fragile(), out="none", **settings), "two")


def test_an_nfsp_worker_that_dies_gets_its_memories_back():
    settings = {
        "iterations": 4,
        "checkpoint_every": 1,
        "workers": 1,
        "max_nodes": 0,
        "eval_every": 2,
    }
    settings |= SOLVERS["nfsp"]
    solve(Fragile(), out="whole", **settings)

    def kill(event):
        if event.metrics["iterations"] == 2:
            Path("die").touch()

    assert_same_state(solve(Fragile(), callbacks=[kill], **settings), "whole")
    assert not Path("die").exists()


def test_the_own_game_example(capsys):
    runpy.run_path(str(ROOT / "examples/own_game.py"), run_name="__main__")

    def value(
        nights, patrols
    ):  # Each night is a 2 × 2 game, in which a patrol costs the runner 1.5.
        if not nights or not patrols:
            return float(nights > 0)
        spared, spent = value(nights - 1, patrols), value(nights - 1, patrols - 1)
        chances = np.linspace(0, 1, 1_000_001)
        return np.maximum(1 - 1.5 * chances, spared + (spent - spared) * chances).min()

    assert f"worth {value(4, 2):.4f} " in capsys.readouterr().out


def test_a_run_on_your_own_game_imports_nothing():
    run = solve(Matrix, iterations=5000)
    assert playout.load(run).probabilities("column ♞") == pytest.approx({0: 0.4, 1: 0.6}, abs=0.01)
    assert list(json.loads(Path(export(run, "a.json")).read_text())) == ["row", "column ♞"]
    for use in (playout.evaluate, playout.resume, lambda run: playout.load(run).act([0])):
        with pytest.raises(PlayoutError, match="never imports"):
            use(run)
    for use in (playout.evaluate, playout.resume):
        with pytest.raises(PlayoutError, match="same game"):
            use(run, env=Smuggler)
    with pytest.raises(PlayoutError, match="never trusted"):
        playout.solve(config="run/config.toml")
    assert playout.load(run, env=Matrix).act(state=[1, -1]) in (0, 1)
    assert playout.evaluate(run, 9, env="toy_games:Matrix", against=run).matches[0].deals == 9


def test_a_policy_answers_for_a_key_a_history_a_state_and_a_range():
    policy = playout.load(solve("leduc", iterations=50))
    state, history = pyspiel.load_game("leduc_poker").new_initial_state(), [0, 4, 1, 2, 1, 5, 2]
    for action in history:
        state.apply_action(action)
    answer = policy.probabilities(state.information_state_string())
    assert policy.probabilities(state) == policy.probabilities(history) == pytest.approx(answer)
    named = dict(zip(("fold", "call", "raise"), answer.values(), strict=True))
    assert policy.hand("Ks", "Kh", "check raise call / bet") == pytest.approx(named)
    assert list(policy.range("Kh", ["call", "call"])) == ["Js", "Jh", "Qs", "Qh", "Ks"]
    rng = np.random.default_rng(0)
    drawn = np.mean([policy.act([2, 0], rng=rng) == 2 for _ in range(500)])
    assert drawn == pytest.approx(policy.hand("Qs")["raise"], abs=0.07)
    for ask, message in (
        (lambda: policy.probabilities("nothing"), "no information state"),
        (lambda: policy.probabilities([0, 0]), "Move 2, 0, is not legal"),
        (lambda: policy.probabilities([0]), "chance comes next"),
        (lambda: policy.probabilities(3), "Give a key"),
        (lambda: policy.hand("Ks", moves="fold"), "not legal"),
        (lambda: policy.hand("Ks", moves="raise fold"), "is over"),
        (lambda: policy.hand("Ks", moves="call call"), "does not fit"),
        (lambda: policy.hand("Ks", moves="shove"), "not a move"),
        (lambda: policy.hand("As"), "not a card"),
    ):
        with pytest.raises(PlayoutError, match=message):
            ask()


def test_matches_agree_with_values_worked_by_hand():
    run = solve(iterations=2000)
    uniform = solve(out="uniform", stop_at=1)
    result = playout.evaluate(uniform, 4000, against=["call", "raise", run.run])
    # Against a player who always bets, uniform play folds 1 time in 4 as seat 0, and 1 in 2 as 1.
    assert result.matches[0].low < 0 < result.matches[0].high
    assert result.matches[1].low < -(1 / 4 + 1 / 2) / 2 < result.matches[1].high
    assert result.matches[2].high < 0 and np.mean(result.returns) == result.mean_return


@pytest.mark.parametrize("solver", ["no tree", "nfsp"])
def test_holdem_is_solved_judged_and_asked(solver):
    run = solve("holdem", iterations=2, **SOLVERS[solver])
    result = playout.evaluate(run, 50, lbr_deals=2)
    assert run.exploitability is result.exploitability is None
    assert [match.opponent for match in result.matches] == ["random", "call", "raise"]
    assert result.local_best_response.deals == 2
    policy = playout.load(run)
    answers = policy.range("Qh7h2c", "pot call check")
    assert len(answers) == 1176 and len({answer["call"] for answer in answers.values()}) > 1
    assert policy.hand("kd as", "2c Qh 7h", "pot call check") == pytest.approx(
        answers["AsKd"], abs=1e-4
    )
    assert list(answers["AsKd"]) == ["call", "half", "pot", "double"]
    with pytest.raises(PlayoutError, match=r"too many nodes.*duplicate matches"):
        playout.evaluate(run, exact=True)
    with pytest.raises(PlayoutError, match=r"cannot be written as a table.*playout\.load"):
        export(run, "a.json")
    with pytest.raises(PlayoutError, match="not holdem"):
        playout.evaluate(run, against=solve(out="kuhn"))


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        (None, {}, "Name a game"),
        ("luduc", {}, "Did you mean leduc"),
        ("nowhere:Game", {}, "Cannot import"),
        (object(), {}, "is not a game"),
        ("openspiel:kuhn", {}, "no game 'kuhn'"),
        ("openspiel:kuhn_poker(size=3)", {}, "Unknown parameter"),
        ("openspiel:kuhn_poker(players=3)", {"algo": "nfsp"}, "has 3 players.*Give --algo cfr"),
        ("openspiel:matrix_pd", {"traversals": 9}, "not zero-sum.*Give --algo cfr"),
        ("openspiel:hearts", {"algo": "cfr"}, "3,000,000 nodes.*but it has 4 players.$"),
        ("openspiel:mfg_crowd_modelling", {}, "is a mean-field game"),
        ("openspiel:dark_chess", {"algo": "nfsp"}, "no information-state tensor"),
        ("openspiel:connect_four", {"algo": "deep-cfr"}, "Use --algo nfsp"),
        ("openspiel:chess", {"algo": "cfr"}, "3,000,000 nodes.*Use --algo nfsp"),
        ("holdem", {"algo": "cfr"}, "cannot be solved exactly.*deep-cfr"),
        ("holdem", {"algo": "dcfr"}, "cannot be solved exactly.*deep-cfr"),
        ("holdem", {"stop_at": 0.1}, "no exact exploitability"),
        ("holdem", {"merge": True}, "needs a tree"),
        ("holdem", {"reservoir": 2 * 10**9}, "Lower --reservoir"),
        ("holdem", {"hidden": (9000, 9000)}, "too large"),
        ("kuhn", {"algo": "cfr", "workers": 2}, "no effect on cfr"),
        ("kuhn", {"algo": "nfsp", "traversals": 9}, "no effect on nfsp"),
        ("kuhn", {"algo": "nfsp", "ray": "local"}, "never starts one"),
        ("kuhn", {"algo": "nfsp", "eta_min": 0.9}, "must not be above"),
        ("kuhn", {"algo": "deep-cfr", "disk_gb": 1e-6}, "too small"),
        ("kuhn", {"iterations": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_before_there_is_a_folder(game, settings, message):
    with pytest.raises(PlayoutError, match=message):
        solve(game, **settings)
    assert not Path("run").exists()


def test_the_solver_follows_the_game_and_the_settings():
    assert solve(out="a", iterations=1).algo == "cfr"
    assert solve(out="b", iterations=1, **DEEP).algo == "deep-cfr"
    assert solve(out="c", iterations=1, **NFSP).algo == "nfsp"
    long = for_new_run(open_game("openspiel:connect_four"), {}, (), print)
    assert (long.config.algo, long.stats.width) == ("nfsp", 3 * 6 * 7)


def test_divergence_is_reported_and_leaves_a_run_that_opens():
    with pytest.raises(PlayoutError, match="diverged"):
        solve(iterations=50, learning_rate=1e9, **SOLVERS["merged"])
    assert playout.load("run").probabilities("0") == {0: 0.5, 1: 0.5}


@pytest.mark.parametrize("name", ["cfr", "deep-cfr", "nfsp"])
def test_a_stored_run_of_format_1_opens_and_goes_on(name):
    shutil.copytree(ROOT / f"tests/data/format-1-{name}", "run")
    stored = json.loads((ROOT / "tests/data/format-1-answers.json").read_text())[name]
    answer = playout.load("run").hand(*stored["situation"])
    assert answer == pytest.approx(stored["answer"], abs=1e-5)
    assert playout.resume("run", iterations=4, quiet=True).iterations == 4


def test_the_games_page_lists_every_setting():
    page = (ROOT / "docs/games.md").read_text("utf-8")
    assert [field.name for field in SolveConfig.fields() if f"`{field.name}`" not in page] == []


def test_the_games_pages_python(capsys):
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/games.md").read_text("utf-8"), re.S)[1], {}
    )
    assert float(capsys.readouterr().out) < 0.001
