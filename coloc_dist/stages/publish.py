"""Stage 6: write a class's tables and its record."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, offsets_of, to_pixels
from coloc_dist.model.agreement import Profile
from coloc_dist.model.diagnostics import find_doubts
from coloc_dist.model.instances import further_instances
from coloc_dist.model.tracks import follow
from coloc_dist.recipes.interface import Arrays
from coloc_dist.stages import images, index
from coloc_dist.stages.blocks import examples_of
from coloc_dist.stages.images import ImageList
from coloc_dist.stages.job import Job
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.tables import CORNERS, SCHEMAS


def run(job: Job) -> ClassRecord:
    inputs, listed = index.load(job), images.load(job)
    tables = {name: schema.empty_table() for name, schema in SCHEMAS.items()}
    tables["skipped"] = skipped = skipped_table(job.label, inputs, listed)
    figures: dict[str, Any] = {"doubts": ["none of its files could be read"]}
    model: Arrays = {}
    if listed.images:
        model, solution = job.files.read_arrays("fit"), job.files.read_arrays("solve")
        model |= {name: solution[name] for name in Profile._fields if name in solution}
        tables |= _box_tables(job, listed, index.paths_by_content(inputs), solution)
        figures = _figures(job, listed, tables["boxes"], solution)

    shown = {(it.fingerprint, frame) for it in listed.images for frame in (it.frame, None)}
    unused = [it.name for it in job.examples if (it.fingerprint, it.frame) not in shown]
    record = job.record(
        "done",
        digest=job.keys["publish"],
        keys=job.keys,
        skipped=len(skipped),
        examples=len(job.examples) - len(unused),
        unused_examples=unused,
        **figures,
    )
    record = job.run.publish(record, tables, model)
    job.files.remove_stale()
    return record


def skipped_table(label: str, inputs: Sequence[index.Input], listed: ImageList) -> pa.Table:
    reasons = ((one.path, one.reason or listed.skipped.get(one.fingerprint)) for one in inputs)
    skipped = [{"label": label, "path": path, "reason": why} for path, why in reasons if why]
    return pa.Table.from_pylist(skipped, SCHEMAS["skipped"])


def _figures(job: Job, listed: ImageList, boxes: pa.Table, solution: Arrays) -> dict[str, Any]:
    first = boxes["rank"].to_numpy() == 0
    scores = solution["score"][solution["selected"][solution["present"]]]
    kinds, converged = solution["two_kinds"], bool(solution["converged"])
    return {
        "images": int(first.sum()),
        "absent": int((~boxes["present"].to_numpy())[first].sum()),
        "prompt": job.prompt.text if job.prompt else "",
        "prompt_weight": job.files.read_json("prompt") if job.prompt else 0.0,
        "mean_score": float(boxes["score"].to_numpy()[first].mean()),
        "doubts": find_doubts(scores, listed.groups, kinds, converged, job.settings.doubtful_score),
        **{name: solution[name].tolist() for name in ("gap", "rounds", "gaps")},
    }


def _box_tables(
    job: Job, listed: ImageList, paths: Mapping[str, list[str]], solution: Arrays
) -> dict[str, pa.Table]:
    every_image, selected = listed.images, solution["selected"]
    sizes = np.array([(image.width, image.height) for image in every_image])
    # Rows are in the order of paths, and identical files each get their own.
    rows = sorted((path, i) for i, it in enumerate(every_image) for path in paths[it.fingerprint])
    row_image = np.array([i for _, i in rows])
    heads = pa.table(
        {
            "label": [job.label] * len(rows),
            "path": [path for path, _ in rows],
            "frame": pa.array([every_image[i].frame for i in row_image], pa.int32()),
        }
    )
    found = Boxes(solution["xyxy"], solution["score"], solution["offsets"])
    starts, owner, counts = found.offsets, found.image_of, solution["candidates"]
    pixels = to_pixels(found.xyxy, sizes[owner])
    prior = np.zeros(len(found))
    prior[found.places < counts[owner]] = solution["prior"]
    examples = examples_of(job, every_image)
    given = np.array([boxes is not None for boxes in examples])
    boxed = np.array([boxes is not None and len(boxes) > 0 for boxes in examples])
    present = np.where(given, boxed, solution["present"])
    score = np.where(given[owner], boxed[owner], found.score)

    def reported(image: int) -> NDArray:
        own, first = found.image(image), starts[image]
        chosen, further = selected[image] - first, []
        if boxed[image]:
            further = [box for box in range(counts[image]) if box != chosen]
        elif present[image] and job.settings.finds_instances:
            further = further_instances(own.xyxy, own.score, chosen)
        return first + np.array([chosen, *further])

    ranked, track = list(map(reported, range(len(every_image)))), np.full(len(found), -1)
    for start, end in pairwise(offsets_of(np.bincount(listed.shots))):
        if every_image[start].frame is not None:
            box = np.concatenate(samples := ranked[start:end])
            shot = Boxes(pixels[box], score[box], offsets_of([len(own) for own in samples]))
            track[box], smoothed = follow(shot, job.settings.video_model == "image")
            is_fixed = given[owner[box]] | (box == selected[owner[box]])
            score[box] = np.where(is_fixed, shot.score, smoothed)
    ranked = [own[np.argsort(np.r_[-np.inf, -score[own[1:]]], kind="stable")] for own in ranked]

    def rows_of(boxes: list, place: str) -> tuple[pa.Table, NDArray]:
        """A row for each of the boxes listed by row, with its place in that list."""
        lengths, flat = [len(own) for own in boxes], np.concatenate(boxes)
        places = np.concatenate([np.arange(length) for length in lengths])
        table = heads.take(np.repeat(np.arange(len(rows)), lengths))
        corners = dict(zip(CORNERS, pixels[flat].T, strict=True))
        return beside(table, **{place: places}, **corners), flat

    boxes, box = rows_of([ranked[i] for i in row_image], "rank")
    image = owner[box]
    every, candidate = rows_of([starts[i] + np.arange(counts[i]) for i in row_image], "order")
    alone = solution["outsider_alone"]
    return {
        "images": beside(
            heads,
            shot=pa.array([every_image[i].shot for i in row_image], pa.int32()),
            fingerprint=[every_image[i].fingerprint for i in row_image],
            group=listed.groups[row_image],
            outsider=solution["outsider"][row_image],
            outsider_alone=alone[row_image] if len(alone) else pa.nulls(len(rows)),
        ),
        "candidates": beside(every, prior=prior[candidate], chosen=np.isin(candidate, selected)),
        "boxes": beside(
            boxes,
            width=sizes[image, 0],
            height=sizes[image, 1],
            score=score[box],
            present=present[image],
            given=given[image],
            track=pa.array(track[box], mask=track[box] < 0),
            listed=np.ones(len(box), bool),
            mask=pa.nulls(len(box)),
        ),
    }


def beside(table: pa.Table, **columns: object) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
