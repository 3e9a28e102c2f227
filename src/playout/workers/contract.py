"""The protocols that both back ends implement."""

from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

Call = Future[Any]
"""The result of a worker's method, which is called by its name."""


class ValueRef(Protocol[T_co]):
    """A small reference to a published value, to pass to workers."""

    def fetch(self) -> T_co:
        """In a worker: the value, or one that was published after it."""


class Worker(Protocol):
    """An object that lives in another process."""

    def call(self, method: str, *arguments: object) -> Call:
        """Queue a call. Calls run in order, and none runs twice.

        The future raises `PlayoutError` if the method did, and `WorkerError` on any other
        exception or if the worker dies.
        """

    def kill(self) -> None:
        """End it now, whatever it is doing."""


class Pool(Protocol):
    """Makes workers. They run on the CPU with one thread, and never outlive this process."""

    def start(self, payload: bytes) -> Worker:
        """A worker that holds the object which the function in `payload` makes. See `pack`."""

    def publish(self, value: T) -> ValueRef[T]:
        """Put a value where every worker can read it."""

    def close(self) -> None:
        """Release what the pool holds. Workers are killed by whoever started them."""
