"""The user's network, extra loss and evaluation environment, which a run does not store."""

from __future__ import annotations

from typing import TYPE_CHECKING

from playout.envs.make import (
    EnvSource,
    is_registered,
    user_object,
)
from playout.errors import PlayoutError
from playout.learning.algorithms.base import TrainConfig
from playout.runs.folder import RunFolder

if TYPE_CHECKING:
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork


def check_eval_env(folder: RunFolder, config: TrainConfig, eval_env: EnvSource | None) -> None:
    if eval_env is None and config.eval_env and not is_registered(config.eval_env):
        raise PlayoutError(
            f"{folder.path} is evaluated on {config.eval_env}, and opening a run never imports the "
            "code that it names. Give it again: --eval-env module:Id, or eval_env= in Python."
        )
    if eval_env is not None and config.eval_env is None:
        raise PlayoutError(
            f"{folder.path} has no evaluation environment of its own. Leave out --eval-env, or "
            "train a new run with --start-from."
        )


def check_extra_loss(folder: RunFolder, extra_loss: OwnLoss | str | None) -> None:
    if extra_loss is None and "extra_loss" in folder.spec:
        raise PlayoutError(
            f"{folder.path} was trained with an extra loss, and a run stores no code. Give it "
            "again: --extra-loss module:function, or extra_loss= in Python."
        )
    if extra_loss is not None and "extra_loss" not in folder.spec:
        raise PlayoutError(
            f"{folder.path} was trained with no extra loss. Leave it out, or train a new run with "
            "--start-from."
        )


def same_network(folder: RunFolder, network: OwnNetwork | str | None) -> OwnNetwork | None:
    """The user's network, which has to be given if and only if the run was trained with one."""
    needed = folder.spec["network"].get("encoder") == "own"
    if needed and network is None:
        raise PlayoutError(
            f"{folder.path} was trained with a network of your own, and opening a run never "
            "imports code. Give it again: --network module:function, or network= in Python."
        )
    if network is not None and not needed:
        raise PlayoutError(
            f"{folder.path} was trained with a built-in network. Leave out --network."
        )
    return imported_network(network)


def imported_network(network: OwnNetwork | str | None) -> OwnNetwork | None:
    """The user's network, or the function that makes it, which `module:name` may stand for."""
    if not isinstance(network, str):
        return network
    if (found := user_object(network)) is None:
        raise PlayoutError(
            f"There is no network named {network!r}. Give --network module:function, where the "
            "function takes (shape, key) and makes an Equinox module. For images, see --encoder."
        )
    return found


def imported_loss(loss: OwnLoss | str | None) -> OwnLoss | None:
    found = user_object(loss) if isinstance(loss, str) else loss
    if loss is not None and not callable(found):
        raise PlayoutError(
            "extra_loss must be a function of (network, batch), or name one as module:function, "
            f"and {loss!r} does not."
        )
    return found
