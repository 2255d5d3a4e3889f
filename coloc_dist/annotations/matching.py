"""Matching the truth to a finished run, and telling the user what did not match."""

import os
from collections import Counter
from collections.abc import Callable, Collection
from itertools import chain, islice

from coloc_dist.annotations.annotation import ANY_LABEL
from coloc_dist.annotations.reading import read_truth
from coloc_dist.annotations.truth import Truth
from coloc_dist.errors import ColocError
from coloc_dist.store.results import is_applied
from coloc_dist.store.run import Run


def match_to_run(run: Run, truth: str | os.PathLike[str] | Truth) -> Truth:
    """The truth, matched to the inputs of a run's finished classes."""
    inputs, fingerprints = {}, dict[str, str]()
    for label in run.labels():
        images = run.table("images", label)
        paths = images["path"].to_pylist()
        inputs[label] = list(dict.fromkeys(paths))
        fingerprints.update(zip(paths, images["fingerprint"].to_pylist(), strict=True))
    if not fingerprints:
        raise ColocError(f"{run.folder} has no boxes yet. `coloc status` shows how far it is.")
    truth = truth if isinstance(truth, Truth) else read_truth(truth)
    # `apply` lists an image without a label under every class that it looks for.
    listings = Counter(chain(*inputs.values()) if is_applied(run) else ())
    truth = truth.match(inputs, fingerprints, {path for path, n in listings.items() if n > 1})
    assert truth.matches
    if not any(truth.matches.images[label] for label in truth.matches.labels):
        if any(truth.matches.images.values()):
            cause = f"Its labels ({some_of(truth.labels)}) are not the run's ({some_of(inputs)})"
        elif truth.matches.ambiguous:
            cause = f"It does not tell {truth.matches.ambiguous[0]} from files of the same name"
        else:
            cause = f"It names files like {truth.paths[0]}, the run {next(iter(fingerprints))}"
        raise ColocError(f"The truth matches no image of the run. {cause}. Check --truth.")
    return truth


def matching_notes(truth: Truth) -> list[str]:
    assert truth.matches
    codes, images, ambiguous = truth.matches.labels, truth.matches.images, truth.matches.ambiguous
    notes = []
    if ambiguous:
        notes.append(
            f"Inputs that the truth does not tell from others of the same name: {len(ambiguous):,},"
            f" such as {ambiguous[0]!r}. Give their folders in the truth."
        )
    if unused := len(truth.paths) - len({i for found in images.values() for i in found.values()}):
        notes.append(
            f"Annotated files that are not in the run: {unused:,} of {len(truth.paths):,}."
        )
    if unknown := [label for label in images if label not in codes]:
        notes.append(f"Classes that the truth does not name: {some_of(unknown)}.")
    taken = {label: truth.labels[code] for label, code in sorted(codes.items())}
    renamed = [f"{a!r} as {b!r}" for a, b in taken.items() if b not in (a, ANY_LABEL)]
    if renamed:
        notes.append(f"Classes scored under another label: {some_of(renamed, str)}.")
    if ANY_LABEL in taken.values():
        notes.append("Boxes without a label in the truth count for whichever class has the image.")
    return notes


def some_of(names: Collection[str], show: Callable[[str], str] = repr, most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(show, islice(names, most))) + more
