"""What the rows of `metrics.jsonl` mean, whichever command wrote them."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

# A plan has several episodes, and a file of sequences several records. Each has curves of its own.
_PARTS = ("episode", "record")
_NOT_MEASURED = {*_PARTS, "steps", "updates", "eval_episodes", "action"}
_LARGEST = 1e150  # So that no sum, difference or square overflows.


class Row(NamedTuple):
    """A row's numbers, split into the run's position and the values measured there."""

    event: str
    part: str  # Such as "episode 2", counted from 1, or empty.
    position: dict[str, float]  # Counts of work, the budget's unit first, and then `seconds`.
    values: dict[str, float]


def parse_row(row: Mapping[str, object]) -> Row:
    """Values that are not finite numbers are left out."""
    numbers = {
        name: value
        for name, value in row.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST
    }
    # A fold's best energy so far is one curve, whichever event logs it.
    event = "" if "energy" in numbers else str(row.get("event", ""))
    part = next((f"{name} {numbers[name] + 1}" for name in _PARTS if name in numbers), "")
    if event == "pretraining":  # It takes no steps.
        counts: tuple[str, ...] = ("updates",)
    elif "samples" in numbers:  # A plan's `steps` is the length of its best episode.
        counts = ("samples",)
    else:
        counts = ("iterations", "steps", "step")
    position = {name: numbers.pop(name) for name in (*counts, "seconds") if name in numbers}
    values = {name: value for name, value in numbers.items() if name not in _NOT_MEASURED}
    return Row(event, part, position, values)


def read_rows(path: Path) -> Iterator[Row | None]:
    """Each row, or None for a damaged line. A last line that is still cut off is skipped."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if isinstance(row, dict):
                yield parse_row(row)
            elif line.endswith(b"\n") and line.strip():
                yield None
