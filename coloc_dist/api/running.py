"""`colocalize`, `submit` and `apply`."""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from coloc_dist.api.applying import check_unlabelled, classes_to_apply, inherited_settings
from coloc_dist.api.inputs import Path, Sources, gather, select
from coloc_dist.api.negatives import gather_negatives, samples
from coloc_dist.api.prompts import GivenPrompts, gather_prompts
from coloc_dist.api.retiring import departed_classes
from coloc_dist.api.submission import Result, Scratch, Submission
from coloc_dist.api.user_boxes import GivenBoxes, read_user_boxes, source_of
from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, forget_archives, public
from coloc_dist.io.folder import Folder
from coloc_dist.settings import Settings
from coloc_dist.stages.code import code_digest
from coloc_dist.stages.job import UNLABELLED, Job
from coloc_dist.stages.keys import function_digest, mask_model, result_modules, weights_digest
from coloc_dist.stages.plan import Plan
from coloc_dist.stages.progress import Progress
from coloc_dist.stages.sample import Sample
from coloc_dist.store.directory import open_for_writing, resumed, retire
from coloc_dist.store.examples import add_examples
from coloc_dist.store.run import Run
from coloc_dist.threads import thread_map

if TYPE_CHECKING:
    from coloc_dist.cluster.clients import Client
    from coloc_dist.model.temporal import TemporalSimilarity

logger = logging.getLogger(__name__)


def colocalize(sources: Sources, out: Path | None = None, **options: Any) -> Result:
    """Box the common object of each class, and wait. Takes the options of `submit`.

    A class that fails does not stop the others, and is logged and put in the result's `failed`.
    """
    with submit(sources, out, **options) as submission:
        result = submission.result()
    for label, reason in result.failed.items():
        logger.warning("The class %r failed: %s", label, reason)
    for record in (it for it in result.classes if it.unmerged):
        logger.warning("The class %r could not be finished: %s", record.label, record.unmerged)
    if unused := result.unused_examples:
        logger.warning("%d examples were not used, such as %s", len(unused), unused[0])
    return result


def apply(run: Path, sources: Sources, out: Path | None = None, **options: Any) -> Result:
    """Look for the classes that a `dino` run learned, in new images or videos."""
    return colocalize(sources, out, learned_in=run, **options)


def submit(
    sources: Sources,
    out: Path | None = None,
    *,
    client: "Client | None" = None,
    scheduler: str | None = None,
    workers: int | None = None,
    dashboard: bool = False,
    only: Sequence[str] = (),
    examples: "GivenBoxes | Sequence[Path] | None" = None,
    forget_examples: bool = False,
    negatives: Sources | None = None,
    forget_negatives: bool = False,
    prompts: GivenPrompts | None = None,
    forget_prompts: bool = False,
    boxes: "GivenBoxes | None" = None,
    temporal_similarity: "TemporalSimilarity | None" = None,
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
        examples: a few true boxes, which steer their class and stay in the run directory. Paths
            in any truth format, or lists like those of `sources` with, for each image, `(boxes, 4)`
            pixels, `[]` if it lacks the object, or None.
        forget_examples: first remove the examples that these classes were given before.
        negatives: images without these classes' objects, as paths like those of `sources`, or a
            list of arrays. A sample of them stays in the run directory.
        forget_negatives: first remove the negatives that these classes were given before.
        prompts: a few words that name the object: one text for all classes, in which `{}` is the
            label, or texts by label. They stay in the run directory.
        forget_prompts: first remove the prompts that these classes were given before.
        boxes: the caller's own candidates, in the same forms, for the images that have some.
        temporal_similarity: replaces equation 2 of the video paper.
        drop_features: delete a class's features once it is done.
        learned_in: a run whose classes are applied, as `apply` does.
        settings: any of `coloc run --help`, such as `recipe="sift"` or `noise=0.2`.
    """
    _check_cluster_options(client, scheduler, workers)
    only = [only] if isinstance(only, str) else list(only)
    source_run = None if learned_in is None else Run.open(learned_in)
    chosen = inherited_settings(source_run, settings) if source_run else Settings.of(**settings)
    scratch = None
    if out is None:
        out = (scratch := Scratch()).path
    folder = Folder.at(out)
    if source_run and source_run.folder == folder:
        raise ColocError("The applied run would be replaced. Give --out a new folder.")
    forget_archives()
    inputs = gather(sources, folder, chosen.frame_folders)
    held = {source.label for source in inputs.classes}
    if source_run:
        classes, labels = classes_to_apply(inputs.classes, source_run, only)
        held.update(source_run.labels())  # one source can be boxed with each of them in turn
    else:
        classes = select(inputs.classes, only)
        labels = [source.label for source in classes]
    if is_pool := classes[0].label == UNLABELLED:
        check_unlabelled(chosen, has_boxes=examples is not None or boxes is not None)
    user = read_user_boxes(examples, boxes, inputs)
    recorded = _recorded(chosen, temporal_similarity, source_run)
    named = gather_negatives(negatives, forget_negatives, folder, chosen, is_fitted=not source_run)
    words = gather_prompts(prompts, forget_prompts, folder, classes, held, chosen, not source_run)

    def sampled(run: Run) -> dict[str, Sample]:
        inputs.save_arrays()
        if source_run or not chosen.takes_negatives:
            return {}
        return samples(run, inputs.classes, labels, named, forget_negatives)

    def job(run: Run, source: ClassSource) -> Job:
        label = source.label
        kept = add_examples(run, label, user.examples.get(label, ()), forget_examples)
        annotations = {source_of(boxes), *(example.source for example in kept)} - {""}
        return Job(
            label,
            run,
            chosen,
            tuple(kept),
            user.candidates.get(label),
            source_run.learned(label) if source_run and not is_pool else None,
            temporal_similarity,
            sources=tuple(map(public, source.origins)),
            annotations=tuple(sorted(annotations)),
            negatives=against.get(label),
            prompt=words.of(label),
        )

    def plan(run: Run) -> Plan:
        jobs = thread_map(lambda it: (job(run, it), it), classes, not folder.is_local)
        return Plan(run, chosen, jobs, labels, inputs.classes, source_run if is_pool else None)

    with ExitStack() as resources:
        is_embedded = client is None and scheduler is None
        run, earlier, link = resumed(folder, recorded), None, None
        against = sampled(run) if run else {}
        if run and is_embedded and (records := plan(run).finished()):
            futures = {record.label: _resolved(record) for record in records}
            ended, progress = _resolved(records), Progress({})
        else:
            from coloc_dist.cluster import checks, scheduling  # Dask is slow to import

            client = scheduling.connect(resources, client, scheduler, workers, dashboard, chosen)
            words.check(client)
            run, earlier = open_for_writing(folder, recorded)
            against = against or sampled(run)
            if not is_embedded:
                checks.check_paths_visible(client, run, classes)
            started = scheduling.ClassScheduler(client, plan(run), drop_features)
            resources.enter_context(started)
            futures, ended, progress = started.futures, started.ended, started.progress
            link = client.dashboard_link if dashboard else None
        words.save(run)
        if retired := departed_classes(run, inputs.classes, held):
            retire(run, retired)
        return Submission(
            run,
            earlier,
            retired,
            link,
            futures,
            progress,
            ended,
            user.unused,
            resources.pop_all(),
            scratch,
        )


def _resolved(value: object) -> Future:
    future: Future = Future()
    future.set_result(value)
    return future


def _check_cluster_options(client: object, scheduler: str | None, workers: int | None) -> None:
    if sum(option is not None for option in (client, scheduler, workers)) > 1:
        raise ColocError("--workers sizes an embedded cluster. Give it or a scheduler, not both.")
    if workers is not None and workers < 1:
        raise ColocError(f"--workers cannot be {workers}. Give 1 or more.")


def _recorded(
    settings: Settings, measure: "TemporalSimilarity | None", source_run: Run | None
) -> dict[str, Any]:
    """All that the results of one run directory have in common, as it will read back."""
    others = {
        "code": code_digest(*result_modules(settings)),
        "weights_sha256": weights_digest(settings),
        "mask_model": mask_model(settings),
        "temporal_similarity": function_digest(measure),
        "learned_in": source_run and str(source_run.folder),
    }
    return json.loads(json.dumps(settings.in_effect() | {n: v for n, v in others.items() if v}))
