"""`--start-from`: what a new run takes over from an earlier one."""

from playout.envs.spaces import Spec, space_difference
from playout.errors import PlayoutError
from playout.learning.train.seed_folders import best_seed
from playout.runs.folder import RunFolder
from playout.runs.settings import Values

# The settings that decide which weights there are, and what they mean.
_INHERITED = (
    *("algo", "hidden", "encoder", "layer_norm", "frames", "dueling", "noisy", "quantiles"),
    *("normalize_observations", "normalize_rewards", "clip_rewards", "recurrent", "memory"),
    *("share", "groups", "agent_ids", "central_critic", "mean_action", "activation"),
    *("batch_norm", "atoms"),
)


def earlier_run(path: str) -> RunFolder:
    """The run at `path`, or its best seed."""
    folder = RunFolder(path)
    if folder.kind not in ("train", "seeds"):
        raise PlayoutError(f"--start-from takes a run of `playout train`, and {path} is not one.")
    return best_seed(folder) if folder.kind == "seeds" else folder


def inherited(earlier: RunFolder, theirs: Values, given: Values, spaces: Spec) -> Values:
    """The given settings, with those of the earlier run's network. What differs is refused."""
    if "groups" in earlier.spec:
        raise PlayoutError(f"{earlier.path} has many agents. Start from a run with one.")
    if difference := space_difference(spaces, earlier.spec):
        raise PlayoutError(
            "The environment's {} space is {}, but {path} was trained with {}. Start from a run "
            "with the same spaces.".format(*difference, path=earlier.path)
        )
    return kept_settings(earlier, theirs, given)


def kept_settings(earlier: RunFolder, theirs: Values, given: Values) -> Values:
    kept = {name: theirs[name] for name in _INHERITED if theirs.get(name) is not None}
    for name in kept.keys() & given.keys():
        if given[name] != kept[name]:
            raise PlayoutError(
                f"{earlier.path} has {name} {kept[name]}, not {given[name]}. Leave it out."
            )
    return kept | given
