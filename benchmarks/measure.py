"""The time and memory of a whole command, its workers included. Needs Linux or macOS."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Cost:
    wall: float
    core_seconds: float
    client_seconds: float
    client_mb: float
    """Core-seconds and peak memory of the command's own process, embedded scheduler included."""
    worker_mb: float

    def __str__(self) -> str:
        return (
            f"{self.wall:.1f} s, {self.core_seconds:.1f} core-s, "
            f"client {self.client_seconds:.1f} core-s and {self.client_mb:.0f} MB, "
            f"largest worker {self.worker_mb:.0f} MB"
        )


def measure(*arguments: object) -> Cost:
    """Run Python with these arguments. Memory is sampled ten times a second."""
    before, start = os.times(), time.perf_counter()
    own = client = worker = 0
    with psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        children, ticks = [], 0
        while process.poll() is None:
            with suppress(psutil.Error):
                children = children if (ticks := ticks + 1) % 10 else process.children()
                own = max(own, sum(process.cpu_times()[:2]))
                client = max(client, process.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in children)])
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    after = os.times()
    used = sum(after[2:4]) - sum(before[2:4])
    return Cost(time.perf_counter() - start, used, own, client / 1e6, worker / 1e6)


def coloc(*arguments: object) -> Cost:
    return measure("-m", "coloc_dist", *arguments)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
