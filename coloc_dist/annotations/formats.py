"""The formats that are read as truth or examples, and written by an export."""

from dataclasses import dataclass

from coloc_dist.annotations import coco, cvat, label_studio, masks, table, voc, yolo
from coloc_dist.annotations.annotation import Reader, Writer
from coloc_dist.annotations.documents import parse_json, parse_xml, reader

MIB = 2**20


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    largest_file: int
    """In bytes. Parsing takes some ten times that in memory."""
    read: Reader
    writer: Writer | None = None


# A data set often holds its truth twice, so only the first format that finds any is read.
FORMATS = [
    Format((".xml",), 128 * MIB, reader(parse_xml, voc.read, cvat.read), voc.WRITER),
    Format((".json",), 1024 * MIB, reader(parse_json, coco.read, label_studio.read), coco.WRITER),
    Format((".txt", ".names", *yolo.YAML), 128 * MIB, yolo.read, yolo.WRITER),
    Format((".csv", ".tsv", ".parquet"), 1024 * MIB, table.read, table.WRITER),
    Format((".png", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".txt"), 256 * MIB, masks.read),
]
WRITERS = {format.writer.name: format.writer for format in FORMATS if format.writer}
