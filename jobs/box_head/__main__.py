"""Fit the box head on a folder of boxed photos, and on drawings.

    python -m jobs.box_head CORPUS

CORPUS holds `images/` and `boxes.csv`, whose columns are path, label, x0, y0, x1, y1 in pixels.
For 3,000 photos it takes 6 GB, and about an hour on one core with bfloat16 instructions.
"""

import argparse
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

import numpy as np

from coloc_dist.recipes.dino.head import SHIPPED
from jobs.box_head import episodes, training, views

STEPS = 26_000


def without(view: views.View, labels: Container[str]) -> views.View:
    kept = np.array([label not in labels for label in view.labels], bool)
    return replace(view, boxes=view.boxes[kept], labels=view.labels[kept])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--to", type=Path, default=SHIPPED)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--families", type=int, default=views.FAMILIES, help="of drawings")
    parser.add_argument("--without", nargs="+", default=[], help="labels whose boxes it never sees")
    options = parser.parse_args()

    corpus = views.Corpus(options.corpus)
    photos = range(len(corpus.photos))
    parts = [views.photo_views(corpus, it) + views.altered_views(corpus, it) for it in photos]
    parts += [views.drawn_views(corpus, it) for it in range(options.families)]
    every = [without(view, options.without) for part in parts for view in part]
    by_label = episodes.views_by_label(every)
    models = {label: episodes.class_models(label, own) for label, own in by_label.items()}
    training.export(training.train(every, models, options.steps), every[0], options.to)
    print(f"Fitted on {len(every):,} views: {options.to}")


if __name__ == "__main__":
    main()
