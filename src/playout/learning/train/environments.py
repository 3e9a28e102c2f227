"""From the settings of `train` to its environments, and to what a run stores about them."""

import contextlib
import functools
from collections.abc import Callable, Iterator

from gymnasium.vector import VectorEnv

from playout.envs.adapter import GymBatch, check_distinct
from playout.envs.make import Env, EnvSource, JaxEnv, env_factory, is_registered, stored_kwargs
from playout.envs.snapshots import has_standard_wrappers, is_atari
from playout.envs.spaces import Spec, space_difference
from playout.envs.vector import VectorBatch
from playout.envs.wrappers import with_mask_in_info, without_normalizers
from playout.errors import PlayoutError, warn
from playout.learning.algorithms.base import TrainConfig, Traits
from playout.learning.train.no_simulator import Narrowed
from playout.runs.folder import RunFolder
from playout.runs.settings import Values


def environments(
    env: EnvSource,
    config: TrainConfig,
    size: int,
    shrink: bool,
    adapted: bool = True,
    batched: bool = False,
    like: Spec | None = None,
    made: Env | None = None,
) -> contextlib.closing[GymBatch]:
    """With `shrink`, images are averaged down before they are stored.

    Runs of release 0.1.0 are not `adapted`: they keep normalisers, and take masks from `info`.
    With `batched`, the environment may be a `VectorEnv`, or be written in JAX.
    `like` is the spec of a run whose spaces they have to have. `made` is a first copy.
    """
    raw = env_factory(env, config.env_kwargs, batched=batched)
    make: Callable[[], Env] = functools.partial(_preprocessed, raw, config, adapted)
    first = make() if made is None else _preprocessed(lambda: made, config, adapted)
    kind = GymBatch
    if isinstance(first, VectorEnv):
        kind = VectorBatch
    elif isinstance(first, JaxEnv):
        from playout.envs.jax_env import JaxBatch

        kind = JaxBatch
    elif like is not None and "inferred" in like:
        first, make = Narrowed(first, like), functools.partial(_narrowed, make, like)
    return contextlib.closing(
        kind(make, size, config.max_episode_steps, config.frames, shrink, first)
    )


def check_given(folder: RunFolder, config: TrainConfig, env: EnvSource | None) -> None:
    """A run that cannot make its own environment needs one."""
    if env is None and not config.env:
        raise PlayoutError(
            f"{folder.path} was trained on data alone, and knows no simulator. Give one: --env "
            "ENV, or env= in Python."
        )
    if env is None and not is_registered(config.env):
        raise PlayoutError(
            f"{folder.path} was trained on {config.env}, and opening a run never imports the code "
            "that it names. Give it again: --env module:Id, or env= in Python."
        )


@contextlib.contextmanager
def same_environments(
    folder: RunFolder, config: TrainConfig, env: EnvSource | None, size: int, stored: bool = True
) -> Iterator[GymBatch]:
    """The run's environments, or the given ones if they have the run's spaces.

    `stored` says that the arguments in `config` are the run's own, which `env` need not take.
    """
    check_given(folder, config, env)
    config = (
        config.replace({"env_kwargs": stored_kwargs(env, config.env_kwargs)}) if stored else config
    )
    shrink, adapted = folder.spec.get("shrink", False), "adapted" in folder.spec
    with environments(env or config.env, config, size, shrink, adapted, True, folder.spec) as envs:
        if difference := space_difference(envs.spaces, folder.spec):
            raise PlayoutError(
                "The environment's {} space is {}, but {path} was trained with {}. "
                "Give the same --env.".format(*difference, path=folder.path)
            )
        yield envs


@contextlib.contextmanager
def evaluation_environments(
    env: EnvSource | None,
    eval_env: EnvSource | None,
    config: TrainConfig,
    spec: Spec,
    like: GymBatch,
    size: int,
    stored: bool,
) -> Iterator[GymBatch]:
    """Copies of the evaluation environment, which by default is the one that `like` has.

    `stored` is as for `same_environments`.
    """
    if config.eval_env is None and config.eval_env_kwargs is None:
        with contextlib.closing(like.copies(size)) as envs:
            yield envs
        return
    source = eval_env or config.eval_env or env or config.env
    kwargs = stored_kwargs(source, config.evaluation_kwargs) if stored else config.evaluation_kwargs
    if config.eval_env is None and config.eval_env_kwargs and not kwargs:
        raise PlayoutError(
            f"The run is evaluated with {config.eval_env_kwargs}, which the given environment does "
            "not take. Give one that does."
        )
    settings = config.replace({"env_kwargs": kwargs})
    with environments(source, settings, size, like.shrink, "adapted" in spec, True, spec) as envs:
        check_distinct(envs.first, like.first)
        if difference := space_difference(envs.spaces, spec):
            raise PlayoutError(
                "The evaluation environment's {} space is {}, and the training environment's is "
                "{}. Give an --eval-env with the same spaces.".format(*difference)
            )
        yield envs


def with_own_size(envs: GymBatch, given: Values) -> Values:
    """The settings with the number of copies that a `VectorEnv` has. Another number is refused."""
    if envs.own_size is None:
        return given
    if given.get("envs", envs.own_size) != envs.own_size:
        raise PlayoutError(
            f"The VectorEnv has {envs.own_size:,} copies, and envs is {given['envs']:,}. Leave "
            "envs out, or make a VectorEnv of that size."
        )
    if given.get("max_episode_steps"):
        warn("A VectorEnv ends its own episodes, so max_episode_steps applies only to evaluation.")
    return given | {"envs": envs.own_size}


def traits_of(envs: GymBatch, demos: bool, own_network: bool) -> Traits:
    images = any(leaf.image for leaf in envs.codec.leaves)
    atari = type(envs.first).__module__ == "playout.envs.atari"
    numbers = envs.codec.width + envs.actions.size
    return Traits(envs.actions.kind, images, atari, demos, own_network, numbers)


def spec_of(envs: GymBatch, config: TrainConfig, traits: Traits, own: Spec) -> Spec:
    """The spaces, the preprocessing and the network. `own` is the algorithm's part of the last."""
    preprocessing = {"frames": config.frames, "shrink": envs.shrink, "atari": traits.atari}
    network = network_spec(config, traits, own)
    return envs.spaces | preprocessing | {"adapted": True, "network": network}


def network_spec(config: TrainConfig, traits: Traits, own: Spec) -> Spec:
    network = {
        "type": "mlp",
        "hidden": list(config.hidden),
        "layer_norm": config.layer_norm,
        "standardised": config.normalize_observations,
        "encoder": "own" if traits.own_network else config.encoder if traits.images else "flat",
    }
    return network | own


def _narrowed(make: Callable[[], Env], like: Spec) -> Env:
    return Narrowed(make(), like)


def _preprocessed(make: Callable[[], Env], config: TrainConfig, adapted: bool) -> Env:
    """The environment, with the standard preprocessing if it is a bare Atari game's screen."""
    env = make()
    if isinstance(env, VectorEnv | JaxEnv):
        return env
    env = with_mask_in_info(without_normalizers(env)) if adapted else env
    if not (is_atari(env) and has_standard_wrappers(env)):
        return env
    if len(env.observation_space.shape or ()) < 2 or env.get_wrapper_attr("continuous"):
        return env

    from playout.envs.atari import AtariPixels

    return AtariPixels(env, config.frame_skip, config.noops, config.idle_frames)
