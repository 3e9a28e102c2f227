"""The local back end, and what is refused before Ray is touched."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from helpers import assert_all_end

from playout import PlayoutError, WorkerError
from playout.workers.host import pack
from playout.workers.pool import open_pool, parse_address
from playout.workers.supervised import SupervisedPool, succeeded

pytestmark = pytest.mark.skipif(os.name != "posix", reason="local workers need POSIX")


def payload():
    class Tally:
        total = 0

        def add(self, amount):
            self.total += amount
            return self.total

        def run(self, function, *arguments):
            return function(*arguments)

    return pack(Tally)


@pytest.fixture
def pool():
    with open_pool(None, 1) as pool:
        yield pool


@pytest.fixture
def worker(pool):
    worker = pool.start(payload())
    yield worker
    worker.kill()


def test_calls_run_in_order_on_one_state_and_large_ones_do_not_block(worker):
    calls = [worker.call("add", np.full(10**6, n)) for n in (1, 2, 3)]
    assert [call.result(60)[-1] for call in calls] == [1, 3, 6]
    assert worker.call("run", os.getenv, "JAX_PLATFORMS").result(60) == "cpu"


def test_errors_come_back_with_the_workers_traceback(worker):
    with pytest.raises(WorkerError, match=r"(?s)in add.*TypeError"):
        worker.call("add", "x").result(60)
    with pytest.raises(WorkerError, match="exit code 3"):
        worker.call("run", os._exit, 3).result(60)
    with pytest.raises(WorkerError, match="exit code 3"):
        worker.call("add", 1).result(60)


def test_a_value_is_never_read_half_written(pool, worker):
    ticket = pool.publish(np.zeros(10**5))
    calls = [worker.call("run", type(ticket).fetch, ticket) for _ in range(100)]
    version = 0
    while not calls[-1].done():
        version += 1
        pool.publish(np.full(10**5 + version % 3, version))
        time.sleep(0.0005)
    values = [call.result() for call in calls]
    assert all(value.min() == value.max() for value in values)
    assert [value[0] for value in values] == sorted(value[0] for value in values)


def test_killing_a_worker_takes_its_children_too(worker):
    pid = worker.call("run", os.spawnlp, os.P_NOWAIT, "sleep", "sleep", "100").result(60)
    worker.kill()
    assert_all_end([pid])


def test_a_killed_main_process_takes_a_hung_worker_and_its_children_with_it():
    code = (
        "import os, subprocess, sys, time\n"
        "from playout.workers.host import pack\n"
        "from playout.workers.local import LocalPool\n"
        "class Stuck:\n"
        "    def spin(self):\n"
        "        print(os.getpid(), subprocess.Popen(['sleep', '100']).pid, flush=True)\n"
        "        sum(range(10**12))\n"  # It never lets go of the GIL.
        "LocalPool(1).start(pack(Stuck)).call('spin').result()\n"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as main:
        pids = list(map(int, main.stdout.readline().split()))
        main.kill()
    assert_all_end(pids)


def test_too_many_local_workers_are_refused():
    with pytest.raises(PlayoutError, match="25000 GB"):
        open_pool(None, 100_000)


def test_a_crew_replaces_the_hung_and_gives_up_on_the_hopeless(pool):
    said = []
    crew = SupervisedPool(
        pool, payload(), 2, name="actor", timeout=0.5, max_restarts=1, say=said.append
    )
    with contextlib.closing(crew):
        assert [crew.call(place, "add", 5).result(60) for place in (0, 1)] == [5, 5]
        hung = crew.call(1, "run", time.sleep, 1000)
        while not (replaced := crew.replace_failed()):
            crew.wait(0.05)
        assert replaced == [1] and not succeeded(hung) and "no answer for 0.5 s" in said[0]
        assert [crew.call(place, "add", 1).result(60) for place in (0, 1)] == [6, 1]
        crew.call(1, "add", None)
        with pytest.raises(WorkerError, match=r"(?s)Actor 1 has failed 2 times.*TypeError"):
            while not crew.replace_failed():
                crew.wait(0.05)


def test_what_cannot_be_sent_is_explained():
    lock = threading.Lock()
    with pytest.raises(PlayoutError, match=r"cannot be sent to workers.*inside the function"):
        pack(lambda: lock)


def test_addresses(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    assert parse_address("auto") is None
    assert parse_address("head-1.lab:6379") == ("head-1.lab", 6379, "")
    assert parse_address("[::1]:1") == ("::1", 1, "")
    assert str(parse_address("ray://[::1]:1")) == "ray://[::1]:1"
    for address in ("local", "", " ", "head", "head:0", "head:99999", "ray://local"):
        with pytest.raises(PlayoutError, match="never starts one"):
            parse_address(address)
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(PlayoutError, match="RAY_ADDRESS must be"):
        parse_address("auto")


@pytest.mark.parametrize("address", ["local", ""])
def test_the_command_refuses_to_start_a_cluster_before_importing_ray(address):
    code = (
        "import sys; sys.modules['ray'] = None; from playout.cli.main import main;"
        f"sys.exit(main(['train', 'CartPole-v1', '--actors', '2', '--ray', {address!r}]))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and "never starts one" in done.stderr
