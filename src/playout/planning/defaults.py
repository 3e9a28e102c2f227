"""Filling in the settings that the user left unset, by the kind of simulator and not its name."""

from collections.abc import Mapping
from typing import TypeVar

from playout.errors import PlayoutError
from playout.planning.action_repeat import as_action_repeat
from playout.planning.actions import Actions
from playout.planning.config import MAX_WALKERS, SearchConfig
from playout.planning.contract import Outcome, Simulator

C = TypeVar("C", bound=SearchConfig)

MAX_DEFAULT_ARCHIVE = 4096

_USUAL: dict[str, object] = {
    "walkers": 64, "balance": 2.0, "dt_mean": 1.0, "dt_std": 0.0, "dt_unit": 1, "horizon": 24,
    "dt_factors": (1.0, 4.0), "can_win": False, "sure_wins": False, "max_episode_steps": 10_000,
    "samples": 200_000, "archive": MAX_DEFAULT_ARCHIVE,
}  # fmt: skip
_SMOOTH = {"dt_mean": 8.0, "dt_factors": (0.5, 2.0, 0.125)}
_ATARI: dict[str, object] = {
    "walkers": 8, "balance": 3.0, "dt_mean": 5.0, "dt_std": 3.0, "dt_unit": 4, "horizon": 64,
    "dt_factors": (1.0,), "max_episode_steps": 108_000, "samples": 1_000_000,
}  # fmt: skip
_GUIDED_DT = "dt_mean of fmc with memory"  # It can afford shorter holds, as it keeps its plan.
_DECIDING_SAMPLES = 10_000_000


def suggestions(simulator: Simulator, seed: int) -> dict[str, object]:
    """The defaults that suit a simulator. Actions are held longer where observations are floats."""
    limit = getattr(simulator, "time_limit", None)
    suggested: dict[str, object] = {} if limit is None else {"max_episode_steps": limit}
    if getattr(simulator, "atari", False):
        return _ATARI | suggested
    first = as_action_repeat(simulator).reset(seed)
    if not is_smooth(simulator, first):
        return suggested
    held = not Actions(simulator.action_space).continuous
    return suggested | _SMOOTH | ({_GUIDED_DT: 4.0} if held else {})


def is_smooth(simulator: Simulator, first: Outcome) -> bool:
    """Whether its observations are floats, and it has no masks."""
    floats = getattr(simulator, "smooth", first.observations.dtype.kind == "f")
    return floats and first.masks is None


def check_algo(algo: str, actions: Actions) -> None:
    if algo == "icem" and not actions.continuous:
        raise PlayoutError(
            f"icem needs a Box action space of floats, not {actions.space}. "
            "Use --algo wave, fmc, shooting or uct, which take any."
        )


def resolved(config: C, suggested: Mapping[str, object] | None = None) -> C:
    """The config with every unset value filled in: by the simulator's suggestion, or as usual."""
    defaults = _USUAL | dict(suggested or {})
    guided = defaults.pop(_GUIDED_DT, None)
    if guided and config.algo == "fmc" and config.memory:
        defaults["dt_mean"] = guided
    if config.algo != "wave":
        defaults["samples"] = _DECIDING_SAMPLES
    defaults["smoothness"] = 0.25 if config.algo == "icem" else 2.0
    if config.dt_mean is not None:
        defaults["dt_factors"] = (1.0,)
    if config.minutes is not None:
        del defaults["samples"]
    values = config.values()
    values |= {name: value for name, value in defaults.items() if values[name] is None}
    if not values["dt_factors"]:
        raise PlayoutError("dt_factors needs at least one number.")
    walkers, shortest = values["walkers"], values["min_dt"] * values["dt_unit"]
    if config.horizon is None:
        values["horizon"] = max(values["horizon"], 4 * shortest)
    budget = walkers * values["horizon"]
    values["max_walkers"] = config.max_walkers or min(2 * walkers, MAX_WALKERS)
    values["max_decision_samples"] = config.max_decision_samples or 2 * budget
    least = {"samples": walkers * shortest if config.algo == "wave" else budget}
    if config.algo != "wave":
        least["horizon"] = shortest
    if config.adaptive:
        least |= {"max_walkers": walkers, "max_decision_samples": budget}
        least["horizon"] = max(shortest, config.min_horizon)
    values["skip"] += -config.skip % values["dt_unit"]
    least["max_episode_steps"] = values["skip"] + 1
    if config.record and config.algo != "wave":
        raise PlayoutError(f"--record is for --algo wave: {config.algo} has no tree to record.")
    for name, floor in least.items():
        if values[name] is not None and values[name] < floor:
            raise PlayoutError(
                f"{name} must be at least {floor:,} with these settings, not {values[name]:,}."
            )
    return config.replace(values)
