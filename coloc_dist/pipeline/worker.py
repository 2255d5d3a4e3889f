"""An embedded worker: `python -m coloc_dist.pipeline.worker ADDRESS BYTES DIR`."""

import asyncio
import gc
import importlib
import logging
import os
import sys
import threading

import dask
from distributed import Worker

QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "500ms",
    "distributed.worker.memory.pause": False,  # with no nanny to restart it, a pause could last
}
"""Dask's monitors cost several percent of a core."""


async def serve(scheduler: str, memory: int, spill: str) -> None:
    async with Worker(
        scheduler,
        nthreads=1,
        memory_limit=memory,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        local_directory=spill,
    ) as worker:
        await worker.finished()


def leave_with_parent() -> None:
    """The pipe closes however the parent ends, so no worker is left behind."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=leave_with_parent, daemon=True).start()
    dask.config.set(QUIET)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    gc.disable()  # imports leave no garbage, and looking for it takes a sixth of their time
    importlib.import_module("coloc_dist.pipeline.solving")
    gc.freeze()
    gc.enable()
    asyncio.run(serve(sys.argv[1], int(sys.argv[2]), sys.argv[3]))
    os._exit(0)
