"""The processor time of the learner's work in one frame, when every frame has a correction.

That is acting, the step on the new label, the replay that follows it, the periodic replay, and
for images the reconstruction that the window shows. The environment's own time is left out.
"""

import time

import gymnasium as gym
import numpy as np

from benchmarks.common import parser, table
from playout.envs.adapter import GymBatch
from playout.learning.coach.config import CoachConfig
from playout.learning.coach.dcoach import DCoach
from playout.learning.coach.shapes import network_spec

CASES = [
    ("Vector", "InvertedPendulum-v5", "off", {}),
    ("Image, enhanced, encoder learning", "CarRacing-v3", "enhanced", {"freeze_below": 0}),
    ("Image, enhanced, encoder frozen", "CarRacing-v3", "enhanced", {"freeze_below": 1}),
    ("Image, basic", "CarRacing-v3", "basic", {}),
]
WARM_UP = 80  # Frames: replay has begun, and the encoder has been frozen if it is to be.


def milliseconds(env: str, form: str, settings: dict, frames: int) -> np.ndarray:
    envs, rng = GymBatch(lambda: gym.make(env), 1), np.random.default_rng(0)
    config = CoachConfig(**settings).resolved(form)
    spec = envs.spaces | {"network": network_spec(config, envs.first.observation_space)}
    envs.reset(0)
    seen = [envs.step(envs.actions.blank(1)).view["observation"] for _ in range(20)]
    learner, times = DCoach(spec, config, {}), []
    learner.compile()
    for frame in range(1, WARM_UP + frames + 1):
        began = time.process_time()
        prediction = learner.predict(seen[frame % len(seen)])
        if learner.has_encoder:
            learner.reconstruction(prediction)
        learner.observe(prediction)
        learner.correct(prediction, rng.choice([-1, 1], envs.actions.size))
        learner.after_step(frame)
        times.append(time.process_time() - began)
    return 1000 * np.array(times[WARM_UP:])


if __name__ == "__main__":
    flags = parser(__doc__)
    flags.add_argument("--frames", type=int, default=300)
    count = flags.parse_args().frames
    rows = []
    for name, *case in CASES:
        spent = milliseconds(*case, count)
        rows.append([name, *(f"{value:.1f}" for value in np.percentile(spent, [50, 99, 100]))])
    table(["Observation", "Median, ms", "99th percentile", "Longest"], rows)
