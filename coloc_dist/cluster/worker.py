"""An embedded worker: `python -m coloc_dist.cluster.worker ADDRESS BYTES DIR PARENT_PID`."""

import asyncio
import gc
import importlib
import logging
import os
import sys
import threading
import time
from contextlib import suppress

import dask
import psutil
from distributed import Worker

from coloc_dist.cluster.tls import security_in

PARENT_POLL_SECONDS = 0.25

QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "500ms",
    "distributed.worker.memory.pause": False,  # with no nanny to restart it, a pause could last
}
"""Dask's monitors cost several percent of a core."""
CLOSED = {
    "distributed.worker.http.routes": [],
    # Anyone who opens the dashboard's hardware page would start these.
    "distributed.worker.blocked-handlers": [
        f"benchmark_{part}" for part in ("disk", "memory", "network")
    ],
}


async def serve(scheduler: str, memory: int, folder: str) -> None:
    async with Worker(
        scheduler,
        nthreads=1,
        memory_limit=memory,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        local_directory=folder,
        security=security_in(folder),
    ) as worker:
        worker.http_server.stop()  # Dask has no option to start without one
        await worker.finished()


def leave_with_parent(pid: int) -> None:
    """However the parent ends, no worker is left behind.

    This polls. On Windows, a thread that waits on a pipe deadlocks the import of SciPy.
    """
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    address, memory, folder, parent = sys.argv[1:]
    threading.Thread(target=leave_with_parent, args=[int(parent)], daemon=True).start()
    dask.config.set(QUIET | CLOSED)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    gc.disable()  # imports leave no garbage, and looking for it takes a sixth of their time
    importlib.import_module("coloc_dist.cluster.detection")
    gc.freeze()
    gc.enable()
    asyncio.run(serve(address, int(memory), folder))
    os._exit(0)
