"""The table of a program's labels."""

from playout.errors import PlayoutError, did_you_mean
from playout.problems.pipeline.source import quoted


class Labels(dict[str, int]):
    """Addresses by name. Case matters only where two labels differ in nothing else."""

    def __init__(self) -> None:
        self._spellings: dict[str, set[str]] = {}

    def place(self, name: str, address: int) -> None:
        self[name] = address
        self._spellings.setdefault(name.lower(), set()).add(name)

    def find(self, name: str) -> int | None:
        alike = self._spellings.get(name.lower(), ())
        return self[min(alike)] if len(alike) == 1 else self.get(name)

    def address(self, name: str) -> int:
        if (address := self.find(name)) is None:
            remedy = did_you_mean(name[:40], list(self)[:2000])
            raise PlayoutError(f"There is no label {quoted(name)}.{remedy}")
        return address
