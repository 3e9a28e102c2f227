"""Values that change over a run. They reach compiled code as data, so nothing recompiles."""

from playout.learning.config import ExplorationConfig, OptimizerConfig


def linear(start: float, end: float, fraction: float, span: float = 1.0) -> float:
    """From `start` to `end` over the first `span` of the run, and then level."""
    return end if fraction >= span else start + (end - start) * fraction / span


def epsilon(
    config: ExplorationConfig, steps: int, fraction: float, end: float | None = None
) -> float:
    end = config.epsilon_end if end is None else end
    start, span = max(config.epsilon_start, end), config.epsilon_fraction
    if config.epsilon_schedule == "linear":
        return linear(start, end, fraction, span)
    if config.epsilon_decay is not None:
        return max(end, start * config.epsilon_decay**steps)
    if fraction >= span or start == end:
        return end
    ratio = end / start or 1e-3  # No factor reaches 0, so come close and then drop.
    return start * ratio ** (fraction / span)


def learning_rate(config: OptimizerConfig, fraction: float) -> float:
    return config.learning_rate * linear(1.0, config.final_rate_share, fraction)
