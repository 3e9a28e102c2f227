"""The defaults of `train`, which follow from the spaces and never from an environment's name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from playout.api.config import TrainConfig
from playout.errors import PlayoutError
from playout.learning.config import DEFAULT_STEPS, apex_defaults

BOX: dict[str, Any] = {
    "envs": 4,
    "learn_every": 32,
    "updates": 32,
    "batch_size": 128,
    "n_step": 1,
    "learning_rate": 1e-3,
    "final_rate_share": 0.2,
    "noise_steps": 0,
    "warmup": 4000,
    "temperature": 1.0,
    "epsilon_start": 0.0,
    "epsilon_end": 0.0,
}
SMALL_BOX: dict[str, Any] = {
    "hidden": (64, 64),
    "n_step": 3,
    "buffer": 25_000,
    "noise_steps": 64,
    "warmup": 1000,
    "temperature": 0.1,
    "epsilon_start": 0.5,
    "epsilon_fraction": 0.3,
}
IMAGES: dict[str, Any] = {
    "batch_size": 32,
    "learn_every": 64,
    "updates": 16,
    "learning_rate": 5e-4,
    "eval_episodes": 4,
    "confirm_episodes": 16,
}
ATARI: dict[str, Any] = {
    "frames": 4,
    "clip_rewards": True,
    "warmup": 5000,
    "updates": 8,
    "dueling": True,
    "double": False,
    "epsilon_end": 0.01,
    "epsilon_fraction": 0.1,
}
ATARI_STEPS = 500_000
DEMOS: dict[str, Any] = {"warmup": 0, "epsilon_start": 0.1}
_FEW_NUMBERS = 12

_FOR_BOX = ("sac", "td3")
# Settings that only some algorithms read.
_READ_BY = {
    ("dqn", "qrdqn"): "double dueling noisy noisy_sigma target target_every",
    ("qrdqn",): "quantiles",
    _FOR_BOX: "policy_every noise_steps",
    ("sac",): "temperature tune_temperature target_entropy",
    ("td3",): "noise_start noise_end noise_fraction smoothing smoothing_clip",
}


class Traits(NamedTuple):
    """What the defaults depend on."""

    box: bool = False  # The actions.
    images: bool = False
    atari: bool = False
    demos: bool = False
    own_network: bool = False
    numbers: int = 0  # In an observation and an action.

    @property
    def steps(self) -> int:
        return ATARI_STEPS if self.atari else DEFAULT_STEPS


def described() -> dict[str, dict[str, Any]]:
    """The defaults that differ, for `--help`."""
    return {
        "With Box actions": BOX,
        f"If those and the observation are {_FEW_NUMBERS} numbers or fewer": SMALL_BOX,
        "With images": IMAGES,
        "On Atari from pixels, also": ATARI | {"steps": ATARI_STEPS},
        "With --demos": DEMOS,
    }


def resolved(given: Mapping[str, Any], traits: Traits) -> TrainConfig:
    """The user's settings over the defaults for these traits."""
    defaults: dict[str, Any] = {"algo": "sac" if traits.box else "dqn"}
    for applies, more in (
        (traits.box, BOX),
        (traits.box and traits.numbers <= _FEW_NUMBERS, SMALL_BOX),
        (traits.images, IMAGES),
        (traits.atari, ATARI),
        (traits.demos, DEMOS),
    ):
        defaults |= more if applies else {}
    if traits.images and not traits.box:
        defaults["hidden"] = (512,) if str(given.get("encoder")).lower() == "nature" else (128,)
    if traits.own_network and not traits.box:
        defaults["hidden"] = ()
    if str(given.get("algo")).lower() == "td3":
        defaults.pop("temperature", None)
    values = defaults | apex_defaults(given.get("actors")) | dict(given)
    start, end = values.get("epsilon_start", 1), values.get("epsilon_end", TrainConfig.epsilon_end)
    if isinstance(start, int | float) and isinstance(end, int | float) and 0 <= start < end <= 1:
        # One end of the schedule takes the other's default along with it.
        values = values | {"epsilon_start": end, "epsilon_end": start} | dict(given)
    if "buffer" in defaults and given.get("buffer") is None:
        # It is short on purpose, but has to hold a few rounds of however many environments.
        rounds = 4 * TrainConfig.build(values | {"buffer": None}).smallest_buffer
        values["buffer"] = max(defaults["buffer"], rounds)
    return TrainConfig.build(values)


def provisional(given: Mapping[str, Any], demos: bool = False) -> TrainConfig:
    """The settings before the spaces are known, less the buffer, whose floor depends on them."""
    return resolved({**given, "buffer": None}, Traits(demos=demos))


def check_algorithm(config: TrainConfig, traits: Traits, space: str) -> None:
    """Refuse an algorithm that cannot act in the space, and settings that it would ignore."""
    if (config.algo in _FOR_BOX) != traits.box:
        wanted, others = ("Discrete", "sac or td3") if traits.box else ("Box", "dqn or qrdqn")
        raise PlayoutError(
            f"{config.algo} needs a {wanted} action space, and {config.env} has {space}. "
            f"Use --algo {others}, or leave it out."
        )
    usual = {field.name: field.default for field in config.fields()}
    for algos, names in _READ_BY.items():
        for name in names.split() if config.algo not in algos else ():
            if getattr(config, name) != usual[name]:
                raise PlayoutError(
                    f"{name} is a setting of {' and '.join(algos)}, and this run is {config.algo}. "
                    "Leave it out."
                )
    for name in () if traits.atari else ("frame_skip", "noops", "idle_frames"):
        if getattr(config, name) != usual[name]:
            raise PlayoutError(
                f"{name} is for an Atari game that shows its screen and has no wrapper of yours, "
                f"and {config.env} is not one. Leave it out."
            )
    if config.encoder == "nature" and (traits.own_network or not traits.images):
        why = "--network replaces it" if traits.own_network else f"{config.env} shows no image"
        raise PlayoutError(f"The nature encoder has no use, since {why}. Leave out --encoder.")
