"""The files that the user named as negatives: a list for each class, and one copy of each file."""

import json
from collections.abc import Mapping

from coloc_dist.errors import ColocError
from coloc_dist.io.folder import Folder
from coloc_dist.io.items import Kind
from coloc_dist.store.names import file_stem
from coloc_dist.store.run import Run

Named = Mapping[str, Kind]
"""By fingerprint."""


def copies(run: Run) -> Folder:
    """Each is named by its fingerprint."""
    return run.folder / "negatives" / "files"


def add_negatives(run: Run, label: str, new: Named, forget: bool) -> Named:
    """Return all of a class's."""
    folder, name = run.folder / "negatives", f"{file_stem(label)}.json"
    old = {} if forget else _read(folder, name)
    named = {**old, **new}
    if named != old:
        folder.write(name, json.dumps(named).encode())
    elif forget:
        folder.remove(name)
    return named


def remove_unlisted_copies(run: Run) -> None:
    folder = run.folder / "negatives"
    lists = (_read(folder, name) for name in folder.names() if name.endswith(".json"))
    for name in set(copies(run).names()).difference(*lists):
        copies(run).remove(name)


def _read(folder: Folder, name: str) -> Named:
    try:
        return json.loads(folder.read(name))
    except FileNotFoundError:
        return {}
    except ValueError:
        raise ColocError(
            f"{folder}/{name}, a list of negatives, is damaged. Delete it, and give that class's "
            "negatives again."
        ) from None
