"""All of PASCAL07 by the number of boxes: Tables 1 and 2 of Joulin, Tang and Fei-Fei (2014).

python -m jobs.pascal07 VOCdevkit/VOC2007 --recipe sift --out runs/pascal07
"""

from collections import defaultdict
from math import nan
from pathlib import Path
from statistics import fmean

from coloc_dist import read_truth
from coloc_dist.evaluation import Evaluation
from coloc_dist.text import text_table
from jobs.papers import experiment, parser_for, pascal07, voc_ids

NOT_IN_THE_14 = {"bird", "car", "cat", "cow", "dog", "sheep"}
# CorLoc, its upper bound and the 14-class mean, by the number of boxes.
PUBLISHED = {
    5: [nan, 51.04, nan],
    10: [nan, 62.22, nan],
    15: [nan, 67.99, nan],
    20: [24.59, 71.58, 22.0],
}


def mean_corloc(evaluation: Evaluation, ids: list[str], without: set[str]) -> float:
    """Over some of the images, and all but some of the classes."""
    wanted, hits = set(ids), defaultdict(list)
    for row in evaluation.images.select(["label", "path", "hit"]).to_pylist():
        if Path(row["path"]).stem in wanted and row["label"] not in without:
            hits[row["label"]].append(row["hit"])
    return 100 * fmean(map(fmean, hits.values())) if hits else nan


def main(arguments: list[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--boxes", type=int, nargs="*", default=[*PUBLISHED], help="to try before the default"
    )
    options = parser.parse_args(arguments)
    voc = options.data
    classes, truth = pascal07(voc), read_truth(voc / "Annotations")
    rows = []
    for boxes in [*options.boxes, "default"]:
        settings = {} if boxes == "default" else {"candidates": boxes}
        evaluation = experiment(options, classes, truth, **settings)
        ours = [evaluation.mean["corloc"], evaluation.mean["upper_bound"]]
        ours += [mean_corloc(evaluation, voc_ids(voc, "trainval"), NOT_IN_THE_14)]
        halves = [mean_corloc(evaluation, voc_ids(voc, half), set()) for half in ("train", "val")]
        rows.append([str(boxes), *ours, *halves, *PUBLISHED.get(boxes, [nan] * 3)])
    figures = ["CorLoc", "upper bound", "14 classes"]
    header = ["boxes", *figures, "train", "val", *(f"published {name}" for name in figures)]
    print(f"{options.recipe} with its default number of boxes\n{evaluation}\n")
    print(text_table(header, rows))


if __name__ == "__main__":
    main()
