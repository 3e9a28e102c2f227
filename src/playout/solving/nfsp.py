"""Neural fictitious self-play (Heinrich and Silver, 2016).

In each iteration the workers play a batch of games, and then each seat's parameter server updates
its best response from replay and its average policy from a reservoir of best-response moves.
"""

from collections.abc import Callable

import numpy as np

from playout.replay.columns import Load, Saved
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.solving.config import SolveConfig
from playout.solving.executor import Executor, Job, T
from playout.solving.memories import join_saved, part_loader
from playout.solving.nfsp_agent import ParameterServer, seat_agents
from playout.solving.rules import Rules
from playout.solving.self_play import SelfPlay
from playout.solving.solver import Solver
from playout.solving.stats import GameStats


class NFSP(Solver):
    """A worker that is replaced gets its memories from the latest checkpoint."""

    def __init__(
        self, config: SolveConfig, rules: Rules, stats: GameStats, executor: Executor[SelfPlay]
    ) -> None:
        self._config, self._executor = config, executor
        self._local = executor.local
        agents = self._local.agents if self._local else seat_agents(config, rules, stats.width)
        self._servers = [ParameterServer(config, agent) for agent in agents]
        self._saved: list[Tree] = []  # Each worker's state, and the names of its parts.
        self._committed: tuple[list[Tree], Load] | None = None

    def iterate(self, most: int) -> dict[str, float]:
        config, servers, t = self._config, self._servers, self.iterations
        params = [server.actor_params() for server in servers]
        self.steps += sum(self._map(SelfPlay.play, [config.seed, 1, t], params))
        counts = config.updates, config.policy_updates
        if self._local is not None:
            rng = np.random.default_rng([config.seed, 2, t])
            for seat, server in enumerate(servers):
                server.learn(self._local.batches(seat, rng, counts))
        else:
            for update in range(max(counts)):
                wanted = [update < count for count in counts]
                states = [server.for_gradients() for server in servers]
                seed = [config.seed, 2, t, update]
                gradients = self._map(SelfPlay.gradients, seed, states, wanted)
                for seat, server in enumerate(servers):
                    server.step([found[seat] for found in gradients])
        metrics = {"epsilon": params[0].epsilon, "eta": params[0].eta}
        for seat, server in enumerate(servers):
            server.advance()
            metrics[f"q_loss_{seat}"], metrics[f"policy_loss_{seat}"] = server.losses
        self.iterations += 1
        self.updates += 2 * sum(counts)
        return metrics

    def policies(self) -> dict[str, Tree]:
        averages = [server.actor_params().average for server in self._servers]
        return {"network": {"networks": averages}}

    def save(self) -> tuple[Tree, Parts]:
        saved: list[Saved]
        if self._local is not None:
            saved = [self._local.save()]
        else:
            known = [(self._stored(worker)["parts"],) for worker in range(self._executor.size)]
            saved = [
                (state, {name: part.copy for name, part in parts.items()})
                for state, parts in self._executor.map(SelfPlay.send, known, self._initializer)
            ]
        self._saved = [{"state": state, "parts": sorted(parts)} for state, parts in saved]
        servers = [server.save() for server in self._servers]
        return {"servers": servers, "workers": self._saved}, join_saved(saved)[1]

    def restore(self, state: Tree, load: Load) -> None:
        for server, saved in zip(self._servers, state["servers"], strict=True):
            server.restore(saved)
        self._saved = state["workers"]
        self.committed(load)
        if self._local is not None:
            self._local.restore(self._saved[0]["state"], part_loader(load, 0))

    def committed(self, load: Load) -> None:
        self._committed = self._saved, load

    def _map(self, method: Callable[..., T], seed: list[int], *arguments: object) -> list[T]:
        jobs = [(*arguments, [*seed, worker]) for worker in range(self._executor.size)]
        return self._executor.map(method, jobs, self._initializer)

    def _stored(self, worker: int) -> Tree:
        return self._committed[0][worker] if self._committed else {"state": None, "parts": []}

    def _initializer(self, worker: int) -> tuple[str, Job]:
        if self._committed is None:
            return "receive", (None, {})
        stored, load = self._stored(worker), part_loader(self._committed[1], worker)
        return "receive", (stored["state"], {name: load(name) for name in stored["parts"]})
