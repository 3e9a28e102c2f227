"""What both back ends offer."""

from concurrent.futures import Future
from typing import Any, Protocol


class ValueRef(Protocol):
    """A small stand-in for a published value, to pass to workers."""

    def fetch(self) -> Any:
        """In a worker: the value, or one that was published after it."""


class Worker(Protocol):
    """An object that lives in another process."""

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Queue a call. Calls run in order, and none runs twice.

        The future raises `PlayoutError` if the method did, and `WorkerError` on any other
        exception or if the worker dies.
        """

    def kill(self) -> None:
        """End it now, whatever it is doing."""


class Pool(Protocol):
    """Makes workers. They run on the CPU with one thread, and never outlive this process."""

    def start(self, parcel: bytes) -> Worker:
        """A worker that holds whatever the function in `parcel` makes. See `pack`."""

    def publish(self, value: Any) -> ValueRef:
        """Put a value where every worker can read it."""

    def close(self) -> None:
        """Release what the pool holds. Workers are killed by whoever started them."""
