"""The tables of a run directory. Each is a folder with one Parquet file per class."""

import pyarrow as pa
import pyarrow.parquet as pq

_IMAGE = [("label", pa.string()), ("path", pa.string()), ("frame", pa.int32())]
CORNERS = ["x0", "y0", "x1", "y1"]
_BOX = [(corner, pa.int32()) for corner in CORNERS]

SCHEMAS = {
    # The result, sorted by path, frame and rank. `given` marks a user's example.
    "boxes": pa.schema(
        [
            *_IMAGE,
            ("rank", pa.int32()),
            *_BOX,
            ("width", pa.int32()),
            ("height", pa.int32()),
            ("score", pa.float32()),
            ("present", pa.bool_()),
            ("given", pa.bool_()),
            ("track", pa.int32()),  # counted from 0 in each shot; null for a still
            ("listed", pa.bool_()),  # false in an image that is listed under other classes only
            ("mask", pa.string()),  # COCO's compressed run lengths, of the whole image; or null
        ]
    ),
    "skipped": pa.schema([("label", pa.string()), ("path", pa.string()), ("reason", pa.string())]),
    # A row for each rank-0 box, in the same order.
    "images": pa.schema(
        [
            *_IMAGE,
            ("shot", pa.int32()),  # counted from 0 in each video; null for a still
            ("fingerprint", pa.string()),  # of the item's bytes, so equal across classes
            ("group", pa.int32()),  # shared, within a class, by a video or by near-duplicates
            ("outsider", pa.float32()),  # higher where the joint model doubts the image
            ("outsider_alone", pa.float32()),  # the same by the image model; null without noise
        ]
    ),
    # Every candidate, in the same order of images. `order` is the recipe's own, from 0.
    "candidates": pa.schema(
        [*_IMAGE, ("order", pa.int32()), *_BOX, ("prior", pa.float32()), ("chosen", pa.bool_())]
    ),
}

# The user's examples: a row for each still or frame, with the fields of `Example`.
EXAMPLES = pa.schema(
    [
        *_IMAGE,
        ("fingerprint", pa.string()),
        ("boxes", pa.list_(pa.list_(pa.float64()))),
        ("source", pa.string()),
    ]
)


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def read_parquet(data: bytes) -> pa.Table:
    """Raises `ValueError` if it is damaged."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        return file.read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise ValueError(error) from None
