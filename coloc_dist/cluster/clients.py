"""The cluster of a run: an embedded one, or one that is already there."""

import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from coloc_dist.cluster.tls import make_key, security_in
from coloc_dist.cluster.worker import QUIET
from coloc_dist.errors import ColocError
from coloc_dist.workers import ONE_THREAD

WORKER_BYTES = 2 * 2**30  # what a worker needs at most
CONNECT_SECONDS = 10
MOST_START_ERRORS = 3
# Without spare heap, glibc maps each image's arrays anew. One arena, as each would keep its own.
SPARE_HEAP = {"MALLOC_TOP_PAD_": str(2**26), "MALLOC_ARENA_MAX": "1"}
# Besides the plots. Dask's other routes include a proxy, and one that adds a scheduler plugin.
DASHBOARD_ROUTES = ("distributed.http.health", "distributed.http.statics")


def default_workers() -> int:
    return max(min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES), 1)


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """TLS and the rest come from Dask's own configuration."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ColocError(
            f"Cannot reach a Dask scheduler at {address} ({error}). "
            "Check the address, or leave out --scheduler to run on this machine."
        ) from None
    with _hushed(), client:
        yield client


@contextmanager
def _hushed() -> Iterator[None]:
    """Dask logs tracebacks for failures that the run mends, or reports itself."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado")]
    with ExitStack() as stack:
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def embedded(workers: int, dashboard: bool) -> Iterator[Client]:
    """A scheduler in this process and single-threaded workers beside it, all on loopback.

    Only the holder of a key, made for this cluster in a private folder, can connect to either.
    The workers are plain subprocesses. Dask's own would run the user's script again.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET | {"distributed.scheduler.allowed-failures": 1}))
        stack.enter_context(_hushed())
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        cluster = stack.enter_context(_scheduler(folder, dashboard))
        memory = min(MEMORY_LIMIT // workers, WORKER_BYTES)
        client = Client(cluster, set_as_default=False)
        for _ in range(workers):
            arguments = [cluster.scheduler_address, str(memory), folder, str(os.getpid())]
            stack.callback(_Supervisor(arguments, give_up=client.close).stop)
        stack.enter_context(client)
        while len(cluster.scheduler.workers) < workers:
            if client.status != "running":
                raise ColocError("The workers do not start. They have printed why.")
            time.sleep(0.01)
        yield client


def _scheduler(folder: str, dashboard: bool) -> LocalCluster:
    make_key(folder)
    routes = list(DASHBOARD_ROUTES) if dashboard else []
    with dask.config.set({"distributed.scheduler.http.routes": routes}):
        cluster = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            security=security_in(folder),
            dashboard_address="127.0.0.1:0",
            # Dask puts its directory on sys.path, and the default one may belong to another user.
            scheduler_kwargs={"dashboard": dashboard, "local_directory": folder},
            silence_logs=False,
        )
    if not dashboard:  # Dask has no option to start without an HTTP server
        cluster.scheduler.loop.add_callback(cluster.scheduler.http_server.stop)
    return cluster


class _Supervisor:
    """Keeps one worker process alive."""

    def __init__(self, arguments: list[str], give_up: Callable[[], object]) -> None:
        self._give_up = give_up
        self._command = [sys.executable, "-P", "-m", "coloc_dist.cluster.worker", *arguments]
        self._lock = threading.Lock()
        self._stopped = False
        self._process = self._start()
        threading.Thread(target=self._watch, daemon=True).start()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            env=SPARE_HEAP | child_environment(),
            # Ctrl-C is for the client alone. Windows ignores the first, and needs the second.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def _watch(self) -> None:
        errors = 0
        while errors < MOST_START_ERRORS:
            errors = errors + 1 if self._process.wait() == 1 else 0
            with self._lock:
                if self._stopped:
                    return
                self._process = self._start()
        self._give_up()  # the worker has printed why; waiting for it would never end

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._process.kill()
        self._process.wait()


def child_environment() -> dict[str, str]:
    """A child process imports what this one can, and uses one thread."""
    return os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
