"""What does one agent's step cost Playout, and how much memory does a crowd take?

Each case is a process of its own, on the defaults. The environment returns the same dicts at every
step, so all of the time is Playout's: checks, acting and learning. Compiling is left out.
"""

import json
import resource
import sys
import tempfile
import time

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

import playout
from benchmarks.common import parser, table, timed
from playout.nets.threads import allow_process_settings


class Free(ParallelEnv):
    """16 numbers to see, 5 actions, and 50 steps to an episode."""

    def __init__(self, agents: int):
        self.possible_agents = names = [f"agent_{i}" for i in range(agents)]
        rng, self.spaces = np.random.default_rng(0), (Box(0, 1, (16,)), Discrete(5))
        self.seen = dict(zip(names, rng.random((agents, 16), np.float32), strict=True))
        self.rewards = dict(zip(names, rng.random(agents).tolist(), strict=True))
        self.flags = dict.fromkeys(names, False), dict.fromkeys(names, True)
        self.infos = {name: {} for name in names}

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def reset(self, seed=None, options=None):
        self.clock, self.agents = 0, self.possible_agents
        return self.seen, self.infos

    def step(self, actions):
        self.clock += 1
        self.agents = [] if self.clock == 50 else self.agents
        return self.seen, self.rewards, self.flags[0], self.flags[self.clock == 50], self.infos


def measure(algo: str, agents: int) -> dict[str, float]:
    allow_process_settings()
    marks = []

    def mark(event: playout.Event) -> bool:
        if event.metrics["updates"]:
            marks.append((time.process_time(), event.metrics["agent_steps"]))
        return len(marks) > 1 and marks[-1][1] - marks[0][1] >= 90_000

    with tempfile.TemporaryDirectory() as folder:
        settings = {"eval": False, "eval_every": 1, "checkpoint_every": 10**9, "callbacks": [mark]}
        playout.train(lambda: Free(agents), algo, out=folder, quiet=True, **settings)
    seconds, steps = np.subtract(marks[-1], marks[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"microseconds": 1e6 * seconds / steps, "megabytes": peak}


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--algos", nargs="+", default=["ppo", "mean-field"])
    flags.add_argument("--agents", nargs="+", type=int, default=[10, 1000, 2000, 4000])
    flags.add_argument(
        "--here", action="store_true", help="measure the first case, in this process"
    )
    args = flags.parse_args()
    if args.here:
        return print(json.dumps(measure(args.algos[0], args.agents[0])))
    rows, command = [], [sys.executable, "-m", "benchmarks.agents.scaling", "--here"]
    for algo in args.algos:
        for agents in args.agents:
            found = timed([*command, "--algos", algo, "--agents", agents])
            rows.append([algo, agents, f"{found['microseconds']:.1f}", f"{found['megabytes']:.0f}"])
    table(["Algorithm", "Agents", "CPU µs for an agent's step", "Peak MB"], rows)


if __name__ == "__main__":
    main()
