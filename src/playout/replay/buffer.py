"""The replay buffer: a ring of rows, sampled uniformly, by age or by priority."""

import math

import numpy as np

from playout.replay.blocks import FOR_ACTING, NEXT, Block, Columns
from playout.replay.columns import ColumnStore, Layout, Load, Saved, check_fits, row_bytes
from playout.replay.priorities import PriorityTree
from playout.runs.files import Tree

_TREE_BYTES = 10
_MIN_ERROR = 1e-4  # Keeps a transition with no error drawable.


def layout_for(view: Columns, action: np.ndarray, frames: int = 1) -> Layout:
    """The columns that store views and actions like these, which have a leading batch axis."""
    given = {**view, "action": action}
    layout = {name: (a.shape[1:], a.dtype) for name, a in given.items() if name not in FOR_ACTING}
    links = ["ahead", "behind"] if frames > 1 else ["ahead"]
    layout |= dict.fromkeys(["return", "discount"], ((), np.dtype(np.float32)))
    return layout | dict.fromkeys(links, ((), np.dtype(np.int32)))


class Replay:
    """Holds the newest `capacity` rows of the blocks that it is given.

    A row's id counts the rows written before it, and the row lies in slot `id % capacity`. So the
    id is also its write counter: it tells whether the row is still there. `ahead` is the distance
    to the row that a transition bootstraps from, and 0 for a row that is no transition (yet).
    `behind` is the distance to the episode's previous row, for stacking `frames` observations.
    `alpha` is the priority exponent, or None for no priorities. A drawn row's age, as a share of
    the oldest's, is then a uniform number to the power of 1 + `recency`.
    """

    def __init__(
        self,
        layout: Layout,
        capacity: int,
        alpha: float | None = None,
        frames: int = 1,
        recency: float = 0.0,
    ) -> None:
        each = row_bytes(layout) + (0 if alpha is None else _TREE_BYTES)
        check_fits(capacity, each)
        self.capacity, self.bytes = capacity, capacity * each
        self.window = capacity  # Uniform sampling draws from only this many of the newest rows.
        self.written = 0
        self.transitions = 0  # How many can be drawn now.
        self._store = ColumnStore(layout, capacity)
        self.columns = self._store.columns
        self._drawn = [name for name in layout if name not in ("ahead", "behind")]
        self._alpha = alpha or 0.0
        self._frames, self._recency = frames, recency
        self.tree = None if alpha is None else PriorityTree(capacity)
        self._max_weight = 1.0
        self._version = 0
        self._previous: dict[str, list[np.ndarray]] = {}  # Each source's last ids and bounds.

    def add(self, block: Block, source: str = "", errors: np.ndarray | None = None) -> None:
        """Store a block. Those of one `source` come from one recorder, in order, with none lost.

        `errors` gives the transitions their first priorities, in place of the highest so far.
        """
        if 2 * len(block.opens) > self.capacity:
            raise ValueError(f"A block of {len(block.opens)} rows is over half of the buffer.")
        ids, new = self._assign_ids(block, self._previous.get(source))
        self._previous[source] = [ids, block.bounds]
        self.written += len(new)
        columns, slots = self.columns, ids % self.capacity
        fresh, starts = slots[new], slots[block.row]
        self.transitions += len(starts) - int(np.count_nonzero(columns["ahead"][fresh]))
        for name, values in block.views.items():
            columns[name][fresh] = values[new]
        if self._frames > 1:
            columns["behind"][fresh] = np.where(block.opens[new], 0, ids[new] - ids[new - 1])
        columns["ahead"][fresh] = 0
        columns["ahead"][starts] = ids[block.next_row] - ids[block.row]
        columns["action"][starts] = block.action
        columns["return"][starts] = block.n_step_return
        columns["discount"][starts] = block.discount
        self._mark(slots)
        if self.tree is not None:
            self.tree.set(fresh, np.zeros(len(fresh), np.float32))
            top = np.full(len(starts), self._max_weight)
            self.tree.set(starts, top if errors is None else self._weights(errors))

    def sample(
        self, rng: np.random.Generator, shape: tuple[int, ...], beta: float = 1.0
    ) -> tuple[Columns, np.ndarray]:
        """Transitions and their ids, with leading axes `shape`, whose last is the batch.

        The keys are the view's columns, `action`, `return`, `discount`, `next_observation`,
        `next_mask` if there are masks, and with priorities `weight`: importance weights whose
        largest in each batch is 1. Stacked frames get a new axis after the batch, oldest first.
        """
        slots = self._draw(rng, math.prod(shape)).reshape(shape)
        batch = {name: self._gather(name, slots) for name in self._drawn}
        batch |= self.following((slots + self.columns["ahead"].take(slots)) % self.capacity)
        if self.tree is not None:
            weights = self.tree.leaves.take(slots).astype(np.float32)
            batch["weight"] = (weights.min(axis=-1, keepdims=True) / weights) ** np.float32(beta)
        return batch, self._ids(slots)

    def following(self, slots: np.ndarray) -> Columns:
        """The columns of a batch whose transitions bootstrap from these slots."""
        return {f"next_{name}": self._gather(name, slots) for name in NEXT if name in self.columns}

    def update_priorities(self, ids: np.ndarray, errors: np.ndarray) -> None:
        """Set priorities from errors. Rows overwritten since they were sampled are skipped."""
        if self.tree is None:
            return
        ids, slots = ids.ravel(), ids.ravel() % self.capacity
        live = (ids >= self.written - self.capacity) & (self.columns["ahead"].take(slots) > 0)
        self.tree.set(slots[live], self._weights(errors.ravel())[live])

    def save(self) -> Saved:
        """A small state, and the rows as parts, of which a checkpoint writes only the changed."""
        rows = min(self.written, self.capacity)
        store, parts = self._store.save(rows)
        state = {
            "store": store,
            "written": self.written,
            "transitions": self.transitions,
            "version": self._version,
            "previous": dict(self._previous),
            "top_weight": self._max_weight,
            "weights": None if self.tree is None else self.tree.leaves[:rows].astype(np.float32),
        }
        return state, parts

    def restore(self, state: Tree, load: Load) -> None:
        self._store.restore(state["store"], load)
        self.written, self.transitions = state["written"], state["transitions"]
        self._version, self._previous = state["version"], dict(state["previous"])
        self._max_weight = state["top_weight"]
        if self.tree is not None:
            self.tree.set(np.arange(len(state["weights"])), state["weights"])

    def _assign_ids(
        self, block: Block, previous: list[np.ndarray] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The id of each of a block's rows, and the rows that are not stored yet."""
        ids = np.full(len(block.opens), -1)
        if previous is not None and block.overlap.any():
            previous_ids, previous_bounds = previous
            first = previous_bounds[1:] - block.overlap
            # Rows may have been overwritten since this source's last block.
            kept = previous_ids.take(first, mode="clip") >= self.written + len(ids) - self.capacity
            env, offset = (
                np.arange(block.overlap.max()) < (block.overlap * kept)[:, None]
            ).nonzero()
            ids[block.bounds[env] + offset] = previous_ids[first[env] + offset]
        new = (ids < 0).nonzero()[0]
        ids[new] = np.arange(self.written, self.written + len(new))
        return ids, new

    def _mark(self, slots: np.ndarray) -> None:
        self._version += 1
        self._store.mark(slots, self._version)

    def _weights(self, errors: np.ndarray) -> np.ndarray:
        weights = (np.abs(errors, dtype=np.float32) + _MIN_ERROR) ** np.float32(self._alpha)
        top = float(weights.max(initial=0.0))
        if not np.isfinite(top):
            raise ValueError("A priority is NaN or infinite.")
        self._max_weight = max(self._max_weight, top)
        return weights

    def _ids(self, slots: np.ndarray) -> np.ndarray:
        lap, head = divmod(self.written, self.capacity)
        return slots + np.where(slots < head, lap * self.capacity, (lap - 1) * self.capacity)

    def _draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        slots = self._propose(rng, count)
        while not (ahead := self.columns["ahead"].take(slots)).all():
            missing = np.flatnonzero(ahead == 0)
            slots[missing] = self._propose(rng, len(missing))
        return slots

    def _propose(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if not self.transitions:
            raise ValueError("The replay buffer holds no transition.")
        held = min(self.written, self.capacity)
        if self.tree is not None:
            slots = self.tree.find(rng.random(count))
        elif self._recency:
            ages = min(held, self.window) * rng.random(count) ** (1 + self._recency)
            slots = (self.written - 1 - ages.astype(np.int64)) % self.capacity
        elif self.window < held:
            slots = (self.written - 1 - rng.integers(self.window, size=count)) % self.capacity
        else:
            slots = rng.integers(held, size=count)
        if self._frames > 1:
            self._drop_incomplete(slots)
        return slots

    def _drop_incomplete(self, slots: np.ndarray) -> None:
        """Stop drawing transitions whose earlier frames have been overwritten."""
        lost = self._history(slots)[..., 0] < self.written - self.capacity
        incomplete = np.unique(slots[lost & (self.columns["ahead"][slots] > 0)])
        self.columns["ahead"][incomplete] = 0
        self.transitions -= len(incomplete)
        self._mark(incomplete)
        if self.tree is not None:
            self.tree.set(incomplete, np.zeros(len(incomplete), np.float32))

    def _history(self, slots: np.ndarray) -> np.ndarray:
        """The ids of each row's frames. An episode's first frame is repeated for earlier ones."""
        ids = [self._ids(slots)]
        for _ in range(self._frames - 1):
            ids.append(ids[-1] - self.columns["behind"].take(ids[-1] % self.capacity))
        return np.stack(ids[::-1], axis=-1)

    def _gather(self, name: str, slots: np.ndarray) -> np.ndarray:
        if self._frames > 1 and name == "observation":
            slots = self._history(slots) % self.capacity
        return self.columns[name].take(slots, axis=0)
