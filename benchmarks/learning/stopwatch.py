"""Runs a `playout` command, and adds to its JSON the seconds spent inside a few calls."""

import contextlib
import gc
import io
import json
import sys
import time
from typing import Any

gc.set_threshold(100_000, 20, 100)  # As the command does before it imports anything large.

from playout.cli.main import main  # noqa: E402
from playout.learning.algorithms.actor_critic import ActorCritic  # noqa: E402
from playout.learning.algorithms.dqn import DQN  # noqa: E402
from playout.learning.qfunction import QFunction  # noqa: E402
from playout.nets.threads import allow_process_settings  # noqa: E402
from playout.runs.runner import Runner  # noqa: E402

inside: dict[str, float] = {}


def watch(name: str, owner: type, method: str, compiles: bool) -> None:
    original = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = original(*arguments)
        counts = name in inside or not compiles  # The first call traces and compiles.
        inside[name] = inside.get(name, 0.0) + counts * (time.perf_counter() - began)
        return result

    setattr(owner, method, timed)


if __name__ == "__main__":
    watch("updates", DQN, "update", compiles=True)
    watch("acting", QFunction, "greedy", compiles=True)
    watch("updates", ActorCritic, "update", compiles=True)
    watch("acting", ActorCritic, "act", compiles=True)
    watch("checkpoints", Runner, "_checkpoint", compiles=False)
    allow_process_settings()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        code = main([*sys.argv[1:], "--json"])
    if code == 0:
        print(json.dumps(json.loads(output.getvalue()) | {"inside": inside}))
    gc.freeze()
    sys.exit(code)
