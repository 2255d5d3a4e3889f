"""The user's examples, one Parquet file a class. They stay in force until the user removes them."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from coloc_dist.errors import ColocError
from coloc_dist.store.names import file_stem
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS, EXAMPLES, read_parquet, to_parquet


class Example(NamedTuple):
    """What the user says of one still or frame. It follows the content when the file moves."""

    path: str
    fingerprint: str
    frame: int | None
    boxes: list[list[float]]
    """In fractions of the image. With none, the image lacks the object."""
    source: str = ""
    """The annotation file or folder that it came from."""

    @property
    def name(self) -> str:
        return self.path if self.frame is None else f"{self.path}, frame {self.frame}"


def read_examples(run: Run, label: str) -> list[Example]:
    folder, name = run.folder / "examples", f"{file_stem(label)}.parquet"
    try:
        rows = read_parquet(folder.read(name)).to_pylist()
    except FileNotFoundError:
        return []
    except ValueError:
        raise ColocError(
            f"{folder}/{name}, the examples of {label!r}, is damaged. Restore it, or add "
            "--forget-examples and give them again."
        ) from None
    return [Example(**{name: row[name] for name in Example._fields}) for row in rows]


def add_examples(run: Run, label: str, new: Iterable[Example], forget: bool) -> list[Example]:
    """Return all of a class's. A new one replaces the old one of its file, or of its content."""
    folder, name = run.folder / "examples", f"{file_stem(label)}.parquet"
    old = [] if forget else read_examples(run, label)
    by_content = {(it.fingerprint, it.frame): it for it in new}
    kept = [it for it in old if (it.fingerprint, it.frame) not in by_content]
    by_path = {(it.path, it.frame): it for it in (*kept, *by_content.values())}
    examples = [by_path[key] for key in sorted(by_path, key=lambda key: (key[0], key[1] or 0))]
    if examples and examples != old:
        rows = [it._asdict() | {"label": label} for it in examples]
        folder.write(name, to_parquet(pa.Table.from_pylist(rows, EXAMPLES)))
    elif forget:
        folder.remove(name)
    return examples


def examples_in_results(run: Run, label: str) -> list[Example]:
    """The rows marked `given`, which is all that format 1 kept of the examples."""
    images = run.table("images", label)
    contents = dict(zip(images["path"].to_pylist(), images["fingerprint"].to_pylist(), strict=True))
    boxes = run.table("boxes", label)
    found: dict[tuple[str, int | None], list[list[float]]] = {}
    for row in boxes.filter(boxes["given"]).to_pylist():
        sizes = [row["width"], row["height"]] * 2
        box = [row[corner] / size for corner, size in zip(CORNERS, sizes, strict=True)]
        found.setdefault((row["path"], row["frame"]), []).append(box)
    return [Example(path, contents[path], frame, own) for (path, frame), own in found.items()]
