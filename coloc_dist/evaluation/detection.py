"""An `apply` run as a detector: each class in every image, whether or not it is listed there."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from coloc_dist.annotations.truth import Truth
from coloc_dist.boxes import iou
from coloc_dist.evaluation.metrics import Ranking, percent
from coloc_dist.evaluation.scoring import scored_frames
from coloc_dist.store.results import (
    SURE,
    ImageResult,
    between,
    by_path,
    read_results,
    read_unlisted,
)
from coloc_dist.store.run import Run


def detection_figures(
    run: Run, truth: Truth, listed: Mapping[str, Ranking]
) -> dict[str, dict[str, float]]:
    """By label. `listed` has each class's boxes in the images that are listed under it."""
    rankings = {label: [ranking] for label, ranking in listed.items()}
    for label, ranking in _elsewhere(run, truth, list(listed)):
        rankings[label].append(ranking)
    return {label: _figures(Ranking.concatenate(parts)) for label, parts in rankings.items()}


def _figures(ranking: Ranking) -> dict[str, float]:
    sure = ranking.found[ranking.scores >= SURE, 0]
    return {
        "objects": ranking.objects,
        "detection_ap50": ranking.average_precision(),
        "detection_ap75": ranking.average_precision(tight=True),
        "detection_precision": percent(sure.sum(), len(sure)) if ranking.objects else math.nan,
        "detection_recall": percent(sure.sum(), ranking.objects),
    }


def _elsewhere(run: Run, truth: Truth, labels: list[str]) -> Iterator[tuple[str, Ranking]]:
    """A class's boxes and objects in each image that has either, and is not listed under it."""
    assert truth.matches
    hosts, listing = dict[str, tuple[str, list[ImageResult]]](), defaultdict(set)
    for label in labels:
        for path, samples in by_path(read_results(run, label)):
            listing[samples[0].fingerprint].add(label)
            if path in truth.matches.images[label]:
                hosts.setdefault(samples[0].fingerprint, (label, samples))

    found: dict[str, dict[str, dict[int | None, ImageResult]]] = defaultdict(dict)
    everything = chain.from_iterable(read_results(run, label) for label in labels)
    for label, results in read_unlisted(run, labels, everything).items():
        for result in results:
            found[result.fingerprint].setdefault(label, {})[result.frame] = result

    for fingerprint, (host, samples) in hosts.items():
        view = truth.for_other_classes(host, samples[0].path, found[fingerprint])
        assert view.matches
        for label in view.matches.images.keys() - listing[fingerprint]:
            own = found[fingerprint].get(label, {})
            for frame, near, far, share, true in scored_frames(run, samples, view, label):
                boxes = near.boxes[:0]
                if nearer := own.get(near.frame):
                    boxes = between(nearer, own.get(far.frame, nearer), share, frame or 0).boxes
                yield label, Ranking.of(boxes.score, iou(boxes.xyxy, true))
