"""Hands the game, the network and the settings to the library's loop and trainer."""

import contextlib
import functools
from collections.abc import Generator, Iterator

import numpy as np

from playout.envs.contract import Played
from playout.errors import PlayoutError
from playout.learning.apex import open_source
from playout.learning.apex_actor import Recipe
from playout.learning.source import Source, actors_pool, streams
from playout.learning.trainer import Trainer
from playout.nets.weights import Skeleton, Weights
from playout.problems.toric import stored
from playout.problems.toric.agents import make_agent
from playout.problems.toric.config import ToricConfig
from playout.problems.toric.decoder import Decoder
from playout.problems.toric.env import ToricEnv
from playout.problems.toric.lattice import join, lattice_of, sample_errors
from playout.problems.toric.network import ToricNetwork
from playout.problems.toric.stored import Architecture, Model
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.task import Say

SHAPE = ("depth", "width", "belief_rounds")
"""The settings that a run shares with the weights that it starts from."""

_QUBITS_PER_ROUND = 2**17  # An evaluation looks for a signal this often.
_MAX_ACTIVATIONS = 2**28  # Sites × channels × blocks × batch; a gradient takes 20 bytes of each.


def starting_model(source: str | None) -> Model | None:
    """What `start_from` names. A run folder whose name is a number needs `./` in front."""
    if source is None:
        return None
    return stored.pretrained_model(int(source)) if source.isdecimal() else stored.run_model(source)


class Training:
    """Builds all that can be refused, before a run folder is touched."""

    def __init__(self, config: ToricConfig, start: Model | None) -> None:
        batch = max(config.batch_size, config.envs if config.algo == "dqn" else 0)
        if config.distance**2 * config.width * config.depth * batch > _MAX_ACTIVATIONS:
            raise PlayoutError(
                "The distance squared, times width, depth and batch_size (or envs), must be at "
                f"most {_MAX_ACTIVATIONS:,}. Lower one of them."
            )
        architecture = Architecture(*(getattr(config, name) for name in Architecture._fields))
        network = ToricNetwork(architecture, streams(config.seed, 0))
        if start is not None:
            for name in SHAPE:
                if (theirs := getattr(start.architecture, name)) != getattr(config, name):
                    raise PlayoutError(
                        f"The weights to start from have {name} {theirs}, "
                        f"not {getattr(config, name)}. Leave that setting out."
                    )
            network = Skeleton(network).fill(start.weights)
        self.spec = stored.spec_of(architecture, config.algo)
        self.config, self._network = config, network

    @contextlib.contextmanager
    def open(self, ray: str | None, say: Say) -> Iterator[Source]:
        config = self.config
        recipe = Recipe(
            functools.partial(make_agent, config, self._network),
            functools.partial(ToricEnv, config, config.envs),
        )
        with (
            actors_pool(ray, config.actors) as pool,
            open_source(recipe.agent(), recipe.envs(), recipe, config, pool, say) as source,
        ):
            self.config = config.replace(source.chosen_settings())
            for unused in config.unused_settings({}):
                say(unused)
            yield source

    def task(self, folder: RunFolder, checkpoint: Tree | None, source: Source, say: Say) -> Trainer:
        subject = f"{self.config.algo} at distance {self.config.distance}"
        return Trainer(folder, self.config, checkpoint, subject, source, self._score, say)

    def _score(self, weights: Weights, seeds: range) -> Generator[None, None, Played]:
        decoder = Decoder(stored.model_of(self.spec, weights))
        played = yield from play(decoder, self.config, seeds)
        # A shot costs about one step of training, which is what sizes the final comparison.
        return Played(played.returns, np.ones(len(seeds)))


def play(decoder: Decoder, config: ToricConfig, seeds: range) -> Generator[None, None, Played]:
    """Decode a shot for each seed. Gives 1 or 0 for each success, and each correction's weight.

    A deep-Q decoder is judged on its own moves, so a fallback counts as a failure.
    """
    lattice = lattice_of(config.distance)
    noise = lattice.qubits, config.eval_p, config.shares
    size = _QUBITS_PER_ROUND // lattice.qubits
    successes, weights = [], []
    for start in range(0, len(seeds), size):
        yield
        generators = map(np.random.default_rng, seeds[start : start + size])
        errors = np.concatenate([sample_errors(rng, 1, *noise) for rng in generators])
        x, z, fallback = decoder.decode(lattice.syndromes(errors))
        disqualified = fallback & (decoder.algo == "dqn")
        successes.append(lattice.succeeded(errors, join(x, z)) & ~disqualified)
        weights.append(np.count_nonzero(x | z, axis=1))
    return Played(np.concatenate(successes).astype(np.float64), np.concatenate(weights))
