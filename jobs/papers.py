"""What the scripts for the papers' experiments share."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from coloc_dist import ColocError, colocalize, evaluate
from coloc_dist.annotations import Truth
from coloc_dist.evaluation import Evaluation


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data set, as it is distributed")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the run")
    parser.add_argument("--recipe", choices=["dino", "sift"], default="dino")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    return parser


def experiment(
    options: argparse.Namespace, classes: dict[str, list[Path]], truth: Truth, **settings: Any
) -> Evaluation:
    """Run and score. Experiments share a run directory, so images are extracted once."""
    common = {name: getattr(options, name) for name in ("recipe", "preset", "workers", "scheduler")}
    common["other_classes"] = 0  # the papers score each class in its own images only
    result = colocalize(classes, options.out / "run", **common, **settings)
    if result.failed:
        raise ColocError(f"Classes failed, so the means would mislead: {result.failed}")
    return evaluate(result.out, truth)


def by_class(evaluation: Evaluation, figure: str = "corloc") -> dict[str, float]:
    """A figure by label, and its `mean`."""
    rows = evaluation.classes.to_pylist()
    return {row["label"]: row[figure] for row in rows} | {"mean": evaluation.mean[figure]}


def voc_ids(voc: Path, part: str) -> list[str]:
    return (voc / "ImageSets" / "Main" / f"{part}.txt").read_text().split()


def voc_objects(voc: Path) -> Iterator[tuple[Path, ElementTree.Element]]:
    """Each object of trainval that is not marked difficult, with its image."""
    for name in voc_ids(voc, "trainval"):
        for thing in ElementTree.parse(voc / "Annotations" / f"{name}.xml").findall("object"):
            if thing.findtext("difficult") != "1":
                yield voc / "JPEGImages" / f"{name}.jpg", thing


def pascal07(voc: Path) -> dict[str, list[Path]]:
    """For each class, every trainval image with an object of it that is not difficult."""
    classes: dict[str, set[Path]] = {}
    for image, thing in voc_objects(voc):
        classes.setdefault(thing.findtext("name", ""), set()).add(image)
    return {label: sorted(images) for label, images in classes.items()}
