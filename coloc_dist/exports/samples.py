"""A run's results, gathered by image instead of by class."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from coloc_dist.store.results import ImageResult


@dataclass(frozen=True, slots=True)
class Sample:
    """All that a run says of a still or a sampled frame, under any of the paths of its file."""

    listed: dict[str, list[ImageResult]] = field(default_factory=dict)
    """By label, one for each copy of the file in that class."""
    unlisted: dict[str, ImageResult] = field(default_factory=dict)
    """By label, for the exported classes."""


@dataclass(frozen=True, slots=True)
class File:
    """A still or a video, with its identical copies."""

    samples: list[Sample]
    """In the order of their frames."""
    labels: set[str]
    """The classes that list it, whether or not they could read it."""
    is_damaged: bool


def gather(
    listed: Mapping[str, list[ImageResult]],
    unlisted: Mapping[str, list[ImageResult]],
    skipped: Mapping[str, list[str]],
) -> list[File]:
    """Each argument is by label. `skipped` holds the paths that could not be read, or not whole."""
    samples: dict[str, dict[int, Sample]] = defaultdict(lambda: defaultdict(Sample))
    fingerprints = {}
    for label, results in listed.items():
        for result in results:
            fingerprints[result.path] = result.fingerprint
            sample = samples[result.fingerprint][result.frame or 0]
            sample.listed.setdefault(label, []).append(result)
    for label, results in unlisted.items():
        for result in results:
            sample = samples[result.fingerprint][result.frame or 0]
            if label not in sample.listed:
                sample.unlisted[label] = result
    skipping = defaultdict(set)
    for label, paths in skipped.items():
        for path in paths:
            skipping[fingerprints.get(path)].add(label)
    return [
        File(
            [by_frame[frame] for frame in sorted(by_frame)],
            set(skipping.get(fingerprint, ())).union(*(it.listed for it in by_frame.values())),
            fingerprint in skipping,
        )
        for fingerprint, by_frame in samples.items()
    ]
