"""MAgent's battle, 81 against 81: self-play on the defaults, and then games against random agents.

It needs `pip install magent2`. The games are in PettingZoo's own loop, on alternate sides. A team
wins if it has more agents alive at the end, and wipes out the other if that has none. A run stops
at the first evaluation after which it wins four games of four, each with twice as many alive.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from magent2.environments import battle_v4

import playout
from benchmarks.common import note, parser, table
from playout.nets.threads import allow_process_settings

LIMIT = 15 * 60  # CPU seconds.


def games(run: str, seeds: range) -> np.ndarray:
    """`[games, 2]`: how many of the policy's agents are left alive, and how many random ones."""
    policy, env, alive = playout.load(run, last=True), battle_v4.parallel_env(), []
    for seed in seeds:
        side, rng = ("red", "blue")[seed % 2], np.random.default_rng(seed)
        seen, _ = env.reset(seed=seed)
        policy.reset(seed)
        while env.agents:
            own = {agent: seen[agent] for agent in env.agents if agent.startswith(side)}
            actions = dict(zip(env.agents, rng.integers(21, size=len(env.agents)), strict=True))
            seen, *_ = env.step(actions | policy.act(own, deterministic=False))
        counts = [env.env.get_num(handle) for handle in env.handles]
        alive.append(counts[:: -1 if seed % 2 else 1])
    return np.array(alive)


def train(folder: str, seed: int) -> tuple[int, float]:
    """The steps, and the CPU seconds that they took, without those of the checks."""

    def pause(event: playout.Event) -> bool:
        return event.name == "evaluation"

    settings, began = {"callbacks": [pause], "quiet": True}, time.process_time()
    result = playout.train(battle_v4.parallel_env, seed=seed, out=folder, **settings)
    seconds = time.process_time() - began
    while result.stop_reason == "callback" and seconds < LIMIT:
        checks = (games(folder, range(game, game + 1))[0] for game in range(4))
        if all(own > 2 * rivals for own, rivals in checks):
            break
        note(f"{result.steps:,} steps, {seconds:.0f} CPU s")
        began = time.process_time()
        result = playout.resume(folder, env=battle_v4.parallel_env, **settings)
        seconds += time.process_time() - began
    return result.steps, seconds


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--seeds", type=int, default=3)
    flags.add_argument("--first-seed", type=int, default=200, help="tuning used seeds below 200")
    flags.add_argument("--games", type=int, default=20)
    flags.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    args = flags.parse_args()
    allow_process_settings()
    rows = []
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            folder = str(Path(args.keep or scratch, f"battle-{seed}"))
            steps, seconds = train(folder, seed)
            own, rivals = games(folder, range(10**6, 10**6 + args.games)).T
        wins = [f"{won.sum()} of {args.games}" for won in (own > rivals, rivals == 0)]
        rows.append([seed, f"{steps:,}", f"{seconds:.0f}", *wins, own.mean(), rivals.mean()])
        note(*rows[-1])
    table(["Seed", "Steps", "CPU s", "Wins", "Wipes out", "Own alive", "Others alive"], rows)


if __name__ == "__main__":
    main()
