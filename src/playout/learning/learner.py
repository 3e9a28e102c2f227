"""The learning half of training: takes in blocks, and updates the agent from replay."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from playout.envs.contract import View, network_input
from playout.errors import PlayoutError
from playout.learning import pruning, schedules
from playout.learning.agent import Agent, Batch, Penalized
from playout.learning.averaging import averaged
from playout.learning.compiling import Precompiler
from playout.learning.config import DEFAULT_BUFFER, DemoConfig, LoopConfig, PruningConfig
from playout.learning.demonstrations import Demonstrations
from playout.learning.extra_loss import ExtraLoss
from playout.learning.scaling import Statistics
from playout.learning.state import diverged, restored_state, saved_state, with_weights
from playout.nets.weights import Weights
from playout.replay.blocks import Block, frames_of
from playout.replay.buffer import Replay, layout_for
from playout.replay.columns import row_bytes
from playout.replay.hindsight import Hindsight
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

_DEFAULT_BUFFER_BYTES = 2 * 10**9


class Drawn(NamedTuple):
    """The batches of one burst."""

    batches: Batch
    ids: np.ndarray  # Of the rows that come from replay.
    shown: int  # How many demonstrations come before those in each batch.
    metrics: dict[str, float]


class Learner:
    """Holds the agent's state and a replay buffer for views like `view`.

    `continuous` marks the observation columns that may be standardised, as for `Statistics`.
    """

    def __init__(
        self,
        agent: Agent,
        view: View,
        config: LoopConfig,
        rng: np.random.Generator,
        continuous: np.ndarray | None = None,
    ) -> None:
        frames = frames_of(view)
        layout = layout_for(view, agent.action, frames)
        self._agent, self._config, self._rng = agent, config, rng
        fitting = min(DEFAULT_BUFFER, _DEFAULT_BUFFER_BYTES // row_bytes(layout))
        capacity = config.buffer or max(fitting, config.smallest_buffer)
        alpha = config.alpha if config.prioritized else None
        self.replay = Replay(layout, capacity, alpha, frames, config.recency)
        self._statistics = Statistics(
            continuous if config.normalize_observations else None, config.normalize_rewards
        )
        self.state = agent.init(self._statistics.weights())
        self._average: Weights = {}
        self.updates = 0
        self.pretrained = 0  # Updates on demonstrations alone, which `updates` leaves out.
        self._layout, self._frames = layout, frames
        self._demos: Demonstrations | None = None
        self._blocks: list[Block] = []  # Of the demonstrations, until `start_from` has seen them.
        self._view = view
        self._precompiler = Precompiler()
        self._extra_loss: ExtraLoss | None = None
        self.hindsight: Hindsight | None = None  # Set it before any step is taken in.

    def start_from(self, weights: Weights) -> None:
        """Take a policy's weights, for the target too, and go on from its statistics."""
        self.state = with_weights(self.state, weights)
        self._statistics.start_from(weights)
        while self._blocks:  # The demonstrations count on top of those statistics.
            self._observe(self._blocks.pop(0))

    def demonstrate(self, config: DemoConfig, blocks: list[Block]) -> None:
        """Take in demonstrations. Call it before anything else, on every resume too."""
        self._demos = Demonstrations(config, self._layout, blocks, self._frames, self.hindsight)
        self._blocks = list(blocks) if getattr(config, "start_from", None) else []
        for block in blocks:
            self._observe(block)

    def add_loss(self, term: ExtraLoss) -> None:
        """Add a term to the agent's loss. Call it before the first update."""
        if not isinstance(self._agent, Penalized):
            raise PlayoutError("This algorithm takes no extra_loss. Leave it out.")
        row = {name: column[:1] for name, column in self._view.items() if name == "mask"}
        row["observation"] = network_input(self._view)[:1]
        row |= {f"next_{name}": column for name, column in row.items()}
        row |= dict.fromkeys(["return", "discount"], np.zeros(1, np.float32))
        term.check(
            self.state.weights, row | {"action": self._agent.action}, self._config.batch_size
        )
        self._agent.penalty = self._extra_loss = term

    def pretrain(self) -> dict[str, float]:
        """One burst of updates on the demonstrations alone, and its metrics."""
        assert self._demos is not None
        config, wanted = self._config, self._demos.config.pretrain_updates
        shape = (min(config.updates, wanted - self.pretrained), config.batch_size)
        batches = self._demos.sample(self._rng, shape, config.prioritized)
        share = self.pretrained / wanted
        _, metrics = self._update(
            batches, ScheduleState(0, share, 0.0), 0.0 if config.steps != 0 else share
        )
        self.pretrained += shape[0]
        return metrics

    def add(self, block: Block | None, source: str = "", errors: np.ndarray | None = None) -> None:
        if block is not None:
            self.replay.add(block, source, errors)
            self._observe(block)

    def bursts_due(self, steps: int) -> int:
        """How many bursts are paid for: one for each period that ends after the warm-up."""
        every = self._config.learn_every
        return steps // every - self._config.warmup // every if self.replay.transitions else 0

    def compile_ahead(self, moment: ScheduleState) -> None:
        """Start to compile the update, if replay has a transition and that is still needed."""
        if self._precompiler.needed and self.replay.transitions:
            rng = np.random.default_rng(0)
            batches = self._draw(moment, rng).batches
            self._precompiler.start(
                lambda state: self._agent.update(state, batches, moment, rng),
                self.state._replace(weights=self.state.weights | self._statistics.weights()),
            )

    def learn(self, moment: ScheduleState) -> dict[str, float]:
        """One burst of updates, and its metrics."""
        drawn = self._draw(moment, self._rng)
        errors, metrics = self._update(drawn.batches, moment, moment.furthest)
        self.updates += self._config.updates
        self.replay.update_priorities(drawn.ids, errors[:, drawn.shown :])
        return metrics | drawn.metrics

    @property
    def weights(self) -> Weights:
        """Those to evaluate and deliver: the latest, or with `average_over` their average."""
        return self.state.weights | self._average if self._average else self.state.weights

    @property
    def acting(self) -> Weights:
        """The weights that collect steps."""
        return self.state.weights

    def close(self) -> None:
        """Wait for other threads."""
        self._precompiler.wait()

    def save(self, steps: int) -> tuple[Tree, Parts]:
        arrays = saved_state(self.state, steps)
        replay, parts = self.replay.save()
        state = {
            "agent": arrays,
            "average": jax.device_get(self._average),
            "updates": self.updates,
            "pretrained": self.pretrained,
            "rng": self._rng.bit_generator.state,
            "statistics": self._statistics.save(),
            "replay": replay,
        }
        return state, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None:
        self.state = restored_state(state["agent"], self.state)
        self._average = jax.device_put(state.get("average", {}))
        self.updates, self.pretrained = state["updates"], state.get("pretrained", 0)
        self._rng.bit_generator.state = state["rng"]
        self._statistics.restore(state["statistics"])
        self.replay.restore(state["replay"], load)

    def _observe(self, block: Block) -> None:
        views = block.views["observation"]
        rows = views[block.row[:: self._statistics.stride]]
        if self.hindsight is not None:
            self.hindsight.goals.check(views[block.row], views[block.next_row], block.reward)
            rows = self.hindsight.with_achieved_goals(rows)  # The real goal may never vary.
        self._statistics.observe(rows, block.reward)

    def _draw(self, moment: ScheduleState, rng: np.random.Generator) -> Drawn:
        config = self._config
        beta = schedules.linear(config.beta, config.beta_end, moment.fraction)
        batches, ids = self.replay.sample(rng, (config.updates, config.batch_size), beta)
        if self.hindsight is not None:
            batches = self.hindsight.relabel(self.replay, batches, ids, rng)
        shown = 0 if self._demos is None else self._demos.mix(batches, rng, moment.furthest)
        return Drawn(batches, ids[:, shown:], shown, {"beta": beta} if config.prioritized else {})

    def _update(
        self, batches: Batch, moment: ScheduleState, progress: float
    ) -> tuple[np.ndarray, dict[str, float]]:
        self._precompiler.wait()
        return self._apply(batches, self._statistics.weights(), moment, progress, self._rng)

    def _apply(
        self,
        batches: Batch,
        statistics: Weights,
        moment: ScheduleState,
        progress: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, dict[str, float]]:
        """Replace `state` by an updated one. `progress` is how far pruning's schedule has come."""
        state = self.state._replace(weights=self.state.weights | statistics)
        before = state.weights
        state, errors, metrics = self._agent.update(state, batches, moment, rng)
        if self._extra_loss is not None:
            metrics["extra_loss"] = self._extra_loss.measure(before, batches)
            if not math.isfinite(metrics["extra_loss"] + metrics["loss"]):
                error = diverged(moment.steps)
                error.add_note("Check that extra_loss and its gradient stay finite.")
                raise error
        if not math.isfinite(metrics["loss"]):
            raise diverged(moment.steps)
        if isinstance(self._config, PruningConfig) and self._config.sparsity:
            due = pruning.scheduled(self._config, progress)
            cut = jax.device_put(pruning.pruned(state.weights, due))
            state = state._replace(weights=state.weights | cut)
            metrics["sparsity"] = pruning.sparsity(state.weights)
        if horizon := self._config.average_over:
            counts = len(errors), int(state.updates), horizon
            self._average = averaged(self._average, state.weights, *counts)
        self.state = state
        return errors, metrics
