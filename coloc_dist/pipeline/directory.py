"""Opens a run directory for writing, so that results of different settings never mix."""

import json
import os
from typing import Any

from coloc_dist.errors import ColocError
from coloc_dist.store.files import Folder
from coloc_dist.store.run import Run


def open_for_writing(
    out: str | os.PathLike[str], settings: dict[str, Any]
) -> tuple[Run, Run | None]:
    """The run, and where results under other settings were moved, if there were any."""
    folder = Folder.at(out)
    settings = json.loads(json.dumps(settings))  # as they will read back
    try:
        names = folder.names()
        if names and "run.json" not in names:
            raise ColocError(f"{folder} is in use for something else. Give --out a new folder.")
        if not names:
            return Run.create(out, settings), None
        run = Run.open(out)
        if run.settings == settings:
            return run, None
        earlier = run.set_aside()
        return Run.create(out, settings), earlier
    except OSError as error:
        raise ColocError(
            f"Cannot write to {folder}: {error.strerror or error}. Give --out another folder."
        ) from None
