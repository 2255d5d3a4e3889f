"""PASCAL07-6x2 with the ablation of terms: Table 1 of Tang, Joulin, Li and Fei-Fei (2014).

python -m jobs.pascal_6x2 VOCdevkit/VOC2007 --recipe sift --out runs/6x2
"""

from pathlib import Path

from coloc_dist import read_truth
from coloc_dist.text import text_table
from jobs.papers import by_class, experiment, parser_for, voc_objects

MODELS = {
    "prior": {"similarity": 0, "discriminability": 0},
    "+ similarity": {"discriminability": 0},
    "full": {},
}
PUBLISHED = {
    "aeroplane_left": [13.95, 39.53, 41.86],
    "aeroplane_right": [20.51, 35.90, 51.28],
    "bicycle_left": [10.42, 25.00, 25.00],
    "bicycle_right": [8.00, 24.00, 24.00],
    "boat_left": [2.27, 0.00, 11.36],
    "boat_right": [6.98, 2.33, 11.63],
    "bus_left": [9.52, 23.81, 38.10],
    "bus_right": [13.04, 34.78, 56.52],
    "horse_left": [12.50, 37.50, 43.75],
    "horse_right": [13.04, 43.48, 52.17],
    "motorbike_left": [17.95, 48.72, 51.28],
    "motorbike_right": [23.53, 58.82, 64.71],
    "mean": [12.64, 31.16, 39.31],
}


def six_by_two(voc: Path) -> dict[str, list[Path]]:
    """The images with an object of a class and pose that is neither truncated nor difficult."""
    classes: dict[str, set[Path]] = {}
    for image, thing in voc_objects(voc):
        label = f"{thing.findtext('name')}_{thing.findtext('pose')}".lower()
        if label in PUBLISHED and thing.findtext("truncated") != "1":
            classes.setdefault(label, set()).add(image)
    return {label: sorted(images) for label, images in classes.items()}


def main(arguments: list[str] | None = None) -> None:
    options = parser_for(__doc__).parse_args(arguments)
    classes, truth = six_by_two(options.data), read_truth(options.data / "Annotations")
    ours = [by_class(experiment(options, classes, truth, **terms)) for terms in MODELS.values()]
    rows = [
        [label, *(model.get(label) for model in ours), *published]
        for label, published in PUBLISHED.items()
    ]
    print(f"CorLoc of {options.recipe} on {sum(map(len, classes.values()))} images")
    print(text_table(["class", *MODELS, *(f"published {name}" for name in MODELS)], rows))


if __name__ == "__main__":
    main()
