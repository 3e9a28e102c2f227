"""From what a user gave `train` to one algorithm's settings, with the defaults for the spaces."""

from playout.errors import PlayoutError, did_you_mean
from playout.learning.algorithms import ALGORITHMS, algorithm_named
from playout.learning.algorithms.base import TrainConfig, Traits
from playout.learning.config import SMALL_GROUP, MultiAgentConfig
from playout.learning.train.sb3_names import check_not_sb3
from playout.runs.settings import Field, Values, checked, unknown_setting

# Runs and config files of release 0.1.0 hold these for every algorithm, at their defaults.
_FORMERLY_SHARED = (
    *("double", "dueling", "noisy", "noisy_sigma", "target", "target_every", "quantiles"),
    *("policy_every", "noise_steps", "temperature", "tune_temperature", "target_entropy"),
    *("noise_start", "noise_end", "noise_fraction", "smoothing", "smoothing_clip"),
)
_OF_MANY_AGENTS = {"central_critic", *(field.name for field in MultiAgentConfig.fields())}
_AGENTS_AT_ONCE = 256


def all_settings() -> dict[str, dict[str, Field]]:
    """For the name of each setting, the algorithms that have it, and how they declare it."""
    settings: dict[str, dict[str, Field]] = {}
    for algo in ALGORITHMS:
        for field in algorithm_named(algo).settings.fields():
            settings.setdefault(field.name, {})[algo] = field
    return settings


def checked_early(given: Values) -> tuple[Values, TrainConfig]:
    """The values in their own types, and the shared settings, before the spaces are known."""
    known, values = all_settings(), {}
    algo = None if given.get("algo") is None else str(given["algo"]).lower()
    if algo is not None and algo not in ALGORITHMS:
        raise PlayoutError(
            f"algo must be one of {', '.join(ALGORITHMS)}, not {given['algo']!r}."
            + did_you_mean(algo, ALGORITHMS)
        )
    for name, value in given.items():
        if name not in known:
            check_not_sb3(name)
            raise unknown_setting(name, known)
        field = known[name].get(algo or "") or next(iter(known[name].values()))
        values[name] = algo if name == "algo" else checked(field, value)
    values = {name: value for name, value in values.items() if value is not None}
    shared = {field.name for field in TrainConfig.fields()}
    return values, TrainConfig.build({name: values[name] for name in shared & values.keys()})


def own_settings(values: Values) -> Values:
    """Those of the algorithm that they name. Another algorithm's setting is refused."""
    algo, known = values.get("algo"), all_settings()
    others = [name for name in values if algo not in known.get(name, [algo])]
    for name in others:
        if name not in _FORMERLY_SHARED or values[name] != next(iter(known[name].values())).default:
            takers = [one for one in known[name] if not algorithm_named(one).many_agents_only]
            *most, last = takers or known[name]
            raise PlayoutError(
                f"{name} is a setting of {', '.join(most)}{' and ' * bool(most)}{last}, and this "
                f"run is {algo}. Leave it out."
            )
    return {name: value for name, value in values.items() if name not in others}


def resolved(given: Values, traits: Traits, space: str) -> TrainConfig:
    """The user's checked settings over the defaults for these traits. `space` is for messages."""
    suited = [name for name in ALGORITHMS if traits.actions in algorithm_named(name).spaces]
    suited = [
        name for name in suited if traits.agents or not algorithm_named(name).many_agents_only
    ]
    algo, env = given.get("algo") or ("ppo" if traits.agents else suited[0]), given.get("env")
    algorithm = algorithm_named(algo)
    if algorithm.many_agents_only and not traits.agents:
        raise PlayoutError(
            f"{algo} is for the many agents of a PettingZoo environment, and {env} has one. "
            f"Use --algo {' or '.join(suited)}, or leave it out."
        )
    if algo not in suited:
        raise PlayoutError(
            f"{algo} needs a {' or '.join(algorithm.spaces)} action space, and {env} has {space}. "
            f"Use --algo {' or '.join(suited)}, or leave it out."
        )
    given = own_settings(given | {"algo": algo})
    if traits.agents:
        given = _for_agents(traits.agents) | given
        given = algorithm.many_agent_defaults(traits, given) | given
    config = algorithm.settings.build(algorithm.defaults(traits, given) | given)
    for field in () if traits.agents else config.fields():
        if field.name in _OF_MANY_AGENTS and getattr(config, field.name) != field.default:
            raise PlayoutError(
                f"{field.name} is for the many agents of a PettingZoo environment, and {env} has "
                "one. Leave it out."
            )
    for name in () if traits.atari else ("frame_skip", "noops", "idle_frames", "life_ends"):
        if getattr(config, name, None) != getattr(algorithm.settings, name, None):
            raise PlayoutError(
                f"{name} is for an Atari game that shows its screen and has no wrapper of yours, "
                f"and {env} is not one. Leave it out."
            )
    _check_image_settings(config, traits)
    return config


def _check_image_settings(config: TrainConfig, traits: Traits) -> None:
    convolves = traits.convolves(config.encoder)
    if config.encoder in ("motion", "nature") and not convolves:
        why = "--network replaces it" if traits.own_network else f"{config.env} shows no image"
        raise PlayoutError(
            f"The {config.encoder} encoder has no use, since {why}. Leave out --encoder."
        )
    if config.encoder == "motion" and config.frames == 1:
        raise PlayoutError(
            "The motion encoder reads the change from one frame to the next. "
            "Give --frames 2 or more, or leave out --encoder."
        )
    if config.values().get("shift") and not convolves:
        raise PlayoutError(
            "shift needs images, and the small, motion or nature encoder. "
            "Leave it out, or give --shift 0."
        )


def _for_agents(agents: int) -> Values:
    """The defaults of every algorithm. A crowd needs fewer copies, and its episodes vary less."""
    envs = min(TrainConfig.envs, -(-_AGENTS_AT_ONCE // agents))
    fewer = {"eval_episodes": 4, "confirm_episodes": 16} if agents > 4 * SMALL_GROUP else {}
    return {"envs": envs} | fewer
