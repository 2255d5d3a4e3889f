"""What each class of a command is fitted against: the user's negatives, and the other classes."""

import os
from collections.abc import Sequence
from contextlib import suppress

from coloc_dist.api.inputs import Inputs, Sources, gather
from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import ClassSource, decode, exists, files_of, public, split
from coloc_dist.io.folder import Folder
from coloc_dist.io.items import Item
from coloc_dist.io.storage import absolute
from coloc_dist.settings import Settings
from coloc_dist.stages.index import Input
from coloc_dist.stages.sample import NAMED_IMAGES, Sample, first, sample_classes, sample_files
from coloc_dist.store.negatives import Named, add_negatives, copies, remove_unlisted_copies
from coloc_dist.store.run import Run
from coloc_dist.threads import thread_map


def gather_negatives(
    sources: Sources | None, forget: bool, out: Folder, settings: Settings, is_fitted: bool
) -> Inputs:
    sources = () if sources is None else sources
    given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if (given or forget) and not (is_fitted and settings.takes_negatives):
        user = f"The {settings.recipe} recipe" if is_fitted else "`apply`"
        raise ColocError(f"{user} has no use for negatives. Leave that option out.")
    for path in given:
        if isinstance(path, str | os.PathLike) and not exists(absolute(path)):
            raise ColocError(f"--negatives: cannot find {public(absolute(path))}. Check the path.")
    try:
        return gather(given, out, settings.frame_folders) if given else Inputs([])
    except ColocError as error:
        raise ColocError(f"--negatives: {error}") from None


def samples(
    run: Run, classes: Sequence[ClassSource], labels: Sequence[str], given: Inputs, forget: bool
) -> dict[str, Sample]:
    """For each of `labels`, which are among `classes`. The given negatives join those it had."""
    new, others = _copy(run, given), sample_classes(run, classes)
    copied = set(copies(run).names())

    def sample(label: str) -> Sample:
        kept = sorted(
            it for it in add_negatives(run, label, new, forget).items() if it[0] in copied
        )
        named = [Input(f"{copies(run).path}/{key}", kind, "", key) for key, kind in kept]
        return Sample(first(named, NAMED_IMAGES), others)

    found = dict(zip(labels, thread_map(sample, labels, not run.folder.is_local), strict=True))
    if forget:
        remove_unlisted_copies(run)
    return found


def _copy(run: Run, given: Inputs) -> Named:
    if not given.classes:
        return {}
    given.save_arrays()
    chosen, copied = sample_files(run, "", given.classes, NAMED_IMAGES), copies(run).names()
    named = {}
    for item, one in chosen:
        with suppress(Unreadable):
            if not one.reason:
                if one.fingerprint not in copied:
                    _save(run, item, one.fingerprint)
                named[one.fingerprint] = one.kind
    if not named:
        raise ColocError(f"--negatives: none of its files can be read. Check {chosen[0][1].path}.")
    return named


def _save(run: Run, item: Item, fingerprint: str) -> None:
    """Only if it decodes."""
    next(decode(split(item, frame_step=2**31, size=1)[0], 32, fingerprint))
    for suffix, stream in files_of(item):
        copies(run).write(fingerprint + suffix, stream)
