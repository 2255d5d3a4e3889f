"""A static report: one page, with a script for each class that it loads when asked."""

import json
import logging
import math
import os
from bisect import bisect_right
from collections import Counter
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
from coloc_dist.reports.gallery import Gallery, shown_score
from coloc_dist.reports.thumbnails import update_thumbnails
from coloc_dist.store.names import file_stem
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.results import SURE, read_results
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
    corloc = {row["label"]: row["corloc"] for row in figures}

    records = run.records()
    most = _most_in_a_class([record.images for record in records], pictures)
    folder = Folder.at(assets)
    with writing(assets):
        folder.write(EXPORT_MARKER, b"")
        files, rows = [], []
        for record in records:
            content, gallery = _class_content(run, record, most, matched)
            script = f"{file_stem(record.label)}.js"
            (folder / "classes").write(script, f"showClass({json.dumps(content)})".encode())
            files += gallery.files()
            cards = [*content["stills"], *(strip[0] for strip in content["strips"])]
            cover = [card | {"further": [], "truth": []} for card in cards[:1]]
            rows.append(_row(record, corloc.get(record.label)) | {"script": script, "cover": cover})
        for stale in set((folder / "classes").names()) - {row["script"] for row in rows}:
            if stale.endswith(".js"):
                (folder / "classes").remove(stale)
        missing = _missing_note(update_thumbnails(folder / "thumbnails", files, run))
        overview = {
            "name": run.folder.path.rpartition("/")[2],
            "assets": assets.name,
            "settings": run.settings,
            "sure": SURE,
            "classes": rows,
            "corloc": evaluation and _finite(evaluation.mean["corloc"]),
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


def _class_content(
    run: Run, record: ClassRecord, most: int, truth: Truth | None
) -> tuple[dict[str, Any], Gallery]:
    results = read_results(run, record.label) if record.state == "done" else []
    gallery = Gallery.of(results, most)
    try:
        skipped = run.table("skipped", record.label).select(["path", "reason"]).to_pylist()
    except ColocError:  # the class has not got that far
        skipped = []
    scores = Counter(shown_score(limiting_score(result)) for result in results if result.present)
    content = gallery.as_json(record.label, truth) | {
        "label": record.label,
        "scores": sorted(scores.items()),
        "skipped": skipped,
        "gaps": [gap for gap in record.gaps if math.isfinite(gap)],
        "seconds": list(record.seconds.items()),
    }
    return content, gallery


def _row(record: ClassRecord, corloc: float | None) -> dict[str, Any]:
    row = record.model_dump(mode="json", exclude={"digest", "gaps", "seconds"})
    return row | {"corloc": _finite(corloc)}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
