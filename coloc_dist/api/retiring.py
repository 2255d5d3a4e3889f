"""Classes that a run directory holds, and its sources no longer do."""

import posixpath
from collections.abc import Collection

from coloc_dist.io import ClassSource, exists, public
from coloc_dist.store.run import Run


def departed_classes(run: Run, found: Collection[ClassSource], held: Collection[str]) -> list[str]:
    """The labels, other than those `held`, that came only from the sources of `found`.

    A source that has gone from beside those counts too, as when `photos/*` names each class.
    Another submitter's classes come from other sources, and stay.
    """
    sources = {public(origin) for source in found for origin in source.origins}
    folders = {posixpath.dirname(source) for source in sources}

    def is_ours(source: str) -> bool:
        return source in sources or (posixpath.dirname(source) in folders and not exists(source))

    others = run.records(without=held)
    return [it.label for it in others if it.sources and all(map(is_ours, it.sources))]
