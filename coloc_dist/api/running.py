"""`colocalize`, `submit` and `apply`."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from coloc_dist.api.inputs import Path, Sources, gather, select
from coloc_dist.api.submission import Result, Scratch, Submission
from coloc_dist.api.user_boxes import Boxes, boxes_by_class
from coloc_dist.errors import ColocError
from coloc_dist.model.temporal import TemporalSimilarity, position_and_size
from coloc_dist.pipeline.checks import check_recipe, check_sight, check_versions
from coloc_dist.pipeline.cluster import Client, connected, default_workers, embedded
from coloc_dist.pipeline.directory import open_for_writing
from coloc_dist.pipeline.job import Guidance, Job, shards_for
from coloc_dist.pipeline.study import Study
from coloc_dist.recipes import make_recipe
from coloc_dist.settings import Settings
from coloc_dist.sources import ClassSource
from coloc_dist.store.files import Folder
from coloc_dist.store.run import Run

PROBES = 8  # classes whose data every worker is asked to find at the start


def colocalize(sources: Sources, out: Path | None = None, **options: Any) -> Result:
    """Box the common object of each class, and wait. Takes the options of `submit`.

    A class that fails does not stop the others, and is logged and put in the result's `failed`.
    """
    with submit(sources, out, **options) as submission:
        result = submission.result()
    for label, reason in result.failed.items():
        logging.getLogger(__name__).warning("The class %r failed: %s", label, reason)
    return result


def apply(run: Path, sources: Sources, out: Path | None = None, **options: Any) -> Result:
    """Box new images or videos with the classes that a `dino` run learned."""
    return colocalize(sources, out, learned_in=run, **options)


def submit(
    sources: Sources,
    out: Path | None = None,
    *,
    client: Client | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    dashboard: bool = False,
    only: Sequence[str] = (),
    examples: Boxes | None = None,
    boxes: Boxes | None = None,
    temporal_similarity: TemporalSimilarity = position_and_size,
    drop_features: bool = False,
    learned_in: Path | None = None,
    **settings: Any,
) -> Submission:
    """Start a run, and return at once with a future for each class.

    Args:
        sources: folders, archives or manifests, as `coloc run` takes them; a list of image paths,
            video paths or RGB arrays, which is one class; or such lists by label.
        out: the run directory, a path or an fsspec URL. Without it, a temporary one.
        client, scheduler, workers: a Dask client, a scheduler's address, or the size of an
            embedded cluster. At most one; by default the embedded cluster fills this machine.
        dashboard: serve the embedded cluster's dashboard, on loopback.
        only: the labels to run.
        examples: a few true boxes, which are kept and steer their class. A path in any truth
            format, or lists like those of `sources` with `(boxes, 4)` pixels or None an image.
        boxes: the caller's own candidates, in the same forms, for the images that have some.
        temporal_similarity: replaces equation 2 of the video paper.
        drop_features: delete a class's features once it is done.
        learned_in: a run whose classes are applied, as `apply` does.
        settings: any of `coloc run --help`, such as `recipe="sift"` or `noise=0.2`.
    """
    _check_cluster_options(client, scheduler, workers)
    only = [only] if isinstance(only, str) else list(only)
    teacher = None if learned_in is None else Run.open(learned_in)
    chosen = Settings.of(**settings) if teacher is None else _applied(teacher, settings)
    scratch = None
    if out is None:
        out = (scratch := Scratch()).path
    folder = Folder.at(out)
    if teacher and teacher.folder == folder:
        raise ColocError("The applied run would be replaced. Give --out a new folder.")
    inputs = gather(sources, folder, chosen.frame_folders)
    classes = _taught(inputs.classes, teacher, only) if teacher else select(inputs.classes, only)
    true, own = (boxes_by_class(given, inputs) for given in (examples, boxes))

    with ExitStack() as resources:
        resources.enter_context(threadpool_limits(1))  # as on the workers, for the same sums
        is_embedded = client is None and scheduler is None
        if scheduler is not None:
            client = resources.enter_context(connected(scheduler))
        if client is None:
            workers = workers or default_workers()
            client = resources.enter_context(embedded(workers, dashboard))
        else:
            check_versions(client)
        check_recipe(client, make_recipe(chosen))

        run, earlier = open_for_writing(out, _recorded(chosen, temporal_similarity, teacher))
        inputs.save_arrays()
        if not is_embedded:
            check_sight(client, run, [it.probe for it in classes[:: len(classes) // PROBES + 1]])

        shards = shards_for(run, chosen)

        def job(label: str) -> Job:
            learned = teacher.learned(label) if teacher else None
            guidance = Guidance(true.get(label), own.get(label), learned, temporal_similarity)
            return Job(label, run, chosen, shards, guidance)

        study = Study(client, [(job(it.label), it) for it in classes], workers, drop_features)
        link = client.dashboard_link if dashboard else None
        return Submission(run, earlier, link, study, resources.pop_all(), scratch)


def _check_cluster_options(
    client: Client | None, scheduler: str | None, workers: int | None
) -> None:
    if sum(option is not None for option in (client, scheduler, workers)) > 1:
        raise ColocError("--workers sizes an embedded cluster. Give it or a scheduler, not both.")
    if workers is not None and workers < 1:
        raise ColocError(f"--workers cannot be {workers}. Give 1 or more.")


def _recorded(settings: Settings, measure: Callable, teacher: Run | None) -> dict[str, Any]:
    """All that the results of one run directory have in common."""
    recorded = settings.in_effect() | {"extraction": make_recipe(settings).extraction_settings}
    if measure is not position_and_size:
        recorded["temporal_similarity"] = hashlib.sha256(cloudpickle.dumps(measure)).hexdigest()
    if teacher:
        recorded["learned_in"] = str(teacher.folder)
    return recorded


def _applied(teacher: Run, given: dict[str, Any]) -> Settings:
    """The teacher's settings, less the terms that tie an image to the others."""
    if teacher.settings["recipe"] != "dino":
        raise ColocError(f"{teacher.folder} is a sift run. Only a dino run learns its classes.")
    inherited = {
        name: value for name, value in teacher.settings.items() if name in Settings.model_fields
    }
    alone = {"similarity": 0, "discriminability": 0, "noise": 0, "frame_folders": False}
    return Settings.of(**inherited | alone | given)


def _taught(classes: list[ClassSource], teacher: Run, only: Sequence[str]) -> list[ClassSource]:
    """Classes keep their labels. A single class of another name gets each class asked for."""
    learned = [it.label for it in teacher.records() if it.state == "done" and it.images]
    if len(classes) == 1 and (only or (classes[0].label not in learned and len(learned) == 1)):
        classes = [replace(classes[0], label=label) for label in dict.fromkeys(only or learned)]
    classes = select(classes, only)
    for source in classes:
        if source.label not in learned:
            raise ColocError(
                f"{teacher.folder} has not learned {source.label!r}. "
                f"Name one of its classes with --only, such as {', '.join(learned[:8])}."
            )
    return classes
