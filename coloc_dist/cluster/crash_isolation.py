"""Finds the files that crash their decoder, by decoding them in a process that may die."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from coloc_dist.cluster.clients import child_environment
from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import decode, split
from coloc_dist.io.items import Item
from coloc_dist.stages.extract import SPAN_FRAMES


def find_crashes(items: Sequence[Item], frame_step: int, side: int) -> list[str]:
    crashed = []
    while items:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((items, frame_step, side)),
            capture_output=True,
            env=child_environment(),
        )
        if child.returncode == 0:
            break
        if child.returncode == 1:  # a Python error, which is not the file's fault
            raise ColocError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        survived = child.stdout.count(b"\0")
        crashed += [item.path for item in items[survived : survived + 1]]
        items = items[survived + 1 :]
    return crashed


def _decode_all(items: Sequence[Item], frame_step: int, side: int) -> None:
    for item in items:
        with suppress(Unreadable):
            for span in split(item, frame_step, SPAN_FRAMES):
                with suppress(Unreadable):
                    for _ in decode(span, side):
                        pass
        os.write(sys.stdout.fileno(), b"\0")


if __name__ == "__main__":
    _decode_all(*pickle.load(sys.stdin.buffer))
