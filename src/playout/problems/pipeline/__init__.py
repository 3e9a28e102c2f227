"""A five-stage MIPS pipeline, and the scheduling of its code. docs/pipeline.md is the manual."""

import gymnasium

from playout.problems.pipeline.machine import Pipeline
from playout.problems.pipeline.program import Program, assemble
from playout.problems.pipeline.scheduling import schedule
from playout.problems.pipeline.simulator import BlockSimulator

__all__ = ["BlockSimulator", "Pipeline", "Program", "assemble", "schedule"]

gymnasium.register(
    "playout/BlockScheduling-v0", "playout.problems.pipeline.gym_env:BlockSchedulingEnv"
)
