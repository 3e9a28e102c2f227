"""Choosing a back end."""

import contextlib
import os
import re
from typing import NamedTuple

from playout.errors import PlayoutError
from playout.workers.contract import Pool

_ADDRESS = re.compile(r"(ray://)?(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):(\d{1,5})")


class Address(NamedTuple):
    host: str
    port: int
    scheme: str = ""  # "ray://" for Ray Client.

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}{host}:{self.port}"


def parse_address(address: str) -> Address | None:
    """The address of a Ray cluster, or None for the one that runs on this machine.

    Ray starts a cluster when it is given `local` or nothing, so only these forms get through.
    """
    source = "--ray"
    if address == "auto" and os.environ.get("RAY_ADDRESS"):  # Ray would read it in our place.
        source, address = "RAY_ADDRESS", os.environ["RAY_ADDRESS"]
    if address == "auto":
        return None
    match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if match is None or not 0 < int(match[4]) < 2**16:
        raise PlayoutError(
            f"{source} must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}. Playout joins "
            "a running Ray cluster, and never starts one. For processes on this machine, leave "
            "--ray out."
        )
    return Address(match[2] or match[3], int(match[4]), match[1] or "")


def check_ray(ray: str | None, workers: int, name: str = "actors") -> None:
    """Refuse, before any slow work, an address that is no cluster's or that nothing would use."""
    if ray is not None:
        parse_address(ray)
        if not workers:
            raise PlayoutError(f"--ray says where {name} run, and there are none. Add --{name} N.")


def open_pool(ray: str | None, workers: int, preload: str = "") -> contextlib.closing[Pool]:
    """Local processes, or the Ray cluster at `ray`, which needs a free CPU for each worker.

    With a module to `preload`, local processes start at once, and import it while they wait.
    """
    if ray is None:
        from playout.workers.local import LocalPool

        return contextlib.closing(LocalPool(workers, preload))
    address = parse_address(ray)
    from playout.workers.cluster import RayPool

    return contextlib.closing(RayPool(address, workers))


def cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
