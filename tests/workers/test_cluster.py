"""The Ray back end, on a real cluster of two nodes."""

import importlib.util
import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import local_ray
import pytest
from helpers import (
    SMALL_FLAGS,
    assert_all_end,
    assert_same_weights,
    command,
    command_here,
    metrics,
    start,
    wait_for_step,
)
from toy_games import DEEP, NFSP, flags

from playout import PlayoutError
from playout.workers import cluster as back_end
from playout.workers.pool import open_pool

pytestmark = [
    pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs the ray extra"),
    pytest.mark.unoptimized,
]
IMPATIENT = {"playout.workers.cluster._CONNECT_SECONDS": 2}


@pytest.fixture(scope="module")
def cluster():
    with local_ray.cluster() as settings:
        yield settings


@pytest.fixture(autouse=True)
def address(cluster, monkeypatch):
    for name, value in cluster.items():
        monkeypatch.setenv(name, value)
    return cluster["RAY_ADDRESS"]


def mishap(**kwargs):
    kwargs = json.dumps({"folder": str(Path.cwd()), **kwargs})
    return ["train", "probes:Mishap", "--env-kwargs", kwargs, "--out", "run", "--json"]


def workers():
    """From each Ray worker's process to its node."""
    nodes = {int(p.name[8:]): p.read_text().split()[1] for p in Path().glob("process-*")}
    return {pid: node for pid, node in nodes.items() if node != "None"}


def test_cartpole_is_solved_on_both_nodes_though_an_actor_dies(address):
    done = command(*mishap(how="die", once=True), "--actors", 2, "--ray", address, "--stop-at", 475)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["stop_reason"] == "stop_at"
    assert metrics("run", "training")[-1]["restarts"] == 1
    assert len(workers()) == 3 and len(set(workers().values())) == 2
    assert_all_end(workers())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_actor_outlives_the_run(number):
    process = start(*mishap(), *SMALL_FLAGS, "--actors", 1, "--ray", "auto", "--steps", 10**7,
                    "--eval-every", 1000)  # fmt: skip
    wait_for_step("run", 1000, process)
    process.send_signal(number)
    out, _ = process.communicate(timeout=60)
    assert number == signal.SIGKILL or json.loads(out)["stop_reason"] == "interrupted"
    assert_all_end(workers())


def test_ppo_learns_the_same_on_ray_as_in_local_processes(address):
    flags = ["CartPole-v1", "--algo", "ppo", "--actors", 1, "--steps", 2048, "--no-eval"]
    for run, out, where in ((command, "ray", ["--ray", address]), (command_here, "local", [])):
        done = run("train", *flags, *where, "--out", f"on-{out}")
        assert done.returncode == 0, done.stderr
    assert_same_weights("on-ray", "on-local")


def test_a_cluster_that_is_too_small_is_refused(address):
    done = command("train", "CartPole-v1", "--actors", 9, "--ray", address, constants=IMPATIENT)
    assert done.returncode == 2 and "has 8 CPUs free" in done.stderr
    assert not Path("runs").exists()


WATCH_THEN_LEAVE = """
import time, ray
ray.init(address="auto", log_to_driver=False)
ray.util.placement_group([{"CPU": 1}] * 8).wait(30)
print("full", flush=True)
while not any(g["state"] == "PENDING" for g in ray.util.placement_group_table().values()):
    time.sleep(0.1)
time.sleep(3)
"""


def test_cpus_are_asked_for_and_waited_for(address, monkeypatch):
    """As an autoscaler does, the other job makes room only once it sees a pending request."""
    monkeypatch.setenv("PLAYOUT_RAY_WAIT", "60")
    other = subprocess.Popen([sys.executable, "-c", WATCH_THEN_LEAVE], stdout=subprocess.PIPE)
    try:
        assert b"full\n" in iter(other.stdout.readline, b"")
        flags = ["--samples", 300, "--workers", 1, "--ray", address]
        done = command("plan", "toys:Walk", *flags, constants=IMPATIENT)
    finally:
        other.kill()
        other.communicate()
    assert done.returncode == 0 and "Waiting up to 60 s" in done.stderr, done.stderr


def test_ray_client(address, monkeypatch):
    pytest.importorskip("grpc")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--address {address} --host 127.0.0.1 --port {port} --mode legacy".split()
    server = subprocess.Popen([sys.executable, "-m", "ray.util.client.server", *options])
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        monkeypatch.setenv("RAY_ADDRESS", f"ray://127.0.0.1:{port}")
        done = command(*mishap(), *SMALL_FLAGS, "--actors", 1, "--ray", "auto", "--steps", 300)
    finally:
        server.kill()
        server.wait()
    assert done.returncode == 0 and len(workers()) == 1, done.stderr


def test_a_wrong_token_is_refused(address, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 64)
    monkeypatch.setattr(back_end, "_JOIN_SECONDS", 8)
    with pytest.raises(PlayoutError, match="Cannot join"):
        open_pool(address, 1)


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_with_no_cluster(listening, monkeypatch):
    monkeypatch.setattr(back_end, "_JOIN_SECONDS", 2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        with pytest.raises(PlayoutError, match=r"Cannot join a Ray cluster at 127\.0\.0\.1"):
            open_pool(f"127.0.0.1:{ours.getsockname()[1]}", 1)


def test_a_plan_is_the_same_on_ray(address):
    flags = ["plan", "toys:Walk", "--samples", 3000, "--walkers", 9, "--dt-std", 2, "--out"]
    assert command_here(*flags, "here").returncode == 0
    done = command(*flags, "there", "--workers", 2, "--ray", address)
    assert done.returncode == 0, done.stderr
    assert Path("there/episode.json").read_text() == Path("here/episode.json").read_text()


@pytest.mark.parametrize(("algo", "settings"), [("deep-cfr", DEEP), ("nfsp", NFSP)])
def test_a_game_is_solved_on_the_cluster(address, algo, settings):
    done = command("solve", "kuhn", "--algo", algo, *flags(settings), "--iterations", 20,
                   "--ray", address, "--out", "run", "--json")  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["exploitability"] < 0.3  # Uniform play has 0.458.
    assert "workers = 2" in Path("run/config.toml").read_text()
