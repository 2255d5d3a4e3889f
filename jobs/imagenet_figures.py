"""The ImageNet study's table and figures, each as Parquet and the figures also as plots."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from matplotlib.figure import Figure

from coloc_dist.evaluation import Evaluation
from coloc_dist.text import text_table


def heights(hierarchy: Path, synsets: list[str]) -> list[int]:
    """1 for a leaf, else one more than the highest child. Each line is `parent child`."""
    children = defaultdict(list)
    names = hierarchy.read_text(encoding="utf-8-sig").split()
    for parent, child in zip(names[::2], names[1::2], strict=True):
        children[parent].append(child)

    @cache
    def height(synset: str) -> int:
        return 1 + max(map(height, children[synset]), default=0)

    return list(map(height, synsets))


def write_figures(evaluation: Evaluation, hierarchy: Path | None, folder: Path) -> str:
    """Returns Table 4 as text. With `sift` the first candidate is the top objectness box."""
    folder.mkdir(parents=True, exist_ok=True)

    def save(name: str, table: pa.Table, x: str, y: str) -> None:
        pq.write_table(table, folder / f"{name}.parquet")
        figure = Figure(figsize=(6, 3.5), layout="constrained")
        axes = figure.subplots()
        width = 0.8 if len(table) < 100 else 1
        axes.bar(table.column(0).to_numpy(), table.column(1).to_numpy(), width=width)
        axes.set(xlabel=x, ylabel=y)
        axes.locator_params("x", integer=True)
        figure.savefig(folder / f"{name}.png", dpi=150)

    counts = np.bincount(evaluation.images["order"].drop_null().to_numpy())
    ranks = pa.table({"rank": np.arange(len(counts)) + 1, "percent": 100 * counts / counts.sum()})
    save("figure8a", ranks, "rank of the chosen candidate", "% of images")

    classes = evaluation.classes.select(["label", "images", "corloc", "first_candidate"])
    if hierarchy:
        by_height = (
            classes.append_column("height", [heights(hierarchy, classes["label"].to_pylist())])
            .group_by("height")
            .aggregate([("corloc", "mean"), ("label", "count")])
            .rename_columns(["height", "corloc", "classes"])
        )
        save("figure8b", by_height.sort_by("height"), "height in WordNet", "CorLoc")

    gain = pc.subtract(classes["corloc"], classes["first_candidate"])
    gains = classes.add_column(0, "gain", gain).sort_by([("gain", "descending")])
    gains = gains.add_column(0, "place", [np.arange(len(gains)) + 1])
    save("figure9", gains, "classes, by gain", "CorLoc gained over the first candidate")

    table = {
        "method": ["first candidate", "co-localization"],
        "corloc": [evaluation.mean["first_candidate"], evaluation.mean["corloc"]],
        "published": [37.42, 53.20],
    }
    pq.write_table(pa.table(table), folder / "table4.parquet")
    return text_table(list(table), zip(*table.values(), strict=True))
