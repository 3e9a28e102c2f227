"""PPO's whole-process CPU time on one core, beside its peers, with every compilation cached."""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.common import ROOT, note, parser, table, timed
from benchmarks.scaling.apex_solve import collection_rate
from playout.workers.host import collect_seldom

HERE = Path(__file__).resolve().parent
ZOO = ["--config", HERE / "zoo_ppo_cartpole.toml"]
HIDDEN = "benchmarks.learning.no_velocity:CartPoleNoVelocity-v1"
# Playout's arguments, the steps, and the peers.
CASES = {
    "zoo": (ZOO, 100_352, ["sb3", "sbx"]),
    "defaults": (["CartPole-v1", "--algo", "ppo"], 100_352, ["sb3", "sbx"]),
    "recurrent": ([HIDDEN, *ZOO, "--recurrent", "--sequence-steps", 32], 100_352, ["sb3-contrib"]),
    "jax": (["gymnax:make", "--env-kwargs", '{"env_id": "CartPole-v1"}', *ZOO], 100_352, ["rejax"]),
}


def cpu_seconds(command: list[Any], env: dict[str, str]) -> tuple[float, dict[str, Any]]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = timed(command, env, ROOT)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, result


def ours(python: str, arguments: list[Any], steps: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = [*arguments, "--steps", steps, "--out", folder, "--json"]
        seconds, result = cpu_seconds([python, "-m", "playout", "train", *flags], {})
    assert result["steps"] == steps
    return seconds


def hopper(steps: int) -> None:
    """The shares of a process that go to the simulator, the network and the updates."""
    collect_seldom()  # As the command does.

    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    from playout.cli.main import main
    from playout.learning.ppo_update import PPO
    from playout.nets.direct import NumbaForward
    from playout.nets.threads import allow_process_settings

    inside: dict[str, float] = {}

    def watch(owner: type, method: str) -> None:
        original = getattr(owner, method)
        # JAX updates in a thread of its own.
        clock = time.process_time if method == "update" else time.thread_time

        def watched(*arguments: Any, **options: Any) -> Any:
            began = clock()
            result = original(*arguments, **options)
            # The first call compiles.
            inside[method] = inside[method] + clock() - began if method in inside else 0
            return result

        setattr(owner, method, watched)

    for owner, method in [(HopperEnv, "step"), (NumbaForward, "outputs"), (PPO, "update")]:
        watch(owner, method)
    watch(HopperEnv, "reset")
    allow_process_settings()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--config", HERE / "zoo_ppo_hopper.toml", "--steps", steps, "--out", folder]
        assert main(["train", *map(str, flags), "--quiet"]) == 0
    total = time.process_time()
    inside["step"] += inside["reset"]
    shares = [f"{inside[name] / total:.0%}" for name in ("step", "outputs", "update")]
    table(["CPU s", "Simulator", "Acting", "Updates"], [[f"{total:.1f}", *shares]])


def actors() -> None:
    """Steps a second on a simulator that waits 2 ms in each, after the first rollouts."""
    rates = {count: collection_rate(count, more=["--algo", "ppo"]) for count in (1, 8)}
    table(["Actors", "Steps a second"], [[count, f"{rate:,.0f}"] for count, rate in rates.items()])


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--peers", help="the Python of a venv with sb3-contrib and sbx-rl")
    flags.add_argument("--rejax", help="the Python of a venv with Rejax and gymnax<1")
    flags.add_argument("--gymnax", default=sys.executable, help="one with Playout and gymnax")
    flags.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    flags.add_argument("--steps", type=int, help="a multiple of 2048, in place of 100,352")
    flags.add_argument("--hopper", action="store_true", help="only profile Hopper")
    flags.add_argument("--actors", action="store_true", help="only the gain from actors")
    args = flags.parse_args()
    if args.actors:
        return actors()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if args.hopper:
        return hopper(args.steps or 1_000_000)
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        warm = {"JAX_COMPILATION_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
        warm["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        for case in args.cases:
            arguments, steps, peers = CASES[case]
            python, steps = args.gymnax if case == "jax" else sys.executable, args.steps or steps
            ours(python, arguments, 2048)
            own = ours(python, arguments, steps)
            for peer in peers:
                script = [args.rejax if case == "jax" else args.peers, HERE / "peer_ppo.py"]
                if peer in ("sbx", "rejax"):  # Rejax compiles the number of steps in.
                    timed([*script, peer, case, steps if peer == "rejax" else 2048], warm)
                theirs, result = cpu_seconds([*script, peer, case, steps], warm)
                assert result["steps"] == steps
                rows.append([case, f"{own:.1f}", peer, f"{theirs:.1f}", f"{theirs / own:.1f}×"])
                note(*rows[-1])
    table(["Case", "Playout CPU s", "Peer", "Its CPU s", "Ratio"], rows)


if __name__ == "__main__":
    main()
