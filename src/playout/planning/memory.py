"""An estimate of a search's memory, to refuse one that the machine cannot hold."""

import tracemalloc

import numpy as np
import psutil

from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.config import ResolvedConfig
from playout.planning.contract import ActionRepeat, Outcome, States
from playout.planning.defaults import MAX_DEFAULT_ARCHIVE

_WAVE_SWARMS = 16  # About as many distinct ones as the backtracker holds.
_OTHER_SWARMS = 3
_PLAN_COPIES = 6
_ARCHIVE_BYTES = 2**28


def fitting_archive(simulator: ActionRepeat, seed: int) -> int:
    """The default size of an archive: a power of two."""
    fits = max(_ARCHIVE_BYTES // max(_walker_bytes(simulator, simulator.reset(seed)), 1), 1)
    return min(1 << fits.bit_length() - 1, MAX_DEFAULT_ARCHIVE)


def check_memory(simulator: ActionRepeat, config: ResolvedConfig) -> None:
    start, actions = simulator.reset(config.seed), Actions(simulator.action_space)
    walker = _walker_bytes(simulator, start)
    tree = 0.0
    if config.algo != "wave":
        most = config.max_walkers if config.adaptive else config.walkers
        plans = _PLAN_COPIES * 8 * config.horizon * actions.low.size
        keeps_plans = config.algo == "icem" or (config.algo == "fmc" and config.memory)
        swarms = most * (_OTHER_SWARMS * walker + keeps_plans * plans)
    else:
        swarms = (_WAVE_SWARMS * config.walkers + config.archive) * walker
        node = 24 + actions.low.nbytes + (start.observations.nbytes if config.record else 0)
        hold = config.dt_unit * max(config.min_dt, config.dt_mean * min(config.dt_factors))
        tree = 0 if config.prune else 2 * node * (config.samples or 0) / hold
    if swarms + tree > (memory := psutil.virtual_memory().total):
        remedy = (
            "Turn --prune on, or lower --samples"
            if tree > swarms
            else f"One state takes {walker / 1e6:,.2g} MB. Use fewer --walkers, a smaller "
            f"{'--archive' if config.algo == 'wave' else '--horizon'}, or make the "
            "environment's constant arrays read-only, so that copies share them"
        )
        raise PlayoutError(
            f"This search takes about {(swarms + tree) / 1e9:,.0f} GB, and this machine has "
            f"{memory / 1e9:,.0f} GB. {remedy}."
        )


def _walker_bytes(simulator: ActionRepeat, start: Outcome) -> int:
    action = Actions(simulator.action_space).idle(start.masks)
    return _retained(simulator, start.states, action) + start.observations.nbytes


def _retained(simulator: ActionRepeat, state: States, action: np.ndarray) -> int:
    """What one more state adds, which leaves out whatever states share."""
    tracing, once = tracemalloc.is_tracing(), np.ones(1, np.int64)
    tracemalloc.start()
    try:
        kept = [simulator.hold(state, action, once, False).outcome.states for _ in range(2)]
        before = tracemalloc.get_traced_memory()[0]
        del kept[0]
        return max(0, before - tracemalloc.get_traced_memory()[0])
    finally:
        if not tracing:
            tracemalloc.stop()
