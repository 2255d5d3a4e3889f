"""Run directories with chosen contents."""

from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from coloc_dist.errors import ColocError
from coloc_dist.io import Item, fingerprint
from coloc_dist.masks import encode
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS, SCHEMAS

BOX = (10, 10, 50, 50)
ELSEWHERE = (60, 55, 90, 75)


@dataclass
class Row:
    path: object
    box: tuple = BOX
    score: float = 0.5
    further: tuple = ()  # (box, score) each
    tracks: tuple = ()  # by rank; none by default, as in formats 1 and 2
    candidates: tuple = ()  # (box, prior) each; the chosen box alone by default
    frame: int | None = None
    shot: int = 0
    size: tuple = (100, 80)
    present: bool = True
    given: bool = False
    fingerprint: str = ""
    group: int | None = None
    outsider: float = 0.0
    outsider_alone: float | None = None
    listed: bool = True
    masks: tuple = ()  # by rank, each a `Mask` or None


def unlisted(path, score=0.9, box=ELSEWHERE, **fields):
    """A class's boxes in another class's image."""
    return Row(path, box, score, listed=False, **fields)


def pool(scores):
    """The classes of an `apply` run, from the scores of `cat` and `dog` by path."""
    return {
        label: [Row(path, score=it[n], present=it[n] >= 0.5) for path, it in scores.items()]
        for n, label in enumerate(["cat", "dog"])
    }


def make_run(folder, classes, skipped=None, applied=False, **record):
    learned_in = {"learned_in": "/another/run"} if applied else {}
    run = Run.create(folder, {"recipe": "sift", "frame_step": 10} | learned_in)
    for label, rows in classes.items():
        tables = {name: [] for name in SCHEMAS}
        groups = {}
        for row in sorted(rows, key=lambda row: (not row.listed, str(row.path), row.frame)):
            group = groups.setdefault(row.path, len(groups)) if row.group is None else row.group
            image = vars(row) | {
                "label": label,
                "path": str(row.path),
                "width": row.size[0],
                "height": row.size[1],
                "shot": None if row.frame is None else row.shot,
                "fingerprint": row.fingerprint or _fingerprint(str(row.path)),
                "group": group,
            }
            for rank, (box, score) in enumerate([(row.box, row.score), *row.further]):
                track = row.tracks[rank] if row.tracks else None
                mask = row.masks[rank] if row.masks else None
                own = {"rank": rank + (not row.listed), "score": score, "track": track}
                own["mask"] = mask and encode(mask, *row.size)
                tables["boxes"].append(image | _corners(box) | own)
            if not row.listed:
                continue
            tables["images"].append(image)
            for order, (box, prior) in enumerate(row.candidates or [(row.box, 1)]):
                candidate = {"order": order, "prior": prior, "chosen": box == row.box}
                tables["candidates"].append(image | _corners(box) | candidate)
        for path, reason in (skipped or {}).items():
            tables["skipped"].append({"label": label, "path": path, "reason": reason})
        counts = {
            "images": len(tables["images"]),
            "absent": sum(not row.present for row in rows),
            "skipped": len(tables["skipped"]),
        }
        done = ClassRecord(label=label, state="done", **counts, **record)
        run.publish(done, {n: pa.Table.from_pylist(t, SCHEMAS[n]) for n, t in tables.items()}, {})
    return folder


def _fingerprint(path):
    """The real one of a file that exists."""
    with suppress(ColocError):
        return fingerprint(Item(path, "image", ""))
    return path


def _corners(box):
    return dict(zip(CORNERS, box, strict=True))


def write_truth(file, rows):
    """Rows of path, label, box and perhaps a frame. With no box, the image lacks the object."""
    lines = ["path,label,x0,y0,x1,y1,frame"]
    for path, label, box, *frame in rows:
        lines.append(",".join(map(str, [path, label, *(box or [""] * 4), *(frame or [""])])))
    file.write_text("\n".join(lines) + "\n")
    return file
