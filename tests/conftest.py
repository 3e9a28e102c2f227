import os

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


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
