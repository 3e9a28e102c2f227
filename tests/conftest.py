"""Settings for every test. docs/architecture.md says how the suite is kept quick."""

import functools
import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from playout.nets.threads import allow_process_settings

settings.register_profile(
    "playout",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("playout")

# The networks here are tiny, and tests run side by side.
os.environ.setdefault("PJRT_NPROC", "1")
allow_process_settings()  # So that every test has the compilation cache.
gc.set_threshold(100_000, 20, 100)  # As in the command.
# Without bytecode, each of some hundred processes would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# One worker takes all of a file, or of a subject here, so that it alone compiles what they share.
# These long groups start first, so that no worker is left with one at the end.
GROUPS = {
    "ray": ("workers/test_cluster",),
    "poker": ("problems/poker/",),
    "qec": ("problems/qec/", "cli/test_qec"),
    "solving": ("solving/", "cli/test_games"),
    "toric": ("problems/toric/", "cli/test_toric"),
    "docs": ("test_docs",),
    "conformance": ("runs/test_conformance",),
    "folding": ("problems/folding/", "cli/test_fold"),
}
# XLA then compiles five times as fast, and its code runs two or three times as slowly.
UNOPTIMIZED = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
}


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in this same hook.
def pytest_collection_modifyitems(items):
    ranks = {}
    for item in items:
        file = Path(os.path.relpath(item.path, Path(__file__).parent)).as_posix()
        group = next((name for name, starts in GROUPS.items() if file.startswith(starts)), file)
        item.add_marker(pytest.mark.xdist_group(group))
        ranks[item] = list(GROUPS).index(group) if group in GROUPS else len(GROUPS)
    items.sort(key=ranks.get)


@functools.cache
def _xla_has_the_options():
    """A flag that XLA does not know ends the process, whereas such an option only raises."""
    import jax

    try:
        jax.jit(lambda x: x + 1, compiler_options=UNOPTIMIZED)(0)
    except jax.errors.JaxRuntimeError:
        return False
    return True


@pytest.fixture(scope="module", autouse=True)
def _unoptimized(request):
    """Acts on a file with that mark, and on the processes that it starts."""
    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("unoptimized") and _xla_has_the_options():
            from jax._src import compiler

            def options(*, env_options_overrides=None, usual=compiler.get_compile_options, **rest):
                overrides = UNOPTIMIZED | (env_options_overrides or {})
                return usual(env_options_overrides=overrides, **rest)

            patch.setattr(compiler, "get_compile_options", options)
            flags = " ".join(f"--{name}={value}".lower() for name, value in UNOPTIMIZED.items())
            patch.setenv("XLA_FLAGS", flags, prepend=" ")
        yield


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
