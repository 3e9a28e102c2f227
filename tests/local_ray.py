"""A private Ray cluster of two nodes that stays on loopback. Tests start Ray in no other way.

Run as a program, it prints the cluster's address and keeps it up until its input closes. Left to
its defaults, a head node listens on every interface and contacts cloud metadata addresses. Each
setting here shuts one such default of Ray 2.61, so read them again when Ray is upgraded.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Makes 127.0.0.1 the node's address on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
}
NODE = {"num_cpus": 4, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 2**28}


@contextlib.contextmanager
def cluster():
    """Gives the environment variables with which a process can join, RAY_ADDRESS among them."""
    settings = QUIET | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # A head node that finds this file does not ask the cloud where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with subprocess.Popen(
            [sys.executable, __file__],
            env=os.environ | settings | {"HOME": home},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as keeper:
            ready = next((line for line in keeper.stdout if line.startswith("ready ")), None)
            assert ready, "the Ray cluster did not start"
            yield settings | {"RAY_ADDRESS": ready.split()[1]}
            keeper.communicate()


def keep():
    home = Path.home()
    assert QUIET.items() <= os.environ.items() and (home / "ray_bootstrap_config.yaml").exists()
    import ray
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # `ray start --head` would send one report even with usage statistics off.
    head = ray.init(
        address="local", include_dashboard=False, log_to_driver=False, _temp_dir=str(home), **NODE
    )
    address = head.address_info["gcs_address"]
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
    options = RayParams(gcs_address=address, node_ip_address="127.0.0.1", **ports, **NODE)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(ray.shutdown)
        second = Node(options, head=False)
        cleanup.callback(
            second.kill_all_processes, check_alive=False, allow_graceful=True, wait=True
        )
        deadline = time.monotonic() + 60
        while len(ray.nodes()) < 2:
            assert time.monotonic() < deadline, "the second node did not join"
            time.sleep(0.2)
        print("ready", address, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    keep()
