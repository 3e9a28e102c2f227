"""A trained policy as the prior that walkers draw their actions from."""

from typing import Protocol, cast

import numpy as np

from playout.envs.actions import ActionCodec, describe_actions
from playout.envs.contract import View
from playout.envs.spaces import Spec, codec_of, space_difference
from playout.errors import PlayoutError
from playout.kinds import kind_of
from playout.planning.actions import Actions
from playout.planning.contract import Prior, Simulator
from playout.planning.gym_simulator import GymSimulator
from playout.runs.folder import RunFolder, RunPath


class _Policy(Protocol):
    spec: Spec

    def act_encoded(self, view: View) -> np.ndarray: ...


def policy_prior(run: RunPath, simulator: Simulator, epsilon: float) -> Prior:
    """Follows the run's policy, or its best seed's, but for a share `epsilon` of random actions."""
    folder = RunFolder(run)
    if folder.kind not in ("train", "seeds") or not isinstance(simulator, GymSimulator):
        raise PlayoutError("--prior takes a run of `playout train`, and a Gymnasium environment.")
    policy = cast(_Policy, kind_of(folder).load(folder))
    spec, action = policy.spec, describe_actions(simulator.action_space)
    spaces = {"observation": simulator.observation_spec, "action": action}
    if difference := space_difference(spaces, spec):
        what, found, wanted = difference
        raise PlayoutError(
            f"The planner's {what} space is {found}, but {folder.path} was trained "
            f"with {wanted}. Train the prior on the same (on Atari, the RAM)."
        )
    if spec.get("frames", 1) > 1 or any(leaf.shrinks for leaf in codec_of(spec).leaves):
        raise PlayoutError(
            f"A walker has one plain observation, and {folder.path} was trained on stacked frames "
            "or shrunken images. Train the prior with --frames 1 and --encoder nature."
        )
    if spec["network"].get("memory"):
        raise PlayoutError(f"A walker has no memory, and {folder.path} was trained --recurrent.")
    actions, codec = Actions(simulator.action_space), ActionCodec(spec["action"])

    def prior(seen: np.ndarray, masks: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        view = {"observation": seen} | ({} if masks is None else {"mask": masks})
        random = actions.draw(rng, len(seen), masks)
        explores = rng.random(len(random)) < epsilon
        chosen = np.reshape(codec.decode(policy.act_encoded(view)), random.shape)
        chosen[explores] = random[explores]
        return chosen.astype(random.dtype)

    return prior
