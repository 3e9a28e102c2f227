"""From steps of a batched environment to blocks of n-step transitions."""

from typing import NamedTuple

import numpy as np

from playout.runs.files import Tree

Columns = dict[str, np.ndarray]

NEXT = ("observation", "mask")
"""The columns that a transition also has of the row that it bootstraps from."""

FOR_ACTING = ("guide", "history", "idle")
"""The columns of a view that are not stored."""


class Block(NamedTuple):
    """Consecutive rows of E environments, one environment after another.

    A row is one view: each observation once, and the true last one of each episode too. A block
    is complete in itself. So it opens with rows that closed the same recorder's previous block,
    which n-step returns and frame stacks need; replay does not store those a second time.
    """

    views: Columns  # [rows, ...]
    opens: np.ndarray  # bool [rows]: the row starts an episode
    bounds: np.ndarray  # [E + 1]: environment e has rows bounds[e] to bounds[e + 1]
    overlap: np.ndarray  # [E]: how many of its first rows the previous block also had
    row: np.ndarray  # [transitions]: where each starts
    next_row: np.ndarray  # [transitions]: the row that it bootstraps from
    action: np.ndarray  # [transitions, ...]
    reward: np.ndarray  # [transitions]: the first step's own reward
    n_step_return: np.ndarray  # [transitions]
    discount: np.ndarray  # [transitions]: 0 at termination, else γ to the steps spanned


def frames_of(view: Columns) -> int:
    """How many observations are stacked, in this view and so in samples of it."""
    return view["history"].shape[1] if "history" in view else 1


def transitions(block: Block, picks: np.ndarray, frames: int = 1) -> Columns:
    """Some of a block's transitions, with the keys that `Replay.sample` gives."""
    rows, following = block.row[picks], block.next_row[picks]

    def gather(name: str, index: np.ndarray) -> np.ndarray:
        if name != "observation" or frames == 1:
            return block.views[name][index]
        history = [index]
        for _ in range(frames - 1):
            history.insert(0, history[0] - ~block.opens[history[0]])
        return block.views[name][np.stack(history, axis=1)]

    return {
        **{name: gather(name, rows) for name in block.views},
        **{f"next_{name}": gather(name, following) for name in NEXT if name in block.views},
        "action": block.action[picks],
        "return": block.n_step_return[picks],
        "discount": block.discount[picks],
    }


def block_of(
    before: Columns,
    after: Columns,
    action: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    ended: np.ndarray,
    n_step: int,
    gamma: float,
) -> Block:
    """The block of whole episodes, from the views before and after each of their steps."""
    outcome = reward[:, None], terminated[:, None], ended[:, None]
    source, opens, bounds, overlap, _, row, next_row, n_step_return, discount = _lay_out(
        outcome, 0, len(action), -1, n_step, gamma
    )
    views = {
        name: np.concatenate([column, column[-1:], after[name][ended]]).take(source, axis=0)
        for name, column in before.items()
    }
    return Block(
        views, opens, bounds, overlap, row, next_row, action, reward, n_step_return, discount
    )


class Recorder:
    """Collects steps, and returns each transition once its n steps are known."""

    def __init__(self, view: Columns, n_step: int, gamma: float, frames: int = 1) -> None:
        self._n_step, self._gamma, self._frames = n_step, gamma, max(frames, frames_of(view))
        self._views = [_without_history(view)]  # One before each step, and the newest.
        self._steps: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []
        self._lasts: list[Columns | None] = []
        self._given = 0  # Leading steps that were returned, and stay only as frame history.
        self._shared = -1  # Leading steps that the previous block also had; -1 before any block.

    def record(
        self,
        action: np.ndarray,
        view: Columns,
        reward: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        last: Columns | None,
    ) -> None:
        """Record an action for each environment, followed by the fields of the `Step` it led to."""
        self._views.append(_without_history(view))
        self._steps.append((action, reward, terminated, truncated))
        self._lasts.append(last and _without_history(last))

    def take(self, flush: bool = False) -> Block | None:
        """The transitions that are ready. `flush` adds the newest too, with shorter returns."""
        count = len(self._steps)
        ready = count if flush else count - self._n_step + 1
        if ready <= self._given:
            return None
        action, *outcomes = map(np.concatenate, zip(*self._steps, strict=True))
        reward, terminated, truncated = (column.reshape(count, -1) for column in outcomes)
        outcome = reward, terminated, terminated | truncated
        source, opens, bounds, overlap, step, row, next_row, n_step_return, discount = _lay_out(
            outcome, self._given, ready, self._shared, self._n_step, self._gamma
        )
        every = self._views + [last for last in self._lasts if last is not None]
        views = {
            name: np.concatenate([view[name] for view in every]).take(source, axis=0)
            for name in every[0]
            if name not in FOR_ACTING
        }
        if "idle" in self._views[0]:  # A step that was spent on a reset is no transition.
            real = ~np.concatenate([view["idle"] for view in self._views])[step]
            step, row, next_row = step[real], row[real], next_row[real]
            n_step_return, discount = n_step_return[real], discount[real]
        drop = max(0, ready - (self._frames - 1))
        del self._views[:drop], self._steps[:drop], self._lasts[:drop]
        self._given, self._shared = ready - drop, count - drop
        action = action.take(step, axis=0)
        return Block(
            views, opens, bounds, overlap, row, next_row, action, reward.take(step),
            n_step_return, discount,
        )  # fmt: skip

    def save(self) -> Tree:
        return {
            "views": {name: np.array([v[name] for v in self._views]) for name in self._views[0]},
            "steps": [np.array(column) for column in zip(*self._steps, strict=True)],
            "lasts": list(self._lasts),
            "given": self._given,
            "shared": self._shared,
        }

    def restore(self, state: Tree) -> None:
        views = state["views"]
        self._views = [dict(zip(views, v, strict=True)) for v in zip(*views.values(), strict=True)]
        self._steps = list(zip(*state["steps"], strict=True))
        self._lasts = list(state["lasts"])
        self._given, self._shared = state["given"], state["shared"]


def _without_history(view: Columns) -> Columns:
    return {k: v for k, v in view.items() if k != "history"} if "history" in view else view


def _lay_out(
    outcome: tuple[np.ndarray, ...], first: int, stop: int, shared: int, n_step: int, gamma: float
) -> tuple[np.ndarray, ...]:
    """Order `[T, E]` steps into rows, and make the transitions of steps `first` to `stop`.

    `source` indexes the T + 1 views followed by the last views, and `step` the flattened steps.
    """
    ended = outcome[2]
    steps, envs = ended.shape
    views = np.arange((steps + 1) * envs).reshape(steps + 1, envs).T
    taken = np.ones((envs, steps + 1), np.int64)  # The last view of an episode takes a row too.
    taken[:, :steps] += ended.T
    place = taken.cumsum().reshape(taken.shape) - taken  # The row of each view.
    t, e = ended.nonzero()
    source, opens = np.empty(views.size + len(t), np.int64), np.zeros(views.size + len(t), bool)
    source[place] = views
    source[place[e, t] + 1] = np.arange(views.size, len(source))
    opens[place[:, 0]] = opens[place[e, t + 1]] = True
    bounds = np.concatenate([place[:, 0], [len(source)]])
    overlap = place[:, shared] + 1 - place[:, 0] if shared >= 0 else np.zeros(envs, np.int64)
    step, row = views[:, first:stop].ravel(), place[:, first:stop].ravel()
    span, total, discount = (x.T.ravel() for x in _returns(outcome, first, stop, n_step, gamma))
    return source, opens, bounds, overlap, step, row, row + span, total, discount


def _returns(
    outcome: tuple[np.ndarray, ...], first: int, stop: int, n_step: int, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For steps `first` to `stop`: how many steps each return spans, its sum and its discount."""
    reward, terminated, ended = outcome
    total = reward[first:stop].astype(np.float64)
    span, weight = np.ones(total.shape, np.int64), gamma
    discount = np.where(terminated[first:stop], 0.0, gamma)
    live = ~ended
    going = live[first:stop]
    for later in range(first + 1, min(first + n_step, len(reward))):
        rows = slice(later, later + stop - first)
        count = len(reward[rows])
        going = going[:count]
        total[:count] += going * weight * reward[rows]
        span[:count] += going
        weight *= gamma
        np.copyto(discount[:count], ~terminated[rows] * weight, where=going)
        going = going & live[rows]
    return span, total.astype(np.float32), discount.astype(np.float32)
