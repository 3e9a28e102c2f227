"""The processor time of the pupil's work in one frame, when every frame has a correction.

That is acting, the step on the new label, the replay that follows it, the periodic replay, and
for images the reconstruction that the window shows. The environment's own time is left out.
"""

import time

import gymnasium as gym
import numpy as np

from benchmarks.common import parser, table
from playout.learning.coach.config import LessonConfig, resolved
from playout.learning.coach.lesson import Classroom
from playout.learning.coach.pupil import Pupil
from playout.learning.coach.shapes import network_spec

CASES = [
    ("Vector", "InvertedPendulum-v5", "off", {}),
    ("Image, enhanced, encoder learning", "CarRacing-v3", "enhanced", {"freeze_below": 0}),
    ("Image, enhanced, encoder frozen", "CarRacing-v3", "enhanced", {"freeze_below": 1}),
    ("Image, basic", "CarRacing-v3", "basic", {}),
]
WARM_UP = 80  # Frames: replay has begun, and the encoder has been frozen if it is to be.


def milliseconds(env: str, form: str, settings: dict, frames: int) -> np.ndarray:
    room, rng = Classroom(lambda: gym.make(env), 1), np.random.default_rng(0)
    config = resolved(LessonConfig(**settings), form)
    spec = room.spaces | {"network": network_spec(config, room.first.observation_space)}
    room.reset(0)
    seen = [room.step(room.actions.blank(1)).view["observation"] for _ in range(20)]
    pupil, times = Pupil(spec, config, {}), []
    pupil.compile()
    for frame in range(1, WARM_UP + frames + 1):
        began = time.process_time()
        sight = pupil.look(seen[frame % len(seen)])
        if pupil.has_encoder:
            pupil.reconstruction(sight)
        pupil.notice(sight)
        pupil.correct(sight, rng.choice([-1, 1], room.actions.size))
        pupil.tick(frame)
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
