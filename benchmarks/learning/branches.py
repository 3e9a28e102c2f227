"""Are six dimensions of five actions each learned within 50,000 steps, on the defaults?"""

import statistics
import tempfile

import gymnasium as gym
import numpy as np

from benchmarks.common import ROOT, judge, note, parser, playout, table

ENV = "benchmarks.learning.branches:Dials-v0"
DIALS, STEPS, RANGE = 6, 10, 8


class Dials(gym.Env):
    """Six dials start between −8 and 8, and each step turns every one by −2 to 2.

    The reward is minus their mean distance from 0 afterwards, with 1 more if all are at 0. No
    dial's own share of it is shown. The best policy turns each towards 0 as far as it can.
    """

    observation_space = gym.spaces.Box(-RANGE, RANGE, (DIALS,))
    action_space = gym.spaces.MultiDiscrete([5] * DIALS, start=[-2] * DIALS)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dials = self.np_random.integers(-RANGE, RANGE + 1, DIALS)
        return self.dials.astype(np.float32), {}

    def step(self, action):
        self.dials = np.clip(self.dials + action, -RANGE, RANGE)
        reward = (not self.dials.any()) - np.abs(self.dials).mean()
        return self.dials.astype(np.float32), float(reward), False, False, {}


gym.register("Dials-v0", Dials, max_episode_steps=STEPS)


def reference(act, episodes: int) -> float:
    """The mean return of a function, on the episodes that `judge` plays."""
    env, total = gym.make("Dials-v0"), 0.0
    for episode in range(episodes):
        dials, _ = env.reset(seed=1_000_000 + episode)
        for _ in range(STEPS):
            dials, reward, *_ = env.step(act(dials))
            total += float(reward)
    return total / episodes


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--algos", nargs="+", default=["dqn"])
    flags.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    args = flags.parse_args()
    rng = np.random.default_rng(0)
    best = reference(lambda dials: -np.clip(dials, -2, 2).astype(int), 200)
    chance = reference(lambda _: rng.integers(-2, 3, DIALS), 200)
    rows = []
    for algo in args.algos:
        scores = []
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as folder:
                settings = ["--algo", algo, "--steps", 50_000, "--seed", seed, "--out", folder]
                playout("train", ENV, *settings, cwd=ROOT)
                scores.append(judge(folder, "Dials-v0", 200))
            note(algo, seed, f"{scores[-1]:.2f}")
        share = (statistics.median(scores) - chance) / (best - chance)
        returns = "; ".join(f"{score:.2f}" for score in scores)
        rows.append([algo, returns, f"{chance:.2f}", f"{best:.2f}", f"{share:.1%}"])
    table(["Algorithm", "Return by seed", "Random", "Best", "Median's share of the gap"], rows)


if __name__ == "__main__":
    main()
