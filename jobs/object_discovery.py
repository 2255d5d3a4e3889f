"""Object Discovery with its noise: Table 3 and Figure 6 of Tang, Joulin, Li and Fei-Fei (2014).

python -m jobs.object_discovery ObjectDiscovery/Data --recipe sift --out runs/discovery

The folder holds Airplane100, Car100 and Horse100. The curves go to noise.png in --out.
"""

from statistics import fmean

import pyarrow.compute as pc
from matplotlib.figure import Figure

from coloc_dist import read_truth
from coloc_dist.evaluation.metrics import precision_recall
from coloc_dist.text import text_table
from jobs.papers import by_class, experiment, parser_for

PUBLISHED = {"Airplane": 71.95, "Car": 93.26, "Horse": 64.52, "mean": 76.58}
LABELS = [*PUBLISHED][:-1]
NOISE = 0.2
FIGURES = {"corloc": "CorLoc", "outsider_ap": "AP, joint", "outsider_ap_alone": "AP, image model"}


def main(arguments: list[str] | None = None) -> None:
    options = parser_for(__doc__).parse_args(arguments)
    classes = {label: [options.data / f"{label}100"] for label in LABELS}
    evaluation = experiment(options, classes, read_truth(options.data), noise=NOISE)

    figure, any_box = Figure(figsize=(12, 4), layout="constrained"), {}
    for label, axes in zip(LABELS, figure.subplots(1, len(LABELS), sharey=True), strict=True):
        images = evaluation.images.filter(pc.field("label") == label)
        outsiders = images["objects"].to_numpy() == 0
        # The paper also scores the boxes of dropped images: it finds 83 cars but keeps 80 images.
        any_box[label] = 100 * (images["iou"].to_numpy()[~outsiders] > 0.5).mean()
        for column, model in (("outsider", "joint model"), ("outsider_alone", "image model")):
            scores = images[column].to_numpy()
            precision, recall = precision_recall(scores, outsiders, outsiders.sum())
            axes.step([0, *recall], [precision[0], *precision], label=model)
        axes.set(title=label, xlabel="recall of outsiders", ylabel="precision", ylim=(0, 1.05))
        axes.legend()
    figure.savefig(options.out / "noise.png")

    any_box["mean"] = fmean(any_box.values())
    columns = [*(by_class(evaluation, name) for name in FIGURES), any_box, PUBLISHED]
    header = ["class", *FIGURES.values(), "CorLoc with dropped images", "published"]
    print(text_table(header, [[name, *(column[name] for column in columns)] for name in PUBLISHED]))
    print(*evaluation.notes, f"The noise curves are in {options.out / 'noise.png'}.", sep="\n")


if __name__ == "__main__":
    main()
