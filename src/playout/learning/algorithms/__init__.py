"""The algorithms of `train`. Each is one file here, and one line in this table."""

import pkgutil

from playout.learning.algorithms.base import Algorithm, TrainConfig

# The first that takes an environment's action space is the default for it.
ALGORITHMS = {
    "dqn": "playout.learning.algorithms.dqn:DQNAlgorithm",
    "qrdqn": "playout.learning.algorithms.dqn:QRDQNAlgorithm",
    "sac": "playout.learning.algorithms.sac:SACAlgorithm",
    "td3": "playout.learning.algorithms.td3:TD3Algorithm",
    "ppo": "playout.learning.algorithms.ppo:PPOAlgorithm",
    "mean-field": "playout.learning.algorithms.mean_field:MeanFieldAlgorithm",
}


def algorithm_named(name: str) -> Algorithm[TrainConfig]:
    return pkgutil.resolve_name(ALGORITHMS[name])()
