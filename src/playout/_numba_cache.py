"""A folder for Numba's cache, when neither the package nor the home folder can be written."""

import atexit
import os
import sys
from pathlib import Path


def find_a_place() -> None:
    """Use a temporary folder if need be, since Numba loads no kernel without a writable cache."""
    if "NUMBA_CACHE_DIR" in os.environ or os.access(Path(__file__).parent, os.W_OK):
        return
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    existing = next((place for place in (usual, *usual.parents) if os.path.exists(place)), "")  # noqa: PTH110
    if os.access(existing, os.W_OK):
        return

    import shutil
    import tempfile

    os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="playout-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()
