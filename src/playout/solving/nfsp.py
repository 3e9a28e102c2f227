"""Neural fictitious self-play (Heinrich and Silver, 2016).

In each iteration the workers play a batch of games, and then each seat's parameter server updates
its best response from replay and its average policy from a reservoir of best-response moves.
"""

from typing import Any

import numpy as np

from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.solving.config import SolveConfig
from playout.solving.memories import joined, share_of
from playout.solving.nfsp_agent import ParameterServer, SeatAgent
from playout.solving.rules import Rules
from playout.solving.self_play import SelfPlay
from playout.solving.solver import Load
from playout.solving.survey import Survey
from playout.solving.team import Alone, Team


class NFSP:
    """A `Solver`. A worker that is replaced gets its memories from the latest checkpoint."""

    def __init__(self, config: SolveConfig, rules: Rules, survey: Survey, team: Team) -> None:
        self._config, self._team = config, team
        self._here: SelfPlay | None = team.worker if isinstance(team, Alone) else None
        self._servers = [
            ParameterServer(
                config,
                self._here.agents[seat]
                if self._here
                else SeatAgent(config, rules, survey.width, seat),
            )
            for seat in (0, 1)
        ]
        self._saved: list[Tree] = []  # Each worker's state, and the names of its parts.
        self._committed: tuple[list[Tree], Load] | None = None
        self.iterations = self.steps = self.updates = 0

    def iterate(self, most: int) -> dict[str, float]:
        config, servers, t = self._config, self._servers, self.iterations
        served = [server.serve() for server in servers]
        self.steps += sum(self._ask("play", [config.seed, 1, t], served))
        counts = config.updates, config.policy_updates
        if self._here is not None:
            rng = np.random.default_rng([config.seed, 2, t])
            for seat, server in enumerate(servers):
                server.learn(self._here.batches(seat, rng, counts))
        else:
            for update in range(max(counts)):
                wanted = [update < count for count in counts]
                states = [server.for_gradients() for server in servers]
                gradients = self._ask("gradients", [config.seed, 2, t, update], states, wanted)
                for seat, server in enumerate(servers):
                    server.step([found[seat] for found in gradients])
        metrics = {"epsilon": served[0].epsilon, "eta": served[0].eta}
        for seat, server in enumerate(servers):
            server.advance()
            metrics[f"q_loss_{seat}"], metrics[f"policy_loss_{seat}"] = server.losses
        self.iterations += 1
        self.updates += 2 * sum(counts)
        return metrics

    def policies(self) -> dict[str, Tree]:
        return {"network": {"networks": [server.serve().average for server in self._servers]}}

    def save(self) -> tuple[Tree, Parts]:
        saved: list[Any]
        if self._here is not None:
            saved = [self._here.save()]
        else:
            known = [(self._stored(place)["parts"],) for place in range(self._team.size)]
            saved = [
                (state, {name: (lambda part=part: part) for name, part in parts.items()})
                for state, parts in self._team.map("send", known, self._briefing)
            ]
        self._saved = [{"state": state, "parts": sorted(parts)} for state, parts in saved]
        servers = [server.save() for server in self._servers]
        return {"servers": servers, "workers": self._saved}, joined(saved)[1]

    def restore(self, state: Tree, load: Load) -> None:
        for server, saved in zip(self._servers, state["servers"], strict=True):
            server.restore(saved)
        self._saved = state["workers"]
        self.committed(load)
        if self._here is not None:
            self._here.restore(self._saved[0]["state"], share_of(load, 0))

    def committed(self, load: Load) -> None:
        self._committed = self._saved, load

    def wants_checkpoint(self) -> bool:
        return False

    def _ask(self, method: str, seed: list[int], *arguments: Any) -> list[Any]:
        jobs = [(*arguments, [*seed, place]) for place in range(self._team.size)]
        return self._team.map(method, jobs, self._briefing)

    def _stored(self, place: int) -> Tree:
        return self._committed[0][place] if self._committed else {"state": None, "parts": []}

    def _briefing(self, place: int) -> tuple[Any, ...]:
        stored, parts = self._stored(place), {}
        if self._committed:
            parts = {name: share_of(self._committed[1], place)(name) for name in stored["parts"]}
        return "receive", stored["state"], parts
