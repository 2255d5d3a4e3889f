"""One small detector, trained twice with one recipe: on our export, and on the true boxes.

uv run --with ultralytics python -m benchmarks.training --out runs [--sets vhr] [--labels truth]

Ultralytics is under the AGPL, so it is no dependency of the project: `--with` adds it for this
command. It runs offline. The one download is an ImageNet ResNet-18 from Hugging Face.

Each set is split once. The run, its examples and both trainings see the training part only. The
weights after the last epoch are scored on the rest, against every box of every class. A training
is kept under `--out`, and repeated only if its labels or the recipe have changed.
"""

import argparse
import csv
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image

from benchmarks.detections import NOTHING, Detections, matches
from benchmarks.field import Set
from benchmarks.measure import SHARED, coloc
from coloc_dist.annotations import yolo
from coloc_dist.annotations.annotation import Annotation, Dataset
from coloc_dist.evaluation.metrics import average_precision
from coloc_dist.store.names import digest

HELD_OUT = 0.4
"""Of each class. The sets are small, and fewer images would make the AP too noisy."""
BACKBONE = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
# ResNet-18 up to stride 16, under YOLO's head at strides 8 and 16.
NETWORK = {
    "backbone": [
        [-1, 1, "TorchVision", [256, "resnet18", None, True, 3, True]],
        [0, 1, "Index", [128, 6]],
        [0, 1, "Index", [256, 7]],
    ],
    "head": [
        [2, 1, "SPPF", [96, 5]],
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 1], 1, "Concat", [1]],
        [-1, 1, "Conv", [64, 1]],
        [[6, 3], 1, "Detect", ["nc"]],
    ],
}
RECIPE = {
    "batch": 4,
    "nbs": 4,  # a step for each batch
    "optimizer": "AdamW",
    "lr0": 0.002,
    "lrf": 0.02,
    "momentum": 0.9,
    "warmup_epochs": 1,
    "warmup_bias_lr": 0.0,
    "mosaic": 0.0,
    "scale": 0.25,
}
# Aerial objects are small, and need the pixels. Each takes about three core-minutes.
SIZES = {"vhr": {"imgsz": 384, "epochs": 24}, "pennfudan": {"imgsz": 256, "epochs": 80}}


def split(one: Set) -> tuple[list[Path], list[Path]]:
    """The images to train on, with all the examples, and those held out."""
    random, held = np.random.default_rng(0), []
    for label, keys in one.classes().items():
        count = round(HELD_OUT * len(one.classes(())[label]))
        held += [one.images[keys[index]] for index in random.permutation(len(keys))[:count]]
    return [path for path in one.images.values() if path not in held], held


def write_export(one: Set, images: list[Path], to: Path) -> None:
    manifest, run = one.out / "training.csv", one.out / "run"
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *((it, it.parent.name) for it in images)])
    coloc("run", manifest, "--out", run, "--examples", one.examples)
    coloc("export", run, "--format", "yolo", "--to", to, "--validation", 0)


def write_truth(one: Set, images: list[Path], to: Path) -> None:
    labels, annotations = sorted(one.classes()), []
    for path in images:
        boxes = [(it, box[:4]) for it in labels for box in one.truth.get((it, path.name), NOTHING)]
        with Image.open(path) as image:
            annotations.append(Annotation(path.name, boxes, image.size))
    for path, name in zip(images, yolo.write(to, Dataset(labels, annotations, set())), strict=True):
        shutil.copy(path, to / "images" / name)


def go_offline(folder: Path) -> None:
    """Before Ultralytics is imported: no telemetry, no installs, and no font to download."""
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(folder)
    )
    from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

    SETTINGS.update(sync=False)
    (USER_CONFIG_DIR / "Arial.ttf").touch()


def train(dataset: Path, recipe: dict, folder: Path) -> Path:
    """Returns the weights after the last epoch."""
    import torch
    from safetensors.torch import load_file
    from torch.utils._pytree import tree_map
    from torchvision.models import resnet18
    from ultralytics.models.yolo.detect import DetectionTrainer

    class Trainer(DetectionTrainer):
        def get_model(self, *arguments, **options):
            model, resnet = super().get_model(*arguments, **options), resnet18()
            weights = hf_hub_download(BACKBONE[0], "model.safetensors", revision=BACKBONE[1])
            resnet.load_state_dict(load_file(weights))
            for ours, theirs in zip(model.model[0].m, resnet.children(), strict=False):
                ours.load_state_dict(theirs.state_dict())
            return model

        def validate(self):
            return {}, 0.0

        def final_eval(self):
            pass

    def speed_up(trainer: Trainer) -> None:
        """Freezes the first stage, and runs the network in bfloat16, which Ultralytics does on
        a GPU only."""
        model = trainer.model.to(memory_format=torch.channels_last)
        model.model[0].m[:5].requires_grad_(False)
        predict = torch.autocast("cpu", torch.bfloat16)(model.predict)
        model.predict = lambda pixels: tree_map(torch.Tensor.float, predict(pixels))

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "network.yaml").write_text(json.dumps(NETWORK | {"nc": 1}))
    files = {"model": folder / "network.yaml", "data": dataset / "data.yaml", "save_dir": folder}
    # The trainer wants a loader for validation even so, and `split` points it at the training part.
    quiet = {"val": False, "split": "train", "save": False, "plots": False, "amp": False}
    settings = {name: str(path) for name, path in files.items()} | quiet | {"device": "cpu"}
    trainer = Trainer(overrides=settings | recipe | {"cache": "ram"})
    trainer.add_callback("on_train_start", speed_up)
    trainer.train()
    return trainer.last


def detect(weights: Path, images: list[Path], side: int) -> Detections:
    from ultralytics import YOLO

    model, found = YOLO(weights), {}
    for path in images:
        (result,) = model.predict(path, imgsz=side, conf=0.001, iou=0.6, device="cpu")
        boxes = result.boxes.data.numpy()
        for code, label in result.names.items():
            found[label, path.name] = boxes[boxes[:, 5] == code, :5]
    return found


def ap50(found: Detections, one: Set, images: list[Path]) -> dict[str, float]:
    by_class = {}
    for label in one.classes():
        keys = [(label, path.name) for path in images]
        objects = sum(len(one.truth.get(key, NOTHING)) for key in keys)
        scores, right = matches(found, one.truth, keys)
        by_class[label] = average_precision(scores, right, objects, envelope=True)
    return by_class


def main() -> None:
    writers = {"export": write_export, "truth": write_truth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, required=True, help="where runs and trainings are kept")
    parser.add_argument("--sets", nargs="+", choices=SIZES, default=[*SIZES])
    parser.add_argument("--labels", nargs="+", choices=writers, default=[*writers])
    parser.add_argument("--seed", type=int, default=0, help="of the training, not of the split")
    options = parser.parse_args()
    out = options.out.resolve()
    go_offline(out / "ultralytics")
    for name in options.sets:
        one = Set(name, options.data.resolve(), out / name)
        one.out.mkdir(exist_ok=True)
        training, held = split(one)
        recipe = RECIPE | SIZES[name] | {"seed": options.seed}
        print(f"{name}: {len(training)} images to train on, {len(held)} held out", flush=True)
        for labels in options.labels:
            shutil.rmtree(dataset := one.out / labels, ignore_errors=True)
            writers[labels](one, training, dataset)
            rows = {it.name: it.read_text() for it in sorted(dataset.glob("labels/train/*"))}
            folder = one.out / f"{labels}-{digest([BACKBONE, NETWORK, recipe, rows])}"
            if not (result := folder / "result.json").exists():
                start = time.process_time()
                weights = train(dataset, recipe, folder)
                seconds = time.process_time() - start
                found = detect(weights, held, recipe["imgsz"])
                result.write_text(json.dumps([ap50(found, one, held), seconds]))
            by_class, seconds = json.loads(result.read_text())
            boxes = sum(text.count("\n") for text in rows.values())
            print(
                f"    {labels:<6} AP50 {np.mean([*by_class.values()]):4.1f}",
                f"({', '.join(f'{label} {ap:.1f}' for label, ap in by_class.items())});",
                f"trained on {boxes} boxes in {len(rows)} images for {seconds:.0f} core-s",
                flush=True,
            )


if __name__ == "__main__":
    main()
