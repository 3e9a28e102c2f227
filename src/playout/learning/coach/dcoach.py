"""The learner: from corrections to weights."""

import collections
import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.envs.spaces import Spec, codec_of
from playout.learning.coach.buffer import Batch, UniformBuffer
from playout.learning.coach.config import CoachConfig
from playout.learning.coach.losses import label_loss, sign_losses
from playout.learning.coach.network import DECODER, ENCODER, HEAD, CoachedFunction
from playout.learning.coach.optimizer import PartOptimizer
from playout.learning.config import OptimizerConfig
from playout.learning.optimizers import direction
from playout.learning.scaling import OWN_DEVIATION, Statistics
from playout.learning.source import streams
from playout.nets.weights import Weights
from playout.runs.files import Tree
from playout.runs.folder import Parts

# A vector's inputs are measured in this many deviations. That keeps the tanh layers close to linear
# where the policy has been, so that a few corrections carry over to where it has not.
_SPREAD = np.float32(3)
# With replay, a new sign weighs as one of this many, so that a wrong one does little harm.
_FEWEST_ROWS = 10
_AUTOENCODER = (ENCODER, DECODER)
_NO_REWARDS = np.zeros(0)


class Prediction(NamedTuple):
    """What the policy made of one observation. Each array has one row."""

    inputs: np.ndarray
    starts: np.ndarray  # The action before any correction: see `CoachedFunction`.
    action: np.ndarray


class DCoach:
    """D-COACH under a resolved `CoachConfig`. `initial` weights replace random ones."""

    def __init__(self, spec: Spec, config: CoachConfig, initial: Weights) -> None:
        assert config.buffer and config.buffer_min and config.batch_size
        assert config.optimizer and config.learning_rate
        self._config, self._rng = config, streams(config.seed, 2)
        self._buffer_min, self._batch_size = config.buffer_min, config.batch_size
        self.function = function = CoachedFunction(spec, streams(config.seed, 0))
        self.has_encoder = config.autoencoder != "off"
        self._statistics = Statistics(self._scaling_groups(spec), rewards=False)
        self.weights = jax.device_put(
            function.skeleton.initial | self._statistics.weights() | initial
        )
        # Weights from an earlier run are valid only under the scaling that they were learned with.
        self._rescales = "scaling/mean" in self.weights and not np.any(self.weights["scaling/mean"])
        self.corrections = self.updates = self.pretrained = 0
        self.metrics: dict[str, float] = {}

        has_trained_encoder = any(name.startswith(ENCODER) for name in initial)
        self.frozen = has_trained_encoder or config.autoencoder == "basic"
        records = config.autoencoder == "basic" and not has_trained_encoder
        self.pretraining: int = config.pretrain_updates if records else 0
        self._errors: collections.deque[float] = collections.deque(maxlen=config.freeze_window)

        inputs, action = (function.input_shape, np.float32), ((function.dimensions,), np.float32)
        kept = ["actions", "signs"] if config.loss == "sign" else ["labels"]
        self._layout = {"inputs": inputs, "starts": action} | dict.fromkeys(kept, action)
        self._buffer = UniformBuffer("", self._layout, config.buffer, "--buffer")
        frames = config.record_steps if records else 1
        self._frames = UniformBuffer("frames", {"inputs": inputs}, frames, "--record-steps")

        rule = direction(OptimizerConfig(optimizer=config.optimizer))
        self._policy = PartOptimizer(
            self._policy_loss, rule, config.learning_rate, "--learning-rate",
            self.weights, (HEAD, ENCODER),
        )  # fmt: skip
        self._autoencoder = PartOptimizer(
            self._reconstruction_loss, optax.scale_by_adam(), config.autoencoder_rate,
            "--autoencoder-rate", self.weights, _AUTOENCODER,
        )  # fmt: skip
        self._predict, self._outputs = jax.jit(self._forward), jax.jit(function.outputs)
        self._error, self._reconstruct = (
            jax.jit(self._reconstruction_loss),
            jax.jit(function.reconstruct),
        )

    def predict(self, observation: np.ndarray) -> Prediction:
        """Act on a batch of one encoded observation."""
        return Prediction(*map(np.asarray, self._predict(self.weights, observation)))

    def reconstruction(self, prediction: Prediction) -> np.ndarray:
        return np.asarray(self._reconstruct(self.weights, prediction.inputs))

    def observe(self, prediction: Prediction) -> None:
        """Add a step's inputs to the statistics. The scaling follows at the next correction."""
        if self._rescales:
            self._statistics.observe(prediction.inputs.reshape(1, -1), _NO_REWARDS)

    def correct(self, prediction: Prediction, signs: np.ndarray) -> None:
        """Learn from −1, 0 or 1 for each dimension: a step on the correction, and one on replay."""
        action = np.clip(self._outputs(self.weights, prediction.inputs, prediction.starts), -1, 1)
        pair = {"inputs": prediction.inputs, "starts": prediction.starts}
        if self._config.loss == "sign":
            pair |= {"actions": action, "signs": signs[None].astype(np.float32)}
        else:
            labels = np.clip(action + signs * np.array(self._config.e), -1, 1)
            pair["labels"] = labels.astype(np.float32)
        if not self.frozen:
            self._rescale()
        self._update_policy(pair)
        self._buffer.add(**{name: rows[0] for name, rows in pair.items()})
        self.corrections += 1
        if self._config.replay:
            self._replay()
        else:
            self._update_autoencoder(pair)

    def after_step(self, steps: int) -> None:
        """Do what is due after this many steps, with or without feedback."""
        config = self._config
        if config.replay and steps % config.replay_every == 0:
            self._replay()
        if steps % config.freeze_every == 0 and len(self._errors) == config.freeze_window:
            self.frozen = statistics.fmean(self._errors) < config.freeze_below

    def record(self, prediction: Prediction) -> None:
        self._frames.add(inputs=prediction.inputs[0])

    def pretrain(self) -> None:
        """One of the basic form's updates on the recorded frames."""
        if not self.pretrained:
            self._rescale()
        batch = self._frames.sample(self._config.pretrain_batch_size, self._rng)
        self.weights, error = self._autoencoder.step(self.weights, _AUTOENCODER, batch)
        self.metrics["reconstruction"] = error
        self.pretrained += 1

    def compile(self) -> None:
        """Compile every kind of learning step now, so that none delays a frame."""
        config, enhanced = self._config, self._config.autoencoder == "enhanced"
        pair, replayed = self._blank(1), self._blank(self._batch_size if config.replay else 1)
        self._outputs(self.weights, pair["inputs"], pair["starts"])
        for batch in (pair, replayed):
            self._policy.compile(self.weights, (HEAD,), batch)
            if enhanced:
                self._policy.compile(self.weights, (HEAD, ENCODER), batch)
        if enhanced:
            self._autoencoder.compile(self.weights, _AUTOENCODER, replayed)
            self._error(self.weights, replayed)

    def save(self) -> tuple[Tree, Parts]:
        buffer, parts = self._buffer.save()
        state = {
            "weights": self.weights,
            "counts": [self.corrections, self.updates, self.pretrained, self.pretraining],
            "switches": [self.frozen, self._rescales],
            "errors": list(self._errors),
            "optimizers": [self._policy.save(), self._autoencoder.save()],
            "statistics": self._statistics.save(),
            "generator": self._rng.bit_generator.state,
            "memory": buffer,
        }
        if self.pretrained < self.pretraining:
            state["frames"], frames = self._frames.save()
            parts = {**parts, **frames}
        return state, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None:
        self.weights = jax.device_put(state["weights"])
        self.corrections, self.updates, self.pretrained, self.pretraining = state["counts"]
        self.frozen, self._rescales = state["switches"]
        self._errors.extend(state["errors"])
        self._policy.restore(state["optimizers"][0])
        self._autoencoder.restore(state["optimizers"][1])
        self._statistics.restore(state["statistics"])
        self._rng.bit_generator.state = state["generator"]
        self._buffer.restore(state["memory"], load)
        if "frames" in state:
            self._frames.restore(state["frames"], load)

    def _replay(self) -> None:
        if len(self._buffer) >= self._buffer_min:
            batch = self._buffer.sample(self._batch_size, self._rng)
            self._update_policy(batch)
            self._update_autoencoder(batch)

    def _update_policy(self, batch: Batch) -> None:
        parts = (HEAD, ENCODER) if self.has_encoder and not self.frozen else (HEAD,)
        self.weights, self.metrics["loss"] = self._policy.step(self.weights, parts, batch)
        self.updates += 1

    def _update_autoencoder(self, batch: Batch) -> None:
        if self._config.autoencoder != "enhanced":
            return
        if self.frozen:  # It is still measured, so that new images can unfreeze it.
            error = float(self._error(self.weights, batch))
        else:
            self.weights, error = self._autoencoder.step(self.weights, _AUTOENCODER, batch)
        self._errors.append(error)
        self.metrics["reconstruction"] = statistics.fmean(self._errors)

    def _rescale(self) -> None:
        if self._rescales:
            scaling = self._statistics.weights()
            # An index has a mean of 0 and a deviation of 1, and keeps them.
            if not self.has_encoder:
                scaling["scaling/deviation"][self._continuous] *= _SPREAD
            self.weights = self.weights | scaling

    def _scaling_groups(self, spec: Spec) -> np.ndarray | None:
        self._continuous = codec_of(spec).continuous
        if not self._config.normalize_observations:
            return None
        if self.has_encoder:
            return np.full(math.prod(self.function.input_shape), OWN_DEVIATION + 1)
        return self._continuous

    def _blank(self, rows: int) -> Batch:
        return {name: np.zeros((rows, *form[0]), form[1]) for name, form in self._layout.items()}

    def _forward(self, weights: Weights, observation: jax.Array) -> tuple[jax.Array, ...]:
        inputs, starts = self.function.prepare(weights, observation)
        return inputs, starts, jnp.clip(self.function.outputs(weights, inputs, starts), -1.0, 1.0)

    def _policy_loss(self, weights: Weights, batch: dict[str, jax.Array]) -> jax.Array:
        outputs = self.function.outputs(weights, batch["inputs"], batch["starts"])
        if self._config.loss != "sign":
            return label_loss(outputs, batch["labels"])
        e = np.array(self._config.e, np.float32)
        losses = sign_losses(outputs, batch["actions"], batch["signs"], e)
        return losses.sum() / max(len(losses), _FEWEST_ROWS if self._config.replay else 1)

    def _reconstruction_loss(self, weights: Weights, batch: dict[str, jax.Array]) -> jax.Array:
        pictures = batch["inputs"]
        return jnp.square(self.function.reconstruct(weights, pictures) - pictures).mean()
