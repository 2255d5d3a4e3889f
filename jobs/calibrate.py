"""Fit the weights that turn a box's cues into its score, on the field sets and on VOC.

    python -m jobs.calibrate VOCdevkit/VOC2007 --out runs

It prints how well each set is calibrated by the weights of the other sets, and then fits on all.
The scores of `recognition` build on those of `instances`, so that model is fitted first.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.classes import manifest
from benchmarks.detections import NOTHING, Detections, Key, objects, verdicts, voc_truth
from benchmarks.field import UNCLEAR, Set, cluster, field_sets, show_calibration
from benchmarks.measure import SHARED
from coloc_dist import Run, apply
from coloc_dist.boxes import Boxes
from coloc_dist.model import calibration, recognition
from coloc_dist.model.instances import instance_cues
from coloc_dist.settings import Settings
from coloc_dist.stages import images, index, propose, solve, windows
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import UNLABELLED, Job
from coloc_dist.store.examples import read_examples
from coloc_dist.workers import INLINE
from jobs.papers import voc_ids

MIN_SCORE = 0.05  # the head's, of a box that is fitted on; fainter ones are nearly all wrong
VOC_WEIGHT = 3  # in field sets, as it has twenty classes
RIDGE = 1e-3
POOL_IMAGES = 600


class Rows(NamedTuple):
    """The boxes of one class in one run."""

    set: str
    kind: str
    cues: calibration.Cues
    trust: NDArray
    right: NDArray
    weight: float
    """Of each box."""

    def scores(self, weights: dict[str, float]) -> NDArray:
        return self.trust * expit(calibration.log_odds(self.cues, weights))


def fit(parts: Sequence[Rows]) -> dict[str, float]:
    """Weighted maximum likelihood of score = trust × sigmoid(weights · cues)."""
    names = list(parts[0].cues)
    cues = np.vstack([np.column_stack([*part.cues.values()]) for part in parts])
    trust, right = (np.concatenate(it) for it in zip(*(part[3:5] for part in parts), strict=True))
    shares = np.concatenate([np.full(len(part.right), part.weight) for part in parts])

    def loss(weights: NDArray) -> tuple[float, NDArray]:
        odds = expit(cues @ weights)
        scores = (trust * odds).clip(1e-9, 1 - 1e-9)
        value = -shares @ np.log(np.where(right, scores, 1 - scores))
        gradient = (shares * (scores - right) * (1 - odds) / (1 - scores)) @ cues
        return value + RIDGE / 2 * weights @ weights, gradient + RIDGE * weights

    best = minimize(loss, np.zeros(len(names)), jac=True, method="BFGS").x
    return dict(zip(names, best.round(2).tolist(), strict=True))


def job_of(run: Run, label: str, stages_of: str) -> Job:
    examples, keys = tuple(read_examples(run, label)), run.record(label).keys
    return Job(stages_of, run, Settings.of(), examples, keys=keys)


def files_of(job: Job) -> tuple[list[str], NDArray]:
    """The name and the size of each image."""
    listed, paths = images.load(job).images, index.paths_by_content(index.load(job))
    names = [Path(paths[image.fingerprint][0]).name for image in listed]
    return names, np.array([(image.width, image.height) for image in listed])


def judged(
    boxes: Boxes, order: NDArray, keys: Sequence[Key], sizes: NDArray, truth: Detections
) -> tuple[NDArray, NDArray]:
    """Which boxes are right, and which count. `keys` has one for each, and `order` ranks them."""
    pixels = np.column_stack([boxes.xyxy * np.tile(sizes[boxes.image_of], 2), order])
    distinct, places = np.unique(keys, return_inverse=True, axis=0)
    found = np.zeros((2, len(boxes)), bool)
    for place, key in enumerate(distinct.tolist()):
        own = np.flatnonzero(places == place)
        found[:, own] = verdicts(pixels[own], truth.get(tuple(key), NOTHING))
    return found[0], found[1] & (boxes.score > MIN_SCORE)


def instance_rows(one: Set, kind: str) -> Iterator[Rows]:
    run, classes = Run.open(one.out), one.classes()
    for label, scored in classes.items():
        job = job_of(run, label, label)
        proposals = [propose.load(job, shard) for shard in job.files.read_json("propose")]
        found = solve.judged(job, images.load(job), proposals, INLINE)
        solution, (names, sizes) = job.files.read_arrays("solve"), files_of(job)
        cues = instance_cues(found.boxes, solution["selected"], found.agreement, found.profile)
        keys = [(label, names[image]) for image in found.boxes.image_of]
        right, kept = judged(found.boxes, solution["score"], keys, sizes, one.truth)
        kept &= np.isin([name for _, name in keys], [name for _, name in scored])
        # Classes count alike, whatever their numbers of objects and of wrong boxes.
        weight = 1 / len(classes) / (objects(one.truth, scored) + kept.sum() / 10)
        weight *= VOC_WEIGHT if one.name == "voc" else 1
        cues, trust = {it: cues[it][kept] for it in cues}, np.full(kept.sum(), found.profile.trust)
        yield Rows(one.name, kind, cues, trust, right[kept], weight)


def recognition_rows(name: str, run: Run, truth: Detections) -> Iterator[Rows]:
    """Searches again, in the cached windows, since a run keeps no cues."""
    labels, is_pool = run.learned_labels(), "learned_in" in run.settings
    learned, parts = [run.learned(label) for label in labels], []
    table = [] if is_pool else run.table("images").to_pylist()
    listings = {(row["label"], Path(row["path"]).name) for row in table}
    for label in labels[:1] if is_pool else labels:
        job = job_of(run, label, UNLABELLED if is_pool else label)
        stacked = job.recipe.stack(learned) | recognition.stack(learned)
        listed, inputs = images.load(job), index.first_by_content(index.load(job))
        blocks = cut_blocks(job, listed, windows.zooms(job, "detect", listed, inputs))
        for block, rows in zip(blocks, listed.blocks, strict=True):
            names, every = files_of(job)[0][rows], list(range(len(labels)))
            known = ([i for i in every if (labels[i], it) in listings] for it in names)
            found = job.recipe.detect(block, stacked, dict(enumerate(known)), every)
            if len(classes := found.data["label"]):
                cues = recognition.recognition_cues(found, block.sizes, stacked, is_pool)
                keys = [(labels[i], names[j]) for i, j in zip(classes, found.image_of, strict=True)]
                right, kept = judged(found, cues["listed_log_odds"], keys, block.sizes, truth)
                cues, trust = {it: cues[it][kept] for it in cues}, stacked["trust"][classes[kept]]
                parts.append(Rows(name, "apply" if is_pool else "run", cues, trust, right[kept], 0))
    # A set in which the classes never meet has no right box, and still counts.
    weight = (VOC_WEIGHT if name == "voc" else 1) / (sum(it.right.sum() for it in parts) + 100)
    return (part._replace(weight=weight) for part in parts)


def calibrate(model: str, parts: list[Rows]) -> None:
    print(f"{model}, each set by the weights of the others:")
    without = {it: fit([part for part in parts if part.set != it]) for it in {p.set for p in parts}}
    for kind in dict.fromkeys(part.kind for part in parts):
        own = [(it.scores(without[it.set]), it.right) for it in parts if it.kind == kind]
        show_calibration(kind, *np.hstack(own))
    fitted = json.loads(calibration.SHIPPED.read_text()) | {model: fit(parts)}
    calibration.SHIPPED.write_text(json.dumps(fitted, indent=1) + "\n")
    calibration.weights.cache_clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path, help="VOC 2007 trainval; only `train` is used")
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, required=True, help="where the runs are kept")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    *field, voc = field_sets(options.data, options.out)
    runs = [(one, "five examples", one.examples) for one in field]
    runs += [(one.bare, "no examples", None) for one in field if one.name not in UNCLEAR]
    runs += [(voc, "voc", None)]
    for one, _, examples in runs:
        one.run(examples)
    seen = {path.stem for path in voc.images.values()}
    unseen = [name for name in voc_ids(options.voc, "train") if name not in seen][:POOL_IMAGES]
    paths = ((options.voc / "JPEGImages" / f"{name}.jpg", "new") for name in unseen)
    table = manifest(options.out / "pool.csv", paths)
    pool = apply(voc.out, table, options.out / "pool", client=cluster()).run

    calibrate("instances", [part for one, kind, _ in runs for part in instance_rows(one, kind)])
    several = (one for one, *_ in runs if len(one.classes()) > 1)
    searched = [(one.name, Run.open(one.out), one.every_box) for one in several]
    searched += [("voc", pool, voc_truth(options.voc, unseen))]
    calibrate("recognition", [part for it in searched for part in recognition_rows(*it)])


if __name__ == "__main__":
    main()
