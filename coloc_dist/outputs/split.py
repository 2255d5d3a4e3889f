"""A train and validation split with no look-alikes across it."""

from collections import defaultdict

from scipy.cluster.hierarchy import DisjointSet

from coloc_dist.outputs.selection import Scene
from coloc_dist.store.files import digest


def held_out(scenes: list[Scene], share: float, seed: int) -> set[int]:
    """Validation scenes: about `share` of each class, in whole videos and sets of copies."""
    files = DisjointSet(scene.image.fingerprint for scene in scenes)
    first_of_group: dict[tuple[str, int], str] = {}
    for scene in scenes:
        file = scene.image.fingerprint
        for label, result in scene.results.items():
            files.merge(file, first_of_group.setdefault((label, result.group), file))
    units = defaultdict(list)
    for index, scene in enumerate(scenes):
        units[files[scene.image.fingerprint]].append(index)

    def lot(unit: list[int]) -> str:
        return digest([seed, min(scenes[index].image.fingerprint for index in unit)])

    by_class = defaultdict(list)
    for unit in sorted(units.values(), key=lot):
        by_class[min(scenes[unit[0]].results)].append(unit)
    return {index for units in by_class.values() for index in _take(units, share)}


def _take(units: list[list[int]], share: float) -> list[int]:
    """Each unit that brings the count nearer to the share; at least one, and never all."""
    if not share or len(units) < 2:
        return []
    total = sum(map(len, units))
    taken: list[int] = []
    for unit in units:
        if len(taken) + len(unit) / 2 < share * total and len(taken) + len(unit) < total:
            taken += unit
    return taken or min(units, key=len)
