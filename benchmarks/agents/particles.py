"""The defaults on two of mpe2's particle tasks, beside random agents and a script.

A run stops once it confirms a little more than its target, since a stop favours lucky evaluations.
Returns are means over agents, on fresh episodes in PettingZoo's own loop.
"""

import itertools
import tempfile
import time

import numpy as np
from mpe2 import simple_speaker_listener_v4, simple_spread_v4

import playout
from benchmarks.common import note, parser, table
from playout.nets.threads import allow_process_settings

EPISODES, MARGIN = 400, 0.4


def towards(offset: np.ndarray, velocity: np.ndarray) -> int:
    """The push that brings a particle to rest nearest a point. It coasts 0.4 times its velocity."""
    left = offset - 0.4 * velocity
    axis = int(np.abs(left).argmax())
    return 0 if abs(left[axis]) < 0.1 else 1 + 2 * axis + int(left[axis] > 0)


def assign_landmarks(seen: dict) -> dict:
    offsets = [row[4:10].reshape(3, 2) for row in seen.values()]
    distances = np.linalg.norm(offsets, axis=2)
    best = min(itertools.permutations(range(3)), key=lambda p: distances[range(3), p].sum())
    return {a: towards(offsets[i][best[i]], seen[a][:2]) for i, a in enumerate(seen)}


def name_the_goal(seen: dict) -> dict:
    row = seen["listener_0"]
    move = towards(row[2:8].reshape(3, 2)[row[8:].argmax()], row[:2]) if row[8:].any() else 0
    return {"speaker_0": int(seen["speaker_0"].argmax()), "listener_0": move}


# environment, script, target; None stands for 80% of the way from random agents to the script
TASKS = {
    "spread": (simple_spread_v4.parallel_env, assign_landmarks, -12.0),
    "speaker": (simple_speaker_listener_v4.parallel_env, name_the_goal, None),
}


def judge(make, act) -> float:
    env, total = make(), 0.0
    for episode in range(EPISODES):
        seen, _ = env.reset(seed=1_000_000 + episode)
        while env.agents:
            seen, rewards, *_ = env.step(act(seen))
            total += np.mean(list(rewards.values()))
    return total / EPISODES


def baselines(make, script) -> tuple[float, float]:
    env, rng = make(), np.random.default_rng(0)
    chance = judge(make, lambda seen: {a: rng.integers(env.action_space(a).n) for a in seen})
    return chance, judge(make, script)


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--seeds", type=int, default=3)
    flags.add_argument("--first-seed", type=int, default=100, help="tuning used seeds below 100")
    flags.add_argument("--steps", type=int, help="in place of the default budget")
    args = flags.parse_args()
    allow_process_settings()
    rows = []
    for name in args.tasks:
        make, script, target = TASKS[name]
        chance, scripted = baselines(make, script)
        target = target or chance + 0.8 * (scripted - chance)
        note(name, f"random {chance:.2f}, script {scripted:.2f}, target {target:.2f}")
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            with tempfile.TemporaryDirectory() as folder:
                began = time.process_time()
                settings = {"steps": args.steps, "stop_at": target + MARGIN}
                steps = playout.train(make, seed=seed, out=folder, quiet=True, **settings).steps
                seconds = time.process_time() - began
                scores = chance, scripted, target, judge(make, playout.load(folder).act)
            rows.append([name, seed, *(f"{x:.1f}" for x in scores), f"{steps:,}", f"{seconds:.0f}"])
            note(*rows[-1])
    table(["Task", "Seed", "Random", "Script", "Target", "Return", "Steps", "CPU s"], rows)


if __name__ == "__main__":
    main()
