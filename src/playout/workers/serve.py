"""The main program of a local worker.

Its arguments are its socket, a pipe from its parent, and a module to import, which may be empty.
"""

import contextlib
import importlib
import os
import subprocess
import sys
from multiprocessing.connection import Connection

from playout.workers.host import Host, collect_seldom


def main() -> None:
    connection, parent_pipe = Connection(int(sys.argv[1])), int(sys.argv[2])
    os.set_inheritable(connection.fileno(), False)
    os.register_at_fork(after_in_child=connection.close)  # Or a fork would keep the socket open.
    # The pipe closes when the main process ends, however it ends. A shell then
    # kills this process group: the worker, even if it has hung, and any simulator that it started.
    quiet = subprocess.DEVNULL
    subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill -9 0"], stdin=parent_pipe, stdout=quiet, stderr=quiet
    )
    os.close(parent_pipe)
    if sys.argv[3]:
        collect_seldom()
        importlib.import_module(sys.argv[3])
    with contextlib.suppress(EOFError, OSError):
        host = Host(connection.recv_bytes())
        while True:
            connection.send_bytes(host.call(*connection.recv()))


if __name__ == "__main__":
    main()
