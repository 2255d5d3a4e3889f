"""Accuracy on the small public sets. Runs are kept under `--out`, so features are extracted once.

python -m benchmarks.accuracy sets ablation videos noise examples redirect apply --out runs
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

from benchmarks.measure import SHARED
from coloc_dist import apply, colocalize, evaluate, read_truth
from coloc_dist.evaluation import Evaluation

SETS = {
    "sample": ("voc2007/sample.csv", "voc2007/sample-truth.csv"),
    "6x2": ("voc2007/6x2.csv", "voc2007/6x2-truth.csv"),
    "imagenet": ("imagenet/images", "imagenet/boxes"),
    "raccoon": ("raccoon/images", "raccoon/raccoon_labels.csv"),
    "davis": ("davis/videos", "davis/truth.csv"),
    "noisy": ("voc2007/noisy.csv", "voc2007/Annotations"),
}
BOXES = "corloc corloc_75 upper_bound prior_alone keep_50 ap50_one ap50_all"
OUTSIDERS = "corloc dropped outsider_precision outsider_recall outsider_ap outsider_ap_alone"
PAIRS = [("horse", "person"), ("bicycle", "person"), ("chair", "diningtable")]
CORNERS = "xmin", "ymin", "xmax", "ymax"


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.data, self.out = options.data, options.out / f"{options.recipe}-{options.preset}"
        self.settings = {"recipe": options.recipe, "preset": options.preset}
        self.forget = {"forget_examples": True}  # experiments share their run directories

    def score(self, name: str, only: list[str] | None = None, **settings: object) -> Evaluation:
        source, truth = (self.data / path for path in SETS[name])
        settings = self.settings | self.forget | settings
        result = colocalize(source, self.out / name, only=only or (), **settings)
        assert not result.failed, result.failed
        return evaluate(result.out, truth)

    def sets(self) -> None:
        for name in ("sample", "6x2", "imagenet", "raccoon"):
            show(name, self.score(name), BOXES, by_class=True)

    def ablation(self) -> None:
        show("6x2, prior alone", self.score("6x2", similarity=0, discriminability=0))
        show("6x2, with similarity", self.score("6x2", discriminability=0))
        show("6x2, with discriminability", self.score("6x2", similarity=0))
        show("6x2, with both", self.score("6x2"))

    def videos(self) -> None:
        for model in ("image", "smoothed", "video"):
            show(f"davis, {model} model", self.score("davis", video_model=model), by_class=True)

    def noise(self) -> None:
        show("noisy, noise 0.2", self.score("noisy", noise=0.2), OUTSIDERS)
        show("6x2, which is clean, noise 0.2", self.score("6x2", noise=0.2), "corloc dropped")

    def examples(self) -> None:
        """Each count is scored on the same images: all but the first five of each class."""
        with (self.data / SETS["sample"][1]).open() as file:
            header, *rows = csv.reader(file)
        paths = defaultdict(dict)
        for path, label, *_ in rows:
            paths[label].setdefault(path, len(paths[label]))

        def table(name: str, places: range) -> Path:
            self.out.mkdir(parents=True, exist_ok=True)
            with (self.out / name).open("w", newline="") as file:
                kept = (row for row in rows if paths[row[1]][row[0]] in places)
                csv.writer(file).writerows([header, *kept])
            return self.out / name

        rest = table("rest.csv", range(5, len(rows)))
        for count in (0, 1, 5):
            self.score("sample", examples=table("examples.csv", range(count)) if count else None)
            show(f"sample, {count} examples", evaluate(self.out / "sample", rest), by_class=True)

    def redirect(self) -> None:
        """Images that all show two classes, with each in turn as the one that is meant."""
        voc = self.data / "voc2007"
        objects = defaultdict(lambda: defaultdict(list))
        for file in sorted((voc / "Annotations").iterdir()):
            for thing in ElementTree.parse(file).findall("object"):
                box = [float(thing.findtext(f"bndbox/{corner}")) for corner in CORNERS]
                objects[thing.findtext("name")][voc / "JPEGImages" / f"{file.stem}.jpg"].append(box)
        truth = read_truth(voc / "Annotations")
        for count in (0, 1, 5):
            corloc = {}
            for meant, other in [*PAIRS, *(pair[::-1] for pair in PAIRS)]:
                paths = [path for path in objects[meant] if path in objects[other]][:40]
                boxes = [objects[meant][p] if i < count else None for i, p in enumerate(paths)]
                examples = {meant: boxes} if count else None
                run = colocalize(
                    {meant: paths},
                    self.out / "-".join(sorted([meant, other])),
                    examples=examples,
                    **self.settings | self.forget,
                )
                rows = evaluate(run.out, truth).images.to_pylist()
                scored = (
                    it for it in rows if it["label"] == meant and Path(it["path"]) in paths[5:]
                )
                corloc[f"{meant} beside {other}"] = 100 * fmean(it["hit"] for it in scored)
            print(f"two classes, {count} examples: corloc {fmean(corloc.values()):.1f}")
            print("   ", *(f"{name} {value:.0f}" for name, value in corloc.items()), flush=True)

    def apply(self) -> None:
        """Learn from every other image of each class, and box the rest."""
        source, truth = (self.data / path for path in SETS["sample"])
        classes = defaultdict(list)
        with source.open() as file:
            for row in csv.DictReader(file):
                classes[row["label"]].append(source.parent / row["path"])
        seen, unseen = ({it: paths[i::2] for it, paths in classes.items()} for i in (0, 1))
        teacher = colocalize(seen, self.out / "seen", **self.settings)
        own = colocalize(unseen, self.out / "unseen", **self.settings)
        show("unseen half, run over them", evaluate(own.out, truth))
        show("unseen half, applied", evaluate(apply(teacher.out, unseen, own.out).out, truth))


def show(
    name: str, evaluation: Evaluation, figures: str = "corloc", by_class: bool = False
) -> None:
    print(f"{name}:", *(f"{it} {evaluation.mean[it]:.1f}" for it in figures.split()), flush=True)
    if by_class:
        print(
            "   ", *(f"{it['label']} {it['corloc']:.0f}" for it in evaluation.classes.to_pylist())
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["sets", "ablation", "videos", "noise", "examples", "redirect", "apply"]
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--recipe", choices=["dino", "sift"], default="dino")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    for part in options.parts:
        getattr(Bench(options), part)()


if __name__ == "__main__":
    main()
