"""A compilation cache that is damaged or cannot be written costs a compilation and nothing else."""

import contextlib
import errno
import importlib.util
import sys
from pathlib import Path

import jax
import numba
import pytest
from numba.core import caching

from playout.nets import runtime

SOURCE = "from playout.kernels import kernel\n@kernel()\ndef triple(x): return 3 * x\n"


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 16]) + data[middle + 1 :]


HARMS = {"empty": lambda data: b"", "cut": lambda data: data[:-40], "flipped": flipped}


@pytest.fixture
def hits(tmp_path, monkeypatch):
    """Defines and calls a kernel, as a new process would. Gives how often the cache served."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "numba"))
    Path("tripling.py").write_text(SOURCE)

    def call(gives=42):
        spec = importlib.util.spec_from_file_location("tripling", tmp_path / "tripling.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "tripling", module)
        spec.loader.exec_module(module)
        assert module.triple(14) == gives
        return sum(module.triple.stats.cache_hits.values())

    return call


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_is_compiled_again_and_replaced(hits, suffix, harm):
    assert (hits(), hits()) == (0, 1)
    (path,) = Path("numba").rglob(f"*.{suffix}")
    path.write_bytes(HARMS[harm](path.read_bytes()))
    assert (hits(), hits()) == (0, 1)


@pytest.mark.parametrize(
    ("owner", "method"),
    [(caching.IndexDataCacheFile, "_open_for_write"), (caching._CacheLocator, "ensure_cache_path")],
)
def test_a_kernel_runs_on_a_full_disk_and_with_no_writable_folder(hits, monkeypatch, owner, method):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(owner, method, refuse)
    assert (hits(), hits()) == (0, 0)


def test_a_failed_write_does_not_bring_back_the_code_of_an_older_source(hits, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("tripling.py").write_text(SOURCE.replace("3 * x", "x + 1000"))
    assert hits(gives=1014) == 0
    Path("tripling.py").write_text(SOURCE)
    with monkeypatch.context() as full:  # The index is written, and then the code is not.
        full.setattr(caching.IndexDataCacheFile, "_save_data", refuse)
        assert hits() == 0
    assert (hits(), hits()) == (0, 1)


@pytest.mark.filterwarnings("ignore:Error reading persistent")
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_program_is_compiled_again_and_replaced(monkeypatch, harm):
    monkeypatch.setenv("PLAYOUT_CACHE", "cache")
    monkeypatch.setattr(runtime, "process_is_ours", lambda: False)
    usual = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", None)
    try:
        with contextlib.ExitStack() as earlier, runtime.compilation_scope():
            runtime._replace_damaged_entries(Path("another"), earlier)  # As a command leaves it.
            runtime.cache_compilations()
            assert jax.jit(lambda x: 3 * x)(14) == 42
            (path,) = Path("cache/jax").glob("*lambda*-cache")
            path.write_bytes(damaged := HARMS[harm](path.read_bytes()))
            assert jax.jit(lambda x: 3 * x)(14) == 42
            assert path.read_bytes() != damaged
    finally:
        jax.config.update("jax_compilation_cache_dir", usual)
