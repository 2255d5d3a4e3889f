"""Box the common object in images and videos that share a label."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coloc_dist.errors import ColocError

if TYPE_CHECKING:
    from coloc_dist.annotations import read_truth
    from coloc_dist.api.running import apply, colocalize, submit
    from coloc_dist.api.submission import Result, Submission
    from coloc_dist.evaluation import evaluate
    from coloc_dist.exports.export import export
    from coloc_dist.reports.report import report
    from coloc_dist.store.run import Run

__all__ = [
    "ColocError",
    "Result",
    "Run",
    "Submission",
    "apply",
    "colocalize",
    "evaluate",
    "export",
    "read_truth",
    "report",
    "submit",
]

# Imported on first use, so that `coloc --help` and the solver alone do not wait for Dask.
_HOMES = {
    "api.running": ["apply", "colocalize", "submit"],
    "api.submission": ["Result", "Submission"],
    "annotations": ["read_truth"],
    "evaluation": ["evaluate"],
    "exports.export": ["export"],
    "reports.report": ["report"],
    "store.run": ["Run"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"coloc_dist.{home}"), name)
    raise AttributeError(f"module 'coloc_dist' has no attribute {name!r}")
