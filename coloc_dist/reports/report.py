"""A static report: one page, with a script for each class that it loads when asked."""

import json
import logging
import math
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from coloc_dist.annotations.matching import match_to_run
from coloc_dist.annotations.truth import Truth
from coloc_dist.errors import ColocError
from coloc_dist.evaluation.evaluation import score_run
from coloc_dist.exports.destination import local_path, refuse_existing, refuse_losing, writing
from coloc_dist.exports.selection import limiting_score
from coloc_dist.io.folder import Folder
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.io.storage import absolute
from coloc_dist.reports.cards import shown_score
from coloc_dist.reports.gallery import NEAR_MISSES, Gallery
from coloc_dist.reports.others import Others
from coloc_dist.reports.thumbnails import update_thumbnails
from coloc_dist.store.names import file_stem
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.results import SURE, ImageResult, is_applied, read_results, read_unlisted
from coloc_dist.store.run import Run

PICTURES = 25_000
"""In a report, by default: about a minute of one core, and 250 MB."""
FEWEST_PICTURES = 6
"""In a class, however many classes there are."""


def report(
    run_dir: str | os.PathLike[str],
    *,
    truth: str | os.PathLike[str] | Truth | None = None,
    to: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    pictures: int = PICTURES,
) -> Path:
    """Write the report and return its page. `to` is a folder, or an `.html` file.

    Where the run has more images than `pictures`, its largest classes show a sample.
    """
    run = Run.open(run_dir)
    if to is None and not run.folder.is_local:
        raise ColocError(f"{run.folder} is not on this machine. Give --to a folder for the report.")
    page = local_path(str(run.folder / "report") if to is None else to)
    page = page if page.suffix.lower() in (".html", ".htm") else page / "index.html"
    assets = page.with_name(f"{page.stem}-files")
    if to is not None and not overwrite:
        refuse_existing([page, assets])
    truth_files = truth.paths if isinstance(truth, Truth) else [absolute(truth)] if truth else []
    refuse_losing([page, assets, assets / "classes", assets / "thumbnails"], run, truth_files)
    matched = None if truth is None else match_to_run(run, truth)
    evaluation = matched and score_run(run, matched)
    figures = evaluation.classes.to_pylist() if evaluation else []
    # The one figure that the report gives of a class.
    figure = "detection_ap50" if is_applied(run) else "corloc"
    accuracy = {row["label"]: row[figure] for row in figures}

    folder = Folder.at(assets)
    with writing(assets):
        folder.write(EXPORT_MARKER, b"")
        shown, rows = [], []
        for record, content, gallery in _classes(run, pictures, matched):
            script = f"{file_stem(record.label)}.js"
            (folder / "classes").write(script, f"showClass({json.dumps(content)})".encode())
            shown += gallery.pictures()
            rows.append(_row(record, content, accuracy.get(record.label)) | {"script": script})
        for stale in set((folder / "classes").names()) - {row["script"] for row in rows}:
            if stale.endswith(".js"):
                (folder / "classes").remove(stale)
        missing = _missing_note(update_thumbnails(folder / "thumbnails", shown, run))
        overview = {
            "name": run.folder.path.rpartition("/")[2],
            "assets": assets.name,
            "settings": run.settings,
            "sure": SURE,
            "classes": rows,
            "applied": is_applied(run),
            "accuracy": evaluation and _finite(evaluation.mean[figure]),
            "missing": missing,
            "notes": evaluation.notes if evaluation else [],
        }
        templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)
        html = templates.get_template("index.html").render(run=overview)
        Folder.at(page.parent).write(page.name, html.encode())
    if missing:
        logging.getLogger(__name__).warning(missing)
    return page


def _missing_note(reasons: dict[str, str]) -> str:
    if not reasons:
        return ""
    path, reason = min(reasons.items())
    return (
        f"Files whose pictures are missing from the report: {len(reasons):,}, such as {path} "
        f"({reason}). Put them back, or repeat `coloc run`."
    )


def _most_in_a_class(sizes: list[int], pictures: int) -> int:
    """The highest cap on a class under which all classes together stay within `pictures`."""
    caps = range(1, max(pictures, 0) + 1)
    cap = bisect_right(caps, pictures, key=lambda cap: sum(min(size, cap) for size in sizes))
    return max(cap, FEWEST_PICTURES)


def _classes(
    run: Run, pictures: int, truth: Truth | None
) -> Iterator[tuple[ClassRecord, dict[str, Any], Gallery]]:
    """Each class's content. Tables are read again and again, so that one is held at a time."""
    records, applied = run.records(), is_applied(run)
    labels = [record.label for record in records if record.state == "done"]

    def listed() -> Iterator[tuple[str, list[ImageResult]]]:
        return ((label, read_results(run, label)) for label in labels)

    elsewhere = read_unlisted(run, labels, chain.from_iterable(it for _, it in listed()), SURE)
    hidden = [max(record.absent - NEAR_MISSES, 0) if applied else 0 for record in records]
    sizes = [
        record.images - absent + len(elsewhere.get(record.label, ()))
        for record, absent in zip(records, hidden, strict=True)
    ]
    most, galleries, contents = _most_in_a_class(sizes, pictures), [], []
    for record in records:
        results = read_results(run, record.label) if record.state == "done" else []
        galleries.append(Gallery.of(results, elsewhere.get(record.label, []), most, applied))
        contents.append(_content(run, record, results))
    shown = (image for gallery in galleries for image in gallery.pictures())
    others = Others(shown, chain(listed(), elsewhere.items()) if len(labels) > 1 else ())
    for record, content, gallery in zip(records, contents, galleries, strict=True):
        yield record, content | gallery.as_json(record.label, truth, others), gallery


def _content(run: Run, record: ClassRecord, results: list[ImageResult]) -> dict[str, Any]:
    """All of a class's page but its pictures."""
    try:
        skipped = run.table("skipped", record.label).select(["path", "reason"]).to_pylist()
    except ColocError:  # the class has not got that far
        skipped = []
    present = [result for result in results if result.present]
    mean_score = record.mean_score
    if is_applied(run):  # that of the absent images says nothing
        mean_score = sum(result.score for result in present) / max(len(present), 1)
    return {
        "label": record.label,
        "scores": sorted(Counter(shown_score(limiting_score(it)) for it in present).items()),
        "mean_score": mean_score,
        "skipped": skipped,
        "gaps": [gap for gap in record.gaps if math.isfinite(gap)],
        "seconds": list(record.seconds.items()),
    }


def _row(record: ClassRecord, content: dict[str, Any], accuracy: float | None) -> dict[str, Any]:
    """A class's line on the first page."""
    cards = [*content["stills"], *(strip[0] for strip in content["strips"])]
    bare: dict[str, list] = {"further": [], "truth": [], "masks": [], "others": []}
    return record.model_dump(mode="json", exclude={"digest", "gaps", "seconds"}) | {
        "found": record.images - record.absent,
        "elsewhere": content["totals"]["elsewhere"],
        "mean_score": content["mean_score"],
        "accuracy": _finite(accuracy),
        "cover": [card | bare for card in cards[:1]],
    }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
