"""One seat of NFSP: its two networks, and the parameter server that holds them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from playout.learning.agent import State
from playout.learning.algorithms.dqn import DQN, DQNConfig
from playout.replay.blocks import Columns
from playout.runs.files import Tree
from playout.solving import networks
from playout.solving.config import SolveConfig
from playout.solving.networks import Inputs, Regression, TrainState
from playout.solving.players import Weights
from playout.solving.rules import Rules


class SeatState(NamedTuple):
    best: State  # The DQN's: the best response.
    average: TrainState


class Gradient(NamedTuple):
    weights: Weights
    loss: jax.Array


# Each pair has the best response's and then the average policy's, or None where a memory is empty.
Batches = tuple[Columns | None, Columns | None]
Gradients = tuple[Gradient | None, Gradient | None]
Losses = list[jax.Array | None]


class SeatAgent:
    """A dueling double DQN and an average-policy network. It holds no state."""

    def __init__(self, config: SolveConfig, rules: Rules, width: int, seat: int) -> None:
        rng = np.random.default_rng([config.seed, 0, seat])
        self.inputs = Inputs(rules, seat, width, config.batch_size)
        settings = config.optimizer_of(policy=False).values()
        dqn = DQNConfig(double=True, target="hard", target_every=config.target_every, **settings)
        self._dqn = DQN(dqn, self.inputs.network(config, rng, dueling=True), rules.actions)
        average, optimizer = self.inputs.network(config, rng), config.optimizer_of(policy=True)
        self._average = Regression(average, networks.cross_entropy, optimizer)
        self.gradients = jax.jit(self._gradients)
        self.apply = jax.jit(self._apply)
        self.burst = jax.jit(self._burst)

    def init(self) -> SeatState:
        return SeatState(self._dqn.init({}), self._average.init())

    def _gradients(self, state: SeatState, batches: Batches) -> Gradients:
        best = average = None
        if batches[0] is not None:
            gradients, (loss, _, _) = self._dqn.gradients(state.best, batches[0])
            best = Gradient(gradients, loss)
        if batches[1] is not None:
            average = Gradient(*self._average.gradients(state.average, batches[1]))
        return best, average

    def _apply(self, state: SeatState, gradients: Gradients, rates: jax.Array) -> SeatState:
        """Clip each network's gradient, and step its own optimiser."""
        best, average = state
        if gradients[0] is not None:
            best = self._dqn.apply(best, gradients[0].weights, rates[0])
        if gradients[1] is not None:
            average = self._average.apply(average, gradients[1].weights, rates[1])
        return SeatState(best, average)

    def _burst(
        self, state: SeatState, stacks: Batches, rates: jax.Array
    ) -> tuple[SeatState, Losses]:
        def one(state: SeatState, batches: Batches) -> tuple[SeatState, Losses]:
            gradients = self._gradients(state, batches)
            return self._apply(state, gradients, rates), [g.loss if g else None for g in gradients]

        losses: Losses = [None, None]
        for network, alone in enumerate([(stacks[0], None), (None, stacks[1])]):
            if stacks[network] is not None:
                state, found = jax.lax.scan(one, state, alone)
                losses[network] = jax.tree.map(jax.numpy.mean, found[network])
        return state, losses


def seat_agents(config: SolveConfig, rules: Rules, width: int) -> list[SeatAgent]:
    return [SeatAgent(config, rules, width, seat) for seat in (0, 1)]


class ActorParams(NamedTuple):
    """All that playing a seat needs."""

    best: Weights
    average: Weights
    epsilon: float
    eta: float


class ParameterServer:
    """Holds one seat's weights and optimisers, and t, which its schedules follow.

    Actors get a running mean of the weights. Near an equilibrium, moves differ in value by less
    than the optimiser's noise, which would otherwise choose the best response.
    """

    def __init__(self, config: SolveConfig, agent: SeatAgent) -> None:
        self._config, self._agent = config, agent
        self.state = agent.init()
        self.t = 0
        self._smooth = self._weights()
        self.losses = [np.nan, np.nan]

    def actor_params(self) -> ActorParams:
        best, average = self._smooth
        return ActorParams(best, average, self._config.epsilon(self.t), self._config.eta(self.t))

    def for_gradients(self) -> SeatState:
        """The state without its optimisers, which workers do not need."""
        best, average = self.state
        bare = SeatState(best._replace(optimizer=None), average._replace(optimizer=None))
        return jax.tree.map(np.asarray, bare)

    def step(self, gradients: Sequence[Gradients]) -> None:
        """One update from the mean of the workers' gradients."""
        mean = averaged(gradients)
        self.state = self._agent.apply(self.state, mean, self._rates())
        self._record([gradient.loss if gradient else None for gradient in mean])

    def learn(self, stacks: Batches) -> None:
        """With no workers to wait for, all of an iteration's updates are one compiled call."""
        self.state, losses = self._agent.burst(self.state, stacks, self._rates())
        self._record(losses)

    def advance(self) -> None:
        """End an iteration."""
        self.t += 1
        latest, step = self._weights(), min(1.0, 2 / (self._config.recent_share * self.t))
        for weights, loss in zip(latest, self.losses, strict=True):
            networks.check_finite(weights, 0.0 if np.isnan(loss) else loss)
        self._smooth = jax.tree.map(lambda old, new: old + step * (new - old), self._smooth, latest)

    def save(self) -> Tree:
        return {"t": self.t, "state": networks.to_arrays(self.state), "smooth": self._smooth}

    def restore(self, saved: Tree) -> None:
        self.t, self.state = saved["t"], networks.from_arrays(self.state, saved["state"])
        self._smooth = saved["smooth"]

    def _weights(self) -> list[Weights]:
        return [networks.on_host(part.weights) for part in self.state]

    def _rates(self) -> np.ndarray:
        config = self._config
        rates = np.array([config.learning_rate, config.policy_learning_rate])
        return (rates * config.rate_scale(self.t)).astype(np.float32)

    def _record(self, losses: Losses) -> None:
        for network, loss in enumerate(losses):
            if loss is not None:
                self.losses[network] = float(loss)


def averaged(gradients: Sequence[Gradients]) -> Gradients:
    """The mean over the workers that have one. Their batches are of one size."""
    means = []
    for network in zip(*gradients, strict=True):
        given = [gradient for gradient in network if gradient is not None]
        means.append(jax.tree.map(lambda *g: sum(g) / len(g), *given) if given else None)
    return means[0], means[1]
