"""Deep CFR (Brown et al., 2019), with the exact average of Single Deep CFR (Steinberger, 2019).

In each iteration, for each seat: traverse with the advantage networks, store the samples with
weight t, and fit that seat's advantage network and the other's average-policy network.
"""

import itertools
import math
from pathlib import Path

import numpy as np

from playout.replay.blocks import Columns
from playout.replay.columns import Load
from playout.replay.reservoir import Reservoir
from playout.replay.shards import ShardedReservoir
from playout.runs.files import Tree, sync_folder
from playout.runs.folder import Parts
from playout.solving import networks
from playout.solving.config import SolveConfig
from playout.solving.executor import Executor
from playout.solving.exploitability import realization
from playout.solving.memories import Memory, MergedMemory, join_saved, part_loader
from playout.solving.networks import Inputs, Regression
from playout.solving.players import Networks, Weights, regret_matching
from playout.solving.rules import Rules
from playout.solving.solver import Solver
from playout.solving.stats import GameStats, observation_layout
from playout.solving.traversal import Traverser
from playout.solving.tree_rules import TreeRules

_JOB_NODES = 50_000
_STACK_CELLS = 2**24  # Features in the batches of one compiled call.


class _Learner:
    """One network of one seat, with its memory."""

    def __init__(
        self, config: SolveConfig, inputs: Inputs, memory: Memory, policy: bool, seat: int
    ) -> None:
        self._config, self._inputs, self.memory = config, inputs, memory
        self._optimizer = config.optimizer_of(policy)
        self._updates = config.policy_updates if policy else config.updates
        self._fresh = not policy and not config.warm_start
        network = inputs.network(config, np.random.default_rng([config.seed, 0, seat, int(policy)]))
        loss = networks.cross_entropy if policy else networks.squared_error
        self._regression = Regression(network, loss, self._optimizer)
        self.state = self._regression.init()

    @property
    def weights(self) -> Weights:
        return networks.on_host(self.state.weights)

    def learn(self, t: int, width: int, rng: np.random.Generator) -> tuple[float, int]:
        """Fit the memory, at a rate that falls linearly to 0. Gives the loss and the updates."""
        config, losses = self._config, []
        if not len(self.memory):
            return math.nan, 0
        if self._fresh:
            self.state = self._regression.init(self._inputs.network(config, rng))
        rate = self._optimizer.learning_rate * (1 if self._fresh else config.rate_scale(t))
        rates = np.linspace(rate, 0, self._updates, endpoint=False, dtype=np.float32)
        calls = math.ceil(len(rates) / max(1, _STACK_CELLS // (config.batch_size * width)))
        for some in np.array_split(rates, calls):
            batches = self._inputs.prepare(self.memory.sample(rng, (len(some), config.batch_size)))
            self.state, loss = self._regression.burst(self.state, batches, some)
            losses.append(float(loss))
        networks.check_finite(self.weights, sum(losses))
        return sum(losses) / calls, len(rates)


class DeepCFR(Solver):
    """Its results do not depend on how many workers share the traversals."""

    def __init__(
        self, config: SolveConfig, rules: Rules, stats: GameStats, executor: Executor, shards: Path
    ) -> None:
        self._config, self._rules, self._stats, self._executor = config, rules, stats, executor
        self._shards = shards
        self._tree = rules.tree if isinstance(rules, TreeRules) else None
        self._learners: list[_Learner] = []  # Each seat's advantages, then each one's average.
        for policy, seat in itertools.product((False, True), (0, 1)):
            inputs = Inputs(rules, seat, stats.width, config.batch_size)
            memory = self._memory(
                seat, shards / f"{'strategies' if policy else 'advantages'}-{seat}"
            )
            self._learners.append(_Learner(config, inputs, memory, policy, seat))
        # The exact average. With a tree it is summed as it goes, and no network need be kept.
        self._sums = np.zeros(0 if self._tree is None else self._tree.sequences[-1])
        self._snapshots: list[list[Weights]] = [[], []]

    def iterate(self, most: int) -> dict[str, float]:
        t, config = self.iterations + 1, self._config
        rng = np.random.default_rng([config.seed, 1, t])
        metrics = {}
        for seat in (0, 1):
            advantages, strategies = self._learners[seat], self._learners[3 - seat]
            current = [learner.weights for learner in self._learners[:2]]
            jobs = [
                (seat, current, count, [config.seed, 2, t, seat, job])
                for job, count in enumerate(self._job_sizes())
            ]
            for samples in self._executor.map(Traverser.traverse, jobs):
                self._store(advantages.memory, samples.advantages, t, rng)
                self._store(strategies.memory, samples.strategies, t, rng)
            fits = {f"advantage_loss_{seat}": advantages, f"policy_loss_{1 - seat}": strategies}
            for name, learner in fits.items():
                metrics[name], updates = learner.learn(t, self._stats.width, rng)
                self.updates += updates
        current = [learner.weights for learner in self._learners[:2]]
        if self._tree is None:
            for kept, weights in zip(self._snapshots, current, strict=True):
                kept.append(weights)
        else:
            table = Networks(self._rules, current, regret_matching).table(self._tree)
            self._sums += t * realization(self._tree, table)
        self.iterations = t
        return metrics | {"memory_rows": sum(len(learner.memory) for learner in self._learners)}

    def policies(self) -> dict[str, Tree]:
        network = {"networks": [learner.weights for learner in self._learners[2:]]}
        if self._tree is not None:
            return {"exact": {"table": self._tree.normalized(self._sums)}, "network": network}
        exact = {"mixture": self._stacks()} if self.iterations else network
        return {"exact": exact, "network": network}

    def save(self) -> tuple[Tree, Parts]:
        for folder in self._shards.glob("*-[01]"):
            sync_folder(folder)
        memories, parts = join_saved([learner.memory.save() for learner in self._learners])
        fits = [networks.to_arrays(learner.state) for learner in self._learners]
        average = {"sums": self._sums, "kept": self._stacks()}
        return {"memories": memories, "fits": fits, **average}, parts

    def restore(self, state: Tree, load: Load) -> None:
        for number, learner in enumerate(self._learners):
            learner.state = networks.from_arrays(learner.state, state["fits"][number])
            learner.memory.restore(state["memories"][number], part_loader(load, number))
        self._sums[:] = state["sums"]
        self._snapshots = [
            [dict(zip(stack, arrays, strict=True)) for arrays in zip(*stack.values(), strict=True)]
            for stack in state["kept"]
        ]

    def committed(self, load: Load) -> None:
        for memory in self._sharded():
            memory.commit()

    def wants_checkpoint(self) -> bool:
        return any(memory.uncommitted for memory in self._sharded())

    def _sharded(self) -> list[ShardedReservoir]:
        memories = (learner.memory for learner in self._learners)
        return [memory for memory in memories if isinstance(memory, ShardedReservoir)]

    def _memory(self, seat: int, folder: Path) -> Memory:
        config, actions = self._config, (self._rules.actions,)
        if self._tree is not None and config.merge:
            return MergedMemory(self._tree.legal[self._tree.of(seat)])
        layout = observation_layout(self._rules)
        layout |= {"target": (actions, np.float32), "weight": ((), np.float32)}
        if config.disk_gb:
            return ShardedReservoir(layout, config.reservoir, folder, int(config.disk_gb * 1e9 / 4))
        return Reservoir(layout, config.reservoir)

    def _job_sizes(self) -> list[int]:
        """How many traversals each job makes."""
        total = self._config.traversals
        jobs = min(total, 2 * math.ceil(total * self._stats.traversal / (2 * _JOB_NODES)))
        return [total // jobs + (job < total % jobs) for job in range(jobs)]

    def _store(
        self, memory: Memory, pieces: list[Columns], t: int, rng: np.random.Generator
    ) -> None:
        if pieces:
            rows = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
            memory.add(rows | {"weight": np.full(len(rows["mask"]), t, np.float32)}, rng)
            self.steps += len(rows["mask"])

    def _stacks(self) -> list[Weights]:
        return [
            {name: np.stack([weights[name] for weights in kept]) for name in (kept or [{}])[0]}
            for kept in self._snapshots
        ]
